package rowindex

import (
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/laketest"
)

func TestRowsArePairedOneToOneInSmallBlocksAndOnDisk(t *testing.T) {
	t.Parallel()
	opened, meter := laketest.Count(laketest.Embedded(t, t.TempDir()))
	table := laketest.Create(t, opened, laketest.Name, nil)
	laidOut, err := layout.Plain(table.View().Schema)
	require.NoError(t, err)
	index := Index{Root: t.TempDir(), Name: "copy"}
	require.NoError(t, index.Note(t.Context(), "file", func(observe func(arrow.RecordBatch)) error {
		observe(laketest.Batch(laketest.Parts(0, 3000)))
		return nil
	}))
	// The source has the rows from 2999 down to 10, then 2999 again, and one with another value.
	moved := laketest.Parts(10, 3000)
	slices.Reverse(moved)
	path := laketest.Append(t, table, append(moved, moved[0], laketest.Part{ID: 5, Note: "changed"}))

	find := func() (*Finder, *plan.KeptFile, *plan.Part) {
		view := laketest.Load(t, opened, laketest.Name)
		sources, err := plan.LiveSources(t.Context(), view)
		require.NoError(t, err)
		file := &plan.KeptFile{Add: &delta.Add{Path: "file"}, Rows: 3000, Loose: roaring64.Flip(roaring64.New(), 0, 3000)}
		part := &plan.Part{Source: sources[0], Positions: roaring64.Flip(sources[0].Deleted, 0, 2992)}
		finder := index.Finder(view, laidOut, delta.Folder(t.TempDir()))
		finder.limits = limits{blockRows: 700, joinRows: 400, bufferBytes: 4096}
		meter.Take()
		require.NoError(t, finder.Find(t.Context(), []*plan.KeptFile{file}, []*plan.Part{part}))
		return finder, file, part
	}
	finder, file, part := find()
	finder.Close()
	require.Equal(t, []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, file.Loose.ToArray())
	require.Equal(t, []uint64{0, 2991}, part.Positions.ToArray())
	require.Positive(t, meter.Take().Read)

	laketest.Delete(t, table, path, 0, 1500, 2991)
	finder, file, part = find()
	defer finder.Close()
	require.Equal(t, []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1499}, file.Loose.ToArray())
	require.True(t, part.Positions.IsEmpty())
	require.Zero(t, meter.Take().Read, "linked rows are read again")

	require.NoError(t, finder.Release(t.Context(), []*plan.KeptFile{file}))
	require.EqualValues(t, 2989, part.Positions.GetCardinality())
	require.False(t, part.Positions.Contains(1500))
}
