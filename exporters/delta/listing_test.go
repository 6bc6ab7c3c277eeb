package delta_test

import (
	"context"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
)

// countingStore counts the files that a caller takes from its listings, and the checkpoints that it reads.
type countingStore struct {
	delta.Store
	listed, checkpoints int
}

func (s *countingStore) Read(ctx context.Context, name string) ([]byte, error) {
	if strings.HasSuffix(name, ".checkpoint.parquet") {
		s.checkpoints++
	}
	return s.Store.Read(ctx, name)
}

func (s *countingStore) ListFrom(ctx context.Context, dir, from string) iter.Seq2[delta.Object, error] {
	return func(yield func(delta.Object, error) bool) {
		for object, err := range s.Store.ListFrom(ctx, dir, from) {
			s.listed++
			if !yield(object, err) {
				return
			}
		}
	}
}

func TestOnlyTheEndsOfTheLogAreListed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	for version := range 33 {
		f.commit(delta.Action{CommitInfo: map[string]any{"txnId": version}})
		if f.Version%10 == 0 {
			require.NoError(t, f.Checkpoint(t.Context(), time.Time{}))
		}
	}
	listedBy := func(later time.Duration) (listed, deleted int) {
		store := &countingStore{Store: f.folder}
		table, err := delta.Load(t.Context(), store)
		require.NoError(t, err)
		require.Equal(t, f.Version, table.Version)
		deleted, err = table.Vacuum(t.Context(), nil, time.Now().Add(later))
		require.NoError(t, err)
		return store.listed, deleted
	}
	listed, deleted := listedBy(0)
	require.Less(t, listed, 10)
	require.Zero(t, deleted)

	for _, hint := range []string{`{"version":10}`, `{"version":31}`, `{"version":999}`, `{"vers`} {
		require.NoError(t, f.folder.Replace(t.Context(), "_delta_log/_last_checkpoint", []byte(hint)))
		listed, _ = listedBy(0)
		require.Greater(t, listed, 20, hint)
	}
	_, deleted = listedBy(31 * day)
	require.GreaterOrEqual(t, deleted, 32)
	listedBy(0)
}

func TestACheckpointIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	f, kept := newFixture(t, nil), filepath.Join(t.TempDir(), "new", "kept")
	downloads := func() int {
		store := &countingStore{Store: f.folder}
		log, err := delta.ListLog(t.Context(), store)
		require.NoError(t, err)
		table, err := log.Keeping(kept).Load(t.Context())
		require.NoError(t, err)
		require.ElementsMatch(t, slices.Collect(maps.Keys(f.Files)), slices.Collect(maps.Keys(table.Files)))
		return store.checkpoints
	}
	f.append(0, 1)
	require.NoError(t, f.Checkpoint(t.Context(), time.Time{}))
	require.Equal(t, 1, downloads())
	f.append(1, 2)
	require.Zero(t, downloads())

	checkpoint := filepath.Join(kept, "00000000000000000001.checkpoint.parquet")
	content, err := os.ReadFile(checkpoint)
	require.NoError(t, err)
	content[len(content)/2]++
	require.NoError(t, os.WriteFile(checkpoint, content, 0o600))
	require.Equal(t, 1, downloads(), "a damaged copy")

	f = newFixture(t, nil)
	f.append(5, 6)
	require.NoError(t, f.Checkpoint(t.Context(), time.Time{}))
	require.Equal(t, 1, downloads(), "another table's checkpoint of the same version")
}
