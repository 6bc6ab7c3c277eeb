package layers

import (
	"context"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

// Withdraw makes every layer of a retired table inactive, whether or not the config still gives it to the table.
func Withdraw(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if b.HasPostgres() {
		if err := Deactivate(ctx, b, t, progress.TrackA); err != nil {
			return err
		}
	}
	if !t.Has(progress.Bronze) {
		return nil
	}
	for _, layer := range []progress.Layer{progress.Silver, progress.History} {
		if err := Deactivate(ctx, b, t, layer); err != nil {
			return err
		}
	}
	if t.History {
		if err := b.ForgetHistory(ctx, t); err != nil {
			return err
		}
	}
	if t.Lane != lanes.OnRead {
		return nil
	}
	trino, err := b.OpenTrino(ctx)
	if err != nil {
		return err
	}
	defer trino.Close()
	return trino.DropView(ctx, b.Config.SilverName(t.Name))
}
