package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

var (
	errNoCutYet = errors.New("it waits for its group's first cut")
	errCutGone  = errors.New("the share's cut is missing")
	errBehind   = errors.New("it stays at the latest complete cut")
)

// A group is the tables of a share that belong to one group of the lake. They advance together, from cut to cut,
// and their versions of one cut have one number.
type group struct {
	cut.Group
	share  *share
	tables []*table
	repair chan struct{}
	// cuts is used only by advance.
	cuts *cut.Cuts

	// served is the number of the newest cut that every table has stored. It changes under mu.
	served atomic.Int64
	mu     sync.Mutex
	holds  map[holder]*hold
}

// cutInfo is what a version stores of the cut that it shows.
type cutInfo struct {
	Name     string    `json:"name"`
	Named    bool      `json:"named,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	Complete bool      `json:"complete"`
	// Tables is how many tables have a version of this number, once all are stored.
	Tables int `json:"tables"`
}

func (c *cutInfo) describe(into delta.Properties) {
	into["lakegate.cut"], into["lakegate.cutComplete"] = c.Name, strconv.FormatBool(c.Complete)
	if !c.Time.IsZero() {
		into["lakegate.cutSourceTime"] = c.Time.UTC().Format(time.RFC3339Nano)
	}
}

// join adds a table to the share's group of that name.
func (s *share) join(t *table, of cut.Group) {
	if s.groups[of.Name] == nil {
		s.groups[of.Name] = &group{Group: of, share: s, repair: make(chan struct{}, 1), holds: map[holder]*hold{}}
	}
	g := s.groups[of.Name]
	g.tables, t.group, t.repair = append(g.tables, t), g, g.repair
}

// restore serves the newest cut that an earlier run stored whole, if the config still asks for such a cut.
func (g *group) restore() error {
	stored := map[int64]int{}
	for _, t := range g.tables {
		for _, v := range t.versions {
			stored[v.Number]++
			if g.wants(v.Cut) && stored[v.Number] == v.Cut.Tables {
				g.served.Store(max(g.served.Load(), v.Number))
			}
		}
	}
	return g.restoreHolds(time.Now())
}

func (g *group) wants(c *cutInfo) bool {
	return c != nil && (c.Complete || g.AllowIncomplete) && (c.Name == g.share.Cut || g.share.Cut == "" && !c.Named)
}

// step is one advance of all the tables.
func (g *group) step(ctx context.Context, from *source) error {
	g.dropSilentHolds(time.Now())
	for _, t := range g.tables {
		t.evict()
	}
	absent, err := g.advance(ctx, from)
	for _, t := range g.tables {
		_ = t.finish(ctx, cmp.Or(absent[t], err)) // the table's status has it
	}
	return err
}

// advance serves the next cut. No table shows it until all have prepared it. absent says why the cut can't have some tables,
// which don't hold the others back.
func (g *group) advance(ctx context.Context, from *source) (absent map[*table]error, err error) {
	opened, err := from.lake(ctx)
	if err != nil {
		return nil, err
	}
	if g.cuts == nil {
		g.cuts = cut.Of(opened, g.Group)
	}
	checked := time.Now()
	c, err := g.cuts.Find(ctx, g.share.Cut)
	switch {
	case errors.Is(err, cut.ErrNone) && g.share.Cut != "":
		return nil, fmt.Errorf("%w: %w", errCutGone, err)
	case errors.Is(err, cut.ErrNone):
		return g.absent(ctx, opened, nil), fmt.Errorf("%w: %w", errNoCutYet, err)
	case err != nil:
		return nil, err
	}
	absent = g.absent(ctx, opened, c)
	var parts []part
	for _, t := range g.tables {
		if absent[t] != nil {
			continue
		}
		p, err := t.prepareAt(ctx, from, opened.Store, c)
		if err != nil {
			return absent, fmt.Errorf("%s: %w", t.source, err)
		}
		parts = append(parts, p)
	}
	err = g.publish(ctx, from, opened, c, parts, checked)
	if err == nil && c.Behind != "" {
		err = fmt.Errorf("%w, since %s", errBehind, c.Behind)
	}
	return absent, err
}

// absent finds the tables that a cut lacks. Without a cut, it finds those that don't exist.
func (g *group) absent(ctx context.Context, opened *lake.Lake, c *cut.Cut) map[*table]error {
	absent := map[*table]error{}
	for _, t := range g.tables {
		if c != nil && c.Has(t.source) {
			continue
		}
		_, err := opened.Catalog.Load(ctx, t.source, lake.State{})
		if errors.Is(err, lake.ErrNoTable) {
			absent[t] = err
		} else if c != nil {
			_, _, absent[t] = c.Snapshot(t.source)
		}
	}
	return absent
}

// A part is a table's next version, before it has a number.
type part struct {
	table *table
	view  *snapshot.View
	next  *version
}

func (t *table) prepareAt(ctx context.Context, from *source, store lake.Store, c *cut.Cut) (part, error) {
	view, err := c.ViewFrom(ctx, cmp.Or(t.view, snapshot.Blank(store, t.source)))
	if err != nil {
		return part{}, err
	}
	if now := t.current(); now != nil && t.view != nil && now.UUID == view.UUID && now.Snapshot == view.ID {
		if _, intact := t.intact(now); intact {
			return part{t, view, &version{
				UUID: now.UUID, Snapshot: now.Snapshot, Schema: now.Schema, Pieces: now.Pieces, EarlierNames: t.servedNames(), Feed: t.newFeed(view),
			}}, nil
		}
	}
	next, err := t.prepare(ctx, from, store, view)
	return part{t, view, next}, err
}

// publish stores a version of each table, and then serves them all. A crash before the last is stored leaves the cut before it served.
func (g *group) publish(ctx context.Context, from *source, opened *lake.Lake, c *cut.Cut, parts []part, checked time.Time) error {
	info := &cutInfo{Name: c.Name, Named: g.share.Cut != "", Time: c.Time, Complete: c.Complete(), Tables: len(parts)}
	changed := slices.ContainsFunc(parts, func(p part) bool {
		now := p.table.current()
		return !p.next.same(now) || now.Cut.Complete != info.Complete || now.Cut.Tables != info.Tables
	})
	if changed || len(parts) == 0 {
		for _, p := range parts {
			if err := p.link(ctx, from, opened); err != nil {
				return fmt.Errorf("%s: %w", p.table.source, err)
			}
		}
		number := nextNumber(g.tables, parts...)
		for _, p := range parts {
			p.next.Number, p.next.Cut, p.next.Checked = number, info, checked
			if err := p.table.publish(p.next); err != nil {
				return err
			}
		}
		g.mu.Lock()
		g.served.Store(number)
		g.mu.Unlock()
	}
	for _, p := range parts {
		p.table.confirm(checked)
		p.table.view, p.table.retained = p.view, nil
	}
	return nil
}
