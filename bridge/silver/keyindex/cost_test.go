package keyindex

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// longKey doesn't compress, so that few make a large index.
func longKey(n int) string {
	key, random := binary.BigEndian.AppendUint64(nil, uint64(n)), rand.New(rand.NewPCG(uint64(n), 0))
	for range 30 {
		key = binary.BigEndian.AppendUint64(key, random.Uint64())
	}
	return string(key)
}

// Each run of a command opens the store, which flushes the last run's changes to a file that overlaps all others.
func TestShortRunsDoNotRewriteTheIndex(t *testing.T) {
	const keys, chunk, runs, changes = 160_000, 20_000, 12, 100
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	run := func(work func(*Index)) (size, compacted uint64) {
		store, err := Open(dir)
		require.NoError(t, err)
		work(store.Index("t"))
		require.Eventually(t, func() bool { return store.db.Metrics().Compact.NumInProgress == 0 }, time.Minute, time.Millisecond)
		total := store.db.Metrics().Total()
		require.NoError(t, store.Close())
		return uint64(total.TablesSize), total.TableBytesCompacted
	}
	size, _ := run(func(index *Index) {
		require.NoError(t, index.Fetch(nil))
		for n := range keys {
			index.Put(longKey(n), Entry{File: 1})
			if n%chunk == chunk-1 {
				require.NoError(t, index.Flush([]byte("loaded")))
			}
		}
	})
	var rewritten uint64
	for range runs {
		_, compacted := run(func(index *Index) {
			for range changes {
				index.Put(longKey(random.IntN(keys)), Entry{File: 2})
			}
			require.NoError(t, index.Flush([]byte("changed")))
		})
		rewritten += compacted
	}
	require.Positive(t, rewritten, "no compaction was counted")
	require.Less(t, rewritten, size/10)
}

func TestLocationsComeBackInOrderOfKey(t *testing.T) {
	store, err := Open(t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	for _, limit := range []int{1 << 30, 2000} {
		found := store.Index("t").NewLocations()
		var want, got []Location
		for row, n := range rand.New(rand.NewPCG(1, 2)).Perm(1000) {
			at := Location{fmt.Sprintf("%04d", n/2), 1 << 63, int64(row)}
			found.Add(at)
			want = append(want, at)
			if found.Pending() > limit {
				require.NoError(t, found.Spill())
			}
		}
		require.Equal(t, limit == 2000, len(found.runs) > 10)
		require.NoError(t, found.Drain(func(at Location) error { got = append(got, at); return nil }))
		slices.SortStableFunc(want, func(a, b Location) int { return strings.Compare(a.Key, b.Key) })
		require.Equal(t, want, got)
		require.NoError(t, found.Close())
		left, err := os.ReadDir(store.bulkDir)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}
