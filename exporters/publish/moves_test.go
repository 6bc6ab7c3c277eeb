package publish

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/exporttest"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
)

// newLedger has the column __seq, as the bridge's tables do. It is always null, so it tells no two rows apart.
func newLedger(t *testing.T, seed uint64, blanks ...string) (*fixture, *exporttest.Ledger) {
	w := newEmptyFixture(t)
	ledger := exporttest.NewLedger(t, w.lake, orders, seed, append(blanks, "__seq")...)
	w.table = ledger.Table
	return w, ledger
}

func (w *fixture) indexFolder() string { return filepath.Join(w.dir, "export-index") }

func (w *fixture) damageIndex() (damaged int) {
	records, err := filepath.Glob(filepath.Join(w.indexFolder(), "*", "*.bin"))
	require.NoError(w.t, err)
	for _, path := range records {
		data, err := os.ReadFile(path)
		require.NoError(w.t, err)
		require.NoError(w.t, os.WriteFile(path, slices.Concat(data[8:], data[:8]), 0o600))
	}
	return len(records)
}

func TestACopyFollowsRowsThroughRandomRewrites(t *testing.T) {
	t.Parallel()
	for seed, name := range []string{"unsorted", "sorted", "unsorted without vectors", "sorted without vectors"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, ledger := newLedger(t, uint64(seed))
			w.limits = plan.Limits{SmallFile: 12 << 10, MergedBytes: 16 << 10, MergedSources: 3, MaxSmallFiles: 4, RangeBytes: 8 << 10, RunBytes: 24 << 10}
			w.config.Deletes = []string{DeletesVectors, DeletesRewrite}[seed/2]
			if seed%2 == 1 {
				ledger.SortBy("booked")
			}
			ledger.Replace(nil, ledger.New(500), 3)
			w.export()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			some := func() []*snapshot.File {
				files := ledger.View().Files
				return files[random.IntN(len(files)):]
			}
			for round := range 7 {
				ledger.Change(random.IntN(120), ledger.New(1+random.IntN(90)))
				switch files := some(); round % 5 {
				case 0: // a rebuild that gives a row other values
					entries := append(ledger.Live(files...), ledger.New(1)...)
					entries[0].Note = "rebuilt"
					ledger.Replace(files, entries, 2)
				case 1: // rows that the table has twice
					ledger.Change(0, ledger.Live(files...))
					ledger.Compact(some(), 1)
				case 2:
					require.Positive(t, w.damageIndex())
				case 3:
					w.evolve(func(e *commit.Evolution) error {
						return e.Add(fmt.Sprint("added_", round), iceberg.PrimitiveTypes.Int64)
					})
				}
				require.EqualValues(t, len(ledger.Live(ledger.View().Files...)), w.export().Rows)
				w.requireVerified()
				ledger.Compact(some(), 1+random.IntN(3))
				if moved := w.export(); moved.BytesSent > 0 {
					// A file whose hashes were lost may be cheaper to send than to download.
					require.GreaterOrEqual(t, round, 2, moved)
					w.requireVerified()
				}
			}
		})
	}
}

func TestAChangeIsSentOnceThoughTheSourceIsRewritten(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	var meter *laketest.Meter
	w.lake, meter = laketest.Count(w.lake)
	ledger.SortBy("booked")
	ledger.Replace(nil, ledger.New(10_000), 10)
	first := w.export().BytesSent

	ledger.Change(100, ledger.New(100))
	ledger.Compact(ledger.View().Files, 7)
	require.Less(t, w.export().BytesSent, 2*first/100)
	w.requireVerified()

	ledger.Change(100, ledger.New(100))
	w.export()
	ledger.Change(100, ledger.New(100))
	meter.Take()
	require.Less(t, w.export().BytesSent, 2*first/100)
	require.Less(t, meter.Take().Read, first/8, "moved rows are read again")

	ledger.Compact(ledger.View().Files, 5)
	moved := w.export()
	require.Zero(t, moved.BytesSent)
	require.False(t, w.export().Committed)
	require.Equal(t, moved.SourceSnapshot, w.compare().SourceSnapshot)
}

// A copy without an index is also what the last release has left.
func TestALostIndexCostsNoResend(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	ledger.Replace(nil, ledger.New(500), 2)
	w.export()
	ledger.Change(1, nil)
	w.export()
	ledger.Compact(ledger.View().Files, 3)
	require.DirExists(t, w.indexFolder())
	require.NoError(t, os.RemoveAll(w.indexFolder()))
	require.Zero(t, w.export().BytesSent)
	ledger.Change(20, nil)
	result := w.export()
	require.Equal(t, []int{0, 1}, []int{result.FilesSent, result.VectorsSent})
	w.requireVerified()
}

func TestWithoutALastingDataFolderTheCopyHasTheSourcesFiles(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	ledger.SortBy("booked")
	ledger.Replace(nil, ledger.New(2000), 4)
	export := func() Result {
		require.NoError(t, os.RemoveAll(w.indexFolder()))
		return w.export()
	}
	require.Equal(t, 4, export().FilesSent)
	ledger.Compact(ledger.View().Files[:2], 2)
	ledger.Change(5, ledger.New(5))
	ledger.Change(5, ledger.New(5))
	require.Equal(t, 3, export().FilesSent, "two range files, and one of the small ones")
	require.False(t, export().Committed)
	w.requireVerified()
}

func TestOldDeletesAreReadFromTheLakeOnce(t *testing.T) {
	t.Parallel()
	w := newFixture(t)
	var meter *laketest.Meter
	w.lake, meter = laketest.Count(w.lake)
	path := laketest.Append(t, w.table, laketest.Parts(0, 10_000))
	var positions []uint64
	for n := range uint64(5000) {
		positions = append(positions, 2*n)
	}
	laketest.Delete(t, w.table, path, positions...)
	w.export()
	again := func() int64 {
		meter.Take()
		result := w.export()
		require.EqualValues(t, 5000, result.Rows)
		require.False(t, result.Committed)
		return meter.Take().Read
	}
	recalled := again()
	require.Equal(t, 1, w.damageIndex())
	require.GreaterOrEqual(t, again()-recalled, w.table.View().DeleteFiles[0].Size)
}

func TestANewOrderOrADroppedColumnReachesTheCopyWithTheSourcesRewrite(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	ledger.Change(0, ledger.New(500))
	w.export()
	ledger.SortBy("booked")
	require.False(t, w.export().Committed)
	ledger.Compact(ledger.View().Files, 1)
	require.Equal(t, 1, w.export().FilesRemoved)
	w.requireVerified()

	ledger.Compact(ledger.View().Files, 1)
	require.Zero(t, w.export().BytesSent)
	w.evolve(func(e *commit.Evolution) error { return e.Drop("note") })
	require.Zero(t, w.export().FilesRemoved)
	ledger.Compact(ledger.View().Files, 1)
	require.Equal(t, 1, w.export().FilesRemoved, "the dropped values stay in the copy")
	w.requireVerified()
}
