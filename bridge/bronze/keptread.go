package bronze

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// ErrTrimmed means that the events which were asked for have been collapsed.
var ErrTrimmed = errors.New("bronze has been trimmed")

// RowCount is how many rows the table must have.
func (l *Log) RowCount() int64 { return l.Horizon.Rows + l.Seq - l.Horizon.Seq }

// Continues reports whether a reader that has the events through seq can go on from there. Any other must begin again at 0.
func (l *Log) Continues(seq int64) bool { return seq == 0 || seq >= l.Horizon.Seq }

// keptFiles are those that may have rows from before the horizon.
func (l *Log) keptFiles() []bounded {
	return slices.DeleteFunc(filesBeyond(l.view, Own[ownSeq].Name, 0), func(file bounded) bool { return max(file.low, 1) > l.Horizon.Seq })
}

// storedKept yields columns of the rows from before the horizon, in no order: all of those, or only the ones with the given __seq.
func (l *Log) storedKept(ctx context.Context, names []string, only *roaring64.Bitmap) iter.Seq2[[]change.Value, error] {
	return func(yield func([]change.Value, error) bool) {
		seq := slices.Index(names, Own[ownSeq].Name)
		for _, file := range l.keptFiles() {
			selection := snapshot.Selection{Columns: names}
			if only != nil {
				var err error
				if selection.Positions, err = positionsOf(ctx, l.view, file, only); err != nil {
					yield(nil, err)
					return
				} else if selection.Positions.IsEmpty() {
					continue
				}
			}
			for row, err := range columnar.Read(ctx, l.view, file.File, selection) {
				if err == nil && row.Values[seq].N > l.Horizon.Seq {
					continue
				}
				if !yield(row.Values, err) || err != nil {
					return
				}
			}
		}
	}
}

// positionsOf finds a file's live rows that have one of the given __seq.
func positionsOf(ctx context.Context, view *snapshot.View, file bounded, seqs *roaring64.Bitmap) (*roaring64.Bitmap, error) {
	positions := roaring64.New()
	if !file.mayHold(seqs) {
		return positions, nil
	}
	for row, err := range columnar.Read(ctx, view, file.File, snapshot.Selection{Columns: []string{Own[ownSeq].Name}}) {
		if err != nil {
			return nil, err
		}
		if seqs.Contains(uint64(row.Values[0].N)) {
			positions.Add(uint64(row.Position))
		}
	}
	positions.RunOptimize()
	return positions, nil
}

// keptRow is a row from before the horizon.
type keptRow struct {
	change.Event
	state *keptState
}

// keptRows is storedKept, decoded. Unless only is given, a row too many or too few is a Stop.
func (l *Log) keptRows(ctx context.Context, r Range, only *roaring64.Bitmap) iter.Seq2[keptRow, error] {
	return func(yield func(keptRow, error) bool) {
		var states stateParser
		key, count := l.Schema.KeyColumns(), int64(0)
		for values, err := range l.arranged(r, true, func(names []string) storedRows { return l.storedKept(ctx, names, only) }) {
			var row keptRow
			if err == nil {
				row.Event, err = l.event(key, values, r.Exact)
			}
			if err == nil {
				row.state, err = states.parse(values[len(values)-1].S)
			}
			if err != nil {
				yield(row, fmt.Errorf("%s: %w", l.Name(), err))
				return
			}
			if row.state.Role == "" {
				row.Kept = row.state.kept(&row.Event)
			}
			count++
			if !yield(row, nil) {
				return
			}
		}
		if only == nil && count != l.Horizon.Rows {
			yield(keptRow{}, l.errBroken(fmt.Sprintf("has %d rows from before its horizon, and not %d", count, l.Horizon.Rows)))
		}
	}
}

// keptEvents yields the events that stand for all before the horizon. The table's state comes last, in a batch of its own.
func (l *Log) keptEvents(ctx context.Context, r Range) iter.Seq2[[]change.Event, error] {
	return func(yield func([]change.Event, error) bool) {
		var batch []change.Event
		size, lacking := 0, map[int64]*change.Occupant{}
		flush := func() bool {
			full, err := batch, l.fillOccupants(ctx, r, lacking)
			batch, size, lacking = nil, 0, map[int64]*change.Occupant{}
			if err != nil {
				full = nil
			}
			return yield(full, err) && err == nil
		}
		for row, err := range l.keptRows(ctx, r, r.only) {
			if err != nil {
				yield(nil, err)
				return
			}
			if row.Kept == nil {
				continue
			}
			for i, parked := range row.state.Parked {
				lacking[parked.Seq] = &row.Kept.State.Memo.Parked[i]
			}
			batch, size = append(batch, row.Event), size+keptBytes+row.Size()*(1+len(row.state.Parked))
			if size >= r.BatchBytes && !flush() {
				return
			}
		}
		if len(batch) > 0 && !flush() {
			return
		}
		table, err := l.Horizon.TableState()
		if err != nil {
			yield(nil, err)
			return
		}
		if table.MovedRow != nil {
			lacking[l.Horizon.Moved] = &table.MovedRow.Occupant
		}
		batch = []change.Event{{
			Meta: change.Meta{Op: change.Tombstone}, Seq: l.Horizon.Seq, Order: l.Horizon.Seq,
			Values: make([]change.Value, len(l.Schema.Columns)), Kept: &change.Kept{Table: table},
		}}
		flush()
	}
}

// keptBytes is roughly the memory that a change.Kept takes.
const keptBytes = 150

// fillOccupants reads the values of parked and moving rows, by the __seq that they are kept under.
func (l *Log) fillOccupants(ctx context.Context, r Range, lacking map[int64]*change.Occupant) error {
	if r.KeysOnly || len(lacking) == 0 {
		return nil
	}
	seqs := roaring64.New()
	for seq := range lacking {
		seqs.Add(uint64(seq))
	}
	for row, err := range l.keptRows(ctx, r, seqs) {
		if err != nil {
			return err
		}
		lacking[row.Seq].Row = row.Values
	}
	return nil
}
