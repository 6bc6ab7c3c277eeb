package compact_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// newSorted keeps a table sorted by its random notes. It follows the rows through each rewrite, and reads no key again.
func newSorted(t *testing.T, opened *lake.Lake, properties iceberg.Properties) *upserter {
	u := newUpserter(t, laketest.Create(t, opened, laketest.Name, properties))
	u.Table.Sortable = true
	u.Moved = func(moves []compact.Move) {
		from := map[string]compact.Move{}
		for _, move := range moves {
			from[move.From] = move
			for _, file := range move.To {
				u.located[file.Path] = true
			}
		}
		for id, old := range u.locations {
			if move, moved := from[old.Path]; moved {
				u.locations[id], _ = move.Locate(old.Position)
			}
		}
	}
	u.sortBy("note")
	return u
}

func (u *upserter) sortBy(names ...string) {
	var columns []sortorder.Column
	for _, name := range names {
		field, _ := u.Table.View().Schema.FindFieldByName(name)
		columns = append(columns, sortorder.Column{Field: field})
	}
	require.NoError(u.t, u.Table.SetOrder(u.t.Context(), columns, nil))
}

// runs returns the table's sorted runs, having checked that the files of each are apart in the given column.
func (u *upserter) runs(field int) (runs map[string][]*snapshot.File, unsorted int) {
	view := laketest.Load(u.t, u.Table.Lake(), laketest.Name)
	runs = map[string][]*snapshot.File{}
	for _, file := range view.Files {
		run, sorted := commit.RunOf(file, sortorder.Of(view.State.Metadata, view.Schema))
		if !sorted {
			unsorted++
			continue
		}
		for _, earlier := range runs[run] {
			_, upper, long := earlier.LongBounds(field)
			if lower, _, _ := file.LongBounds(field); field == 1 {
				require.True(u.t, long && upper < lower)
			} else {
				require.LessOrEqual(u.t, string(earlier.Data.UpperBoundValues()[field]), string(file.Data.LowerBoundValues()[field]))
			}
		}
		runs[run] = append(runs[run], file)
	}
	return runs, unsorted
}

func TestSortFinishesUnderChangeAndFollowsTheOrder(t *testing.T) {
	t.Parallel()
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	u := newSorted(t, opened, iceberg.Properties{"write.target-file-size-bytes": "1048576"})
	u.change(8000, 8000)
	large, reading, resume := u.Table.View().Files[0], make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(reading) })
	faults.Fail(func(call laketest.Call) error {
		if call.Kind == "get" && call.Path == large.Path {
			begin()
			<-resume
		}
		return nil
	})
	require.NoError(t, u.Maintain(t.Context()))
	<-reading
	u.change(300, 8000)
	close(resume)
	require.NoError(t, u.Finish(t.Context()))
	u.change(300, 8000)
	require.NoError(t, u.Finish(t.Context()))
	u.check()
	runs, unsorted := u.runs(2)
	require.Zero(t, unsorted)
	require.Len(t, runs, 3)
	require.Greater(t, len(u.Table.View().Files), 30)

	u.sortBy("id")
	require.NoError(t, u.Finish(t.Context()))
	runs, unsorted = u.runs(1)
	require.Zero(t, unsorted)
	require.Len(t, runs, 1)

	u.change(10, 8000)
	for _, commits := range []bool{true, false} {
		report, err := compact.Full(t.Context(), opened, laketest.Name)
		require.NoError(t, err)
		require.Equal(t, commits, report.Committed)
		require.Zero(t, report.After.DeleteFiles)
	}
	runs, unsorted = u.runs(1)
	require.Zero(t, unsorted)
	require.Len(t, runs, 1)

	require.NoError(t, u.Table.Reload(t.Context()))
	u.sortBy()
	require.NoError(t, u.Finish(t.Context()))
	require.Len(t, u.Table.View().Files, 1)
	u.check()
	require.Empty(t, u.Table.Uncommitted())
}

func TestDamagedSortIsNeverPublished(t *testing.T) {
	t.Parallel()
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	u := newSorted(t, opened, nil)
	laketest.Append(t, u.Table, []laketest.Part{{ID: 72, Note: "b"}, {ID: 71, Note: "c"}, {ID: 99, Note: "a"}, {ID: 1, Note: "d"}})
	before := u.Table.View()
	faults.Mangle(func(path string, content []byte) []byte {
		if strings.HasSuffix(path, ".parquet") {
			return laketest.FlipNumber(72, 75)(t, content)
		}
		return content
	})
	require.ErrorIs(t, u.Finish(t.Context()), compact.ErrAudit)
	require.Equal(t, before.ID, laketest.Load(t, opened, laketest.Name).ID)
	require.Empty(t, u.Table.Uncommitted())
}

func TestRowsAreCommittedUnsortedWhenThereIsNoRoom(t *testing.T) {
	t.Parallel()
	u := newSorted(t, laketest.Embedded(t, t.TempDir()), nil)
	u.SpillDir = filepath.Join(t.TempDir(), "missing")
	written := laketest.Write(t, u.Table, nil, laketest.Batch(slices.Repeat(laketest.Parts(0, 1), 300_000)))
	files, err := u.SortNew(t.Context(), u.Table.View().Schema, slices.Clone(written), commit.Change{}, func() {})
	require.NoError(t, err)
	require.Equal(t, written, files)
	require.NoError(t, u.Table.Commit(t.Context(), commit.Change{Files: files}))
	require.ErrorIs(t, u.Finish(t.Context()), sortorder.ErrNoRoom)
}
