package silver_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/history"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/keyindex"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
)

// traffic is what some work has cost at the store.
type traffic struct{ requests, read, written, historyRead int64 }

func trafficOf(calls []laketest.Call) (total traffic) {
	for _, call := range calls {
		switch call.Kind {
		case "get":
			total.requests, total.read = total.requests+1, total.read+max(call.Bytes, 0)
			if strings.Contains(call.Path, "/history/") && strings.HasSuffix(call.Path, ".parquet") {
				total.historyRead += call.Bytes
			}
		case "put":
			total.requests, total.written = total.requests+1, total.written+call.Bytes
		}
	}
	return total
}

// historyCosts changes each of some rows about once, and then measures three things.
func historyCosts(t *testing.T, rows int) (reset, updates, afterLostIndex traffic) {
	ctx, name := t.Context(), lake.Name{Namespace: "history", Table: "t"}
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "bronze", Table: "t"}, t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, chain.Close()) }()
	require.NoError(t, chain.Load(ctx, rows))
	for range 4 {
		require.NoError(t, chain.Append(ctx, chain.Changes(rows/4)))
	}
	measure := func(w *silver.Writer) traffic {
		faults.Calls()
		result, err := w.Advance(ctx, chain.Bronze.Log())
		require.NoError(t, err)
		require.False(t, result.More)
		return trafficOf(faults.Calls())
	}
	w, err := chain.Derive(ctx, name, history.Versions{})
	require.NoError(t, err)
	w.Limits.BatchBytes = 256 << 10
	w.Reset()
	reset = measure(w)
	require.NoError(t, chain.Append(ctx, chain.Changes(100)))
	updates = measure(w)

	indexes, err := keyindex.Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, indexes.Close()) }()
	w, err = silver.Open(ctx, opened, indexes, name, history.Versions{})
	require.NoError(t, err)
	defer w.Close()
	require.Positive(t, measure(w).historyRead, "a new index is filled from the table")
	require.NoError(t, chain.Append(ctx, chain.Changes(100)))
	return reset, updates, measure(w)
}

func TestHistoryCostsWhatChanges(t *testing.T) {
	t.Parallel()
	rows := 3000
	if size, err := strconv.Atoi(os.Getenv("LAKEGATE_TEST_HISTORY_ROWS")); err == nil {
		rows = size
	}
	smallReset, smallUpdates, _ := historyCosts(t, rows)
	reset, updates, afterLostIndex := historyCosts(t, 10*rows)
	t.Logf("reset: %+v, and at ten times the size %+v; 100 changes: %+v and %+v", smallReset, reset, smallUpdates, updates)

	require.Zero(t, reset.historyRead)
	require.Less(t, reset.read, 15*smallReset.read)
	require.Less(t, reset.written, 12*smallReset.written)
	require.Less(t, reset.requests, 10*smallReset.requests)
	for _, large := range []traffic{updates, afterLostIndex} {
		require.Zero(t, large.historyRead)
		require.LessOrEqual(t, large.read, smallUpdates.read*3/2)
		require.LessOrEqual(t, large.written, smallUpdates.written*3/2)
		require.LessOrEqual(t, large.requests, smallUpdates.requests)
	}
}

func TestAStaleCopyOfARowIsNotUsed(t *testing.T) {
	t.Parallel()
	ctx, opened, dir := t.Context(), laketest.Embedded(t, t.TempDir()), t.TempDir()
	chain, err := silvertest.Open(ctx, opened, lake.Name{Namespace: "n", Table: "bronze"}, t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, chain.Close()) }()
	indexes, err := keyindex.Open(dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, indexes.Close()) }()
	sound, stale := lake.Name{Namespace: "n", Table: "sound"}, lake.Name{Namespace: "n", Table: "stale"}
	advance := func() {
		for _, name := range []lake.Name{sound, stale} {
			w, err := silver.Open(ctx, opened, indexes, name, history.Versions{})
			require.NoError(t, err)
			require.NoError(t, chain.Merge(ctx, w, true))
			w.Close()
		}
	}
	inserts := chain.Inserts(50)
	require.NoError(t, chain.Append(ctx, inserts))
	advance()
	rows, first := indexes.Index(stale.String()).Rows("current"), []byte(nil)
	for _, e := range inserts.Events {
		if first == nil {
			first, err = rows.Get(e.Key)
			require.NoError(t, err)
			require.NotEmpty(t, first)
		}
		require.NoError(t, rows.Put(e.Key, first))
	}
	require.NoError(t, rows.Flush())
	require.NoError(t, chain.Append(ctx, chain.Changes(40)))
	advance()
	sums := map[lake.Name]rowsum.Sum{}
	for _, name := range []lake.Name{sound, stale} {
		view := laketest.Load(t, opened, name)
		sums[name], err = rewrite.Checksum(rewrite.Read(ctx, view, view.Files...))
		require.NoError(t, err)
	}
	require.True(t, sums[sound].SameRows(sums[stale]))

	require.NoError(t, silver.Forget(ctx, indexes, stale))
	left, err := rows.Get(inserts.Events[0].Key)
	require.NoError(t, err)
	require.Empty(t, left)
}
