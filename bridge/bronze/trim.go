package bronze

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/snapshot"
)

// A trim replaces the events up to a horizon by the last state of each key that they touch. Rows that an earlier trim has
// kept of other keys stay where they are. It is prepared beside the table's writer, and takes effect in one commit.

// ErrLoading means that a bulk load has the table.
var ErrLoading = errors.New("a load is under way")

// HorizonAt returns the last of the log's Ends that is at most limit, and up to which every event was received by a time.
// Without one, it returns the present horizon.
func (l *Log) HorizonAt(ctx context.Context, received time.Time, limit int64) (int64, error) {
	old := l.noneLater(ownReceived, received.UnixMicro())
	for _, end := range l.Ends { // A producer's clock may be ahead, and date an event after its own commit.
		if l.storedBy(end) <= received.UnixMicro() {
			old = max(old, end)
		}
	}
	if old < limit {
		for row, err := range inOrder(ctx, l.view, Own[ownSeq].Name, old, []string{Own[ownSeq].Name, Own[ownReceived].Name}) {
			if err != nil {
				return 0, err
			}
			if row[1].N > received.UnixMicro() || old >= limit {
				break
			}
			old = row[0].N
		}
	}
	return l.EndUpTo(min(old, limit)), nil
}

// AddStateColumn must come before a table's first trim. It is a commit of its own, so that a trim needs no change of schema,
// which any other would conflict with. The writer can't be used afterwards.
func (w *Writer) AddStateColumn(ctx context.Context) error {
	if w.stored.Evidence.Hold != nil {
		return ErrLoading
	}
	if w.Log().Has(StateColumn) {
		return nil
	}
	draft := columnar.NewDraft(w.table, append(slices.Clone(Own), stateColumn))
	defer draft.Abort(ctx)
	if err := draft.Fit(ctx, w.schema.Columns, true); err != nil {
		return err
	}
	return draft.Commit(ctx, commit.Change{Strict: true})
}

// Trim is one that has been written, and not yet committed.
type Trim struct {
	// Horizon is the table's afterwards.
	Horizon Horizon

	began    time.Time
	before   *Log
	last     change.Location
	files    []*snapshot.File
	replaced *roaring64.Bitmap
	// positions has the replaced rows of each file that has been searched, by its path.
	positions map[string]*roaring64.Bitmap
}

// Collapse writes the trim up to one of the log's Ends. It needs a key, the StateColumn, and an empty folder for its own use.
// If the trim is never committed, its files are removed as orphans.
func (w *Writer) Collapse(ctx context.Context, through int64, dir string, batchBytes int) (_ *Trim, err error) {
	log := w.Log()
	c := &collapse{log: log, batchBytes: batchBytes, horizon: Horizon{Seq: through, Time: log.Horizon.Time}}
	if c.scratch, err = openScratch(dir, log.Schema); err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, c.scratch.db.Close()) }()
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	kept := w.newKeptWriter(c)
	t := &Trim{Horizon: c.horizon, began: time.Now(), before: log, replaced: c.replaced, positions: map[string]*roaring64.Bitmap{}}
	t.files, err = kept.write(ctx)
	if err == nil {
		t.last, err = log.locationOf(ctx, through)
	}
	if err == nil {
		_, err = t.removal(ctx, log.view) // so that the commit has little left to search
	}
	if err != nil {
		kept.draft.Abort(ctx)
		return nil, err
	}
	t.Horizon.Rows = log.RowCount() - (log.Seq - through) - int64(c.replaced.GetCardinality()) + kept.rows
	return t, nil
}

func (l *Log) locationOf(ctx context.Context, seq int64) (at change.Location, err error) {
	for events, err := range l.Events(ctx, Range{After: seq - 1, Through: seq, KeysOnly: true}) {
		if err != nil {
			return at, err
		}
		at = events[0].Location
	}
	return at, nil
}

// removal finds the replaced rows in a view, wherever compaction has moved them.
func (t *Trim) removal(ctx context.Context, view *snapshot.View) (c commit.Change, err error) {
	c.Deletes = map[string]*roaring64.Bitmap{}
	for _, file := range filesBeyond(view, Own[ownSeq].Name, 0) {
		if file.low > t.before.Horizon.Seq && file.high <= t.Horizon.Seq {
			c.Removes = append(c.Removes, file.File)
			continue
		}
		positions := t.positions[file.Path]
		if positions == nil {
			if positions, err = positionsOf(ctx, view, file, t.replaced); err != nil {
				return c, err
			}
			t.positions[file.Path] = positions
		}
		if positions.IsEmpty() {
			continue
		}
		deleted, err := view.Deleted(ctx, file.File)
		switch {
		case err != nil:
			return c, err
		case int64(deleted.GetCardinality()+positions.GetCardinality()) == file.Rows:
			c.Removes = append(c.Removes, file.File)
		default:
			c.Deletes[file.Path] = positions
		}
	}
	return c, nil
}

// CommitTrim publishes a trim on the table as it is now, which may have gained events. The writer can't be used afterwards.
func (w *Writer) CommitTrim(ctx context.Context, t *Trim) error {
	log := w.Log()
	switch {
	case log == nil || log.UUID() != t.before.UUID() || log.Seq < t.Horizon.Seq:
		return errOtherEvents(t)
	case log.Horizon.Seq == t.Horizon.Seq: // an attempt whose reply was lost
		return nil
	case log.Horizon.Seq != t.before.Horizon.Seq:
		return errOtherEvents(t)
	case log.Evidence.Hold != nil:
		return ErrLoading
	}
	if last, err := log.locationOf(ctx, t.Horizon.Seq); err != nil || last != t.last {
		return cmp.Or(err, errOtherEvents(t))
	}
	c, err := t.removal(ctx, log.view)
	if err != nil {
		return err
	}
	// Nothing refers to the new files yet, so only the grace keeps another process from removing them as they are committed.
	if took := time.Since(t.began); took > w.lake.Retention.OrDefaults().Grace {
		return fmt.Errorf("writing the trim took %s, which is longer than retention.grace. Nothing was trimmed: raise that, or trim in steps", took.Round(time.Second))
	}
	for _, file := range t.files {
		c.Files = append(c.Files, snapshot.NewFile(file.Data))
	}
	next := w.stored
	next.Format, next.Horizon = change.Format, t.Horizon
	next.Ends = slices.DeleteFunc(slices.Clone(log.Ends), func(end int64) bool { return end < t.Horizon.Seq })
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	c.Checkpoint, c.Strict = string(text), true
	c.Audit = func(ctx context.Context, staged *snapshot.View) error {
		rows, err := staged.LiveRows(ctx)
		if want := t.Horizon.Rows + log.Seq - t.Horizon.Seq; err == nil && rows != want {
			return fmt.Errorf("%s: %w: it would have %d rows, and not %d. Nothing was trimmed", log.Name(), compact.ErrAudit, rows, want)
		}
		return err
	}
	return w.table.Commit(ctx, c)
}

func errOtherEvents(t *Trim) error {
	return fmt.Errorf("%s was trimmed, rolled back or dropped meanwhile: try again", t.before.Name())
}

// outdated names the files that compaction must rewrite whatever their size: those with an excluded column, and those of
// which trims have deleted a third.
func (w *Writer) outdated(view *snapshot.View, file *snapshot.File, dead int64) bool {
	return dead > 0 && 3*dead >= file.Rows || w.schema != nil && w.schema.Erases() && compact.HoldsDroppedColumn(view, file, dead)
}
