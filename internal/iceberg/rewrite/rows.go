// Package rewrite copies rows out of a table's files, and audits the copy. Compaction, exports and shares all use it:
//
//	want, err := rewrite.Copy(rewrite.Scan(ctx, view, parts...), write)
//	err = rewrite.Audit(want, readBack, rewrite.SameOrder)
//
// The caller supplies the writer and the reader of its own format, and publishes nothing before Audit has passed.
package rewrite

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/internal/iceberg/snapshot"
)

// Rows visits the same batches each time that it is called, and stops at the first error.
type Rows func(visit func(arrow.RecordBatch) error) error

// Map converts each batch before it is visited.
func (r Rows) Map(convert func(arrow.RecordBatch) (arrow.RecordBatch, error)) Rows {
	return func(visit func(arrow.RecordBatch) error) error {
		return r(func(batch arrow.RecordBatch) error {
			converted, err := convert(batch)
			if err != nil {
				return err
			}
			return visit(converted)
		})
	}
}

// Observe shows each batch to a function before it is visited.
func (r Rows) Observe(observe func(arrow.RecordBatch)) Rows {
	return r.Map(func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		observe(batch)
		return batch, nil
	})
}

// Read yields the live rows of some files, in order, with every column decoded.
func Read(ctx context.Context, view *snapshot.View, files ...*snapshot.File) Rows {
	return func(visit func(arrow.RecordBatch) error) error {
		for _, file := range files {
			if _, err := readPart(ctx, view, Part{File: file}, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

// Part is what a rewrite takes from one source file.
type Part struct {
	File *snapshot.File
	// Rows is how many the table's metadata promises.
	Rows        int64
	WithDeleted bool
	// Positions limits the rows. Nil is all.
	Positions *roaring64.Bitmap
}

// Scan is Read for the sources of a rewrite. It returns a Mismatch if a part doesn't have the promised number of rows.
func Scan(ctx context.Context, view *snapshot.View, parts ...Part) Rows {
	return func(visit func(arrow.RecordBatch) error) error {
		for _, part := range parts {
			rows, err := readPart(ctx, view, part, visit)
			if err != nil {
				return err
			}
			if rows != part.Rows {
				return Mismatch(fmt.Sprintf("%s gave %d rows where the table's metadata promises %d", part.File.Path, rows, part.Rows))
			}
		}
		return nil
	}
}

func readPart(ctx context.Context, view *snapshot.View, part Part, visit func(arrow.RecordBatch) error) (rows int64, _ error) {
	for batch, err := range view.Read(ctx, part.File, snapshot.Selection{WithDeleted: part.WithDeleted, Positions: part.Positions}) {
		if err == nil {
			err = visit(batch.RecordBatch)
		}
		if err != nil {
			return rows, err
		}
		rows += batch.NumRows()
	}
	return rows, nil
}
