package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/datafile"
	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/commit"
)

// newSequenced has the columns id, note and __seq, and a copy of two files with the ids from 0 to 399.
func newSequenced(t *testing.T) *fixture {
	w := newEmptyFixture(t)
	w.create(iceberg.NestedField{ID: 2, Name: "note", Type: text}, iceberg.NestedField{ID: 3, Name: "__seq", Type: iceberg.PrimitiveTypes.Int64})
	for _, ids := range [][]int64{span(0, 200), span(200, 400)} {
		w.putAt(0, "first", ids...)
		w.export()
	}
	return w
}

// putAt upserts rows whose __seq is their id plus an offset.
func (w *fixture) putAt(offset int64, note string, ids ...int64) {
	var rows []string
	for _, id := range ids {
		var long strings.Builder
		for n := range 4 {
			long.WriteString(delta.Digest(fmt.Append(nil, note, id, n)))
		}
		rows = append(rows, fmt.Sprintf(`{"id": %d, "note": %q, "__seq": %d}`, id, long.String(), offset+id))
	}
	w.change(ids, rows...)
}

// optimize rewrites the copy's live rows backwards into one file, and deletes what it has replaced. Spark does that for real in
// the Python package's tests.
func (w *fixture) optimize() (size int64) {
	ctx, target, vectors := w.t.Context(), w.target(), delta.VectorReader{Store: w.store()}
	l, err := layout.New(w.table.View().Schema, target.Metadata, false)
	require.NoError(w.t, err)
	var rows []arrow.RecordBatch
	var old []*delta.Add
	for _, add := range target.Files {
		dead, err := vectors.Read(ctx, add.Vector)
		require.NoError(w.t, err)
		var position uint64
		_, err = datafile.ReadAs(ctx, delta.Open(ctx, w.store(), add.Name(), add.Size).SectionReader, l.Files, func(batch arrow.RecordBatch) error {
			for i := range batch.NumRows() {
				if !dead.Contains(position) {
					rows = append(rows, batch.NewSlice(i, i+1))
				}
				position++
			}
			return nil
		})
		require.NoError(w.t, err)
		old = append(old, add)
	}
	file, err := os.Create(filepath.Join(w.copy.URL, fmt.Sprint("part ", target.Version, ".parquet")))
	require.NoError(w.t, err)
	draft, err := datafile.Write(ctx, l.Files, file, func(visit func(arrow.RecordBatch) error) (err error) {
		for _, row := range slices.Backward(rows) {
			err = errors.Join(err, visit(row))
		}
		return err
	})
	require.NoError(w.t, errors.Join(err, file.Close()))
	add := &delta.Add{Path: fmt.Sprint("part%20", target.Version, ".parquet"), Size: draft.Content.Size(), Stats: fmt.Sprintf(`{"numRecords":%d}`, len(rows))}
	require.NoError(w.t, target.Commit(ctx, fileActions(old, []*delta.Add{add}, false)))
	for _, add := range old {
		require.NoError(w.t, w.store().Delete(ctx, add.Name()))
	}
	return add.Size
}

// meteredStore counts what is read of data files. With fail, ranged reads and joins return that.
type meteredStore struct {
	delta.Store
	read *atomic.Int64
	fail error
}

func (s meteredStore) ReadAt(ctx context.Context, name string, into []byte, offset int64) error {
	s.read.Add(int64(len(into)))
	if s.fail != nil {
		return s.fail
	}
	return s.Store.ReadAt(ctx, name, into, offset)
}

func (s meteredStore) Download(ctx context.Context, name string, into io.Writer) error {
	data, err := s.Read(ctx, name)
	if err == nil {
		s.read.Add(int64(len(data)))
		_, err = into.Write(data)
	}
	return err
}

func (w *fixture) tryMetered(fail error) (result Result, read int64, err error) {
	e, store := w.exporter(), meteredStore{w.store(), new(atomic.Int64), fail}
	e.store = func(string) delta.Store { return store }
	result, err = e.Export(w.t.Context(), w.source(), "orders")
	return result, store.read.Load(), err
}

