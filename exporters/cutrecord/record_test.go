package cutrecord

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/status"
)

func rowsOf(group string, step int) (rows []Row) {
	at := time.Date(2026, 12, 31, 23, 0, step, 123456000, time.UTC)
	for _, table := range []string{"head", "line", "o'tax"} {
		rows = append(rows, Row{
			Group: group, Cut: fmt.Sprint("step_", step), SourceTime: at, Complete: true, Table: group + table, Path: "file:///x/" + table,
			Version: int64(step), Rows: 1<<53 + 1, Snapshot: "9223372036854775807", TableID: "id", Made: at, Exported: at,
		})
	}
	return rows
}

func load(t *testing.T, store delta.Store) *Table {
	t.Helper()
	table, err := Load(t.Context(), store)
	require.NoError(t, err)
	return table
}

func put(t *testing.T, store delta.Store, rows []Row) {
	t.Helper()
	committed, err := load(t, store).Put(t.Context(), rows)
	require.NoError(t, err)
	require.True(t, committed)
}

func TestTheRecordStaysSmall(t *testing.T) {
	t.Parallel()
	store := delta.Folder(t.TempDir())
	put(t, store, rowsOf("other", 0))
	const steps = 3*checkpointEvery - 1
	for step := range steps {
		put(t, store, rowsOf("books", step))
		require.NoError(t, load(t, store).CleanUp(t.Context(), time.Now().Add(2*retention)))
	}
	table := load(t, store)
	require.Equal(t, rowsOf("books", steps-1), table.Of("books", ""))
	require.Equal(t, rowsOf("other", 0), table.Of("other", ""))
	files, err := store.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.Less(t, files[0].Size, int64(6000))
	log, err := store.List(t.Context(), "_delta_log/")
	require.NoError(t, err)
	require.LessOrEqual(t, len(log), checkpointEvery+4)
}

func TestOnlyOneOfTwoWritersCommits(t *testing.T) {
	t.Parallel()
	store := delta.Folder(t.TempDir())
	stale := load(t, store)
	put(t, store, rowsOf("books", 1))
	_, err := stale.Put(t.Context(), rowsOf("other", 1))
	require.ErrorIs(t, err, delta.ErrConflict)
	require.Equal(t, rowsOf("books", 1), load(t, store).Rows)
}

func TestALostFileHealsAndADamagedOneStops(t *testing.T) {
	t.Parallel()
	store := delta.Folder(t.TempDir())
	put(t, store, rowsOf("books", 1))
	files, err := filepath.Glob(filepath.Join(string(store), "*.parquet"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files[0], []byte("damage"), 0o644))
	_, err = Load(t.Context(), store)
	require.ErrorAs(t, err, new(status.Stop))
	require.NoError(t, os.Remove(files[0]))
	put(t, store, rowsOf("books", 1))
	require.Equal(t, rowsOf("books", 1), load(t, store).Rows)
}

func TestAForeignOrNewerTableIsRefused(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{"": "another Delta table", "2": "upgrade lakegate"} {
		store := delta.Folder(t.TempDir())
		metadata := &delta.Metadata{Configuration: delta.Properties{formatProperty: version}}
		require.NoError(t, load(t, store).delta.Commit(t.Context(), []delta.Action{{Metadata: metadata}}))
		_, err := Load(t.Context(), store)
		require.ErrorContains(t, err, want)
	}
}
