package layers

import (
	"context"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/datadir"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
)

// WithPump opens bronze or Track A for work, and again after a conflict.
func WithPump(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer, work func(*pump.Pump, pump.Sink) error) error {
	return RetryOnConflict(ctx, t, func() error {
		p, sink, err := b.OpenPump(ctx, t, layer)
		if err != nil {
			return err
		}
		defer sink.Close()
		earlier, _ := sink.Stored()
		if err := work(p, sink); err != nil {
			return err
		}
		if !datadir.Running(b.DataDir) { // a running bridge owns the status files, and updates them when it is woken
			run := progress.Run{Began: time.Now()}
			NoteTrust(ctx, t, layer, sink, earlier, &run)
			progress.NewRecorder(b.DataDir, t.Name, layer).Ran(run)
		}
		return nil
	})
}

// WithBronze opens a table's bronze for some work, and does so again after a conflict.
func WithBronze(ctx context.Context, b *bridge.Bridge, t *bridge.Table, work func(*bronze.Writer) error) error {
	return RetryOnConflict(ctx, t, func() error {
		w, err := b.OpenBronze(ctx, t)
		if err != nil {
			return err
		}
		defer w.Close()
		return work(w)
	})
}
