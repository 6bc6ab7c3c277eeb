package delta

import (
	"context"
	"io"
	"io/fs"
	"net/url"
	"sync"
)

// Range is some bytes of a file in a Store.
type Range struct {
	Name           string
	Offset, Length int64
}

// Name is the file's name in its table's Store, or "" if it lies outside the table's folder.
func (a *Add) Name() string {
	name, err := url.PathUnescape(a.Path)
	if err != nil || !fs.ValidPath(name) {
		return ""
	}
	return name
}

// Remote is a file in a Store, of which each read is one request.
type Remote struct {
	*io.SectionReader
	mu  sync.Mutex
	err error
}

// Open sends no request.
func Open(ctx context.Context, store Store, name string, size int64) *Remote {
	r := &Remote{}
	r.SectionReader = io.NewSectionReader(readerAt(func(into []byte, offset int64) (int, error) {
		err := store.ReadAt(ctx, name, into, offset)
		if err == nil {
			return len(into), nil
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
		return 0, err
	}), 0, size)
	return r
}

// Err is the store's last error. It tells a broken link from a damaged file, which a decoder doesn't.
func (r *Remote) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

type readerAt func(into []byte, offset int64) (int, error)

// ReadAt implements io.ReaderAt.
func (r readerAt) ReadAt(into []byte, offset int64) (int, error) { return r(into, offset) }
