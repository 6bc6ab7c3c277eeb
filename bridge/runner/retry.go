package runner

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/commit"
)

const (
	firstRetryDelay = 200 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
	// stoppedRetryDelay is how often a stopped table checks whether the cause has been removed.
	stoppedRetryDelay = time.Minute
)

// errStale ends a layer's work when another program has changed its table.
var errStale = errors.New("another program has changed the table")

// failureLog keeps why a layer doesn't advance: a progress.Recorder, or a consumer for all its tables.
type failureLog interface {
	Table() string
	Layer() progress.Layer
	Failed(err error) (isNew bool)
}

// runLayer runs a layer until ctx ends. After errStale it starts again at once, and records no problem.
func runLayer(ctx context.Context, recorder failureLog, run func(context.Context) error) {
	retryForever(ctx, recorder, func(ctx context.Context) error {
		for {
			if err := run(ctx); !errors.Is(err, errStale) {
				return err
			}
			slog.Info("another program has changed the table, which will be checked", "table", recorder.Table(), "layer", recorder.Layer())
		}
	})
}

// retryForever calls attempt until it succeeds or ctx ends, and records each error as the layer's problem.
// Each attempt must start from what is stored.
func retryForever(ctx context.Context, recorder failureLog, attempt func(context.Context) error) {
	logged, delays := "", backoff.Backoff{First: firstRetryDelay, Longest: maxRetryDelay}
	for {
		began := time.Now()
		err, table := attempt(ctx), recorder.Table()
		if err == nil || ctx.Err() != nil {
			return
		}
		if m := blamed(err); m != nil {
			table = m.table.Name
		}
		err = layers.Diagnose(table, err)
		isNew := recorder.Failed(err)
		if isNew && time.Since(began) > maxRetryDelay {
			logged = ""
			delays.Reset()
		}
		delay := delays.Next()
		wait, level, message := delay/2+rand.N(delay/2), slog.LevelWarn, "trying again"
		if errors.As(err, new(change.Stop)) {
			wait, level, message = stoppedRetryDelay, slog.LevelError, "stopped"
		} else if errors.Is(err, commit.ErrChanged) {
			level = slog.LevelInfo // any compaction by another engine causes this
		}
		if err.Error() != logged {
			logged = err.Error()
			slog.Log(ctx, level, message, "table", table, "layer", recorder.Layer(), "error", err)
		}
		if backoff.Sleep(ctx, wait) != nil {
			return
		}
	}
}
