package autorepair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/source"
	"lakegate/internal/textfmt"
)

// showsFilter reports whether the source has a column that events lack, although we don't exclude it. The connector then
// lists its columns, or leaves some out by a pattern, and may be meant to leave out a new one too.
func (d *description) showsFilter(stored *change.Schema, t *bridge.Table) bool {
	return slices.ContainsFunc(stored.Columns, func(c change.Column) bool { return c.Filtered }) || slices.ContainsFunc(d.Columns, func(c column) bool {
		return !hasHad(stored, c.Name) && !excludes(stored, t, c.Name) && !slices.Contains(d.Added, c.Name)
	})
}

func excludes(stored *change.Schema, t *bridge.Table, field string) bool {
	return slices.ContainsFunc(slices.Concat(stored.Exclude, t.Options.Exclude), func(entry string) bool {
		entry = strings.TrimSuffix(entry, "?")
		return strings.EqualFold(entry, field) || strings.EqualFold(entry, avroName(field))
	})
}

// noteUnseen withholds the columns of an early description that no event has brought: nothing tells whether they are new or filtered.
func (s *Scheduler) noteUnseen(ctx context.Context, t *table, d *description, described *source.Table) error {
	stored, _, err := storedState(ctx, s.bridge, t.Table)
	if err != nil || stored == nil || len(stored.Columns) == 0 {
		return err
	}
	selection, err := described.Select(stored, t.Table.Options)
	if err != nil {
		return nil // the table's comparison reports why its columns can't be matched
	}
	for _, c := range selection.Columns {
		if _, known := d.column(c.Field.Name); known && c.Stored < 0 && c.Skipped == "" {
			d.Withheld = append(d.Withheld, c.Field.Name)
		}
	}
	d.Early = false
	return d.save(t.dataDir, t.Table.Name)
}

// withheldFinding reports the withheld columns, until each has come into the table, been excluded, or left the source.
func (s *Scheduler) withheldFinding(ctx context.Context, t *table) (progress.Finding, error) {
	d := t.description
	if len(d.Withheld) == 0 {
		return progress.Finding{}, nil
	}
	stored, _, err := storedState(ctx, s.bridge, t.Table)
	if err != nil || stored == nil {
		return t.check.Catalog, err
	}
	left := slices.DeleteFunc(slices.Clone(d.Withheld), func(name string) bool {
		_, atSource := d.column(name)
		return !atSource || hasHad(stored, name) || excludes(stored, t.Table, name)
	})
	if len(left) < len(d.Withheld) {
		d.Withheld = left
		err = d.save(t.dataDir, t.Table.Name)
	}
	if len(left) == 0 {
		return progress.Finding{}, err
	}
	return progress.Finding{
		Cause: progress.CauseDiffers, Detail: fmt.Sprintf("the source has the columns %q, which were not added, since the connector may leave them out", left),
		Remedy: fmt.Sprintf("List those that the connector is meant to leave out under `exclude`, as NAME?. For any others, then run `lakegate repair %s`.",
			textfmt.ShellWord(t.Table.Name)),
	}, err
}
