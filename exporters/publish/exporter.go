// Package publish keeps a Delta copy of an Iceberg table: it works out what the copy lacks, sends that, and commits.
//
// The tables of a group are sent at one cut, whose versions are then recorded. It changes no row in the lake, so it is safe beside
// the table's owner. All its state is at the destination; the data folder has only caches.
package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lakegate/exporters/autoloader"
	"lakegate/exporters/delta"
	"lakegate/exporters/plan"
	"lakegate/exporters/schedule"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	// attempts bounds how often an export starts again after another writer's commit.
	attempts = 5
	// checkpointEvery is Delta's own default.
	checkpointEvery = 10
	// followOthersAfter is well within the 30 days for which Delta keeps its log.
	followOthersAfter = 24 * time.Hour
)

// Source is the lake, as far as an export needs it.
type Source struct {
	Files lake.Store
	// Pin loads the current snapshot of a table, named as in Config.Tables.
	Pin func(ctx context.Context, table string) (*snapshot.View, error)
	// Match lists the tables that a pattern matches, named as for Pin.
	Match func(ctx context.Context, pattern string) ([]string, error)
	// Bronze names the table that holds a table's events, for Pin. If it is nil, that is the table itself.
	Bronze func(table string) string
	// Position, if set, tells how far in the table's log of changes a snapshot is, or "" if it can't. The copy keeps that text.
	Position func(*snapshot.View) string
	// Key, if set, names the columns by which a change feed tells an update from a delete and an insert.
	Key func(context.Context, *snapshot.View) ([]string, error)
	// Hold may be nil.
	Hold Hold
	// DataDir is where exports keep their status and row indexes, and comparisons what they have checked. With "" they keep nothing.
	DataDir string
	// Group, if set, gives the cuts of a table's group, or nil, and the table's name in them.
	Group func(table string) (*cut.Cuts, lake.Name)

	// cut is set if Pin gives the table as it is in that.
	cut *cut.Cut
}

func (s Source) position(view *snapshot.View) string {
	if s.Position == nil {
		return ""
	}
	return s.Position(view)
}

// Exporter publishes tables to one destination. It is safe for concurrent use.
type Exporter struct {
	// OnProgress, if set before the first export, is told of each step that one takes. It must not block.
	OnProgress func(table string, progress status.Progress)

	config         Config
	destination    destination
	store          func(table string) delta.Store
	window         *schedule.Window
	limits         plan.Limits
	eventFileBytes int64
	pinAfter       time.Duration
}

// New checks config and reads its credential. It sends no request.
func New(config Config) (*Exporter, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	// Validate has parsed all three.
	destination, _ := parseDestination(config)
	bandwidth, _ := parseBandwidth(config.Bandwidth)
	window, _ := schedule.ParseWindow(config.Window)
	store, err := destination.open(config, bandwidth)
	if err != nil {
		return nil, err
	}
	return &Exporter{
		config: config, destination: destination, store: store, window: window,
		limits: plan.DefaultLimits, eventFileBytes: autoloader.FileBytes, pinAfter: pinAfter,
	}, nil
}

// Location is the destination, without any secret that its URL held.
func (e *Exporter) Location() string { return e.destination.url("") }

// Export brings a table's copy up to the table's current snapshot, in one commit or none. One that changes no row may follow.
// For the members of a group, see ExportGroup.
func (e *Exporter) Export(ctx context.Context, source Source, table string) (Result, error) {
	return inAnySpelling(table, func(table string) (Result, error) { return e.export(ctx, source, table, true) })
}

// export lists the copy's data files, to replace lost ones and delete expired ones, only with fullCheck.
func (e *Exporter) export(ctx context.Context, source Source, table string, fullCheck bool) (result Result, err error) {
	progress := e.startTracker(source, table)
	defer func() {
		if err != nil && progress.view == nil && ctx.Err() == nil {
			// The status says how far behind the copy is, even if that can't be reached.
			progress.view, _ = e.pin(ctx, source, table)
		}
		progress.finish(ctx, result, err)
	}()
	for attempt := 1; ; attempt++ {
		switch result, err := e.attempt(ctx, source, table, fullCheck, progress); {
		case err == nil:
			return result, nil
		case !errors.Is(err, delta.ErrConflict):
			return Result{}, fmt.Errorf("export %s: %w", table, err)
		case attempt == attempts:
			return Result{}, fmt.Errorf("export %s: %w, %d times in a row; the copy is whole, but let one exporter alone write to it", table, err, attempts)
		}
		slog.Info("another writer committed first; starting again", "table", table)
	}
}

func (e *Exporter) attempt(ctx context.Context, source Source, table string, fullCheck bool, progress *tracker) (Result, error) {
	if e.config.Format == FormatAutoLoader {
		e.removeAbandoned(ctx, table, fullCheck)
		return e.exportEvents(ctx, source, table, progress)
	}
	p, err := e.prepare(ctx, source, table, fullCheck, progress)
	if err != nil {
		return Result{}, err
	}
	if err := p.publish(ctx); err != nil {
		return Result{}, err
	}
	if err := p.checkpointAndVacuum(ctx, time.Now(), fullCheck); err != nil {
		slog.Warn("the copy is up to date, but its checkpoint or vacuum failed", "table", table, "error", err)
	}
	return p.Result, nil
}

// prepare puts in place all that a commit will name. No reader sees any of it yet.
func (e *Exporter) prepare(ctx context.Context, source Source, table string, fullCheck bool, progress *tracker) (*publication, error) {
	e.removeAbandoned(ctx, table, fullCheck)
	p, err := e.begin(ctx, source, table, fullCheck)
	if err != nil {
		return nil, err
	}
	progress.pinned(p.view)
	p.holdSnapshot(ctx, source)
	if err := p.sendFeed(ctx, source); err != nil {
		return nil, err
	}
	if p.adds, err = p.send(ctx, progress); err != nil {
		return nil, err
	}
	return p, nil
}

func (e *Exporter) removeAbandoned(ctx context.Context, table string, fullCheck bool) {
	if !fullCheck {
		return
	}
	if err := e.destination.removeAbandoned(ctx, table); err != nil {
		slog.Warn("removing the files that a killed export left failed", "table", table, "error", err)
	}
}

// pin loads the table that an export reads.
func (e *Exporter) pin(ctx context.Context, source Source, table string) (*snapshot.View, error) {
	if e.config.Format == FormatAutoLoader && source.Bronze != nil {
		table = source.Bronze(table)
	}
	return source.Pin(ctx, table)
}
