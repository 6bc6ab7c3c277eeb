package delta_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
)

const day = 24 * time.Hour

func (f *fixture) vacuum(later time.Duration) int {
	objects, err := f.folder.List(f.t.Context(), "")
	require.NoError(f.t, err)
	deleted, err := f.load().Vacuum(f.t.Context(), objects, time.Now().Add(later))
	require.NoError(f.t, err)
	return deleted
}

func TestVacuumTakesOnlyOurExpiredFiles(t *testing.T) {
	f := newFixture(t, delta.Properties{delta.FileRetentionProperty: delta.Interval(2 * day)})
	f.upload(90, 91) // lost its race for version 1
	live, removed := f.append(0, 3), f.append(10, 11)
	f.commit(delta.Action{Remove: removed.Removal(time.Now().UnixMilli())})
	f.mark(map[string]*roaring64.Bitmap{live.Path: roaring64.BitmapOf(0)})
	vectors := f.mark(map[string]*roaring64.Bitmap{live.Path: roaring64.BitmapOf(0, 1)})
	pending := f.upload(20, 21)
	const theirs, theirVectors = "part-0.parquet", "deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
	for _, name := range []string{theirs, theirVectors} {
		require.NoError(t, f.folder.Create(t.Context(), name, nil))
	}

	require.Zero(t, f.vacuum(day))
	require.Equal(t, 3, f.vacuum(3*day))
	require.ElementsMatch(t, []string{live.Path, vectors, pending.Path, theirs, theirVectors}, exporttest.Names(t, f.folder, ""))
	require.Equal(t, []string{"2"}, f.ids())
}

func TestRetentionCountsFromRemovalAndOutlivesACheckpoint(t *testing.T) {
	f := newFixture(t, nil)
	old, longAgo := f.append(0, 1), time.Now().Add(-100*day)
	require.NoError(t, os.Chtimes(filepath.Join(string(f.folder), old.Path), longAgo, longAgo))
	f.commit(delta.Action{Remove: old.Removal(time.Now().UnixMilli())})
	expiry, err := f.FileExpiry(time.Now())
	require.NoError(t, err)
	require.NoError(t, f.Checkpoint(t.Context(), expiry))

	require.Zero(t, f.vacuum(6*day))
	require.Equal(t, 1, f.vacuum(8*day))
}

func TestVacuumKeepsTheLogFromACheckpointOn(t *testing.T) {
	f := newFixture(t, nil)
	f.append(0, 1)
	require.Zero(t, f.vacuum(31*day))
	f.append(1, 2)
	require.NoError(t, f.Checkpoint(t.Context(), time.Time{}))
	f.append(2, 3)

	require.Zero(t, f.vacuum(29*day))
	require.Equal(t, 2, f.vacuum(31*day))
	require.Equal(t, []string{"0", "1", "2"}, f.ids())
	require.Len(t, f.load().Files, 3)
}

func TestRetentionProperty(t *testing.T) {
	now := time.Now()
	for text, want := range map[string]time.Duration{
		"interval 1 week 2 days": 9 * day, "36 HOURS": 36 * time.Hour, delta.Interval(61 * time.Minute): 2 * time.Hour,
		"": -1, "interval 1 month": -1, "interval -1 days": -1, "7": -1,
	} {
		table := delta.Table{Metadata: delta.Metadata{Configuration: delta.Properties{delta.FileRetentionProperty: text}}}
		expiry, err := table.FileExpiry(now)
		if want < 0 {
			require.ErrorContains(t, err, delta.FileRetentionProperty, text)
			continue
		}
		require.NoError(t, err, text)
		require.Equal(t, want, now.Sub(expiry), text)
	}
}
