package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"lakegate/exporters/schedule"
)

// matchEvery is how often a schedule looks for the tables that its patterns match, unless it exports more often.
const matchEvery = time.Minute

// Run exports each exporter's tables one after another, at its interval, until ctx ends. The exporters run side by side.
// A table or group that fails is logged and tried again, and the others go on.
func Run(ctx context.Context, source Source, exporters []*Exporter) {
	RunLatest(ctx, func() (Source, []*Exporter, <-chan struct{}) { return source, exporters, nil })
}

// RunLatest is Run for a config that changes. latest returns it, with a channel that is closed when there is a newer one.
//
// Only a schedule whose settings or tables have changed starts again. Even then, a table whose export is as before keeps
// its next time, and what it had uploaded isn't sent twice.
func RunLatest(ctx context.Context, latest func() (Source, []*Exporter, <-chan struct{})) {
	var running map[string]*runningSchedule
	defer func() {
		for _, s := range running {
			s.stop()
		}
	}()
	matches := map[string][]string{}
	for {
		source, exporters, replaced := latest()
		expanded := expandAll(ctx, source, exporters, matches)
		if ctx.Err() != nil {
			return
		}
		running = reschedule(ctx, source, expanded, running)
		pause := matchEvery
		for _, e := range exporters {
			pause = min(pause, e.every())
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-time.After(pause):
		}
	}
}

// expandAll takes what a pattern matched last if the lake can't be asked.
func expandAll(ctx context.Context, source Source, exporters []*Exporter, last map[string][]string) (expanded []*Exporter) {
	match := source.Match
	source.Match = func(ctx context.Context, given string) ([]string, error) {
		if found, err := match(ctx, given); err == nil {
			last[given] = found
		} else if ctx.Err() == nil {
			slog.Warn("looking for the tables that an export's pattern matches failed", "pattern", given, "error", err)
		}
		return append([]string{}, last[given]...), nil
	}
	for _, e := range exporters {
		tables, _ := e.config.Expand(ctx, source) // only Match can fail
		expanded = append(expanded, e.Of(tables))
	}
	return expanded
}

type runningSchedule struct {
	schedule.Schedule
	stop func()
}

// reschedule stops the schedules that aren't wanted any more, and starts the new ones. Both maps are by the keys of the jobs.
func reschedule(ctx context.Context, source Source, exporters []*Exporter, before map[string]*runningSchedule) map[string]*runningSchedule {
	after := map[string]*runningSchedule{}
	for _, s := range schedules(source, exporters) {
		var key strings.Builder
		for _, job := range s.Jobs {
			fmt.Fprintln(&key, job.Key)
		}
		if kept := before[key.String()]; kept != nil {
			after[key.String()] = kept
		} else if len(s.Jobs) > 0 {
			after[key.String()] = &runningSchedule{Schedule: s}
		}
	}
	stopped := map[string]*schedule.Job{}
	for key, s := range before {
		if after[key] == nil {
			s.stop()
			for _, job := range s.Jobs {
				stopped[job.Key] = job
			}
		}
	}
	if before == nil || len(stopped) > 0 {
		retireOthers(source.DataDir, exporters)
	}
	for _, s := range after {
		if s.stop == nil {
			s.start(ctx, stopped)
		}
	}
	return after
}

// start goes on with those of the stopped jobs that the schedule has too.
func (s *runningSchedule) start(ctx context.Context, stopped map[string]*schedule.Job) {
	for i, job := range s.Jobs {
		if same := stopped[job.Key]; same != nil {
			s.Jobs[i] = same
			delete(stopped, job.Key)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
}

// key is the same for two jobs that send the same tables in the same way. It may hold a SAS.
func (g *group) key() string {
	var key strings.Builder
	if g.cuts != nil {
		key.WriteString(g.cuts.Definition())
	}
	for _, m := range g.members {
		text, _ := json.Marshal(m.exporter.Of([]string{m.table}).config) // which can't fail for this type
		key.Write(text)
	}
	return key.String()
}
