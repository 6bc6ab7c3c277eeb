package runner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
)

const (
	firstKafkaCheck    = time.Second
	kafkaCheckInterval = 5 * time.Second
	// idlesPerEntryCheck makes a minute, which gives the tables of a first start time to appear before the config is checked against them.
	idlesPerEntryCheck = 6
)

// checkServers logs at the start what is wrong with a server, so that nobody has to wait for the first record to find out.
func checkServers(ctx context.Context, b *bridge.Bridge) {
	if b.HasPostgres() {
		if _, err := b.Postgres(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("Track A will wait", "error", err)
		}
	}
	if _, err := b.Lake(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("Track B will wait", "error", err)
	}
}

// watchKafka reports an outage of Kafka, which the readers wait for without an error.
func watchKafka(ctx context.Context, dataDir string, group *kafka.Group) {
	recorder := progress.NewRecorder(dataDir, "(kafka)", progress.Source)
	recorder.Remove()
	for delay, failing := firstKafkaCheck, false; backoff.Sleep(ctx, delay) == nil; delay = kafkaCheckInterval {
		err := group.Problem(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil && recorder.Failed(err):
			slog.Warn("waiting for Kafka", "error", err)
		case err == nil && failing:
			slog.Info("Kafka is ready")
			recorder.Remove()
		}
		failing = err != nil
	}
}

// checkEntries logs, once, the entries of `tables` that match no table or column. A pattern that would exclude columns is a
// problem in the lag report for as long as it matches no table.
func checkEntries(ctx context.Context, b *bridge.Bridge) {
	recorder := progress.NewRecorder(b.DataDir, "(tables)", progress.Source)
	recorder.Remove()
	// An outage isn't logged here, since the tables report it.
	for logged := false; backoff.Sleep(ctx, idlesPerEntryCheck*b.Limits.Idle) == nil; {
		if !logged {
			findings, err := b.Unmatched(ctx)
			for _, finding := range findings {
				slog.Warn("a setting has no effect", "error", finding)
			}
			logged = err == nil
		}
		switch unapplied, err := b.UnappliedExclusions(ctx); {
		case err != nil:
		case len(unapplied) > 0:
			recorder.Failed(change.Stopf("%w", errors.Join(unapplied...)))
		default:
			recorder.Remove()
		}
	}
}
