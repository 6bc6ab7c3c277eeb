package admin

import (
	"context"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/trim"
)

// Trim collapses the events that a table's bronze received more than keep ago.
func Trim(ctx context.Context, b *bridge.Bridge, name string, keep time.Duration) (trim.Result, error) {
	t, err := existingTable(ctx, b, name)
	if err != nil {
		return trim.Result{}, err
	}
	if err := refuseRetired(ctx, b, t); err != nil {
		return trim.Result{}, err
	}
	return trim.Table(ctx, b, t, keep)
}
