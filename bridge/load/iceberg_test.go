package load_test

import (
	"context"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/load"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

var sparkTable = lake.Name{Namespace: "spark", Table: "orders_dedup"}

const sparkFields = `{"field":"note","type":"string","optional":true},{"field":"due","type":"int64","name":"io.debezium.time.MicroTimestamp","optional":true}`

// sparkWrites adds rows as a job would, with its own columns and a time in a zone. Id 2 is soft-deleted, and the file's third
// row has a position delete.
func (s *site) sparkWrites(note string, ids ...int64) {
	columns := []change.Column{
		columnar.Own("ID", change.Long), columnar.Own("NOTE", change.String), columnar.Own("DUE", change.Timestamptz),
		columnar.Own("source_ts_ms", change.Long), columnar.Own("__deleted", change.String),
	}
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		ctx := s.t.Context()
		opened, err := b.Lake(ctx)
		require.NoError(s.t, err)
		table, err := columnar.Open(ctx, opened, sparkTable)
		if table == nil {
			table, err = columnar.Create(ctx, opened, sparkTable, columns, nil, nil)
		}
		require.NoError(s.t, err)
		draft := columnar.NewDraft(table, nil)
		require.NoError(s.t, draft.Fit(ctx, columns, false))
		for _, id := range ids {
			deleted := change.StringValue(change.BooleanValue(id == 2).Text())
			draft.Append([]change.Value{change.LongValue(id), change.StringValue(note), {Kind: change.Timestamptz, N: id * 1e6}, change.LongValue(7), deleted}, nil)
		}
		first, err := draft.Flush()
		require.NoError(s.t, err)
		require.NoError(s.t, draft.Commit(ctx, commit.Change{Deletes: map[string]*roaring64.Bitmap{first.Path: roaring64.BitmapOf(2)}}))
	})
}

func fromSpark() load.Options { return load.Options{From: sparkTable, Key: []string{"id"}} }

func TestSparksLiveRowsAreLoadedAndTakeTheEventsThatFollow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sparkWrites("spark", 1, 2, 3, 4)
	result := s.load(fromSpark())
	require.Equal(t, int64(2), result.Rows)
	require.Equal(t, []string{"1|spark|<nil>", "4|spark|<nil>"}, s.rows(progress.Silver, "id", "note", "source_ts_ms"))
	require.Contains(t, result.Notes, "columns taken to mark deleted rows: __deleted")
	require.False(t, result.Trust.Loading)
	require.Len(t, result.Trust.Doubts, 1, "nothing shows that no change is missing")
	require.Equal(t, []string{"orders"}, s.lakeTables())

	require.NoError(t, s.ingest(envelope("u", 10, time.Now().UnixMilli()+1, sparkFields, `{"id":4,"note":"streamed","due":9000000}`)))
	require.Equal(t, []string{"1|spark|1970-01-01T00:00:01Z", "4|streamed|1970-01-01T00:00:09Z"}, s.rows(progress.Silver, "id", "note", "due"))
}

func TestAReloadKeepsTheTablesTypesAndReachesSilverInOneCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.config.Tables = map[string]bridge.TableConfig{"orders": {SortBy: []string{"due"}}}
	require.NoError(t, s.ingest(
		envelope("c", 1, 1000, sparkFields, `{"id":1,"note":"spark","due":1000000}`),
		envelope("c", 2, 2000, sparkFields, `{"id":2,"note":"gone","due":2000000}`),
		envelope("c", 3, 3000, sparkFields, `{"id":4,"note":"old","due":4000000}`)))
	ids := make([]int64, 1000)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	s.sparkWrites("spark", ids...)
	commits := func() (n int) {
		s.with(func(b *bridge.Bridge, _ *bridge.Table) {
			view, err := b.View(t.Context(), b.Config.SilverName("orders"))
			require.NoError(t, err)
			for _, file := range view.Files {
				_, sorted := commit.RunOf(file, sortorder.Of(view.State.Metadata, view.Schema))
				require.True(t, sorted)
			}
			for _, s := range view.State.Metadata.Snapshots() {
				if !snapshot.Rewrites(&s) {
					n++
				}
			}
		})
		return n
	}
	before := commits()
	s.load(fromSpark())
	require.Equal(t, before+1, commits())
	loaded := s.rows(progress.Silver, "id", "note", "due")
	require.Len(t, loaded, 998)
	require.Equal(t, []string{"1|spark|1970-01-01T00:00:01", "4|spark|1970-01-01T00:00:04"}, loaded[:2])
	require.Equal(t, []string{"1|spark", "2|gone", "4|old", "4|spark"}, s.rows(progress.History, "id", "note")[:4], "an unchanged row has one version")
}

func TestAnInterruptedLoadGoesOnWithTheSnapshotThatItBegan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sparkWrites("first", 1, 2, 3, 4, 5, 6, 7, 8)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	options := fromSpark()
	options.RangeRows, options.CommitInterval = 2, time.Nanosecond
	options.Progress = func(p load.Progress) {
		if p.Rows > 3 {
			interrupt()
		}
	}
	s.with(func(b *bridge.Bridge, _ *bridge.Table) {
		_, err := load.Run(ctx, b, "orders", options)
		require.ErrorContains(t, err, "still held")
		view, err := b.View(t.Context(), b.Config.BronzeName("orders"))
		require.NoError(t, err)
		require.Equal(t, "true", view.Properties[lake.LoadingProperty])
	})
	require.True(t, s.trust().Loading)
	require.ErrorIs(t, s.ingest(envelope("c", 1, 1000, sparkFields, `{"id":9}`)), change.ErrHeld)

	s.sparkWrites("later", 10, 11, 12)
	result := s.load(fromSpark())
	require.Positive(t, result.Resumed)
	require.Equal(t, []string{"1", "4", "5", "6", "7", "8"}, s.rows(progress.Silver, "id"))
}

func TestALoadThatIsRefusedLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.sparkWrites("same", 1, 2, 3, 4)
	for words, options := range map[string]load.Options{
		"give --key":                 {From: sparkTable},
		"key column no is not among": {From: sparkTable, Key: []string{"no"}},
		"have the same key (note)":   {From: sparkTable, Key: []string{"note"}},
		"no such table":              {From: lake.Name{Namespace: "spark", Table: "other"}},
		"other `namespaces`":         {From: lake.Name{Namespace: "silver", Table: "orders_dedup"}},
	} {
		_, err := s.tryLoad(options)
		require.ErrorContains(t, err, words)
		require.Empty(t, s.lakeTables(), words)
	}
	require.Equal(t, load.NoLoad, s.abandon())
}
