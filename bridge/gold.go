package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/gold"
	"lakegate/internal/iceberg/lake"
)

// ReadGold returns the models that the config's folder holds now.
func (b *Bridge) ReadGold() ([]*gold.Model, error) {
	config := b.Config.Gold
	if !config.Configured() {
		return nil, errors.New("gold.dir is not set: add `gold: {dir: FOLDER}` to the config, and put a SQL file for each model there")
	}
	if name := config.Schema(); name == b.Config.BronzeName("").Namespace || name == b.Config.SilverName("").Namespace {
		return nil, fmt.Errorf("gold.namespace is %s, which holds the bridge's tables: choose another", name)
	}
	return gold.Read(config, b.Config.Trino.LakeCatalog())
}

// OpenGold returns a builder that the caller closes.
func (b *Bridge) OpenGold(ctx context.Context) (*gold.Builder, error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	builder, err := gold.Open(ctx, b.Config.Gold, b.Config.Trino, opened)
	if err != nil {
		return nil, err
	}
	builder.GroupOf = b.Config.CutGroupOf
	if b.HasPostgres() {
		builder.TrackA = b.findOnTrackA
	}
	return builder, nil
}

// findOnTrackA is a gold.TrackA.
func (b *Bridge) findOnTrackA(ctx context.Context, name lake.Name) (*gold.TrackATable, error) {
	for _, short := range slices.Compact([]string{name.Table, strings.TrimSuffix(name.Table, "_live")}) {
		w, err := b.OpenTrackA(ctx, &Table{Name: short, Schema: name.Namespace})
		if err != nil {
			return nil, err
		}
		schema, checkpoint := w.Stored()
		w.Close()
		if schema != nil {
			// A table that is being backfilled lacks rows, as one that is loading does.
			_, backfilling := checkpoint.Cursors[BackfillCursor]
			return &gold.TrackATable{Seq: checkpoint.Seq, Loading: backfilling || checkpoint.Evidence.Loading(checkpoint.Seq), Group: b.Config.GroupOf(short)}, nil
		}
	}
	return nil, nil
}
