package runner

import (
	"context"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/lake"
)

// builder applies bronze's events to silver or history. One goroutine owns it.
type builder struct {
	bridge  *bridge.Bridge
	catalog *catalogPoller

	table    *bridge.Table
	layer    progress.Layer
	feed     *feed
	recorder *progress.Recorder
	slot     slot
	// cutter is nil unless the table is in a group.
	cutter *cutter
	// reset is set until the layer has been rebuilt, however many attempts that takes. Then rebuilt is called, once.
	reset   bool
	rebuilt func()

	state builderState
}

// builderState lasts from opening the layer to its next error. Nothing of it is used after that.
type builderState struct {
	writer bridge.DerivedWriter
	log    *bronze.Log
	// through is the last event that the table is known to have.
	through int64
	// slot is that of the round under way.
	slot slot
	// location is the table's metadata location, as the catalog poller last checked it.
	location string
	// expired is when the table's cuts were last checked for expiry.
	expired time.Time

	// In a group, opened is the last event that the table had when it was opened, and release is the one that the round is to tag.
	opened  bronzeEvent
	release *release
}

func (b *builder) name() lake.Name { return b.bridge.Config.DerivedName(b.table, b.layer) }

// run opens the layer once there is a bronze, and builds it until something fails.
func (b *builder) run(ctx context.Context) error {
	if b.cutter != nil {
		if err := b.cutter.recall(ctx); err != nil {
			return err
		}
	}
	for !b.hasBronze() {
		if _, err := b.feed.wait(ctx, time.Hour); err != nil {
			return err
		}
	}
	if err := b.reactivate(ctx); err != nil {
		return err
	}
	b.state.slot = b.slot
	hooks := bridge.Hooks{Yield: b.slot.yield, Throttle: func() { b.state.slot.throttle() }}
	writer, err := b.bridge.OpenDerived(ctx, b.table, b.layer, hooks)
	if err != nil {
		return err
	}
	defer writer.Close()
	defer func() { b.state = builderState{} }()
	b.state.writer = writer
	if b.reset {
		writer.Reset()
	}
	// Another process may have advanced both tables beyond what the feed knows.
	b.state.log, err = b.bridge.ReadLog(ctx, b.table)
	if err == nil && b.cutter != nil {
		b.join(b.state.log)
	}
	for err == nil {
		var more bool
		more, err = b.advance(ctx)
		if err == nil && !more {
			err = b.wait(ctx)
		}
	}
	return err
}

// advance makes at most one commit of rows, and then maintains the table. It reports whether the log has further events.
func (b *builder) advance(ctx context.Context) (more bool, err error) {
	if !b.refreshLog() {
		return false, nil
	}
	// A load is no urgent change, so it gives way to the hot lane even in a hot table.
	loading := b.state.through < b.state.log.Evidence.Atomic
	b.state.slot.hot = b.slot.hot && !loading
	b.feed.loading.Store(loading)
	defer b.feed.loading.Store(false)
	var result silver.Result
	err = b.state.slot.run(ctx, func(run progress.Run) (err error) {
		if !b.refreshLog() { // bronze may have advanced while this waited for a worker
			return nil
		}
		result, err = b.round(ctx, run)
		if err == nil && b.state.release == nil {
			more, err = b.maintain(ctx, result)
		}
		return err
	})
	if err != nil || b.state.release == nil {
		return more, err
	}
	if !result.More {
		b.awaitCut(ctx)
	}
	err = b.state.slot.run(ctx, func(progress.Run) (err error) {
		more, err = b.maintain(ctx, result)
		return err
	})
	return more, err
}

// hasBronze is false for a new table that a load holds, since that may yet be abandoned.
func (b *builder) hasBronze() bool {
	log := b.takeLog()
	if log != nil && log.Evidence.Hold != nil && log.Evidence.Hold.Created {
		b.recorder.Ran(progress.Run{Trust: &change.Trust{Loading: true}})
		return false
	}
	return log != nil
}

// reactivate makes an inactive layer active again, once bronze has caught up with its topic.
func (b *builder) reactivate(ctx context.Context) error {
	if inactive, err := layers.IsInactive(ctx, b.bridge, b.table, b.layer); err != nil || !inactive {
		return err
	}
	select {
	case <-b.feed.caughtUp:
	case <-ctx.Done():
		return ctx.Err()
	}
	return b.slot.run(ctx, func(progress.Run) error {
		return layers.Reactivate(ctx, b.bridge, b.table, b.layer, b.reset, b.slot.hooks())
	})
}

// takeLog returns the feed's log, and records since when its changes have waited.
func (b *builder) takeLog() *bronze.Log {
	log, oldest := b.feed.take()
	b.recorder.Waiting(oldest)
	return log
}

// refreshLog moves to the feed's log, unless that is an older state of the same bronze. A member of a group moves to the
// group's step instead, and may have none to go to.
func (b *builder) refreshLog() (found bool) {
	if b.cutter != nil {
		return b.takeStep()
	}
	latest, known := b.takeLog(), b.state.log
	if known == nil || latest.Seq >= known.Seq && latest.Evidence.Revision >= known.Evidence.Revision || latest.UUID() != known.UUID() {
		b.state.log = latest
	}
	return true
}

func (b *builder) round(ctx context.Context, run progress.Run) (silver.Result, error) {
	result, err := b.state.writer.Advance(ctx, b.state.log)
	b.recorder.Ran(result.Record(run, err))
	if err != nil {
		return result, err
	}
	b.state.through = result.Through
	if b.reset {
		b.reset = false
		b.rebuilt()
	}
	if b.state.release == nil || result.More {
		return result, nil
	}
	return result, b.tag(ctx, *result.Trust)
}

// maintain follows a round that had the given result. It reports whether the log has further events.
func (b *builder) maintain(ctx context.Context, result silver.Result) (more bool, err error) {
	defer func(began time.Time) { b.recorder.Maintained(time.Since(began)) }(time.Now())
	b.tidy(ctx)
	if result.Events == 0 || result.More {
		return result.More, nil
	}
	// This updates the key index for the rows that compaction has moved, so that the next change needn't wait for that.
	result, err = b.state.writer.Advance(ctx, b.state.log)
	b.recorder.Ran(result.Record(progress.Run{}, err))
	return result.More, err
}

func (b *builder) tidy(ctx context.Context) {
	layers.Maintain(ctx, b.state.writer, b.table, false)
	b.expireCuts(ctx)
}

// wait returns when bronze has changed. Meanwhile it checks and maintains the table, which does no I/O once nothing is left to do.
func (b *builder) wait(ctx context.Context) error {
	for {
		changed, err := b.feed.wait(ctx, b.bridge.Limits.Idle)
		if changed || err != nil {
			return err
		}
		if err := b.catalog.check(ctx, b.name(), &b.state.location, b.state.writer.Stale); err != nil {
			return err
		}
		b.slot.runIfFree(func() { b.tidy(ctx) })
	}
}
