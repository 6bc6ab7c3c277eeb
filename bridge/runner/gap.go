package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"lakegate/bridge"
	"lakegate/bridge/autorepair"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
)

// runPastGaps goes on when Kafka has lost a table's records, if that table is repaired from the source. Any other table stops,
// and so does one whose source has never answered.
func (c *consumer) runPastGaps(ctx context.Context) error {
	for {
		err := c.run(ctx)
		m := c.culprit(err)
		if !errors.As(err, new(kafka.Gap)) || m == nil || !autorepair.Repairs(c.bridge, m.table) {
			return err
		}
		if _, unusable := c.bridge.Source(ctx); unusable != nil {
			return fmt.Errorf("%w.\nThe table goes on by itself once the source can be read: %w", err, unusable)
		}
		skipped, failure := skipGaps(ctx, c.dependencies, m.table, c.layer)
		switch {
		case failure != nil:
			return m.blame(failure)
		case !skipped: // the stored offsets are sound, so the next attempt starts from them
			return m.blame(errors.New(err.Error()))
		}
	}
}

func skipGaps(ctx context.Context, deps dependencies, t *bridge.Table, layer progress.Layer) (skipped bool, err error) {
	p, sink, err := deps.bridge.OpenPump(ctx, t, layer)
	if err != nil {
		return false, err
	}
	defer sink.Close()
	gaps, err := layers.SkipGaps(ctx, deps.bridge, deps.cluster, p, sink, false)
	for _, gap := range gaps {
		slog.Warn("Kafka has lost records; the table goes on, and will be repaired from the source", "table", t.Name, "layer", layer, "error", gap)
	}
	return len(gaps) > 0, err
}
