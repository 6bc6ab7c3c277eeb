package silver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestANewWriterLeavesOldDeletesUnreadAndFindsRewrittenRows(t *testing.T) {
	t.Parallel()
	ctx, name := t.Context(), lake.Name{Namespace: "n", Table: "silver"}
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "n", Table: "bronze"}, t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, chain.Close()) }()
	// merge commits some changes with a writer of its own, and returns how often that had to free its memory.
	merge := func(changes, indexBytes int) (yields int) {
		w, err := chain.Derive(ctx, name, silver.Live{})
		require.NoError(t, err)
		defer w.Close()
		w.Limits.IndexBytes, w.Yield = indexBytes, func() { yields++ }
		before := chain.Seq
		require.NoError(t, chain.Append(ctx, chain.Changes(changes)))
		result, err := w.Advance(ctx, chain.Bronze.Log())
		require.NoError(t, err)
		require.True(t, result.After == before || changes == 1, "the table was built again")
		require.NoError(t, w.Maintain(ctx, true))
		return yields
	}
	require.NoError(t, chain.Load(ctx, 20_000))
	merge(1, silver.DefaultLimits.IndexBytes)
	merge(6000, silver.DefaultLimits.IndexBytes)

	old := laketest.Load(t, opened, name).DeleteFiles[0]
	faults.Calls()
	for range 6 {
		merge(10, silver.DefaultLimits.IndexBytes)
	}
	var counted bool
	for _, call := range faults.Calls() {
		counted = counted || call.Path == old.Path
		if call.Path == old.Path {
			require.Less(t, call.Bytes, old.Size)
		}
	}
	require.True(t, counted, "its footer was not read")

	_, err = compact.Full(ctx, opened, name)
	require.NoError(t, err)
	require.Greater(t, merge(500, 100<<10), 5, "the keys were not spilled")
	rows := laketest.JSONRows(t, laketest.Load(t, opened, name))
	fresh := lake.Name{Namespace: "n", Table: "fresh"}
	w, err := chain.Derive(ctx, fresh, silver.Live{})
	require.NoError(t, err)
	require.NoError(t, chain.Merge(ctx, w, false))
	require.Equal(t, laketest.JSONRows(t, laketest.Load(t, opened, fresh)), rows)
}
