package trim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
)

const (
	// scheduleRow is the name under which lag shows a trim that fails.
	scheduleRow = "(trim)"

	// The tables are looked at checksPerRetention times in each retention, but within these intervals.
	checksPerRetention = 8
	shortestInterval   = time.Second
	longestInterval    = time.Hour
	// firstDelay lets the tables be claimed, and is short, so that a bridge which often restarts still trims.
	firstDelay = time.Minute

	// keptPerEvent is for how many kept rows a trim may read the keys, for each event that it collapses.
	keptPerEvent = 16
)

// Expire applies retention.bronze to a table, if that is set. A trim reads the keys of all kept rows, so it waits until its
// events are a fair share of those, or until the oldest are twice as old as they need be.
func Expire(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	keep := b.KeepBronze
	if keep == 0 || !t.Has(progress.Bronze) {
		return nil
	}
	result, err := run(ctx, b, t, keep, func(log *bronze.Log, through int64) (bool, error) {
		if (through-log.Horizon.Seq)*keptPerEvent >= log.Horizon.Rows {
			return true, nil
		}
		overdue, err := log.HorizonAt(ctx, time.Now().Add(-keep).Add(-keep), through)
		return overdue > log.Horizon.Seq, err
	})
	if result.Events > 0 {
		slog.Info("bronze was trimmed", "table", t.Name, "events", result.Events, "horizon", result.Horizon.Seq, "kept_rows", result.Horizon.Rows)
	}
	if result.HeldBy != "" {
		slog.Warn("bronze keeps events beyond retention.bronze", "table", t.Name, "needed_by", result.HeldBy)
	}
	if errors.Is(err, ErrBusy) || errors.Is(err, bronze.ErrLoading) {
		return nil
	}
	return err
}

// RunSchedule applies retention.bronze to the tables that the running bridge follows, one at a time, until ctx ends.
// current returns the bridge with its present config.
func RunSchedule(ctx context.Context, current func() *bridge.Bridge) {
	b := current()
	status := progress.NewRecorder(b.DataDir, scheduleRow, progress.Source)
	status.Remove()
	interval := min(max(b.KeepBronze/checksPerRetention, shortestInterval), longestInterval)
	for delay := min(interval, firstDelay); b.KeepBronze > 0 && backoff.Sleep(ctx, delay) == nil; delay = interval {
		// An outage is reported by the tables themselves.
		if err := expireAll(ctx, current()); err == nil || errors.Is(err, lake.ErrUnavailable) {
			status.Remove()
		} else if ctx.Err() == nil && status.Failed(err) {
			slog.Error("retention.bronze has not been applied, and will be tried again", "error", err)
		}
	}
}

func expireAll(ctx context.Context, b *bridge.Bridge) error {
	names, err := b.BronzeTables(ctx)
	problems := []error{err}
	for _, name := range names {
		t, err := b.TableNamed(name)
		if err != nil {
			continue // no bridge follows a table whose settings are refused
		}
		followed, err := layers.Followed(b, t)
		if followed && b.CheckRetired(ctx, t) == nil {
			err = Expire(ctx, b, t)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}
