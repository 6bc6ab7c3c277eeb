package admin

import (
	"context"
	"fmt"
	"log/slog"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/datadir"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
)

// Revert undoes what another program has done to a table's bronze, and describes that. It returns "" if none has done anything.
func Revert(ctx context.Context, b *bridge.Bridge, name string) (edit string, err error) {
	t, err := b.TableNamed(name)
	if err != nil {
		return "", err
	}
	if !t.Has(progress.Bronze) {
		return "", fmt.Errorf("%s has no bronze: its tracks are %v", t.Name, t.Tracks)
	}
	err = layers.WithBronze(ctx, b, t, func(w *bronze.Writer) (err error) {
		if err := b.CheckDropped(ctx, t, w); err != nil {
			return err
		}
		if !w.Exists() {
			return b.NoTableError(ctx, t)
		}
		edit, err = w.Revert(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	_, err = layers.Delegate(b, t, datadir.Wake)
	return edit, err
}

// acceptRollback is part of a reset, since silver and history may have events that bronze has lost.
func acceptRollback(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	return layers.WithBronze(ctx, b, t, func(w *bronze.Writer) error {
		accepted, err := w.AcceptRollback(ctx)
		if err != nil {
			return err
		}
		if accepted {
			slog.Warn("bronze was rolled back, and goes on from there", "table", t.Name)
		}
		return w.Check(ctx)
	})
}