// exportMetered also compares the copy with the source.
func (w *fixture) exportMetered() (result Result, read int64) {
	w.t.Helper()
	result, read, err := w.tryMetered(nil)
	require.NoError(w.t, err)
	w.requireVerified()
	return result, read
}

func TestAnOptimizedCopyIsTracedByItsSeq(t *testing.T) {
	t.Parallel()
	w := newSequenced(t)
	w.remove(5, 300)
	w.export()
	size := w.optimize()
	_, _, err := w.tryMetered(io.ErrClosedPipe)
	require.ErrorIs(t, err, io.ErrClosedPipe, "a broken link is no reason to send the table again")
	result, read := w.exportMetered()
	require.Zero(t, result.BytesSent)
	require.Positive(t, read)
	require.Less(t, read, size/8)

	for range 2 {
		w.optimize()
	}
	w.putAt(1000, "second", 7, 400)
	result, read = w.exportMetered()
	require.Equal(t, []int{1, 1, 0}, []int{result.FilesSent, result.VectorsSent, result.FilesRemoved})
	require.EqualValues(t, 2, w.rowsSentFor(result.Version))
	require.Less(t, read, size/8)

	w.remove(8)
	result, read = w.exportMetered()
	require.Zero(t, result.FilesSent)
	require.Zero(t, read)
}

// rowsSentFor counts the rows of the live files that a version has added.
func (w *fixture) rowsSentFor(version int64) (rows int64) {
	for path, add := range w.target().Files {
		if strings.HasPrefix(path, fmt.Sprintf("lakegate-%010d-", version)) {
			rows += delta.NumRecords(add.Stats)
		}
	}
	return rows
}

func TestASeqThatIsUsedAgainLeavesNoStaleRow(t *testing.T) {
	t.Parallel()
	w := newSequenced(t)
	w.optimize()
	w.putAt(0, "after a restore", 1, 2)
	result, _ := w.exportMetered()
	require.EqualValues(t, 2, w.rowsSentFor(result.Version))

	// Each of those now has a dead twin, which its vector tells from it.
	size := w.optimize()
	result, _ = w.exportMetered()
	require.Zero(t, result.BytesSent)

	w.putAt(0, "again", 3)
	w.export()
	vectors, err := filepath.Glob(filepath.Join(w.copy.URL, "deletion_vector_*"))
	require.NoError(t, err)
	w.optimize()
	for _, path := range vectors {
		require.NoError(t, os.Remove(path))
	}
	w.putAt(0, "first", 3)
	result, read := w.exportMetered()
	require.EqualValues(t, 1, w.rowsSentFor(result.Version), "the row in doubt")
	require.Less(t, read, size/8)
}

func TestAnOptimizedCopyThatCantBeTracedIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	lostIndex, noSeq := newSequenced(t), newFixture(t)
	require.NoError(t, os.RemoveAll(lostIndex.indexFolder()))
	noSeq.put("first", span(0, 50)...)
	noSeq.export()
	for _, w := range []*fixture{lostIndex, noSeq} {
		want := w.optimize()
		for id := range int64(2) {
			w.remove(id)
			result, read := w.exportMetered()
			require.Zero(t, result.FilesSent)
			require.Equal(t, want, read)
			want = 0
		}
	}
}

func TestAnExcludedColumnLeavesAnOptimizedCopy(t *testing.T) {
	t.Parallel()
	w := newSequenced(t)
	w.evolve(func(e *commit.Evolution) error { return e.Add("iban", text) })
	w.change([]int64{1}, `{"id": 1, "__seq": 1000, "iban": "secret"}`)
	w.export()
	w.optimize()
	require.Zero(t, w.export().BytesSent)

	w.evolve(func(e *commit.Evolution) error { return errors.Join(e.Drop("iban"), e.Add("iban", text)) })
	w.putAt(0, "first", span(0, 400)...)
	result, _ := w.exportMetered()
	require.Equal(t, 1, result.FilesRemoved)

	w.optimize()
	result, _ = w.exportMetered()
	require.Zero(t, result.BytesSent, "a file without the column stays")
}

