package autoloader

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"lakegate/exporters/layout"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
)

// seqColumn numbers a bronze table's events from 1 on, without gaps after its horizon.
const seqColumn = "__seq"

// seqRange is the events from First through Last.
type seqRange struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func (r seqRange) size() int64 { return max(r.Last-r.First+1, 0) }

func (r seqRange) overlap(other seqRange) int64 {
	return seqRange{max(r.First, other.First), min(r.Last, other.Last)}.size()
}

// eventLog reads a bronze table by __seq. It goes by what the files hold and never by the table's
// history, so no compaction or expiry makes it skip or repeat an event.
type eventLog struct {
	view   *snapshot.View
	layout *layout.Layout
	// files are in order of their first event.
	files []eventFile
	last  int64
	// horizon is how far the table has been trimmed. Up to there it has only each key's last state.
	horizon int64
}

type eventFile struct {
	*snapshot.File
	seqRange
}

func openEventLog(ctx context.Context, view *snapshot.View) (l *eventLog, err error) {
	seq, numbered := view.Schema.FindFieldByName(seqColumn)
	if _, logged := view.Schema.FindFieldByName("__offset"); !numbered || !logged || !seq.Type.Equals(iceberg.PrimitiveTypes.Int64) {
		return nil, status.Stopf("%s is not one of lakegate's bronze tables, which have the columns __offset and %s; export it with format delta", view.Name, seqColumn)
	}
	text, found := snapshot.CheckpointAt(view.State.Metadata, view.State.Metadata.SnapshotByID(view.ID))
	if !found {
		return nil, status.Stopf("%s was rolled back to a snapshot whose checkpoint is lost: return it to its latest snapshot", view.Name)
	}
	var checkpoint struct{ Horizon struct{ Seq int64 } }
	_ = json.Unmarshal([]byte(text), &checkpoint) // a table without one is whole
	horizon := checkpoint.Horizon.Seq
	l = &eventLog{view: view, last: horizon, horizon: horizon}
	for _, file := range view.Files {
		low, high, known := file.LongBounds(seq.ID)
		if !known {
			low, high = math.MaxInt64, 0
			if err := l.eachSeq(ctx, file, func(seq, _ int64) { low, high = min(low, seq), max(high, seq) }); err != nil {
				return nil, err
			}
		}
		l.files, l.last = append(l.files, eventFile{file, seqRange{low, high}}), max(l.last, high)
	}
	slices.SortStableFunc(l.files, func(a, b eventFile) int { return cmp.Compare(a.First, b.First) })
	l.layout, err = layout.Plain(view.Schema)
	return l, err
}

// eachSeq leaves out the rows without an op, which a trim keeps only for lakegate's own rules.
func (l *eventLog) eachSeq(ctx context.Context, file *snapshot.File, visit func(seq, position int64)) error {
	columns := []string{seqColumn}
	if l.horizon > 0 {
		columns = append(columns, "__op")
	}
	for batch, err := range l.view.Read(ctx, file, snapshot.Selection{Columns: columns}) {
		if err != nil {
			return err
		}
		for i, seq := range batch.Column(0).(*array.Int64).Int64Values() {
			if seq > l.horizon || l.horizon == 0 || batch.Column(1).IsValid(i) {
				visit(seq, batch.Positions[i])
			}
		}
	}
	return nil
}

// bytes estimates the size of some events from that of the files that hold them.
func (l *eventLog) bytes(r seqRange) (size int64) {
	for _, file := range l.files {
		size += int64(float64(file.Size) * float64(file.overlap(r)) / float64(max(file.size(), 1)))
	}
	return size
}

// next returns the longest range from first on that fits into a size, and at least one event.
func (l *eventLog) next(first, size int64) seqRange {
	low, high := first, l.last
	for low < high {
		if middle := low + (high-low+1)/2; l.bytes(seqRange{first, middle}) <= size {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return seqRange{first, low}
}

func (l *eventLog) rows(ctx context.Context, r seqRange) rewrite.Rows {
	return func(visit func(arrow.RecordBatch) error) error { return l.read(ctx, r, visit) }
}

// read visits each event of a range once, in the layout's columns, or fails.
func (l *eventLog) read(ctx context.Context, r seqRange, visit func(arrow.RecordBatch) error) error {
	seen, rows, whole := roaring64.New(), int64(0), seqRange{max(r.First, l.horizon+1), r.Last}
	for _, file := range l.files {
		if file.overlap(r) == 0 {
			continue
		}
		positions := roaring64.New()
		err := l.eachSeq(ctx, file.File, func(seq, position int64) {
			if r.First <= seq && seq <= r.Last {
				positions.Add(uint64(position))
			}
			if whole.First <= seq && seq <= whole.Last {
				seen.Add(uint64(seq))
				rows++
			}
		})
		if err == nil {
			err = l.readRows(ctx, file.File, positions, visit)
		}
		if err != nil {
			return err
		}
	}
	if distinct := int64(seen.GetCardinality()); rows != whole.size() || distinct != rows {
		return status.Stopf("%s has %d events, %d of them distinct, for %s %d to %d, so another program has deleted or added rows. "+
			"Bronze must stay whole: roll it back to a snapshot from before that", l.view.Name, rows, distinct, seqColumn, whole.First, whole.Last)
	}
	return nil
}

// offsetOf returns an event's topic, partition and offset. They tell apart two events that were given the same __seq.
func (l *eventLog) offsetOf(ctx context.Context, seq int64) (string, error) {
	var parts []string
	err := l.read(ctx, seqRange{seq, seq}, func(batch arrow.RecordBatch) error {
		for _, name := range []string{"__topic", "__partition", "__offset"} {
			if at := batch.Schema().FieldIndices(name); len(at) > 0 && batch.NumRows() > 0 {
				parts = append(parts, name+"="+batch.Column(at[0]).ValueStr(0))
			}
		}
		return nil
	})
	return strings.Join(parts, " "), err
}

func (l *eventLog) readRows(ctx context.Context, file *snapshot.File, positions *roaring64.Bitmap, visit func(arrow.RecordBatch) error) error {
	for batch, err := range l.view.Read(ctx, file, snapshot.Selection{Positions: positions}) {
		if err != nil {
			return err
		}
		converted, err := l.layout.Convert(batch.RecordBatch)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		if err := visit(converted); err != nil {
			return err
		}
	}
	return nil
}
