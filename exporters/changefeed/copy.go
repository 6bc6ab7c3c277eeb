package changefeed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
)

// ErrUnreadable means that a file of a Delta copy is missing or damaged.
var ErrUnreadable = errors.New("can't be read")

// CopiedRows are some rows of one file of a Delta copy.
type CopiedRows struct {
	File *delta.Add
	Has  func(position uint64) bool
}

// Download fetches each file once, and keeps the rows that are wanted in scratch, for as long as the part is in use.
func Download(ctx context.Context, store delta.Store, files []CopiedRows, adapter *Adapter, scratch datafile.Scratch) (Part, error) {
	var count uint64
	rows := rewrite.Rows(func(visit func(arrow.RecordBatch) error) error {
		for _, file := range files {
			if err := file.fetch(ctx, store, adapter, visit); err != nil {
				return err
			}
		}
		return nil
	})
	kept, err := datafile.Write(ctx, adapter.to.Files, scratch, rows.Observe(func(batch arrow.RecordBatch) { count += uint64(batch.NumRows()) }))
	if err != nil {
		return Part{}, err
	}
	same := NewAdapter(adapter.to.Fields, adapter.to)
	return Part{
		Positions: roaring64.Flip(roaring64.New(), 0, count), Bytes: kept.Content.Size(),
		Read: func(ctx context.Context, positions *roaring64.Bitmap) rewrite.Rows {
			return func(visit func(arrow.RecordBatch) error) error {
				return datafile.Read(ctx, kept.Content, nil, choosing(ctx, positions.Contains, same, visit))
			}
		},
	}, nil
}

func (c CopiedRows) fetch(ctx context.Context, store delta.Store, adapter *Adapter, visit func(arrow.RecordBatch) error) error {
	if c.File.Name() == "" {
		return fmt.Errorf("%s %w: it lies outside the table's folder", c.File.Path, ErrUnreadable)
	}
	scratch, err := datafile.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := store.Download(ctx, c.File.Name(), scratch); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w: it is missing", c.File.Path, ErrUnreadable)
	} else if err != nil {
		return err
	}
	var visiting error
	_, err = datafile.ReadAs(ctx, io.NewSectionReader(scratch, 0, c.File.Size), adapter.stored(), choosing(ctx, c.Has, adapter, func(batch arrow.RecordBatch) error {
		visiting = visit(batch)
		return visiting
	}))
	if err != nil && visiting == nil && ctx.Err() == nil {
		return fmt.Errorf("%s %w: %w", c.File.Path, ErrUnreadable, err)
	}
	return err
}

// choosing is to be given all rows of a file, and passes on a copy of some.
func choosing(ctx context.Context, has func(position uint64) bool, adapter *Adapter, visit func(arrow.RecordBatch) error) func(arrow.RecordBatch) error {
	var next int64
	return func(batch arrow.RecordBatch) (err error) {
		first, chosen := next, []int64(nil)
		for ; next < first+batch.NumRows(); next++ {
			if has(uint64(next)) {
				chosen = append(chosen, next)
			}
		}
		if chosen == nil {
			return nil
		}
		if batch, err = adapter.Adapt(ctx, batch); err != nil {
			return err
		}
		if batch, err = snapshot.Take(ctx, batch, chosen, first); err != nil {
			return err
		}
		return visit(batch)
	}
}
