package publish

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/cut"
)

const (
	// pinAfter spares the lake's tables two commits each for an export that is soon done.
	pinAfter = 5 * time.Second
	// pinTime is how long a pin outlasts an exporter that was killed. A running one renews it.
	pinTime      = 30 * time.Minute
	unpinTimeout = 10 * time.Second
)

// keepPinned keeps a cut's files in the lake until release is called. If it can't, as with a credential that only reads, they
// still stay for the retention grace.
func keepPinned(ctx context.Context, cuts *cut.Cuts, c *cut.Cut, after time.Duration) (release func()) {
	waiting, stop := context.WithCancel(ctx)
	var pinning sync.WaitGroup
	pinning.Go(func() {
		holder, held := "export_"+strings.ToLower(rand.Text()[:8]), c
		for pause := after; backoff.Sleep(waiting, pause) == nil; pause = pinTime / 3 {
			// A release doesn't interrupt this, which would leave tags on some members.
			next, err := cuts.Pin(ctx, held, holder, pinTime)
			if err != nil && ctx.Err() == nil {
				slog.Warn("an export couldn't pin its cut, so it must end within retention.grace", "group", c.Group, "cut", c.Name, "error", err)
			} else if err == nil && next.Name != held.Name {
				unpin(ctx, cuts, held)
				held = next
			}
		}
		unpin(ctx, cuts, held)
	})
	return func() {
		stop()
		pinning.Wait()
	}
}

func unpin(ctx context.Context, cuts *cut.Cuts, c *cut.Cut) {
	if c.Kind != cut.Pinned {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unpinTimeout)
	defer cancel()
	if err := cuts.Delete(ctx, c.Name); err != nil {
		slog.Warn("an export's pin stays until it expires", "group", c.Group, "pin", c.Name, "error", err)
	}
}
