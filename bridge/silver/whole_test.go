package silver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/history"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestABacklogIsCommittedOnlyWhereBronzeWas(t *testing.T) {
	for name, layout := range map[string]silver.Layout{"live": silver.Live{}, "history": history.Versions{}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, opened, derived := t.Context(), laketest.Embedded(t, t.TempDir()), lake.Name{Namespace: "n", Table: "derived"}
			chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "n", Table: "bronze"}, t.TempDir())
			require.NoError(t, err)
			defer func() { require.NoError(t, chain.Close()) }()
			w, err := chain.Derive(ctx, derived, layout)
			require.NoError(t, err)
			require.NoError(t, chain.Commit(ctx, chain.Inserts(1)))
			// The index has room for a few dozen keys, and a batch for a few events.
			w.Limits = silver.Limits{BatchBytes: 2000, IndexBytes: 4000}
			for _, rows := range []int{2, 3, 500, 7, 300} {
				require.NoError(t, chain.Load(ctx, rows))
			}
			var commits []int64
			for more := true; more; {
				result, err := w.Advance(ctx, chain.Bronze.Log())
				require.NoError(t, err)
				rows, err := laketest.Load(t, opened, derived).LiveRows(ctx)
				require.NoError(t, err)
				commits, more = append(commits, rows), result.More
			}
			require.Equal(t, []int64{6, 506, 513, 813}, commits)
		})
	}
}
