package publish

import (
	"errors"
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
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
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
			w.limits.JoinFiles, w.limits.JoinPieces = 2, 5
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

// Most rows never had a value in the column, so their hashes stay as they were.
func TestAnExcludedColumnLeavesTheCopyThoughFewRowsHadIt(t *testing.T) {
	t.Parallel()
	w, _ := newLedger(t, 1)
	w.evolve(func(e *commit.Evolution) error { return e.Add("iban", text) })
	rewrite := func(first string) Result {
		w.change(span(1, 5), first, `{"id": 2}`, `{"id": 3}`, `{"id": 4}`)
		return w.export()
	}
	rewrite(`{"id": 1, "iban": "secret"}`)
	w.evolve(func(e *commit.Evolution) error { return errors.Join(e.Drop("iban"), e.Add("iban", text)) })
	require.Equal(t, 1, rewrite(`{"id": 1}`).FilesRemoved)
	require.Zero(t, rewrite(`{"id": 1}`).BytesSent, "later files are followed again")
	w.requireVerified()
}

func TestAMostlyDeadSourceFileIsSentOnlyOnce(t *testing.T) {
	t.Parallel()
	for _, sorted := range []bool{false, true} {
		w, ledger := newLedger(t, 1)
		w.limits.SmallFile, w.limits.RangeBytes = 1, 1
		if sorted {
			w.limits.SmallFile = 1 << 20
			ledger.SortBy("booked")
		}
		ledger.Replace(nil, ledger.New(100), 1)
		w.remove(span(1, 81)...)
		w.export()
		require.False(t, w.export().Committed)
		w.requireVerified()
	}
}

func TestAnIndexIsKeptThroughAnEmptyExportAndADryRun(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	w.export()
	ledger.Replace(nil, ledger.New(50), 1)
	require.DirExists(t, w.indexFolder())
	w.export()
	w.config.Resend = true
	_, err := w.exporter().Estimate(t.Context(), w.source(), "orders")
	require.NoError(t, err)
	require.Equal(t, 1, w.damageIndex())
}

// markRestored does to a table's properties what a restore does.
func (w *fixture) markRestored(schema *iceberg.Schema) {
	require.NoError(w.t, w.table.Commit(w.t.Context(), commit.Change{Schema: schema, Properties: iceberg.Properties{lake.RestoredProperty: "1"}}))
}

func TestARestoreBringsADroppedColumnBackWithItsValues(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	ledger.Replace(nil, ledger.New(50), 1)
	w.export()
	backedUp := w.table.View().Schema
	w.evolve(func(e *commit.Evolution) error { return e.Drop("note") })
	w.export()
	w.markRestored(backedUp)
	w.export()
	w.requireVerified()
	w.evolve(func(e *commit.Evolution) error { return e.Add("later", text) })
	require.Zero(t, w.export().BytesSent)
}

func TestASortCutsColumnsOfEveryKindIntoFiles(t *testing.T) {
	t.Parallel()
	w, types := newEmptyFixture(t), iceberg.PrimitiveTypes
	w.create(
		iceberg.NestedField{ID: 2, Name: "flag", Type: types.Bool},
		iceberg.NestedField{ID: 3, Name: "amount", Type: iceberg.DecimalTypeOf(12, 2)},
		iceberg.NestedField{ID: 4, Name: "tags", Type: &iceberg.ListType{ElementID: 7, Element: text}},
		iceberg.NestedField{ID: 5, Name: "place", Type: &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 8, Name: "x", Type: types.Float64}}}},
		iceberg.NestedField{ID: 6, Name: "extra", Type: &iceberg.MapType{KeyID: 9, KeyType: text, ValueID: 10, ValueType: types.Int32}},
	)
	w.table.Sortable, w.limits.RangeBytes, w.limits.RangeRows = true, 1, 7
	require.NoError(t, w.table.SetOrder(t.Context(), []sortorder.Column{{Field: w.table.View().Schema.Field(0)}}, nil))
	var rows []string
	for n := range 50 {
		row := fmt.Sprintf(`{"id": %d, "flag": %v, "amount": "%[1]d.25", "tags": ["%[1]d", null], "place": {"x": %[1]d}, "extra": [{"key": "k", "value": %[1]d}]}`, n*7%50, n%2 == 0)
		if n%3 == 0 {
			row = fmt.Sprintf(`{"id": %d}`, n*7%50)
		}
		rows = append(rows, row)
	}
	w.change(nil, rows...)
	require.Equal(t, 7, w.export().FilesSent)
	w.requireVerified()
	require.False(t, w.export().Committed, "the rows are found again by their hashes")
}
