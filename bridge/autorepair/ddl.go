package autorepair

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/repair"
	"lakegate/bridge/source"
)

// maxClauses bounds the words of a doubt.
const maxClauses = 5

// noteDDL puts a table in doubt if its description has changed in a way that may have altered its rows.
// The doubt is committed before the description is saved, so a crash between the two only raises it again.
func (s *Scheduler) noteDDL(ctx context.Context, t *table, db *source.DB, described *source.Table) error {
	was, now := t.description, descriptionOf(described)
	if was.Early {
		if err := s.noteUnseen(ctx, t, was, described); err != nil {
			return err
		}
	}
	switch {
	case was.ID == now.ID && slices.Equal(was.Columns, now.Columns):
		if len(was.Misfits) > 0 {
			return s.replaceMisfits(ctx, t, db, described)
		}
		was.At = now.At
		return nil
	case len(was.Columns) == 0:
		now.Early, t.description = true, now
		if err := s.noteUnseen(ctx, t, now, described); err != nil {
			return err
		}
	case t.loading: // the change is noted once the table is whole
		return nil
	default:
		if s.running != nil && s.running.table == t {
			s.interrupt()
		}
		changes, err := s.raiseDoubts(ctx, t, db, described, now)
		if err != nil {
			return err
		}
		now.Changed, now.Added = union(was.Changed, changes.changed), union(was.Added, changes.added)
		now.Withheld, now.Early = union(was.Withheld, changes.withheld), was.Early
		if now.Misfits = union(was.Misfits, changes.misfits); len(now.Misfits) > 0 {
			now.At, t.misfitsSince = was.At, time.Now()
		}
		if len(changes.clauses) > 0 { // which may be the answer to what the last repair asked
			t.check.Rows, t.notBefore = progress.Finding{}, time.Time{}
		}
	}
	t.description = now
	return now.save(t.dataDir, t.Table.Name)
}

func (s *Scheduler) raiseDoubts(ctx context.Context, t *table, db *source.DB, described *source.Table, now *description) (ddl, error) {
	was := t.description
	stored, _, err := storedState(ctx, s.bridge, t.Table)
	if err != nil || stored == nil {
		return ddl{}, err
	}
	changes := was.changesTo(now, func(name string) bool { return !slices.Contains(was.Added, name) && !hasHad(stored, name) })
	if was.showsFilter(stored, t.Table) {
		changes.withheld = slices.DeleteFunc(slices.Clone(changes.added), func(name string) bool { return hasHad(stored, name) })
		changes.added = slices.DeleteFunc(changes.added, func(name string) bool { return slices.Contains(changes.withheld, name) })
	}
	if was.ID != now.ID {
		if err := repair.Doubt(ctx, s.bridge, t.Table, change.CauseGap, "the source has another table under this name now, as after a drop and a create"); err != nil {
			return changes, err
		}
	}
	if len(changes.clauses) == 0 {
		return changes, nil
	}
	detail := "at the source, " + strings.Join(changes.clauses[:min(len(changes.clauses), maxClauses)], ", ")
	if len(changes.clauses) > maxClauses {
		detail += ", and more"
	}
	slog.Info("the source's catalog shows a change of columns", "table", t.Table.Name, "change", detail)
	if t.check.Repairs {
		if changes.misfits, err = s.replaceWhatFits(ctx, t, db, described, stored, changes); err != nil {
			return changes, err
		}
	}
	return changes, repair.Doubt(ctx, s.bridge, t.Table, change.CauseColumn, detail)
}

// storedState is that of the table's first track. The schema is nil if that has no table yet.
func storedState(ctx context.Context, b *bridge.Bridge, t *bridge.Table) (*change.Schema, change.Checkpoint, error) {
	sink, err := b.OpenSink(ctx, t, t.Sinks()[0])
	if err != nil {
		return nil, change.Checkpoint{}, err
	}
	defer sink.Close()
	schema, checkpoint := sink.Stored()
	return schema, checkpoint, nil
}

// hasHad reports whether events bring, or once brought, one of the source's columns, and the table doesn't exclude it.
func hasHad(stored *change.Schema, field string) bool {
	same := func(other string) bool {
		return strings.EqualFold(other, field) || strings.EqualFold(other, avroName(field))
	}
	if slices.ContainsFunc(stored.Matched, same) {
		return false
	}
	return slices.ContainsFunc(stored.Fields, same) || slices.ContainsFunc(stored.Columns, func(c change.Column) bool { return same(c.Field) && !c.Filtered })
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
