package delta

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"lakegate/internal/atomicfile"
)

// keptFormat begins a kept checkpoint. A file of another format is replaced.
const keptFormat = "lakegate checkpoint 1\n"

// KeepingCheckpoint has Load keep the newest checkpoint in a local file, and read it from there while the listing shows it
// unchanged. A checkpoint names every file within the retention, so it is far larger than the commits since.
func (l Log) KeepingCheckpoint(path string) Log {
	_, names := l.checkpointUpTo(l.newest)
	for _, file := range l.files {
		if len(names) == 1 && file.Name == names[0] && file.ETag != "" {
			l.store = keptStore{l.store, file.Object, path}
		}
	}
	return l
}

// keptStore reads one file through a local copy.
type keptStore struct {
	Store
	object Object
	path   string
}

// header ties the copy to its original, and to its own content.
func (s keptStore) header(content []byte) []byte {
	return fmt.Appendf(nil, "%s%x\n", keptFormat, sha256.Sum256(fmt.Appendf(nil, "%q %q %x", s.object.Name, s.object.ETag, sha256.Sum256(content))))
}

// Read implements Store.
func (s keptStore) Read(ctx context.Context, name string) ([]byte, error) {
	if name != s.object.Name {
		return s.Store.Read(ctx, name)
	}
	kept, _ := os.ReadFile(s.path) // without it the original is read
	if at := len(s.header(nil)); len(kept) > at && bytes.Equal(kept[:at], s.header(kept[at:])) {
		return kept[at:], nil
	}
	content, err := s.Store.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	err = os.MkdirAll(filepath.Dir(s.path), 0o700)
	if err == nil {
		err = atomicfile.Replace(s.path, append(s.header(content), content...), 0o600)
	}
	if err != nil {
		slog.Debug("the copy's checkpoint can't be kept, so the next export downloads it again", "error", err)
	}
	return content, nil
}
