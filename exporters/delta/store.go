package delta

import (
	"bytes"
	"context"
	"io"
	"iter"
	"time"
)

// MaxLogFile is the size of the largest commit or checkpoint that a Store reads into memory.
const MaxLogFile = 512 << 20

// Store is the folder of one table. Names are relative to it and use forward slashes.
// Every write is atomic: a reader finds a whole file or none.
type Store interface {
	// Read returns a file's bytes, or an error that matches fs.ErrNotExist.
	Read(ctx context.Context, name string) ([]byte, error)
	// Download streams a file of any size, or returns an error that matches fs.ErrNotExist.
	Download(ctx context.Context, name string, into io.Writer) error
	// ReadAt fills a buffer from an offset in a file, or returns an error that matches fs.ErrNotExist.
	ReadAt(ctx context.Context, name string, into []byte, offset int64) error
	// Concatenate writes a file of ranges of others and a tail, of which only the tail is sent. The name is a digest of all that.
	Concatenate(ctx context.Context, name string, ranges []Range, tail []byte) error
	// Create writes a new file, or returns an error that matches fs.ErrExist.
	// After any error, that one included, this call may have been the one that wrote the file.
	Create(ctx context.Context, name string, data []byte) error
	// Replace writes a file whether or not it exists.
	Replace(ctx context.Context, name string, data []byte) error
	// Upload writes a file whose name is a digest of its content, and returns how many bytes it had to send.
	// It sends nothing that an earlier call has already delivered. It may send while the caller still checks the
	// content, but the file appears, and Upload succeeds, only once verified has returned nil.
	Upload(ctx context.Context, name string, content *io.SectionReader, verified func() error) (int64, error)
	// List returns the files directly inside dir, which is "" or ends in a slash. A missing folder is empty.
	List(ctx context.Context, dir string) ([]Object, error)
	// ListFrom is List in order of name, from the given name on. It asks for more only as the caller goes on.
	ListFrom(ctx context.Context, dir, from string) iter.Seq2[Object, error]
	// Folders returns the names of the folders directly inside the store's own.
	Folders(ctx context.Context) ([]string, error)
	// Delete removes a file. A missing file is no error.
	Delete(ctx context.Context, name string) error
}

// UploadBytes uploads content that has no check to wait for.
func UploadBytes(ctx context.Context, store Store, name string, data []byte) (int64, error) {
	return store.Upload(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), func() error { return nil })
}

// Object is a file in a listing.
type Object struct {
	Name     string
	Modified time.Time
	Size     int64
	// ETag changes whenever the file is written. It is empty if the store can't tell.
	ETag string
	// MD5 is that of the content, as bytes, if the store knows it.
	MD5 string
}

type progressKey struct{}

// WithProgress has an Upload under the context report each part that is in place, sent now or earlier.
func WithProgress(ctx context.Context, report func(bytes int64)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// ReportProgress is for a Store to call. Several goroutines may do so at once.
func ReportProgress(ctx context.Context, bytes int64) {
	if report, ok := ctx.Value(progressKey{}).(func(int64)); ok {
		report(bytes)
	}
}
