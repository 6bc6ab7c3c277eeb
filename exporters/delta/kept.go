package delta

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lakegate/internal/atomicfile"
)

// keptFormat begins a kept file. One of another format is replaced.
const keptFormat = "lakegate log file 1\n"

// Keeping has the table keep the log files that it reads or writes in a local folder, and read them from there while the
// listing shows them unchanged. So each crosses the link once. Files that are no longer listed leave the folder.
func (l Log) Keeping(dir string) Log {
	store := keptStore{l.store, dir, map[string]Object{}}
	for _, file := range l.files {
		store.listed[file.Name] = file.Object
	}
	entries, _ := os.ReadDir(dir) // it is made when it is needed
	for _, entry := range entries {
		if _, listed := store.listed[logDir+entry.Name()]; !listed {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next export tries again
		}
	}
	l.store = store
	return l
}

// keptStore reads the listed files through local copies.
type keptStore struct {
	Store
	dir    string
	listed map[string]Object
}

// keptHeader ties a copy to its original, and to its own content.
func keptHeader(original Object, content []byte) []byte {
	return fmt.Appendf(nil, "%s%x\n", keptFormat, sha256.Sum256(fmt.Appendf(nil, "%q %q %x", original.Name, original.ETag, sha256.Sum256(content))))
}

func (s keptStore) path(name string) string { return filepath.Join(s.dir, path.Base(name)) }

// Read implements Store.
func (s keptStore) Read(ctx context.Context, name string) ([]byte, error) {
	original := s.listed[name]
	if original.ETag == "" {
		return s.Store.Read(ctx, name)
	}
	kept, _ := os.ReadFile(s.path(name)) // without it the original is read
	if at := len(keptHeader(original, nil)); len(kept) > at {
		header, content := kept[:at], kept[at:]
		sum := md5.Sum(content)
		if original.MD5 == string(sum[:]) || bytes.Equal(header, keptHeader(original, content)) {
			return content, nil
		}
	}
	content, err := s.Store.Read(ctx, name)
	if err == nil {
		s.keep(original, content)
	}
	return content, err
}

// Create implements Store. It learns no ETag, so the copy is recognised by its MD5.
func (s keptStore) Create(ctx context.Context, name string, data []byte) error {
	err := s.Store.Create(ctx, name, data)
	if err == nil && strings.HasPrefix(name, logDir) {
		s.keep(Object{Name: name}, data)
	}
	return err
}

func (s keptStore) keep(original Object, content []byte) {
	err := os.MkdirAll(s.dir, 0o700)
	if err == nil {
		err = atomicfile.Replace(s.path(original.Name), append(keptHeader(original, content), content...), 0o600)
	}
	if err != nil {
		slog.Debug("a file of the copy's log can't be kept, so the next export downloads it", "error", err)
	}
}
