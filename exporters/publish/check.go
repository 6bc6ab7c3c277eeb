package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"lakegate/exporters/adls"
	"lakegate/exporters/delta"
)

// Check does at the destination each thing that an export does, with one hidden file that it then deletes.
// It creates no container and no folder. A note is something that it couldn't try.
func (e *Exporter) Check(ctx context.Context) (note string, err error) {
	var store delta.Store
	switch root := e.store("").(type) {
	case *adls.Folder:
		store, err = root.Existing(ctx)
	default:
		store, err = existingFolder(e.destination.dir)
	}
	if errors.Is(err, adls.ErrNoContainer) {
		return "the container doesn't exist, so no right to write was tried; create it, or give the export a credential that may", nil
	}
	if err != nil {
		return "", err
	}
	return "", probe(ctx, store)
}

func existingFolder(dir string) (delta.Folder, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return existingFolder(filepath.Dir(dir))
	case err == nil && !info.IsDir():
		err = fmt.Errorf("%s is a file; export to a folder", dir)
	}
	return delta.Folder(dir), err
}

func probe(ctx context.Context, store delta.Store) (err error) {
	name, content := ".lakegate-check-"+uuid.NewString(), []byte("lakegate checks its rights here")
	// Deleting comes first, so that nothing is written that would have to stay.
	if err := store.Delete(ctx, name); err != nil {
		return err
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		err = errors.Join(err, store.Delete(cleanup, name))
	}()
	if _, err := delta.UploadBytes(ctx, store, name, content); err != nil {
		return err
	}
	switch err := store.Create(ctx, name, []byte("overwritten")); {
	case err == nil:
		return errors.New("the store overwrote a file that was to be created only if absent, so two exporters could damage a table; check for a proxy that drops If-None-Match")
	case !errors.Is(err, fs.ErrExist):
		return fmt.Errorf("creating a file only if it is absent: %w", err)
	}
	found, err := store.Read(ctx, name)
	if err == nil && !bytes.Equal(found, content) {
		return errors.New("a file read back differs from what was written; check for a proxy on the way")
	}
	return err
}
