package admin

import (
	"context"
	"fmt"

	"lakegate/bridge"
	"lakegate/bridge/datadir"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
)

// Reset rebuilds a table's silver and history from bronze. It reports whether it has left that to the running bridge.
func Reset(ctx context.Context, b *bridge.Bridge, name string) (delegated bool, err error) {
	t, err := existingTable(ctx, b, name)
	if err != nil {
		return false, err
	}
	if err := refuseRetired(ctx, b, t); err != nil {
		return false, err
	}
	if !t.Has(progress.Silver) {
		return false, fmt.Errorf("%s has no silver: its tracks are %v", t.Name, t.Tracks)
	}
	if err := acceptRollback(ctx, b, t); err != nil {
		return false, err
	}
	if delegated, err := layers.Delegate(b, t, datadir.Reset); delegated || err != nil {
		return delegated, err
	}
	if err := commitSettings(ctx, b, t); err != nil {
		return false, err
	}
	_, err = layers.CatchUpAll(ctx, b, t, true)
	return false, err
}

// commitSettings gives bronze the types and exclusions that the config has changed. Silver takes them from there.
func commitSettings(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	return layers.WithPump(ctx, b, t, progress.Bronze, func(p *pump.Pump, _ pump.Sink) error {
		_, err := p.Round(ctx, &fileSource{}, false)
		return err
	})
}
