package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
)

// optionalBronzeTimeout is how long a new Track A waits for a lake that it probably doesn't need.
const optionalBronzeTimeout = 5 * time.Second

// backfill fills a new Track A from bronze, if bronze holds events that Kafka doesn't. It runs on Track A's goroutine,
// before the consumer.
type backfill struct {
	bridge  *bridge.Bridge
	cluster *kafka.Cluster

	topic    string
	table    *bridge.Table
	recorder *progress.Recorder
	slot     slot
	// hadBronze is set if the data folder had a status of the table's bronze when the bridge started.
	hadBronze bool
}

func (f backfill) run(ctx context.Context) error {
	target, err := f.bridge.OpenTrackA(ctx, f.table)
	if err != nil {
		return err
	}
	defer target.Close()
	schema, stored := target.Stored()
	if stored.Evidence.Hold != nil {
		return standBy(ctx, f.bridge, f.table, progress.TrackA, f.recorder)
	}
	cursor, begun := stored.Cursors[bridge.BackfillCursor]
	if !begun && (schema != nil || !f.table.Has(progress.Bronze)) {
		return nil
	}
	complete, err := f.cluster.HasBeginning(ctx, f.topic)
	if err != nil {
		return err
	}
	// A table that is new on both tracks must not wait for the lake.
	opening, optional := ctx, !begun && complete && !f.hadBronze
	if optional {
		var cancel context.CancelFunc
		opening, cancel = context.WithTimeout(ctx, optionalBronzeTimeout)
		defer cancel()
	}
	source, err := f.bridge.OpenBronze(opening, f.table)
	if err != nil && optional {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("Track A is new, and must be filled from bronze: %w", err)
	}
	defer source.Close()
	if _, checkpoint := source.Stored(); checkpoint.Evidence.Hold != nil {
		return standBy(ctx, f.bridge, f.table, progress.Bronze, f.recorder)
	}
	if _, checkpoint := source.Stored(); !begun && complete && mirrors(checkpoint, f.topic) {
		return nil
	}
	if err := source.Check(ctx); err != nil {
		return err
	}
	switch log := source.Log(); {
	case begun && (log == nil || log.View().Lineage() != cursor.ID || log.Seq < stored.Seq):
		return change.Stopf("Track A was being filled from a bronze table that has been restored, dropped or rolled back. To start afresh, drop its table in PostgreSQL")
	case log == nil || log.Seq == 0:
		return nil
	case log.Schema.KeyColumns() == nil:
		return errors.New("Track A will be filled from bronze, which has no key yet: set the table's `key`")
	}
	slog.Info("filling Track A from bronze, which has events that Kafka lacks", "table", f.table.Name, "events", source.Log().Seq-stored.Seq)
	f.recorder.Waiting(time.Now())
	return f.slot.run(ctx, func(run progress.Run) error {
		run.Err = layers.Backfill(ctx, source, target, f.bridge.Limits.BatchBytes, func(counts change.Counts) {
			run.Counts.Add(counts)
			f.slot.yield()
		})
		f.recorder.Ran(run)
		return run.Err
	})
}

// mirrors reports whether bronze has one event for each offset of a topic, and no other.
func mirrors(checkpoint change.Checkpoint, topic string) bool {
	offsets := int64(0)
	for _, next := range checkpoint.Cursors[topic].Next {
		offsets += next
	}
	return len(checkpoint.Cursors) == 1 && checkpoint.Seq == offsets && checkpoint.Evidence.Direct == 0
}
