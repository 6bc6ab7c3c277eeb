package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/tracka"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/settings"
)

// Tables lists the tables that have a bronze or a Track A, in order of name.
func (b *Bridge) Tables(ctx context.Context) ([]string, error) {
	names, err := b.BronzeTables(ctx)
	if err == nil && b.HasPostgres() {
		var others []string
		others, err = b.trackATables(ctx)
		names = append(names, others...)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// BronzeTables lists the tables that have a bronze.
func (b *Bridge) BronzeTables(ctx context.Context) (names []string, err error) {
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := opened.Catalog.Tables(ctx, b.Config.BronzeName("").Namespace)
	for _, name := range stored {
		if checkName(name.Table) == nil {
			names = append(names, name.Table)
		}
	}
	return names, err
}

func (b *Bridge) trackATables(ctx context.Context) ([]string, error) {
	pool, err := b.Postgres(ctx)
	if err != nil {
		return nil, err
	}
	return tracka.Tables(ctx, pool, b.Config.TrackA.Schema)
}

// NoTableError returns a lake.ErrNoTable that suggests the names of existing tables.
func (b *Bridge) NoTableError(ctx context.Context, t *Table) error {
	switch names, _ := b.Tables(ctx); {
	case len(names) == 0 || slices.Contains(names, t.Name):
		return fmt.Errorf("%s: %w in the lake: check the name, and which lake this is", t.Name, lake.ErrNoTable)
	case len(names) <= 5:
		return fmt.Errorf("%s: %w; the tables are: %s", t.Name, lake.ErrNoTable, strings.Join(names, ", "))
	default:
		return fmt.Errorf("%s: %w; the nearest is %s", t.Name, lake.ErrNoTable, settings.Nearest(t.Name, names))
	}
}
