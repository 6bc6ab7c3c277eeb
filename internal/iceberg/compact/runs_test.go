package compact

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// The plans are carried out on files that exist only as names and sizes, so that a table can grow to 200 million rows.
func TestRunsStayFewAndNarrowAsATableGrows(t *testing.T) {
	t.Parallel()
	const commits, rowBytes, months = 400, 40, 120
	for _, rows := range []int64{2_000_000, 200_000_000} {
		view, order, names := &snapshot.View{}, sortorder.Order{ID: 1}, 0
		add := func(run string, count int64, id int) {
			names++
			data, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData,
				fmt.Sprintf("data/%d%s.parquet", names, run), iceberg.ParquetFile, nil, nil, nil, count, count*rowBytes)
			require.NoError(t, err)
			view.Files = append(view.Files, snapshot.NewFile(data.SortOrderID(id).Build()))
		}
		var copied int64
		for n := int64(1); n <= commits; {
			s := newSorting(view, order, view.Files, nil)
			if groups := s.due(nil, func(*snapshot.File) bool { return false }); len(groups) > 0 {
				j, run, count := s.newJob(view, groups[0], ""), fmt.Sprint("-run-", names), int64(0)
				for _, source := range j.sources {
					count += source.Rows
				}
				require.LessOrEqual(t, count*rowBytes, int64(maxRunBytes*3/2))
				view.Files, copied = compare(j.sources, view.Files).added, copied+count
				for range j.sort.pieces {
					add(run, count/int64(j.sort.pieces), order.ID)
				}
				continue
			}
			// At worst, a month's share of each run reaches just into a file at both of its ends.
			var read int64
			for _, run := range s.partitions["0"] {
				read += min(run.weight, (run.weight/months/run.Size+2)*run.Size)
			}
			if n > commits/4 {
				require.Less(t, float64(read), 0.05*float64(s.total), "after %d commits", n)
				require.Positive(t, read)
			}
			add("", rows/commits, 0)
			n++
		}
		t.Logf("%d rows: %d files, each row copied %.1f times", rows, len(view.Files), float64(copied)/float64(rows))
		require.Less(t, len(view.Files), 1000)
		require.Less(t, copied, 10*rows)

		// Under a new order all is sorted again, in smaller jobs if the disk has had no room.
		s := newSorting(view, sortorder.Order{ID: 2}, view.Files, nil)
		s.halvings = 3
		groups := s.due(nil, func(*snapshot.File) bool { return false })
		require.Len(t, slices.Concat(groups...), len(view.Files))
		require.Greater(t, int64(len(groups)), s.total/(maxRunBytes/4))
	}
}

func TestSortsGrowAgainAfterTheDiskWasFull(t *testing.T) {
	t.Parallel()
	var m Maintainer
	require.Zero(t, m.halvings())
	for range 2 * maxHalvings {
		m.noteNoRoom()
	}
	require.Equal(t, maxHalvings, m.halvings())
	m.crampedUntil = m.crampedUntil.Add(-maxHalvings * time.Hour)
	require.Zero(t, m.halvings())
}

func TestAuditRefusesRowsOutOfOrder(t *testing.T) {
	t.Parallel()
	owner := laketest.Create(t, laketest.Embedded(t, t.TempDir()), laketest.Name, nil)
	// Each file is sorted, but the second belongs before the first.
	files := slices.Concat(laketest.Write(t, owner, nil, laketest.Batch(laketest.Parts(5, 9))), laketest.Write(t, owner, nil, laketest.Batch(laketest.Parts(1, 5))))
	want, err := rewrite.Checksum(rewrite.Read(t.Context(), owner.View(), files...))
	require.NoError(t, err)
	j := &job{base: owner.View(), added: files, sort: &sortStep{order: sortorder.Order{Columns: []sortorder.Column{{}}}}}
	require.ErrorContains(t, j.audit(t.Context(), want), "not in the table's sort order")
	slices.Reverse(files)
	require.NoError(t, j.audit(t.Context(), want))
}