func TestALostFileOfAnotherWriterIsSentAgain(t *testing.T) {
	t.Parallel()
	w := newSequenced(t)
	w.optimize()
	w.export()
	require.NoError(t, w.store().Delete(t.Context(), "part 1.parquet"))
	result, _ := w.exportMetered()
	require.Equal(t, 1, result.FilesRemoved)
	require.False(t, w.changedData(result.Version))
}

func TestAnIdleCopyOutlivesTheLogOfItsOptimize(t *testing.T) {
	t.Parallel()
	w := newSequenced(t)
	ctx, target := t.Context(), w.target()
	old := &delta.Txn{AppID: application, Version: target.Version + 1, LastUpdated: time.Now().AddDate(0, 0, -2).UnixMilli()}
	origin := map[string]any{"operationParameters": map[string]string{snapshotParameter: fmt.Sprint(w.table.View().ID)}}
	require.NoError(t, target.Commit(ctx, []delta.Action{{CommitInfo: origin}, {Txn: old}}))
	require.False(t, w.export().Committed)

	w.optimize()
	require.Zero(t, w.export().BytesSent)
	require.NoError(t, w.target().Checkpoint(ctx, time.Now()))
	for version := range old.Version + 2 {
		require.NoError(t, os.Remove(filepath.Join(w.copy.URL, "_delta_log", fmt.Sprintf("%020d.json", version))))
	}
	require.False(t, w.export().Committed)
	w.putAt(1000, "a month later", 1)
	result, _ := w.exportMetered()
	require.EqualValues(t, 1, w.rowsSentFor(result.Version))
}

func (w *fixture) changedData(version int64) bool {
	commits, err := w.target().CommitsAfter(w.t.Context(), version-1)
	require.NoError(w.t, err)
	require.True(w.t, slices.ContainsFunc(commits[0], func(a delta.Action) bool { return a.Add != nil }), "it adds no file")
	return changesRows(commits[0])
}

func TestSmallFilesAreJoinedOrElseSentAgain(t *testing.T) {
	t.Parallel()
	for _, refusal := range []error{nil, fs.ErrPermission} {
		w := newSequenced(t)
		w.limits.JoinFiles, w.limits.MaxSmallFiles = 3, 5
		var joins, removed int
		for round := range int64(6) {
			w.putAt(1000*(1+round), "later", append(span(400+20*round, 420+20*round), round, 399+20*round)...)
			before := w.target().Version
			result, _, err := w.tryMetered(refusal)
			require.NoError(t, err)
			require.LessOrEqual(t, len(w.target().Files), 5)
			require.True(t, w.changedData(before+1))
			if result.Version > before+1 {
				joins++
				require.False(t, w.changedData(result.Version))
			}
			removed += result.FilesRemoved
		}
		require.Equal(t, refusal == nil, joins > 1)
		require.Equal(t, refusal == nil, removed == 0)
		w.requireVerified()

		size := w.optimize()
		result, read := w.exportMetered()
		require.Zero(t, result.BytesSent)
		require.Less(t, read, size/8, "a joined file's hashes are kept")
	}
}

func TestOnlyACommitThatChangesRowsSaysSo(t *testing.T) {
	t.Parallel()
	w, ledger := newLedger(t, 1)
	w.evolve(func(e *commit.Evolution) error { return e.Drop("__seq") })
	ledger.Change(0, ledger.New(50))
	require.True(t, w.changedData(w.export().Version))
	for range 2 {
		ledger.Compact(ledger.View().Files, 2)
	}
	require.False(t, w.changedData(w.export().Version))

	ledger.Change(1, ledger.New(1))
	ledger.Compact(ledger.View().Files, 2)
	require.True(t, w.changedData(w.export().Version))

	w.evolve(func(e *commit.Evolution) error { return errors.Join(e.Drop("note"), e.Add("note", text)) })
	ledger.Compact(ledger.View().Files, 2)
	require.True(t, w.changedData(w.export().Version), "readers take the new column for the old")
	w.config.Resend = true
	require.True(t, w.changedData(w.export().Version))
}
