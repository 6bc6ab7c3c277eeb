package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/lake"
)

// So many tables are copied at once, and so many files of each.
const parallelTables, parallelFiles = 4, 4

// tally counts the files that have been written.
type tally struct{ files, bytes atomic.Int64 }

func (t *tally) add(f File) {
	t.files.Add(1)
	t.bytes.Add(f.Size)
}

func inParallel[T any](ctx context.Context, limit int, items []T, work func(ctx context.Context, i int, item T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return work(groupCtx, i, item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// digest copies a stream, and returns its size and checksum.
func digest(to io.Writer, from io.Reader) (f File, err error) {
	hash := sha256.New()
	f.Size, err = io.Copy(io.MultiWriter(to, hash), from)
	f.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return f, err
}

// fetch streams a file, and checks what want knows of it. A missing or different one is lake.ErrDamaged.
func fetch(ctx context.Context, to io.Writer, from lake.Store, location string, want File) (File, error) {
	body, err := from.Get(ctx, location, 0, -1)
	if errors.Is(err, fs.ErrNotExist) {
		return want, fmt.Errorf("%w %s: %w", lake.ErrDamaged, location, fs.ErrNotExist)
	} else if err != nil {
		return want, err
	}
	defer func() { _ = body.Close() }()
	got, err := digest(to, body)
	got.Path = want.Path
	switch {
	case err != nil:
		return got, err
	case want.Size != unknownSize && got.Size != want.Size:
		return got, damagedf(location, "it has %d bytes, not %d", got.Size, want.Size)
	case want.SHA256 != "" && got.SHA256 != want.SHA256:
		return got, damagedf(location, "its checksum differs")
	}
	return got, nil
}

// transfer is fetch into another store, where nothing stays of a file that fails its check.
func transfer(ctx context.Context, to lake.Store, target string, from lake.Store, location string, want File) (File, error) {
	upload, err := to.Create(ctx, target)
	if err != nil {
		return want, err
	}
	defer upload.Abort()
	got, err := fetch(ctx, upload, from, location, want)
	if err != nil {
		return got, err
	}
	return got, upload.Close()
}
