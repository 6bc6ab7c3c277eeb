package runner

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
)

// holdInterval is how often a layer that stands by looks whether the load has ended.
const holdInterval = 2 * time.Second

// standBy waits while a load holds a layer, and shows that in the recorder's status. The records wait in Kafka.
// It ends with errStale, so that the caller starts again from what the load has left.
func standBy(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer, recorder *progress.Recorder) error {
	slog.Info("standing by while a load holds the table", "table", t.Name, "layer", recorder.Layer())
	for first, running := true, true; ; first = false {
		sink, err := b.OpenSink(ctx, t, layer)
		if err != nil {
			return err
		}
		schema, checkpoint := sink.Stored()
		hold := checkpoint.Evidence.Hold
		interrupted := !running
		running = hold != nil && !layers.Interrupted(b, t, hold)
		if hold != nil && (first || interrupted && running) {
			var run progress.Run
			layers.NoteTrust(ctx, t, layer, sink, schema, &run)
			recorder.Ran(run)
			recorder.Waiting(hold.Began)
		}
		sink.Close()
		if hold == nil || checkpoint.Retired != (change.Retirement{}) {
			return errStale
		}
		if !running {
			recorder.Failed(change.Stopf("the load from %s was interrupted, and the table gets no changes.\nNothing was lost. "+
				"Run `lakegate load` again to finish it, or with --abandon to keep the old rows", hold.Input))
		}
		if err := backoff.Sleep(ctx, holdInterval); err != nil {
			return err
		}
	}
}

// standBy waits for the end of a load. A lone table's silver and history meanwhile catch up with what bronze had before it.
func (c *consumer) standBy(ctx context.Context, held *member) error {
	if feeds := c.inputs[0].feeds; len(feeds) > 0 && c.cutter == nil {
		log, err := c.bridge.ReadLog(ctx, held.table)
		if err != nil || log == nil {
			return cmp.Or(err, errStale)
		}
		for _, feed := range feeds {
			feed.put(log, time.Time{})
		}
	}
	return standBy(ctx, c.bridge, held.table, c.layer, held.recorders[c.layer])
}
