package silver_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/history"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// A writer lives long enough here to run out of forwards, and is also replaced while it has some.
func TestRowsAreFoundThroughCompactionsAndRestarts(t *testing.T) {
	for name, layout := range map[string]silver.Layout{"live": silver.Live{}, "history": history.Versions{}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, opened, random := t.Context(), laketest.Embedded(t, t.TempDir()), rand.New(rand.NewPCG(1, 1))
			chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "n", Table: "bronze"}, t.TempDir())
			require.NoError(t, err)
			defer func() { require.NoError(t, chain.Close()) }()
			kept, fresh := lake.Name{Namespace: "n", Table: "kept"}, lake.Name{Namespace: "n", Table: "fresh"}
			require.NoError(t, chain.Load(ctx, 300))
			for _, commits := range []int{7, 70, 1, 12} {
				w, err := chain.Derive(ctx, kept, layout)
				require.NoError(t, err)
				for n := range commits {
					batch := chain.Changes(1 + random.IntN(40))
					if commits == 12 && n == 9 {
						last := &batch.Events[len(batch.Events)-1]
						last.Op, last.Key, last.Values = change.Truncate, "", nil
					}
					require.NoError(t, chain.Append(ctx, batch))
					result, err := w.Advance(ctx, chain.Bronze.Log())
					require.NoError(t, err)
					require.True(t, result.After > 0 || n == 0 && commits == 7, "the table was built again")
					require.NoError(t, w.Maintain(ctx, false))
				}
				w.Close()
			}
			w, err := chain.Derive(ctx, fresh, layout)
			require.NoError(t, err)
			require.NoError(t, chain.Merge(ctx, w, true))
			rows := func(name lake.Name) []string {
				return slices.Sorted(slices.Values(laketest.JSONRows(t, laketest.Load(t, opened, name))))
			}
			require.NotEmpty(t, rows(fresh))
			require.Equal(t, rows(fresh), rows(kept))
		})
	}
}

// The first sort's files are sorted again before their keys have been read, and the writer is replaced amid a later relocation.
func TestNoCommitWaitsForAllTheRowsOfASort(t *testing.T) {
	t.Parallel()
	const lines = 6000
	ctx, kept, fresh := t.Context(), lake.Name{Namespace: "n", Table: "kept"}, lake.Name{Namespace: "n", Table: "fresh"}
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "n", Table: "bronze"}, t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, chain.Close()) }()
	var w *silver.Writer
	open := func() {
		w, err = chain.Derive(ctx, kept, silver.Live{})
		require.NoError(t, err)
		w.Limits.IndexBytes = 200 << 10
	}
	// advance commits some changes, and returns how many rows the table's files have that it had to read.
	advance := func(changes int) (read int) {
		if changes > 0 {
			require.NoError(t, chain.Append(ctx, chain.Changes(changes)))
		}
		files := w.Table().View().Files
		faults.Calls()
		result, err := w.Advance(ctx, chain.Bronze.Log())
		require.NoError(t, err)
		require.Positive(t, result.After, "the table was built again")
		calls := faults.Calls()
		for _, file := range files {
			if slices.ContainsFunc(calls, func(call laketest.Call) bool { return call.Kind == "get" && call.Path == file.Path }) {
				read += int(file.Rows)
			}
		}
		require.NoError(t, w.Maintain(ctx, true))
		return read
	}
	sortBy := func(column string, commits, changes int) {
		w.Sorting.By = []string{column}
		for range commits {
			require.Less(t, advance(changes), lines/2)
		}
	}
	require.NoError(t, chain.Load(ctx, lines))
	open()
	require.NoError(t, w.Maintain(ctx, false), "a member of a group may idle before its first commit")
	require.NoError(t, chain.Merge(ctx, w, true))
	sortBy("part_no", 3, 20)
	sortBy("price", 45, 20)
	sortBy("customer_no", 2, 20)
	w.Close()
	open()
	require.Greater(t, advance(20), lines/2)
	sortBy("part_no", 80, 0)
	w.Close()
	open()
	require.Less(t, advance(lines/2), lines/2, "the index has not learned where the rows are")

	w, err = chain.Derive(ctx, fresh, silver.Live{})
	require.NoError(t, err)
	require.NoError(t, chain.Merge(ctx, w, true))
	rows := func(name lake.Name) []string {
		return slices.Sorted(slices.Values(laketest.JSONRows(t, laketest.Load(t, opened, name))))
	}
	require.Equal(t, rows(fresh), rows(kept))
}
