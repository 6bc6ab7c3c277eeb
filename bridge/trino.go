package bridge

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"
	"time"

	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/trinomerge"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/internal/iceberg/lake"
)

// dropViewTimeout keeps a Trino that doesn't answer from blocking a table that doesn't need it.
const dropViewTimeout = 20 * time.Second

// OpenTrino returns a connection that the caller closes.
func (b *Bridge) OpenTrino(ctx context.Context) (*staging.Trino, error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	return staging.Open(ctx, b.Config.Trino, opened)
}

// openOnTrino opens the silver of a table that is on-read, or has `engine: trino`. It calls yield during long work.
func (b *Bridge) openOnTrino(ctx context.Context, t *Table, yield func()) (DerivedWriter, error) {
	trino, err := b.OpenTrino(ctx)
	if err != nil {
		return nil, err
	}
	name := b.Config.DerivedName(t, progress.Silver)
	if t.Lane == lanes.OnRead {
		view := trinomerge.OpenView(trino, name, filepath.Join(b.DataDir, "views", url.QueryEscape(t.Name)+".json"))
		view.Yield = yield
		return view, nil
	}
	merged, err := trinomerge.OpenTable(ctx, trino, name)
	if err != nil {
		return nil, err
	}
	merged.Yield, merged.Sorting, merged.SpillDir = yield, t.Sorting, b.DataDir
	return merged, nil
}

// DropOnReadView drops the view that a table had while it was on-read, unless it has a silver table.
// Most tables without a silver are new ones, which must not wait for Trino, so Trino's errors are only logged.
// If the view is in the way, creating the table fails, and the retry comes here again.
func (b *Bridge) DropOnReadView(ctx context.Context, t *Table) error {
	if !b.Config.Trino.Configured() {
		return nil
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return err
	}
	name := b.Config.SilverName(t.Name)
	if _, err := opened.Catalog.Load(ctx, name, lake.State{}); !errors.Is(err, lake.ErrNoTable) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, dropViewTimeout)
	defer cancel()
	trino, err := b.OpenTrino(ctx)
	if err == nil {
		defer trino.Close()
		err = trino.DropView(ctx, name)
	}
	if err != nil {
		slog.Warn("if the table was on-read before, its view is still there", "table", t.Name, "error", err)
	}
	return nil
}
