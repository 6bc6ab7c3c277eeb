package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/pattern"
)

// member is a table of a group, and the exporter whose settings it is sent with.
type member struct {
	exporter *Exporter
	table    string
	name     lake.Name
}

// group is the tables of one group that go to one folder.
type group struct {
	source  Source
	cuts    *cut.Cuts
	members []member
	// bringAlong adds the members that the folder's record has. Without them, the next record would name fewer tables.
	bringAlong bool
}

// lead is the exporter that writes the record.
func (g *group) lead() *Exporter { return g.members[0].exporter }

// groupOf is nil for a table that is exported by itself. Events belong to no cut.
func (e *Exporter) groupOf(source Source, table string) (*cut.Cuts, lake.Name) {
	if source.Group == nil || e.config.Format == FormatAutoLoader {
		return nil, lake.Name{}
	}
	return source.Group(table)
}

// Part is what is exported in one go: the tables of a group, or one table that is in none.
type Part struct {
	Group  string
	Tables []string
}

// Parts splits the configured tables.
func (e *Exporter) Parts(source Source) (parts []Part) {
	for _, table := range e.config.Tables {
		cuts, _ := e.groupOf(source, table)
		if cuts == nil {
			parts = append(parts, Part{Tables: []string{table}})
		} else if at := slices.IndexFunc(parts, func(p Part) bool { return p.Group == cuts.Name }); at >= 0 {
			parts[at].Tables = append(parts[at].Tables, table)
		} else {
			parts = append(parts, Part{cuts.Name, []string{table}})
		}
	}
	return parts
}

func (e *Exporter) newGroup(source Source, tables []string) *group {
	g := &group{source: source}
	for _, table := range tables {
		m := member{exporter: e, table: table}
		g.cuts, m.name = e.groupOf(source, table)
		g.members = append(g.members, m)
	}
	return g
}

// ExportGroup sends the tables of a Part that has a group at one cut, and then records their versions. It also sends the group's
// other tables that the folder's record has. There is a result for each cut that was recorded, even with an error.
func (e *Exporter) ExportGroup(ctx context.Context, source Source, tables []string) ([]CutResult, error) {
	g := e.newGroup(source, tables)
	g.bringAlong = true
	cuts, err := g.find(ctx)
	return g.export(ctx, cuts, err, true)
}

// find returns the cuts to send: the latest, the named one, or all that a pattern matches, oldest first.
// It may return some with the error about others.
func (g *group) find(ctx context.Context) (cuts []*cut.Cut, err error) {
	name := g.lead().config.Cut
	if !pattern.Is(name) {
		c, err := g.cuts.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		if name != "" && c.Kind != cut.Named {
			return nil, fmt.Errorf("%s is not a named cut; see lakegate cut list", name)
		}
		return []*cut.Cut{c}, nil
	}
	all, err := g.cuts.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		switch {
		case c.Kind != cut.Named || !pattern.Match(name, c.Name):
		case c.Complete() || g.cuts.AllowIncomplete:
			cuts = append(cuts, c)
		case err == nil:
			_, err = g.cuts.Find(ctx, c.Name) // for its cause and remedy
		}
	}
	if len(cuts) == 0 && err == nil {
		return nil, fmt.Errorf("%w: group %s has none that matches %s. See lakegate cut list", cut.ErrNone, g.cuts.Name, name)
	}
	slices.SortFunc(cuts, func(a, b *cut.Cut) int { return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.Name, b.Name)) })
	return cuts, err
}

// export sends what find returned, and stops at the first cut that fails.
func (g *group) export(ctx context.Context, cuts []*cut.Cut, unfound error, fullCheck bool) (results []CutResult, err error) {
	d := &delivery{group: g, fullCheck: fullCheck}
	var leftOut error
	for _, c := range cuts {
		var result CutResult
		if result, err = d.send(ctx, c); err != nil {
			break
		}
		leftOut = cmp.Or(leftOut, d.leftOut)
		if len(result.Tables) > 0 {
			results = append(results, result)
		}
	}
	if unfound != nil && err == nil {
		err = unfound
		for _, m := range g.members {
			d.track(m)
		}
		d.finish(ctx, nil, err)
	}
	if err = errors.Join(err, leftOut); err != nil {
		return results, fmt.Errorf("export the group %s: %w", g.cuts.Name, err)
	}
	return results, nil
}

// send starts again, with the cut that is the latest by then, if another exporter has come first.
func (d *delivery) send(ctx context.Context, c *cut.Cut) (result CutResult, err error) {
	defer func() { d.finish(ctx, c, err) }()
	for attempt := 1; ; attempt++ {
		result, err = d.attempt(ctx, c)
		ahead := errors.Is(err, errAhead)
		if !ahead && !errors.Is(err, delta.ErrConflict) {
			return result, err
		}
		if attempt == attempts {
			return result, fmt.Errorf("%w, %d times in a row; the recorded cut is whole, but let one exporter alone write to the folder", err, attempts)
		}
		d.record = nil
		if c.Kind == cut.Step {
			latest, failure := d.cuts.Latest(ctx)
			if failure != nil || ahead && latest.Name == c.Name {
				return result, cmp.Or(failure, err)
			}
			c = latest
		}
	}
}

// EstimateGroup plans an ExportGroup, and writes nothing but row indexes. Each of several cuts is compared with the copies as they are now.
func (e *Exporter) EstimateGroup(ctx context.Context, source Source, tables []string) (estimates []Estimate, err error) {
	d := &delivery{group: e.newGroup(source, tables), fullCheck: true}
	d.bringAlong = true
	cuts, err := d.find(ctx)
	problems := []error{err}
	for _, c := range cuts {
		shipments, err := d.choose(ctx, c)
		problems = append(problems, err)
		for _, s := range shipments {
			estimate := Estimate{Table: s.table, Location: s.exporter.destination.url(s.table)}
			err := s.absent
			if err == nil && s.kept == nil {
				estimate, err = s.exporter.Estimate(ctx, source.at(c, s.name), s.table)
			}
			if err == nil {
				estimate.Cut = c.Name
				estimates = append(estimates, estimate)
			}
			problems = append(problems, err)
		}
	}
	return estimates, errors.Join(problems...)
}
