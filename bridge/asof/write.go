package asof

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/history"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// write gives every member's silver and history its snapshot and its tag. The caller holds the group's lock.
func (s *survey) write(ctx context.Context, d cut.Description) (err error) {
	dir := groupPath(s.bridge, s.group, ".index")
	if err := os.RemoveAll(dir); err != nil { // what a killed attempt has left
		return err
	}
	scratch, err := keyindex.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Close(), os.RemoveAll(dir)) }()
	for _, m := range s.members {
		for _, layer := range m.table.Derived() {
			err := layers.RetryOnConflict(ctx, m.table, func() error { return s.writeLayer(ctx, m, layer, scratch, d) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func errNotBuilt(name lake.Name) error {
	return fmt.Errorf("%w: %s has not been built yet. Check lakegate lag", ErrNotYet, name)
}

func (s *survey) writeLayer(ctx context.Context, m *chooser, layer progress.Layer, scratch *keyindex.Store, d cut.Description) error {
	opened, err := s.bridge.Lake(ctx)
	if err != nil {
		return err
	}
	name := s.bridge.Config.DerivedName(m.table, layer)
	target, err := columnar.Open(ctx, opened, name)
	if err != nil {
		return err
	} else if target == nil {
		return errNotBuilt(name)
	}
	taken := func(metadata table.Metadata) bool { return metadata.SnapshotByName(d.Name) != nil }
	if taken(target.View().State.Metadata) {
		return fmt.Errorf("%w: another process has meanwhile given %s that tag. See lakegate cut list", cut.ErrExists, name)
	}
	log, err := s.bridge.ReadLog(ctx, m.table)
	if err != nil {
		return err
	}
	if log == nil || log.UUID() != m.log.UUID() || log.Seq < m.log.Seq || log.Horizon.Seq != m.log.Horizon.Seq {
		return fmt.Errorf("%s was trimmed, dropped or rolled back meanwhile: try again", m.log.Name())
	}
	past := silver.Past{Log: log, Events: m.chosen, Columns: log.Schema.Columns, Layout: history.Versions{}, Limits: s.bridge.Limits.Silver}
	if layer == progress.Silver {
		past.Columns, past.Layout = columnsAt(log.Schema, &s.horizon), silver.Live{}
	}
	return past.Write(ctx, target, scratch, func(metadata table.Metadata, snapshot int64) []table.Update {
		if taken(metadata) {
			return nil
		}
		return d.Updates(snapshot)
	})
}

// columnsAt returns silver's columns, but that those which the source has dropped since the horizon have their names and
// values back.
func columnsAt(schema *change.Schema, horizon *change.Horizon) (columns []change.Column) {
	later := func(p change.Point) bool { return horizon.Beyond(&change.Event{Meta: change.Meta{Point: p}}) }
	revived := map[string]int{}
	for i, c := range schema.Columns {
		name, _ := nameBeforeDrop(c)
		if _, taken := revived[name]; !taken && c.Dropped && !c.Blank && later(c.Until) && !later(c.From) {
			revived[name] = i
		}
	}
	for i, c := range schema.Columns {
		name, former := nameBeforeDrop(c)
		switch holder, taken := revived[name]; {
		case taken && holder == i:
			c.Name = name
		case taken || former:
			continue
		default:
			c.Blank = c.Dropped
		}
		columns = append(columns, c)
	}
	return columns
}

// nameBeforeDrop also reports whether a newer column has taken that name.
func nameBeforeDrop(c change.Column) (name string, former bool) {
	name, former = strings.CutPrefix(c.Name, change.FormerPrefix)
	if former {
		_, name, _ = strings.Cut(name, "_")
	}
	return name, former
}
