// Package checked remembers what was found in each file of a copy, by a comparison or an export, so that the file need not cross the link again.
//
// It is a cache. A record that is missing, damaged or of another format is not found, and one that can't be written is left out.
package checked

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"
)

const (
	// format covers the way in which the caller hashes rows too.
	format = 1
	// forgetAfter is when the records of a copy that is no longer compared are deleted.
	forgetAfter = 90 * 24 * time.Hour

	lockName                 = "lock"
	headerSuffix, bodySuffix = ".json", ".bin"
	bufferBytes              = 256 << 10
)

// Header describes a record's body.
type Header struct {
	Format int    `json:"format"`
	Sum    uint64 `json:"sum,string"`
	// Columns are those that a data file has. Hashed digests the ones that went into its rows' hashes.
	Columns []string `json:"columns,omitempty"`
	Hashed  string   `json:"hashed,omitempty"`
	// Files are those of the copy to which the body refers.
	Files []string `json:"files,omitempty"`
}

// Records are those of one copy. A record's ID must change whenever its file does. A nil *Records remembers nothing.
type Records struct {
	dir  string
	lock *flock.Flock
	// sound has the records whose bodies are known to match their headers.
	sound map[string]Header
}

// Open waits until no other process has the records that are in the folder root/name.
func Open(ctx context.Context, root, name string) (*Records, error) {
	dir := filepath.Join(root, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chtimes(dir, time.Time{}, time.Now()), removeUnused(root)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	return &Records{dir: dir, lock: lock, sound: map[string]Header{}}, nil
}

func removeUnused(root string) error {
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > forgetAfter {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, entry.Name())))
		}
	}
	return err
}

// Close lets another process have the records.
func (r *Records) Close() {
	if r != nil {
		_ = r.lock.Close() // the lock also ends with the process
	}
}

// KeepOnly deletes all other records.
func (r *Records) KeepOnly(ids map[string]bool) error {
	if r == nil {
		return nil
	}
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		if id, _, _ := strings.Cut(entry.Name(), "."); !ids[id] && id != lockName {
			delete(r.sound, id)
			err = errors.Join(err, os.Remove(filepath.Join(r.dir, entry.Name())))
		}
	}
	return err
}

// Find returns the header of a record that is whole. No record has the empty ID.
func (r *Records) Find(id string) (header Header, found bool) {
	if r == nil || id == "" {
		return header, false
	}
	if header, found = r.sound[id]; found {
		return header, true
	}
	text, err := os.ReadFile(filepath.Join(r.dir, id+headerSuffix))
	if err != nil || json.Unmarshal(text, &header) != nil || header.Format != format {
		return header, false
	}
	sum := xxhash.New()
	err = r.Read(id, func(body io.Reader) error {
		_, err := io.Copy(sum, body)
		return err
	})
	if err != nil || sum.Sum64() != header.Sum {
		return header, false
	}
	r.sound[id] = header
	return header, true
}

// Read gives the body of a record that Find has found.
func (r *Records) Read(id string, read func(body io.Reader) error) error {
	file, err := os.Open(filepath.Join(r.dir, id+bodySuffix))
	if err != nil {
		return err
	}
	return errors.Join(read(bufio.NewReaderSize(file, bufferBytes)), file.Close())
}
