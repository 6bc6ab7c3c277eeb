package compact_test

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestAnExcludedColumnSurvivesInNoCut(t *testing.T) {
	t.Parallel()
	ctx, opened, tables := t.Context(), laketest.Embedded(t, t.TempDir()), []lake.Name{laketest.Name}
	parts, cuts := laketest.Create(t, opened, laketest.Name, nil), cut.Of(opened, cuttest.Group("orders", tables...))
	laketest.Delete(t, parts, laketest.Append(t, parts, laketest.Parts(0, 3)), 1)
	cuttest.Named(t, opened, "orders", "close", tables)
	_, err := cuts.Pin(ctx, cuttest.Step(t, opened, "orders", tables), "", time.Hour)
	require.NoError(t, err)
	laketest.Append(t, parts, laketest.Parts(3, 4))

	evolve := func(change func(*commit.Evolution)) {
		evolution := parts.Evolve()
		change(evolution)
		require.NoError(t, parts.Commit(ctx, commit.Change{Schema: evolution.Schema()}))
	}
	evolve(func(e *commit.Evolution) { require.NoError(t, e.Rename("note", "salary")) })
	evolve(func(e *commit.Evolution) {
		require.NoError(t, e.Drop("salary"))
		require.NoError(t, e.Add("salary", iceberg.PrimitiveTypes.String))
	})
	since := cuttest.Step(t, opened, "orders", tables)
	maintainer := &compact.Maintainer{Table: parts, Outdated: compact.HoldsDroppedColumn, Excluded: []string{"salary"}}
	defer maintainer.Close()
	require.NoError(t, maintainer.Finish(ctx))

	left, err := cuts.List(ctx)
	require.NoError(t, err)
	require.Len(t, left, 2)
	require.Equal(t, []string{since.Name, "close"}, []string{left[0].Name, left[1].Name})
	view, err := left[1].View(ctx, laketest.Name)
	require.NoError(t, err)
	require.Equal(t, []string{`{"id":0}`, `{"id":2}`}, laketest.JSONRows(t, view))
	require.Len(t, view.Files, 1)
	require.NotContains(t, view.Files[0].Data.ColumnSizes(), 2, "the file has no such field")
	require.Len(t, laketest.JSONRows(t, laketest.Load(t, opened, laketest.Name)), 3)
}
