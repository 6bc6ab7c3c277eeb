package rowindex

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/datafile"
)

// hashedTargets returns the numbers of the targets in which to look for so many rows of the source.
// A file whose hashes aren't known is downloaded, unless it is cheaper to send its rows again.
func (f *Finder) hashedTargets(ctx context.Context, sought int64) (numbers []uint32, err error) {
	for i, t := range f.targets {
		if t.Outdated || t.free.None() {
			continue
		}
		_, known := f.records.Find(hashesID(t.Add.Path))
		if !known && 2*min(t.unexplained(), sought) >= t.Rows {
			if err := f.download(ctx, t.Add.Path); err != nil {
				return nil, err
			}
			_, known = f.records.Find(hashesID(t.Add.Path))
		}
		if known {
			numbers = append(numbers, uint32(i+1))
		}
	}
	return numbers, nil
}

// unexplained is about how many of the free rows are live in the copy.
func (t target) unexplained() int64 {
	rows := int64(t.free.Count())
	if t.Add.Vector != nil {
		rows -= max(0, t.Add.Vector.Cardinality-int64(t.Dead.GetCardinality()))
	}
	return rows
}

// download keeps no hashes of a file that is lost or damaged, whose rows are then sent again.
func (f *Finder) download(ctx context.Context, name string) error {
	slog.Info("the row index lacks a file of the copy, so it is downloaded", "table", f.view.Name.String(), "file", name)
	scratch, err := datafile.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := f.store.Download(ctx, name, scratch); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	size, err := scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	err = note(f.records, name, func(observe func(arrow.RecordBatch)) error {
		return datafile.Read(ctx, io.NewSectionReader(scratch, 0, size), nil, func(batch arrow.RecordBatch) error {
			observe(batch)
			return nil
		})
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("a file of the copy can't be decoded, and its rows will be sent again", "table", f.view.Name.String(), "file", name, "error", err)
	}
	return ctx.Err()
}
