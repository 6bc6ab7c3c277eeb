package bridge

import (
	"context"

	"lakegate/bridge/bronze"
	"lakegate/bridge/history"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// DerivedWriter builds silver or history from bronze. After an error it must be closed.
type DerivedWriter interface {
	// Advance applies the events that the table lacks. With none, it commits nothing.
	Advance(ctx context.Context, log *bronze.Log) (silver.Result, error)
	// Reset makes the next Advance replace all rows.
	Reset()
	// Stale reports whether another program has dropped or changed the table since this one last saw it.
	Stale(ctx context.Context) (bool, error)
	Maintain(ctx context.Context, finish bool) error
	Close()
}

// Hooks are what a DerivedWriter calls during long work, so that it doesn't starve other tables.
type Hooks struct {
	// Yield lets waiting tables use the writer's worker first.
	Yield func()
	// Throttle pauses for a moment while the hot lane runs.
	Throttle func()
}

// NoHooks are those of a command, which writes only one table.
var NoHooks = Hooks{Yield: func() {}, Throttle: func() {}}

// OpenDerived opens silver or history, with the engine that the table's settings choose.
func (b *Bridge) OpenDerived(ctx context.Context, t *Table, layer progress.Layer, hooks Hooks) (DerivedWriter, error) {
	layout := silver.Layout(history.Versions{})
	if layer == progress.Silver {
		if t.OnTrino() {
			return b.openOnTrino(ctx, t, hooks.Yield)
		}
		if err := b.DropOnReadView(ctx, t); err != nil {
			return nil, err
		}
		layout = silver.Live{}
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	indexes, err := b.indexes.get(ctx)
	if err != nil {
		return nil, err
	}
	w, err := silver.Open(ctx, opened, indexes, b.Config.DerivedName(t, layer), layout)
	if err != nil {
		return nil, err
	}
	w.Sorting, w.SpillDir = t.Sorting, b.DataDir
	w.Limits, w.Yield, w.Throttle = b.Limits.Silver, hooks.Yield, hooks.Throttle
	return w, nil
}

// ForgetHistory removes the copies of a table's rows that its history keeps in the key index.
func (b *Bridge) ForgetHistory(ctx context.Context, t *Table) error {
	indexes, err := b.indexes.get(ctx)
	if err != nil {
		return err
	}
	return silver.Forget(ctx, indexes, b.Config.HistoryName(t.Name))
}

// View pins the current snapshot of any table in the lake.
func (b *Bridge) View(ctx context.Context, name lake.Name) (*snapshot.View, error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot.Load(ctx, opened, name)
}
