// Package atomicfile replaces a local file in one step.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace writes a file so that a reader sees all of the old or all of the new, however many write at once. The folder must exist.
// A power cut may leave the file empty, so this is for what can be made again.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, (*os.File).Close)
}

// ReplaceDurably is Replace, and returns only when the new file would outlast a power cut.
func ReplaceDurably(path string, data []byte, mode fs.FileMode) error {
	if err := replace(path, data, mode, syncAndClose); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync puts a file's bytes, or a folder's names, on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

func syncAndClose(file *os.File) error { return errors.Join(file.Sync(), file.Close()) }

func replace(path string, data []byte, mode fs.FileMode, finish func(*os.File) error) error {
	temp, err := CreateTemp(filepath.Dir(path), mode)
	if err != nil {
		return withPath(path, err)
	}
	_, err = temp.Write(data)
	err = errors.Join(err, finish(temp))
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the first failure is the one to report
	}
	return withPath(path, err)
}

// withPath names the target file instead of the temporary one, so that a repeated failure has the same message.
func withPath(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: failure.Op, Path: path, Err: failure.Err}
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return &fs.PathError{Op: "replace", Path: path, Err: failure.Err}
	}
	return err
}
