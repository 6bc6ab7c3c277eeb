package backup_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/load"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// showing names the tables that have a text in any of their snapshots, under that snapshot's own columns.
func (p *plant) showing(text string) (names []string) {
	for name, rows := range p.everyRow() {
		parsed, err := lake.ParseName(name)
		require.NoError(p, err)
		view := laketest.Load(p, p.lake(), parsed)
		for _, s := range view.State.Metadata.Snapshots() {
			earlier, err := cut.ViewOf(p.Context(), view, view.State, s.SnapshotID)
			require.NoError(p, err)
			rows = append(rows, laketest.JSONRows(p, earlier)...)
		}
		if strings.Contains(fmt.Sprint(rows), text) {
			names = append(names, name)
		}
	}
	return names
}

func (p *plant) exclude(column string) {
	p.config.Bridge.Tables["*"] = bridge.TableConfig{Exclude: []string{column}}
}

func TestAColumnThatWasExcludedSinceTheBackupDoesNotComeBack(t *testing.T) {
	p := newPlant(t)
	p.change("parts", 1, 2)
	silver := p.config.Bridge.SilverName("parts")
	cuttest.Named(t, p.lake(), "erp", "month_end", []lake.Name{silver})
	p.change("parts", 3)
	p.change("sites", 1, 0)
	p.withBridge(func(b *bridge.Bridge) {
		_, err := admin.Retire(t.Context(), b, "sites", false)
		require.NoError(t, err)
	})
	laketest.Append(t, laketest.Create(t, p.lake(), lake.Name{Namespace: "gold", Table: "margins"}, nil), laketest.Parts(0, 5))
	p.backup()
	require.Len(t, p.showing("change "), 5)
	p.destroy()
	p.exclude("note")
	require.Contains(t, fmt.Sprint(p.restore().Notes), "gold.margins")

	require.Empty(t, p.showing("change "))
	require.NotContains(t, p.everyRow(), "gold.margins")
	for name, count := range map[string]int{"bronze.parts": 3, "silver.parts_dedup": 3, "silver.parts_history": 3, "silver.sites_dedup__old": 1} {
		require.Len(t, p.rows(name), count, name)
	}
	view := laketest.Load(t, p.lake(), silver)
	kept, err := cut.ViewOf(t.Context(), view, view.State, view.State.Metadata.SnapshotByName("month_end").SnapshotID)
	require.NoError(t, err)
	require.Len(t, laketest.JSONRows(t, kept), 2)

	p.withBridge(func(b *bridge.Bridge) {
		comeback, err := admin.Unretire(t.Context(), b, "sites")
		require.NoError(t, err)
		require.Equal(t, admin.Readable, comeback, "it was still retired")
	})
	p.change("parts", 1, -2)
	require.Len(t, p.rows("silver.parts_dedup"), 2)
	require.Len(t, p.rows("silver.sites_dedup"), 1)

	// An exclusion from before the backup costs gold nothing.
	laketest.Append(t, laketest.Create(t, p.lake(), lake.Name{Namespace: "gold", Table: "margins"}, nil), laketest.Parts(0, 5))
	p.backup()
	p.destroy()
	p.restore()
	require.Len(t, p.rows("gold.margins"), 5)
}

func TestAnUnfinishedLoadComesBackWithoutAnExcludedColumn(t *testing.T) {
	p := newPlant(t)
	p.change("sites", 1, 2, 3)
	p.change("parts", 1)
	fill := func(ctx context.Context, progress func(load.Progress)) (err error) {
		p.withBridge(func(b *bridge.Bridge) {
			_, err = load.Run(ctx, b, "parts", load.Options{From: p.config.Bridge.SilverName("sites"), Key: []string{"id"}, Progress: progress})
		})
		return err
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	require.ErrorIs(t, fill(ctx, func(at load.Progress) {
		if at.Step == "writing bronze" {
			interrupt()
		}
	}), context.Canceled)
	p.backup()
	require.Contains(t, p.showing("change "), "bronze.parts__load")
	p.destroy()
	p.exclude("note")
	require.Contains(t, fmt.Sprint(p.restore().Notes), "will read its rows again")
	require.Empty(t, p.showing("change "))

	require.NoError(t, fill(t.Context(), nil))
	require.Len(t, p.rows("silver.parts_dedup"), 3)
	require.Empty(t, p.showing("change "))
}
