package gold

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestACutIsPinnedWhileAModelWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	opened := laketest.Embedded(t, t.TempDir())
	laketest.Append(t, laketest.Create(t, opened, laketest.Name, nil), laketest.Parts(0, 1))
	cuttest.Step(t, opened, "orders", []lake.Name{laketest.Name})
	g := &group{Cuts: cut.Of(opened, cuttest.Group("orders", laketest.Name))}
	cuts := func() int {
		all, err := g.List(t.Context())
		require.NoError(t, err)
		return len(all)
	}
	unchanged, waiting := lake.Name{Table: "unchanged"}, lake.Name{Table: "waiting"}
	f := &family{builder: &Builder{claimed: map[lake.Name]bool{}}, models: map[lake.Name]*Model{unchanged: {}, waiting: {}}}
	f.claim()

	_, err := f.cutOf(t.Context(), g)
	require.NoError(t, err)
	f.finish(t.Context(), unchanged)
	require.Eventually(t, func() bool { return cuts() == 2 }, time.Minute, 10*time.Millisecond)
	f.finish(t.Context(), waiting)
	require.Equal(t, 1, cuts())
}
