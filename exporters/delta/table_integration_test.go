//go:build integration

package delta_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
)

// mark gives files new deletion vectors, in one commit, and returns the name of the vectors' file.
func (f *fixture) mark(deleted map[string]*roaring64.Bitmap) string {
	var vectors delta.VectorFile
	var actions []delta.Action
	for path, rows := range deleted {
		add := *f.Files[path]
		vector, err := vectors.Add(rows)
		require.NoError(f.t, err)
		add.Vector = vector
		actions = append(actions, delta.Action{Add: &add}, delta.Action{Remove: f.Files[path].Removal(time.Now().UnixMilli())})
	}
	name, data := vectors.Seal(f.Version + 1)
	require.NoError(f.t, f.folder.Create(f.t.Context(), name, data))
	f.commit(actions...)
	return name
}

func (f *fixture) ids() []string { return f.copy.Query(f.t, "SELECT id FROM t ORDER BY id") }

func TestDeltaRsReadsVectors(t *testing.T) {
	f := newFixture(t, nil)
	small, large := f.append(0, 4), f.append(10, 200_010)
	// Each of Roaring's containers: a run, a bitmap and an array.
	rows := roaring64.BitmapOf(199_999)
	rows.AddRange(1, 65_536)
	for row := uint64(65_536); row < 131_072; row += 2 {
		rows.Add(row)
	}
	f.mark(map[string]*roaring64.Bitmap{small.Path: roaring64.BitmapOf(1), large.Path: rows})
	f.mark(map[string]*roaring64.Bitmap{small.Path: roaring64.BitmapOf(1, 3)})

	require.Equal(t, []string{"0", "2", "10", "65547", "65549"}, f.copy.Query(t, "SELECT id FROM t ORDER BY id LIMIT 5"))
	require.Equal(t, []string{"101698|200008"}, f.copy.Query(t, "SELECT count(id), max(id + 0) FROM t"))
	require.Equal(t, []string{"0", "2", "3"}, f.copy.At(3).Query(t, "SELECT id FROM t WHERE id < 10 ORDER BY id"))
	require.Equal(t, f.Files[small.Path].Vector, f.load().Files[small.Path].Vector)
}

func TestCheckpointsAreReadBothWays(t *testing.T) {
	for writer, checkpoint := range map[string]func(*fixture){
		"lakegate": func(f *fixture) { require.NoError(f.t, f.Checkpoint(f.t.Context(), time.Time{})) },
		"delta-rs": func(f *fixture) { exporttest.Call[any](f.t, "checkpoint", f.copy) },
	} {
		t.Run(writer, func(t *testing.T) {
			f := newFixture(t, delta.Properties{"owner": "erp"})
			add := f.upload(0, 3)
			add.Tags = delta.Properties{"note": "kept"}
			f.commit(delta.Action{Add: add}, delta.Action{Txn: &delta.Txn{AppID: "app", Version: 7}})
			f.mark(map[string]*roaring64.Bitmap{add.Path: roaring64.BitmapOf(1)})
			checkpoint(f)
			f.append(5, 6)
			f.remove("_delta_log/00000000000000000000.json", "_delta_log/00000000000000000001.json")

			require.Equal(t, []string{"0", "2", "5"}, f.ids())
			loaded := f.load()
			require.EqualValues(t, 1, loaded.SinceCheckpoint())
			require.ElementsMatch(t, f.Protocol.WriterFeatures, loaded.Protocol.WriterFeatures)
			require.Equal(t, f.Metadata.Configuration, loaded.Metadata.Configuration)
			require.EqualValues(t, 7, loaded.Txns["app"].Version)
			require.Equal(t, slices.Sorted(maps.Keys(f.Files)), slices.Sorted(maps.Keys(loaded.Files)))
			require.Equal(t, f.Files[add.Path].Vector, loaded.Files[add.Path].Vector)
			require.Equal(t, add.Tags, loaded.Files[add.Path].Tags)
		})
	}
}

func TestDeltaRsReadsACheckpointWithWritersFeatures(t *testing.T) {
	f := newFixture(t, nil)
	f.turnOn(delta.Properties{"delta.enableInCommitTimestamps": "true"}, "inCommitTimestamp", "rowTracking", "clustering", "domainMetadata")
	f.mark(map[string]*roaring64.Bitmap{f.append(0, 3).Path: roaring64.BitmapOf(1)})
	f.reopen()
	f.append(5, 6)
	f.remove("_delta_log/00000000000000000000.json", "_delta_log/00000000000000000001.json")
	require.Equal(t, []string{"0", "2", "5"}, f.ids())
}

func TestSecondWriterOfAVersionIsRefused(t *testing.T) {
	f := newFixture(t, nil)
	stale, late := f.load(), f.upload(5, 6)
	f.append(0, 1)
	require.ErrorIs(t, stale.Commit(t.Context(), unique(delta.Action{Add: late})), delta.ErrConflict)
	require.Empty(t, stale.Files)
	require.Equal(t, []string{"0"}, f.ids())
}
