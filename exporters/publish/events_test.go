package publish

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/rowdiff"
)

// These names are in users' folders.
const ownerFile, ledgerDir = "_lakegate_autoloader.json", "_lakegate/"

// logFixture's table is a log of events, whose id is their __seq.
type logFixture struct {
	*fixture
	events []string
}

func newLogFixture(t *testing.T) *logFixture {
	w := newEmptyFixture(t)
	w.config.Format = FormatAutoLoader
	w.create(iceberg.NestedField{ID: 2, Name: "__seq", Type: iceberg.PrimitiveTypes.Int64},
		iceberg.NestedField{ID: 3, Name: "__offset", Type: iceberg.PrimitiveTypes.Int64})
	return &logFixture{fixture: w}
}

func (w *logFixture) log(events int) {
	var rows []string
	for range events {
		seq := len(w.events) + 1
		rows = append(rows, fmt.Sprintf(`{"id": %d, "__seq": %[1]d, "__offset": %d}`, seq, 7*seq))
		w.events = append(w.events, fmt.Sprintf("%d|%[1]d|%d", seq, 7*seq))
	}
	w.change(nil, rows...)
}

func (w *logFixture) files() map[string]string {
	paths, err := filepath.Glob(w.copy.URL + "/*.parquet")
	require.NoError(w.t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(w.t, err)
		files[path] = delta.Digest(data)
	}
	return files
}

func TestEventsStopAt(t *testing.T) {
	for want, spoil := range map[string]func(*logFixture){
		"another program has deleted":  func(w *logFixture) { w.log(5); w.remove(7) },
		"6 events, 5 of them distinct": func(w *logFixture) { w.log(5); w.change(nil, `{"id": 7, "__seq": 7}`) },
		"rolled back": func(w *logFixture) {
			earlier := w.table.View().ID
			w.log(5)
			w.export()
			require.NoError(t, w.table.Rollback(t.Context(), earlier))
		},
		"has grown again": func(w *logFixture) {
			earlier := w.table.View().ID
			w.log(1)
			w.export()
			require.NoError(t, w.table.Rollback(t.Context(), earlier))
			w.change(nil, `{"id": 7, "__seq": 6, "__offset": 49}`, `{"id": 6, "__seq": 7, "__offset": 42}`)
		},
		"trimmed up to 7":    func(w *logFixture) { w.log(5); w.trim(7) },
		"there is no record": func(w *logFixture) { w.log(5); require.NoError(t, os.RemoveAll(w.copy.URL+"/"+ledgerDir)) },
		"was removed, restore it": func(w *logFixture) {
			require.NoError(t, os.Remove(filepath.Dir(w.copy.URL)+"/"+ownerFile))
			require.NoError(t, os.Remove(w.onlyFile(".parquet")))
		},
		"one since dropped":            func(w *logFixture) { other := newLogFixture(t); other.log(9); w.lake = other.lake },
		"not one of lakegate's bronze": func(w *logFixture) { w.lake = newFixture(t).lake },
		"holds events for Auto Loader": func(w *logFixture) { w.config.Format = FormatDelta },
		"upgrade lakegate": func(w *logFixture) {
			require.NoError(t, w.exporter().store("").Replace(t.Context(), ownerFile, []byte(`{"format": 2}`)))
		},
	} {
		w := newLogFixture(t)
		w.log(5)
		w.export()
		spoil(w)
		before := w.files()
		_, err := w.try()
		require.ErrorContains(t, err, want)
		require.True(t, isPermanent(err), want)
		require.Equal(t, before, w.files())
	}
}

func TestASecondTableOfEventsIsRefused(t *testing.T) {
	w := newLogFixture(t)
	w.log(1)
	w.export()
	_, err := w.exporter().Export(t.Context(), w.source(), "parts")
	require.ErrorContains(t, err, "for one table, orders, so parts is refused: state has one owner")
	require.NoDirExists(t, filepath.Dir(w.copy.URL)+"/parts")

	elsewhere := Config{Format: FormatAutoLoader, Tables: []string{"parts"}, To: "file:///elsewhere"}
	require.ErrorContains(t, ValidateAll([]Config{w.config, elsewhere}), "state has one owner")
	elsewhere.Format = FormatDelta
	require.NoError(t, ValidateAll([]Config{w.config, elsewhere}))
}

func TestEventsStayOutOfADeltaTable(t *testing.T) {
	w := newLogFixture(t)
	w.config.Format = FormatDelta
	w.export()
	w.config.Format = FormatAutoLoader
	_, err := w.try()
	require.ErrorContains(t, err, "already holds files")
}

func TestTheFilesThatAKillLeftAreRemoved(t *testing.T) {
	for _, format := range []string{FormatAutoLoader, FormatDelta} {
		w, staged := newLogFixture(t), "/.lakegate-"+uuid.NewString()
		w.config.Format = format
		w.log(3)
		require.NoError(t, os.MkdirAll(w.copy.URL, 0o700))
		left := []string{w.copy.URL + staged, filepath.Dir(w.copy.URL) + staged}
		for _, path := range left {
			require.NoError(t, os.WriteFile(path, []byte("half"), 0o600))
		}
		require.EqualValues(t, 3, w.export().Rows)
		for _, path := range left {
			require.NoFileExists(t, path)
		}
	}
}

func TestCompareReadsEveryFileThatAutoLoaderWould(t *testing.T) {
	w := newLogFixture(t)
	w.log(1)
	w.export()
	w.log(1)
	require.Contains(t, w.compare().String(), "the events after __seq 1 have yet to be exported")
	require.NoError(t, os.Link(w.onlyFile(".parquet"), w.copy.URL+"/events-100% copy.parquet"))
	require.Equal(t, []rowdiff.Difference{{Row: "__seq=1", Kind: rowdiff.Extra}}, w.compare().Differences)
}

// trim leaves, up to the horizon, the last state of one key at __seq 2, and a row at 3 that only the rules need.
func (w *logFixture) trim(horizon int64) {
	w.evolve(func(e *commit.Evolution) error { return e.Add("__op", text) })
	w.change(span(1, horizon+1), `{"id": 2, "__seq": 2, "__op": "u"}`, `{"id": 3, "__seq": 3}`)
	require.NoError(w.t, w.table.Commit(w.t.Context(), commit.Change{Checkpoint: fmt.Sprintf(`{"horizon": {"seq": %d}}`, horizon)}))
}

func TestEventsGoOnAfterATrim(t *testing.T) {
	t.Parallel()
	w := newLogFixture(t)
	sent := func() (seqs []int64) {
		for _, path := range slices.Sorted(maps.Keys(w.files())) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			content := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
			require.NoError(t, datafile.Read(t.Context(), content, nil, func(batch arrow.RecordBatch) error {
				seqs = append(seqs, batch.Column(1).(*array.Int64).Int64Values()...)
				return nil
			}))
		}
		return seqs
	}
	w.log(5)
	w.export()
	w.log(3)
	w.trim(5)
	w.export()
	require.Equal(t, span(1, 9), sent())
	require.True(t, w.compare().OK())

	to := t.TempDir()
	w.config.To, w.copy.URL, w.eventFileBytes = "file://"+to, to+"/orders", 1
	w.export()
	require.Equal(t, []int64{2, 6, 7, 8}, sent(), "a new folder begins with what the trim has kept")
	require.False(t, w.export().Committed)
}
