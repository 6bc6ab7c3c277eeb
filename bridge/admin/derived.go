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
	if _, err := commitSettings(ctx, b, t); err != nil {
		return false, err
	}
	_, err = layers.CatchUpAll(ctx, b, t, true)
	return false, err
}

// Exclude takes the columns that the config excludes out of a table's bronze, silver and history. Unless again is set, as
// after an interruption, it leaves the last two alone if bronze had none of them.
func Exclude(ctx context.Context, b *bridge.Bridge, name string, again bool) error {
	t, err := b.TableNamed(name)
	if err != nil || len(t.Options.Exclude) == 0 || !t.Has(progress.Bronze) {
		return err
	}
	if err := refuseRetired(ctx, b, t); err != nil {
		return err
	}
	if err := layers.Inherit(ctx, b, t, false); err != nil {
		return err
	}
	if changed, err := commitSettings(ctx, b, t); err != nil || !changed && !again {
		return err
	}
	return layers.Propagate(ctx, b, t)
}

// commitSettings gives bronze the types and exclusions that the config has changed. Silver takes them from there.
func commitSettings(ctx context.Context, b *bridge.Bridge, t *bridge.Table) (changed bool, err error) {
	err = layers.WithPump(ctx, b, t, progress.Bronze, func(p *pump.Pump, _ pump.Sink) error {
		result, err := p.Round(ctx, &fileSource{}, false)
		changed = changed || result.Committed
		return err
	})
	return changed, err
}
