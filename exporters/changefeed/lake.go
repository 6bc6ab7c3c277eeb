package changefeed

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/layout"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/snapshot"
)

// State is a snapshot, and the layout of its view's schema.
type State struct {
	View   *snapshot.View
	Layout *layout.Layout
}

// Between finds the changes from one snapshot of a table to another, in the layout of the second. Neither need descend from the
// other. If the lake has lost a file of either, this or Changes.Read returns an error that matches fs.ErrNotExist.
func Between(ctx context.Context, before, after State, key []string) (*Changes, error) {
	old, err := plan.LiveSources(ctx, before.View)
	if err != nil {
		return nil, err
	}
	current, err := plan.LiveSources(ctx, after.View)
	if err != nil {
		return nil, err
	}
	adapter := NewAdapter(before.Layout.Fields, after.Layout)
	convert := func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		converted, err := before.Layout.Convert(batch)
		if err != nil {
			return nil, err
		}
		return adapter.Adapt(ctx, converted)
	}
	// Under another layout the same file may show other values.
	sharedOld, sharedCurrent := old, current
	if after.Layout.Resend || adapter.retypes() {
		sharedOld, sharedCurrent = nil, nil
	}
	return Compare(ctx, after.Layout, key, only(before.View, old, sharedCurrent, convert), only(after.View, current, sharedOld, after.Layout.Convert))
}

// only returns the rows that are live in some sources, and not in others.
func only(view *snapshot.View, these, others []*plan.Source, convert func(arrow.RecordBatch) (arrow.RecordBatch, error)) (parts []Part) {
	deletedThere := map[string]*roaring64.Bitmap{}
	for _, s := range others {
		deletedThere[s.ID()] = s.Deleted
	}
	for _, s := range these {
		positions := roaring64.Flip(s.Deleted, 0, uint64(s.Rows))
		if deleted, shared := deletedThere[s.ID()]; shared {
			positions.And(deleted)
		}
		if !positions.IsEmpty() {
			parts = append(parts, InLake(view, s.File, positions, convert))
		}
	}
	return parts
}

// InLake is some rows of one of a view's files.
func InLake(view *snapshot.View, file *snapshot.File, positions *roaring64.Bitmap, convert func(arrow.RecordBatch) (arrow.RecordBatch, error)) Part {
	return Part{
		Positions: positions, Bytes: smallfiles.LiveSize(file.Size, int64(positions.GetCardinality()), file.Rows),
		Read: func(ctx context.Context, wanted *roaring64.Bitmap) rewrite.Rows {
			return rewrite.Scan(ctx, view, rewrite.Part{File: file, Rows: int64(wanted.GetCardinality()), WithDeleted: true, Positions: wanted}).Map(convert)
		},
	}
}
