package bronze

import (
	"context"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// Keys yields an event that has only its Seq and Key for each row up to a Seq, in no order.
func (l *Log) Keys(ctx context.Context, through int64) iter.Seq2[change.Event, error] {
	read := func(names []string) storedRows {
		return func(yield func([]change.Value, error) bool) {
			for _, file := range filesBeyond(l.view, Own[ownSeq].Name, 0) {
				if file.low > through {
					return
				}
				for row, err := range columnar.Read(ctx, l.view, file.File, snapshot.Selection{Columns: names}) {
					if !yield(row.Values, err) || err != nil {
						return
					}
				}
			}
		}
	}
	return func(yield func(change.Event, error) bool) {
		key := l.Schema.KeyColumns()
		for row, err := range l.arranged(Range{KeysOnly: true, bare: true}, false, read) {
			var e change.Event
			if err == nil {
				e, err = l.event(key, row, false)
			}
			if err == nil && e.Seq > through {
				continue
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Picked is Events from the log's start, but reads only the events with some Seqs, and so can't tell if another is missing.
// A trimmed log yields the table's state in any case.
func (l *Log) Picked(ctx context.Context, seqs *roaring64.Bitmap, batchBytes int) iter.Seq2[[]change.Event, error] {
	return func(yield func([]change.Event, error) bool) {
		r := Range{After: l.Horizon.Seq, BatchBytes: batchBytes, only: seqs}
		if l.Horizon.Seq > 0 {
			for events, err := range l.keptEvents(ctx, r) {
				if !yield(events, err) || err != nil {
					return
				}
			}
		}
		var batch []change.Event
		key, size := l.Schema.KeyColumns(), 0
		for row, err := range l.rows(ctx, r) {
			var e change.Event
			if err == nil {
				e, err = l.event(key, row, false)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			batch, size = append(batch, e), size+e.Size()
			if size < batchBytes {
				continue
			}
			if !yield(batch, nil) {
				return
			}
			batch, size = nil, 0
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}
