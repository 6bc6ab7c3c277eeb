// Package store implements lake.Store on S3 and on a local disk.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"lakegate/internal/atomicfile"
	"lakegate/internal/iceberg/lake"
)

// Local keeps the embedded lake's files on disk.
type Local struct{}

func localPath(location string) (string, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(location, "file://"), "file:")
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%s is not an absolute local path, and the embedded lake has no other store: name this lake's catalog file in lakegate.yaml", location)
	}
	return path, nil
}

func localError(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return lake.Unavailable("the disk", err)
}

func (Local) Get(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	path, err := localPath(location)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, localError(err)
	}
	if length < 0 {
		length = 1 << 62
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

func (Local) Create(ctx context.Context, location string) (lake.Upload, error) {
	path, err := localPath(location)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, localError(err)
	}
	// A file that exists is replaced only by a whole one, as on S3.
	const mode = 0o666
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		file, err = atomicfile.CreateTemp(filepath.Dir(path), mode)
	}
	if err != nil {
		return nil, localError(err)
	}
	return &localUpload{ctx: ctx, file: file, path: path}, nil
}

func (Local) Remove(_ context.Context, location string) error {
	path, err := localPath(location)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return localError(err)
	}
	return nil
}

func (Local) List(ctx context.Context, folder string, visit func(lake.Object) error) error {
	root, err := localPath(folder)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return localError(err)
		case ctx.Err() != nil || entry.IsDir():
			return ctx.Err()
		}
		return visit(lake.Object{Path: strings.TrimSuffix(folder, root) + path, Size: info.Size(), Modified: info.ModTime()})
	})
}

type localUpload struct {
	ctx    context.Context
	file   *os.File
	path   string
	closed bool
}

func (u *localUpload) Write(data []byte) (int, error) {
	n, err := u.file.Write(data)
	return n, localError(err)
}

// Close syncs the file and its name, so that after a power cut the catalog never points at a file that isn't there.
func (u *localUpload) Close() error {
	err := errors.Join(u.ctx.Err(), u.file.Sync(), u.file.Close())
	if err == nil && u.file.Name() != u.path {
		err = os.Rename(u.file.Name(), u.path)
	}
	err = errors.Join(err, atomicfile.Sync(filepath.Dir(u.path)))
	u.closed = err == nil
	return localError(err)
}

func (u *localUpload) Abort() {
	if !u.closed {
		_ = u.file.Close()
		_ = os.Remove(u.file.Name())
	}
}

// makeFolder is a durable os.MkdirAll.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return atomicfile.Sync(parent)
}
