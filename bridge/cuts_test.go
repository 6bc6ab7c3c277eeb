//go:build integration

package bridge_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestANamedCutOutlivesARebuildByEitherEngineButNotItsExcludedColumn(t *testing.T) {
	t.Parallel()
	source := newTrinoSite(t)
	source.ingest(event("c", 1, `{"ID":1,"PAY":"secret"}`), event("c", 2, `{"ID":2,"PAY":"secret"}`))
	native, onTrino := source.silverBy(bridge.Policy{}), source.silverBy(bridge.Policy{})
	withSilver := func(s *site, work func(b *bridge.Bridge, opened *lake.Lake, name lake.Name)) {
		s.with(func(b *bridge.Bridge) {
			opened, err := b.Lake(t.Context())
			require.NoError(t, err)
			work(b, opened, b.Config.SilverName("t"))
		})
	}
	for _, s := range []*site{native, onTrino} {
		s.advance()
		withSilver(s, func(_ *bridge.Bridge, opened *lake.Lake, name lake.Name) {
			cuttest.Named(t, opened, "orders", "close", []lake.Name{name})
		})
	}
	source.settings.Exclude = []string{"pay"}
	source.ingest(event("d", 3, `{"ID":1}`))

	onTrino.config.Defaults = merged
	for _, s := range []*site{native, onTrino} {
		withSilver(s, func(b *bridge.Bridge, opened *lake.Lake, name lake.Name) {
			table, err := b.TableNamed("t")
			require.NoError(t, err)
			_, err = layers.CatchUp(t.Context(), b, table, progress.Silver, true, bridge.NoHooks)
			require.NoError(t, err)
			require.Len(t, laketest.JSONRows(t, laketest.Load(t, opened, name)), 1)

			kept, err := cut.Of(opened, cuttest.Group("orders", name)).Find(t.Context(), "close")
			require.NoError(t, err)
			view, err := kept.View(t.Context(), name)
			require.NoError(t, err)
			rows := laketest.JSONRows(t, view)
			require.Len(t, rows, 2)
			require.Contains(t, rows[0], `"pay":null`)
			was, _ := view.State.Metadata.Schemas()[0].FindFieldByName("pay")
			require.NotContains(t, view.Files[0].Data.ColumnSizes(), was.ID)
		})
	}

	onTrino.config.Defaults = onRead
	_, err := onTrino.tryAdvance()
	require.ErrorContains(t, err, "holds the cut close of group orders")
}
