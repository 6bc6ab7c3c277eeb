package snapshot_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/laketest"
)

func TestALargeDeleteFileIsReadOnlyForTheFilesThatItNames(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	opened, meter := laketest.Count(laketest.Embedded(t, t.TempDir()))
	table := laketest.Create(t, opened, laketest.Name, nil)
	large, _ := laketest.Append(t, table, laketest.Parts(0, 60_000)), laketest.Append(t, table, laketest.Parts(-10, 0))
	var positions []uint64
	for _, position := range rand.New(rand.NewPCG(1, 2)).Perm(60_000)[:20_000] {
		positions = append(positions, uint64(position))
	}
	laketest.Delete(t, table, large, positions...)

	view := laketest.Load(t, opened, laketest.Name)
	deletes := view.DeleteFiles[0]
	meter.Take()
	targets, err := view.Targets(ctx, deletes)
	require.NoError(t, err)
	require.Equal(t, map[string]int64{large: 20_000}, targets)
	deleted, err := view.Deleted(ctx, view.Files[1])
	require.NoError(t, err)
	require.True(t, deleted.IsEmpty())
	require.Less(t, meter.Take().Read, deletes.Size/3)

	deleted, err = view.Deleted(ctx, view.Files[0])
	require.NoError(t, err)
	require.EqualValues(t, len(positions), deleted.GetCardinality())
	require.GreaterOrEqual(t, meter.Take().Read, deletes.Size)
}
