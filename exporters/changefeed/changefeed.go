// Package changefeed finds the rows that differ between two states of a table, and yields them as Delta's change data.
//
// It compares rows by value, so it doesn't matter which files hold them, or what happened between the two states. It reads the
// rows of the files that differ once to hash them, and the changed ones once more. In memory it keeps only their positions.
package changefeed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/rewrite"
)

// TypeColumn says what happened to a row.
const TypeColumn = "_change_type"

// The values of TypeColumn.
const (
	Insert    = "insert"
	Delete    = "delete"
	Preimage  = "update_preimage"
	Postimage = "update_postimage"
)

// reserved are the columns that a reader adds to a feed.
var reserved = []string{TypeColumn, "_commit_version", "_commit_timestamp"}

// CheckColumns refuses a table that has a column of the feed's own.
func CheckColumns(l *layout.Layout) error {
	for i, field := range l.Fields {
		for _, name := range []string{field.Name, l.Files.Field(i).Name} {
			if slices.Contains(reserved, strings.ToLower(name)) {
				return fmt.Errorf("a change feed needs the name %s for itself; rename that column", name)
			}
		}
	}
	return nil
}

// Part is some rows of one file.
type Part struct {
	Positions *roaring64.Bitmap
	// Bytes is about what they take in Parquet.
	Bytes int64
	// Read yields the rows at some of the Positions, in order, in the schema of the layout's files.
	Read func(ctx context.Context, positions *roaring64.Bitmap) rewrite.Rows
}

// Counts are the rows that changed. An update is two rows of the feed.
type Counts struct {
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
}

// Rows is how many the feed has.
func (c Counts) Rows() int64 { return c.Inserts + 2*c.Updates + c.Deletes }

// Changes are the differences between two states.
type Changes struct {
	Counts
	// Schema is that of the layout's files, and then TypeColumn.
	Schema *arrow.Schema
	// Bytes is about what the feed's rows take in Parquet.
	Bytes int64

	parts []changedPart
	// exact is the index of bronze's __exact, or -1. An old row's is left out, since it may quote a column that is now excluded.
	exact int
}

// changedPart has the positions of a part's changed rows, and of those among them that are half of an update.
type changedPart struct {
	Part
	changed, updated *roaring64.Bitmap
	// alone and paired are the change types of the two.
	alone, paired string
}

// Read yields the feed: deletes and preimages, and then inserts and postimages. It yields the same rows each time.
func (c *Changes) Read(ctx context.Context) rewrite.Rows {
	return func(visit func(arrow.RecordBatch) error) error {
		for _, part := range c.parts {
			if err := part.read(ctx, c.Schema, c.exact, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func (p changedPart) read(ctx context.Context, schema *arrow.Schema, exact int, visit func(arrow.RecordBatch) error) error {
	positions := p.changed.Iterator()
	return p.Read(ctx, p.changed)(func(batch arrow.RecordBatch) error {
		types := array.NewStringBuilder(memory.DefaultAllocator)
		for range batch.NumRows() {
			if p.updated.Contains(positions.Next()) {
				types.Append(p.paired)
			} else {
				types.Append(p.alone)
			}
		}
		columns := append(slices.Clone(batch.Columns()), types.NewArray())
		if exact >= 0 && p.alone == Delete {
			columns[exact] = nulls(schema.Field(exact).Type, int(batch.NumRows()))
		}
		return visit(array.NewRecordBatch(schema, columns, batch.NumRows()))
	})
}
