package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Layer prints a layer of a table. The name may also be any Iceberg namespace.table, which then implies the layer.
func Layer(ctx context.Context, b *bridge.Bridge, name string, layer progress.Layer, out *Writer) error {
	if strings.Contains(name, ".") {
		full, err := lake.ParseName(name)
		if err != nil {
			return err
		}
		short, implied, ours := b.Config.Locate(full)
		if !ours || !hasBronze(ctx, b, short) {
			return foreignTable(ctx, b, full, out)
		}
		name = short
		if layer == progress.Silver {
			layer = implied
		}
	}
	t, err := b.TableNamed(name)
	if err != nil {
		return err
	}
	if layer == progress.TrackA {
		return trackA(ctx, b, t, out)
	}
	log, err := b.ReadLog(ctx, t)
	switch {
	case err != nil:
		return err
	case log == nil:
		return b.NoTableError(ctx, t)
	case layer == progress.Bronze:
		return out.Rows(log.Rows(ctx))
	}
	return derived(ctx, b, t, layer, log, out)
}

// hasBronze is false for another program's table whose name looks like one of ours.
func hasBronze(ctx context.Context, b *bridge.Bridge, name string) bool {
	t, err := b.TableNamed(name)
	if err != nil {
		return false
	}
	log, _ := b.ReadLog(ctx, t)
	return log != nil
}

func foreignTable(ctx context.Context, b *bridge.Bridge, name lake.Name, out *Writer) error {
	view, err := b.View(ctx, name)
	if err != nil {
		return err
	}
	var key []string
	for _, id := range view.Schema.IdentifierFieldIDs {
		column, _ := view.Schema.FindColumnName(id)
		key = append(key, column)
	}
	return out.Table(ctx, view, nil, key)
}

func derived(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer, log *bronze.Log, out *Writer) error {
	name := b.Config.DerivedName(t, layer)
	if layer == progress.Silver {
		log = log.Current()
	}
	write := func(view *snapshot.View) error {
		return out.Table(ctx, view, log.Schema.Columns, slices.Concat(log.Schema.Key, []string{"__seq"}))
	}
	if layer == progress.Silver && t.Lane == lanes.OnRead {
		return layers.WithScratchSilver(ctx, log, name, write)
	}
	view, err := b.View(ctx, name)
	if errors.Is(err, lake.ErrNoTable) && layer == progress.History {
		return fmt.Errorf("%s has no history: ingest with --history, or set tables.%s.history to true", t.Name, t.Options.Name)
	} else if err != nil {
		return err
	}
	return write(view)
}

func trackA(ctx context.Context, b *bridge.Bridge, t *bridge.Table, out *Writer) error {
	w, err := b.OpenTrackA(ctx, t)
	if err != nil {
		return err
	}
	defer w.Close()
	if schema, _ := w.Stored(); schema == nil {
		return fmt.Errorf("Track A has no table %s: check the name, and which database this is", t.Name)
	}
	return w.Rows(ctx, out.Row)
}
