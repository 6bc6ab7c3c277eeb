package bronze

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Log is a bronze table at one commit. It never changes, and is safe for concurrent use.
type Log struct {
	Schema *change.Schema
	// Seq is that of the last event.
	Seq      int64
	Evidence change.Evidence
	// Ends are some of the Seqs at which bronze has committed, and so between source transactions. They ascend to Seq.
	Ends    []int64
	Horizon Horizon
	view    *snapshot.View
	// endTimes are the checkpoint's.
	endTimes map[int64]int64
}

// Current is the log with the columns that the source has now: those that it has dropped read as null.
func (l *Log) Current() *Log {
	current := *l
	current.Schema = l.Schema.Current()
	return &current
}

// Loading returns the property of a table that has the log's events through seq.
func (l *Log) Loading(seq int64) iceberg.Properties { return loading(&l.Evidence, seq) }

func loading(evidence *change.Evidence, seq int64) iceberg.Properties {
	if evidence.Loading(seq) {
		return iceberg.Properties{lake.LoadingProperty: "true"}
	}
	return iceberg.Properties{lake.LoadingProperty: ""}
}

// Has reports whether the table has a column. One that an earlier format wrote lacks the last of Own.
func (l *Log) Has(column string) bool {
	_, has := l.view.Schema.FindFieldByName(column)
	return has
}

// Name is the table's.
func (l *Log) Name() lake.Name { return l.view.Name }

// UUID distinguishes the table from a recreated one of the same name.
func (l *Log) UUID() string { return l.view.UUID }

// View is the Iceberg table.
func (l *Log) View() *snapshot.View { return l.view }

// Range says which events to read.
type Range struct {
	// After and Through are values of Seq.
	After, Through int64
	// KeysOnly leaves the other columns null, and unread.
	KeysOnly bool
	// Exact returns decimals the digits that Iceberg had no room for.
	Exact bool
	// BatchBytes is the size at which a batch is cut.
	BatchBytes int
	// AtEnds also cuts a batch at each of the log's Ends.
	AtEnds bool
	// Counts, if set, counts the values that are rounded because their column's type has changed.
	Counts *change.Counts
	// WithoutFingerprints leaves OldRow and NewRow unread, for a caller that doesn't run the rules.
	WithoutFingerprints bool

	// bare leaves all of Own unread but what an event's Seq and Key need. only, if set, has the Seqs of the rows to read.
	bare bool
	only *roaring64.Bitmap
}

// reads reports whether one of Own is read.
func (r Range) reads(own int) bool {
	if r.bare {
		return own == ownSeq || own == ownUnavailable || own == ownExact
	}
	return !r.WithoutFingerprints || own != ownOldRow && own != ownNewRow
}

