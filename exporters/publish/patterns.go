package publish

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lakegate/internal/backoff"
	"lakegate/internal/pattern"
)

// matchEvery is how often a schedule looks for the tables that its patterns match, unless it exports more often.
const matchEvery = time.Minute

// Expand returns the tables with each pattern replaced by those that it matches now. With a named cut, it matches only members of
// groups. One that matches nothing stays, and is then reported like any table that doesn't exist.
func (c Config) Expand(ctx context.Context, source Source) (tables []string, err error) {
	for _, given := range c.Tables {
		var found []string
		if pattern.Is(given) {
			if found, err = source.Match(ctx, given); err != nil {
				return nil, err
			}
		}
		found = slices.DeleteFunc(found, func(table string) bool {
			if c.Cut == "" {
				return false
			}
			cuts, _ := source.Group(table)
			return cuts == nil
		})
		if len(found) == 0 {
			found = []string{given}
		}
		tables = append(tables, slices.DeleteFunc(found, func(table string) bool { return hasName(tables, table) })...)
	}
	return tables, nil
}

// Of returns an exporter of other tables, which shares this one's credential and bandwidth.
func (e *Exporter) Of(tables []string) *Exporter {
	other := *e
	other.config.Tables = tables
	return &other
}

// Run exports each exporter's tables one after another, at its interval, until ctx ends. The exporters run side by side.
// A table or group that fails is logged and tried again, and the others go on.
// When a pattern comes to match other tables, the schedules start again, and what they had uploaded isn't sent twice.
func Run(ctx context.Context, source Source, exporters []*Exporter) {
	var current []*Exporter
	stop := func() {}
	defer func() { stop() }()
	pause := matchEvery
	for _, e := range exporters {
		pause = min(pause, e.every())
	}
	for {
		next := expandAll(ctx, source, exporters, current)
		if ctx.Err() == nil && !slices.EqualFunc(next, current, func(a, b *Exporter) bool { return slices.Equal(a.config.Tables, b.config.Tables) }) {
			stop()
			current, stop = next, start(ctx, source, next)
		}
		if backoff.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// expandAll keeps what an exporter had last if the lake can't be asked.
func expandAll(ctx context.Context, source Source, exporters, last []*Exporter) []*Exporter {
	if last == nil {
		last = exporters
	}
	next := slices.Clone(last)
	for i, e := range exporters {
		if tables, err := e.config.Expand(ctx, source); err == nil {
			next[i] = e.Of(tables)
		} else if ctx.Err() == nil {
			slog.Warn("looking for the tables that an export's patterns match failed", "to", e.Location(), "error", err)
		}
	}
	return next
}

func start(ctx context.Context, source Source, exporters []*Exporter) (stop func()) {
	retireOthers(source.DataDir, exporters)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, s := range schedules(source, exporters) {
		if len(s.Jobs) > 0 {
			running.Go(func() { s.Run(ctx) })
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}
