package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/source"
)

// sourceInput reads the source in key ranges. Each commit of the load has a snapshot of its own: the changes that are replayed
// afterwards make up for the time between them.
type sourceInput struct {
	loader    *loader
	db        *source.DB
	selection *source.Selection
}

// find looks up the table that --source-table names, or else the events, or else our own name.
func (s *sourceInput) find(ctx context.Context, inEvents change.Origin) (*source.Table, error) {
	table, err := s.db.Describe(ctx, cmp.Or(s.loader.SourceTable, inEvents, change.Origin{Table: s.loader.table.Name}))
	if errors.Is(err, source.ErrNoTable) && s.loader.SourceTable.Table == "" {
		err = fmt.Errorf("%w\nIf it has another name there, give that with --source-table SCHEMA.TABLE", err)
	}
	return table, err
}

func (s *sourceInput) describe(ctx context.Context, stored *change.Schema) (layout, error) {
	stored = cmp.Or(stored, &change.Schema{})
	table, err := s.find(ctx, stored.Source)
	if err != nil {
		return layout{}, err
	}
	all, err := table.Select(stored, s.loader.table.Options)
	if err != nil {
		return layout{}, err
	}
	snap, err := s.db.Snapshot(ctx)
	if err != nil {
		return layout{}, err
	}
	snap.Close()
	hidden := hiddenColumns(all, stored)
	s.selection = all.Without(hidden...)
	described := layout{Name: table.Origin.String() + " in " + s.db.String(), Origin: table.Origin, Definition: define(s.selection, stored, snap.Clock), Rows: table.Rows}
	if len(hidden) > 0 {
		described.Notes = append(described.Notes, "columns not loaded, since the connector seems to leave them out: "+strings.Join(hidden, ", "))
	}
	described.Shape, described.Fingerprint, described.Unique = s.selection.Shape, fingerprint(s.selection), hasSourceKey(s.selection)
	return described, nil
}

// hiddenColumns are those that the connector is known to leave out, and those that events lack although they have a later
// one: a column that is merely new comes last, unless it has another's place after a rename.
func hiddenColumns(sel *source.Selection, stored *change.Schema) (hidden []string) {
	var unseen, skipped []string
	for _, c := range sel.Columns {
		switch i := stored.Index(c.Name); {
		case i >= 0 && stored.Columns[i].Filtered:
			hidden = append(hidden, c.Name)
		case c.Stored < 0 && !slices.Contains(stored.Fields, c.Field.Name):
			unseen = append(unseen, c.Name)
		case c.Stored >= 0 && !stored.Columns[c.Stored].Assumed:
			skipped = unseen
		}
	}
	if len(skipped) == len(sel.Gone) {
		return hidden
	}
	return append(hidden, skipped...)
}

func define(sel *source.Selection, stored *change.Schema, at time.Time) change.Definition {
	d := change.Definition{Shape: sel.Whole, ReadAt: at}
	if !hasColumns(stored) { // events that name no table are refused by a table that has a name for its source
		d.Origin = sel.Table.Origin
	}
	for _, f := range sel.KeyShape.Fields {
		d.Key = append(d.Key, f.Name)
	}
	return d
}

// fingerprint leaves out our own types, which the loaded values may widen.
func fingerprint(sel *source.Selection) string {
	var columns []string
	for _, c := range sel.Table.Columns {
		columns = append(columns, c.Field.Name+" "+c.Declared)
	}
	for _, c := range sel.Columns {
		columns = append(columns, c.Name)
	}
	return digest(sel.Table.ID, columns, sel.Key, sel.RangeColumns)
}

// hasSourceKey reports whether our key includes the source's primary key.
func hasSourceKey(sel *source.Selection) bool {
	return len(sel.Table.Key) > 0 && !slices.ContainsFunc(sel.Table.Key, func(name string) bool {
		return !slices.ContainsFunc(sel.KeyShape.Fields, func(f change.Field) bool { return strings.EqualFold(f.Name, name) })
	})
}

// awaitStream reports whether Kafka has been shown to have every change that the source has now.
func (s *sourceInput) awaitStream(ctx context.Context) (bool, error) {
	l := s.loader
	if l.AssumeIdle || l.stream.cluster == nil {
		return true, nil
	}
	snap, err := s.db.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	snap.Close()
	l.report("waiting for the stream to pass " + snap.Position)
	_, err = compare.AwaitStream(ctx, l.bridge, l.table, s.selection.Table.Origin, snap, l.Wait)
	if errors.Is(err, compare.ErrNoBarrier) {
		return false, nil
	}
	return err == nil, err
}

// align matters on a standby: a row that it has yet to change would undo an event that is not replayed.
func (s *sourceInput) align(ctx context.Context) error {
	l, newest := s.loader, map[int32]change.Point{}
	err := l.stream.tail(ctx, func(m *change.Message, at change.Location) {
		drained := false
		for _, join := range l.plan.Join {
			drained = drained || at.Offset < join.Next[at.Partition]
		}
		if drained && m.Op != change.Read && time.UnixMicro(m.Time).After(l.plan.Time) {
			l.plan.Time = time.UnixMicro(m.Time)
		}
		if last := newest[at.Partition]; m.Point != (change.Point{}) && !m.Point.Before(&last) {
			newest[at.Partition] = m.Point
		}
	})
	if err != nil {
		return err
	}
	snap, err := compare.SnapshotAfter(ctx, s.db, cmp.Or(l.Wait, compare.DefaultWait), change.Checkpoint{Evidence: change.Evidence{Newest: newest}})
	if err == nil {
		snap.Close()
	}
	return err
}

func (s *sourceInput) resume(context.Context, []string) (bool, error) {
	return s.selection.Resumable(), nil
}

func (s *sourceInput) read(ctx context.Context, after []string, use func(iter.Seq2[part, error], int) error) error {
	snap, err := s.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snap.Close()
	return use(func(yield func(part, error) bool) {
		for r, err := range snap.Ranges(ctx, s.selection, after, cmp.Or(s.loader.RangeRows, rangeRows)) {
			if !yield(s.partOf(snap, r), err) {
				return
			}
		}
	}, s.db.Connections())
}

func (s *sourceInput) partOf(snap *source.Snapshot, r source.Range) part {
	p := part{last: r.Last()}
	if s.selection.Resumable() {
		p.bookmark = r.Upto
	}
	p.fetch = func(ctx context.Context) ([][]change.Value, error) {
		rows := make([][]change.Value, 0, r.Rows)
		err := snap.Rows(ctx, s.selection, r, func(row []change.Value) error {
			rows = append(rows, row)
			return nil
		})
		return rows, err
	}
	return p
}

func (s *sourceInput) doubts(ctx context.Context) (doubts []change.Doubt, err error) {
	l := s.loader
	now, err := s.describe(ctx, l.stage.schema)
	if err != nil {
		return nil, err
	}
	if now.Fingerprint != l.plan.Layout.Fingerprint {
		doubts = append(doubts, change.Doubt{Cause: change.CauseColumn, Detail: "the source's table was altered during the load"})
	}
	for _, c := range s.selection.Columns {
		if c.Skipped != "" {
			doubts = append(doubts, change.Doubt{Cause: change.CauseColumn, Detail: fmt.Sprintf("column %s could not be loaded (%s)", c.Name, c.Skipped)})
		}
	}
	passed, err := s.awaitStream(ctx)
	if l.plan.Lagged || !passed {
		detail := "the stream wasn't shown to have caught up with the source during the load, so older events may follow the loaded rows"
		doubts = append(doubts, change.Doubt{Cause: change.CauseGap, Detail: detail})
	}
	return doubts, err
}