// Events yields a range of the log in batches. An event that is missing, or there twice, is a Stop.
//
// From its start, a trimmed log yields events that are Kept in the place of all up to its horizon. Any other range that
// begins or ends before the horizon is ErrTrimmed.
func (l *Log) Events(ctx context.Context, r Range) iter.Seq2[[]change.Event, error] {
	return func(yield func([]change.Event, error) bool) {
		r := r
		if r.After >= r.Through {
			return
		}
		if !l.Continues(r.After) || !l.Continues(r.Through) {
			yield(nil, fmt.Errorf("%s: %w up to __seq %d, and no longer has the events after %d", l.Name(), ErrTrimmed, l.Horizon.Seq, r.After))
			return
		}
		if r.After < l.Horizon.Seq {
			for events, err := range l.keptEvents(ctx, r) {
				if !yield(events, err) || err != nil {
					return
				}
			}
			r.After = l.Horizon.Seq
			if r.After == r.Through {
				return
			}
		}
		var batch []change.Event
		key, next, size := l.Schema.KeyColumns(), r.After+1, 0
		for row, err := range l.rows(ctx, r) {
			var e change.Event
			if err == nil {
				e, err = l.event(key, row, r.Exact)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if e.Seq != next {
				break
			}
			batch, next, size = append(batch, e), next+1, size+e.Size()
			if size < r.BatchBytes && e.Seq < r.Through && (!r.AtEnds || !l.IsEnd(e.Seq)) {
				continue
			}
			if !yield(batch, nil) || e.Seq == r.Through {
				return
			}
			batch, size = make([]change.Event, 0, len(batch)), 0
		}
		yield(nil, l.errBroken(fmt.Sprint("doesn't continue with __seq ", next)))
	}
}

func (l *Log) errBroken(how string) error {
	return change.Stopf("%s %s, so another program has deleted or added rows. "+
		"Bronze must stay whole: roll it back to a snapshot from before that", l.Name(), how)
}

// event takes a row that begins with the schema's columns and then Own.
func (l *Log) event(key []int, row []change.Value, exact bool) (change.Event, error) {
	if exact {
		if err := unround(l.Schema, row); err != nil {
			return change.Event{}, err
		}
	}
	width := len(l.Schema.Columns)
	return toEvent(l.Schema, key, row[:width:width], row[width:])
}

// Rows yields every row, and its columns: the schema's, Own, and in a trimmed log the StateColumn. The rows from before
// the horizon come first, and then the events in log order.
func (l *Log) Rows(ctx context.Context) ([]change.Column, iter.Seq2[[]change.Value, error]) {
	columns := slices.Concat(l.Schema.Columns, Own)
	if l.Horizon.Seq == 0 {
		return columns, l.rows(ctx, Range{})
	}
	return append(columns, stateColumn), l.arranged(Range{}, true, func(names []string) storedRows {
		return func(yield func([]change.Value, error) bool) {
			for row, err := range l.storedKept(ctx, names, nil) {
				if !yield(row, err) || err != nil {
					return
				}
			}
			inOrder(ctx, l.view, Own[ownSeq].Name, l.Horizon.Seq, names)(yield)
		}
	})
}

// origin is a stored column that holds values of one of the schema's, or of Own.
type origin struct {
	name    string
	column  int
	retired bool
}

func (l *Log) origins(r Range) []origin {
	wanted := func(c change.Column) bool { return !c.Blank && (!r.KeysOnly || slices.Contains(l.Schema.Key, c.Name)) }
	var origins []origin
	for i, c := range slices.Concat(l.Schema.Columns, Own) {
		if own := i >= len(l.Schema.Columns); own && l.Has(c.Name) && r.reads(i-len(l.Schema.Columns)) || !own && wanted(c) {
			origins = append(origins, origin{name: c.Name, column: i})
		}
	}
	for _, field := range l.view.Schema.Fields() {
		id, retired := columnar.Retired(field.Name)
		if i := l.Schema.Find(id); retired && i >= 0 && wanted(l.Schema.Columns[i]) {
			origins = append(origins, origin{field.Name, i, true})
		}
	}
	return origins
}

type storedRows = iter.Seq2[[]change.Value, error]

func (l *Log) rows(ctx context.Context, r Range) storedRows {
	return l.arranged(r, false, func(names []string) storedRows {
		return someInOrder(ctx, l.view, Own[ownSeq].Name, r.After, r.only, names)
	})
}

// arranged has read fetch some stored columns, and makes rows of them: the schema's columns, Own, and if asked the StateColumn.
func (l *Log) arranged(r Range, withState bool, read func(names []string) storedRows) storedRows {
	origins, all := l.origins(r), columnar.Names(l.Schema.Columns, Own)
	if withState {
		origins, all = append(origins, origin{name: StateColumn, column: len(all)}), append(all, StateColumn)
	}
	if r.Counts == nil {
		r.Counts = &change.Counts{}
	}
	var names []string
	for _, o := range origins {
		names = append(names, o.name)
	}
	stored := read(names)
	if slices.Equal(names, all) {
		return stored
	}
	return func(yield func([]change.Value, error) bool) {
		for values, err := range stored {
			if err == nil {
				values, err = l.arrange(origins, values, len(all), r)
			}
			if !yield(values, err) || err != nil {
				return
			}
		}
	}
}

func (l *Log) arrange(origins []origin, stored []change.Value, width int, r Range) (row []change.Value, err error) {
	row = make([]change.Value, width)
	for i, o := range origins {
		switch {
		case !o.retired:
			row[o.column] = stored[i]
		case stored[i].Kind != change.Null:
			if row[o.column], err = convert(l.Schema.Columns[o.column], stored[i], row[len(l.Schema.Columns)+ownExact], r.Exact, r.Counts); err != nil {
				return nil, change.Stopf("%s: %w", l.Name(), err)
			}
		}
	}
	return row, nil
}
