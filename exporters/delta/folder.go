package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"lakegate/internal/atomicfile"
)

// stagingPrefix begins the name of a file that is still being written. Delta readers ignore hidden files.
const stagingPrefix = ".lakegate-"

// Folder is a Store in a directory. Its file system must support hard links, which make Create atomic.
type Folder string

func (f Folder) path(name string) string {
	return filepath.Join(string(f), filepath.FromSlash(name))
}

// Read implements Store.
func (f Folder) Read(_ context.Context, name string) ([]byte, error) {
	if info, err := os.Stat(f.path(name)); err == nil && info.Size() > MaxLogFile {
		return nil, fmt.Errorf("%s has %d bytes; the limit for a log file is %d", f.path(name), info.Size(), MaxLogFile)
	}
	return os.ReadFile(f.path(name))
}

// Download implements Store.
func (f Folder) Download(_ context.Context, name string, into io.Writer) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	_, err = io.Copy(into, file)
	return errors.Join(err, file.Close())
}

// ReadAt implements Store.
func (f Folder) ReadAt(_ context.Context, name string, into []byte, offset int64) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	_, err = file.ReadAt(into, offset)
	return errors.Join(err, file.Close())
}

// Concatenate implements Store.
func (f Folder) Concatenate(_ context.Context, name string, ranges []Range, tail []byte) error {
	var parts []io.Reader
	for _, source := range ranges {
		file, err := os.Open(f.path(source.Name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if _, err := file.ReadAt(make([]byte, 1), source.Offset+source.Length-1); err != nil {
			return fmt.Errorf("read %s: %w", file.Name(), err)
		}
		parts = append(parts, io.NewSectionReader(file, source.Offset, source.Length))
	}
	return f.write(name, io.MultiReader(append(parts, bytes.NewReader(tail))...), os.Rename)
}

// Create implements Store.
func (f Folder) Create(_ context.Context, name string, data []byte) error {
	return f.write(name, bytes.NewReader(data), os.Link)
}

// Replace implements Store. It removes the checksum that Hadoop keeps beside a local file, or Spark would take the new one for damaged.
func (f Folder) Replace(ctx context.Context, name string, data []byte) error {
	dir, base := path.Split(name)
	if err := f.Delete(ctx, dir+"."+base+".crc"); err != nil {
		return err
	}
	return f.write(name, bytes.NewReader(data), os.Rename)
}

// Upload implements Store.
func (f Folder) Upload(_ context.Context, name string, content *io.SectionReader, verified func() error) (int64, error) {
	if err := verified(); err != nil {
		return 0, err
	}
	if info, err := os.Stat(f.path(name)); err == nil && info.Size() == content.Size() {
		return 0, nil
	}
	return content.Size(), f.write(name, io.NewSectionReader(content, 0, content.Size()), os.Rename)
}

// write makes content durable under a hidden name before publish gives it its real one.
func (f Folder) write(name string, content io.Reader, publish func(from, to string) error) error {
	dir := filepath.Dir(f.path(name))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	staged, err := os.Create(f.path(stagingPrefix + uuid.NewString()))
	if err != nil {
		return err
	}
	lock := flock.New(staged.Name())
	defer func() { _, _ = os.Remove(staged.Name()), lock.Close() }()
	_ = lock.Lock() // where the file system has no locks, RemoveAbandoned goes by age
	_, err = io.Copy(staged, content)
	if err := errors.Join(err, staged.Sync(), staged.Close()); err != nil {
		return err
	}
	if err := publish(staged.Name(), f.path(name)); err != nil {
		return err
	}
	return atomicfile.Sync(dir)
}

// RemoveAbandoned removes the staged files of writers that were killed. If it ever removes a live writer's, that write fails
// whole.
func (f Folder) RemoveAbandoned(ctx context.Context) error {
	objects, err := f.List(ctx, "")
	for _, object := range objects {
		id, staged := strings.CutPrefix(object.Name, stagingPrefix)
		if staged && uuid.Validate(id) == nil && abandoned(f.path(object.Name)) {
			err = errors.Join(err, f.Delete(ctx, object.Name))
		}
	}
	return err
}

// abandoned goes by the lock that a writer takes before its first byte, and that ends with its process.
func abandoned(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
		return false
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, _ := lock.TryRLock()
	return free || time.Since(info.ModTime()) > day
}

// List implements Store.
func (f Folder) List(ctx context.Context, dir string) (objects []Object, err error) {
	for object, err := range f.ListFrom(ctx, dir, "") {
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// ListFrom implements Store.
func (f Folder) ListFrom(_ context.Context, dir, from string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		entries, err := os.ReadDir(f.path(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(Object{}, err)
			return
		}
		for _, entry := range entries {
			name := dir + entry.Name()
			if name < from || entry.IsDir() {
				continue
			}
			switch info, err := entry.Info(); {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				yield(Object{}, err)
				return
			case !yield(Object{Name: name, Modified: info.ModTime(), Size: info.Size(), ETag: etag(f.path(name))}, nil):
				return
			}
		}
	}
}

// etag goes by the time of the inode's last change, which unlike that of the content no program can set back.
func etag(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, "-", stat.Mtim.Nano(), "-", stat.Ctim.Nano())
}

// Folders implements Store.
func (f Folder) Folders(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, name string) error {
	if err := os.Remove(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
