package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakegate/exporters/preflight"
	"lakegate/exporters/schedule"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/lake"
)

const (
	// fullCheckEvery is how often an export lists the copy's data files, even if the table is idle.
	fullCheckEvery = 6 * time.Hour
)

// schedules gives a group that several exporters send to one folder to the one with the shortest interval.
func schedules(source Source, exporters []*Exporter) (all []schedule.Schedule) {
	var groups []*group
	sends := map[*schedule.Job]*group{}
	for _, e := range slices.SortedStableFunc(slices.Values(exporters), func(a, b *Exporter) int { return cmp.Compare(a.every(), b.every()) }) {
		s := schedule.Schedule{Every: e.every(), Window: e.window}
		for _, part := range e.Parts(source) {
			g := e.newGroup(source, part.Tables)
			job := &schedule.Job{Announce: func(next time.Time) { g.announce(e.every(), next) }}
			if part.Group == "" {
				job.Run = (&follower{exporter: e, source: source, table: part.Tables[0]}).refresh
			} else if at := slices.IndexFunc(groups, g.sameJob); at >= 0 {
				groups[at].add(g.members)
				continue
			} else {
				groups, job.Run = append(groups, g), (&groupFollower{group: g}).refresh
			}
			s.Jobs, sends[job] = append(s.Jobs, job), g
		}
		all = append(all, s)
	}
	for job, g := range sends {
		job.Key = g.key()
	}
	return all
}

func (e *Exporter) every() time.Duration { return cmp.Or(e.config.Every, defaultEvery) }

func (g *group) announce(every time.Duration, next time.Time) {
	for _, m := range g.members {
		m.exporter.recorder(g.source, m.table).Update(func(x *status.Export) { x.Kind, x.Every, x.NextRun = m.exporter.kind(), every, next })
	}
}

// InWindow waits until the window is open, and returns a context that ends when it closes.
func (e *Exporter) InWindow(ctx context.Context) (context.Context, context.CancelFunc) {
	return e.window.Enter(ctx)
}

// retireOthers forgets the status of every schedule but those of the exporters.
func retireOthers(dataDir string, exporters []*Exporter) {
	var locations []string
	for _, e := range exporters {
		for _, table := range e.config.Tables {
			locations = append(locations, e.statusLocation(table))
		}
	}
	status.Retire(dataDir, locations)
}

// follower remembers one table's last export, so that an idle table costs no request to the destination.
type follower struct {
	exporter      *Exporter
	source        Source
	table         string
	pinned        pin
	lastFullCheck time.Time
}

func (f *follower) refresh(ctx context.Context) error {
	fullCheck := time.Since(f.lastFullCheck) >= fullCheckEvery
	if started := time.Now(); !fullCheck {
		if view, err := f.exporter.pin(ctx, f.source, f.table); err == nil && pinOf(view) == f.pinned {
			f.exporter.recorder(f.source, f.table).Update(func(x *status.Export) { x.Checked = started })
			return nil
		}
	}
	result, err := f.exporter.export(ctx, f.source, f.table, fullCheck)
	if err != nil {
		f.pinned = pin{}
		// The bridge creates a table at its first event, and then loads it. The status shows either meanwhile.
		if errors.Is(err, preflight.ErrLoading) || errors.Is(err, lake.ErrRetired) || errors.Is(err, lake.ErrNoTable) && f.lastFullCheck.IsZero() {
			return fmt.Errorf("%w: %w", schedule.ErrNotYet, err)
		}
		return err
	}
	f.pinned = result.pinned
	if fullCheck {
		f.lastFullCheck = time.Now()
	}
	result.log()
	return nil
}
