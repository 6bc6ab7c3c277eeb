package rowindex

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/checked"
	"lakegate/exporters/datafile"
)

// hashedTargets returns the numbers of the targets in which to look for so many rows of the source.
// A file whose hashes aren't known is downloaded, unless it is cheaper to send its rows again.
func (f *Finder) hashedTargets(ctx context.Context, sought int64) (numbers []uint32, err error) {
	for i, t := range f.targets {
		if t.Outdated || t.free.None() {
			continue
		}
		header, known := f.records.Find(hashesID(t.Add.Path))
		if !known && 2*min(t.unexplained(), sought) >= t.Rows {
			if err := f.download(ctx, t); err != nil {
				return nil, err
			}
			header, known = f.records.Find(hashesID(t.Add.Path))
		}
		if known && !f.outdated(header) {
			numbers = append(numbers, uint32(i+1))
		}
	}
	return numbers, nil
}

// outdated reports whether a file has a column that has been dropped or excluded. Of another writer's file, the log doesn't tell.
func (f *Finder) outdated(header checked.Header) bool {
	return slices.ContainsFunc(header.Columns, func(column string) bool { return slices.Contains(f.layout.Retired(), column) })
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
func (f *Finder) download(ctx context.Context, t target) error {
	name := t.Add.Name()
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
	err = note(f.records, t.Add.Path, func(observe func(arrow.RecordBatch)) ([]string, error) {
		footer, err := datafile.ReadAs(ctx, io.NewSectionReader(scratch, 0, size), f.layout.Files, func(batch arrow.RecordBatch) error {
			observe(batch)
			return nil
		})
		if err == nil && footer.Rows != t.Rows {
			err = fmt.Errorf("it has %d rows, and the log says %d", footer.Rows, t.Rows)
		}
		return footer.Columns, err
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("a file of the copy can't be decoded, and its rows will be sent again", "table", f.view.Name.String(), "file", name, "error", err)
	}
	return ctx.Err()
}
