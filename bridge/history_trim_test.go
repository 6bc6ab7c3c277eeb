package bridge_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/laketest"
)

// versions are history's rows. A tombstone's time is when it was ingested, so that is left out.
func (s *site) versions() []object {
	rows := s.dump(progress.History)
	for _, row := range rows {
		text, _ := row["__valid_to"].(string)
		if ended, err := time.Parse(time.RFC3339Nano, text); err == nil && time.Since(ended).Abs() < time.Hour {
			row["__valid_to"] = "lately"
		}
	}
	return rows
}

// spans gives each version's key, value and event, and the events whose times it begins and ends at.
func (s *site) spans() []string {
	rows := s.dump(progress.History)
	for _, row := range rows {
		for _, column := range []string{"__valid_from", "__valid_to"} {
			if text, set := row[column].(string); set {
				at, err := time.Parse(time.RFC3339Nano, text)
				require.NoError(s.t, err)
				row[column] = at.Unix() - 1_786_400_000
			}
		}
	}
	return cells(rows, "id", "v", "__seq", "__valid_from", "__valid_to")
}

func (s *site) withHistory(work func(*commit.Table)) {
	s.with(func(b *bridge.Bridge) {
		opened, err := b.Lake(s.t.Context())
		require.NoError(s.t, err)
		table, err := commit.Open(s.t.Context(), opened, b.Config.HistoryName("t"))
		require.NoError(s.t, err)
		work(table)
	})
}

func (s *site) completeSince() (since string) {
	s.withHistory(func(table *commit.Table) { since = table.View().Properties[silver.CompleteSinceProperty] })
	return since
}

// earlyEvents leave key 1 updated, and then again to the same value; key 2 deleted; and key 3 as it was made.
var earlyEvents = []string{
	event("c", 1, `{"ID":1,"V":10}`), event("c", 2, `{"ID":2,"V":20}`), event("c", 3, `{"ID":3,"V":30}`),
	event("u", 4, `{"ID":1,"V":11}`), event("u", 5, `{"ID":1,"V":11}`), event("d", 6, `{"ID":2,"V":20}`),
}

func TestHistoryOutlivesTheEventsThatMadeIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(earlyEvents...)
	require.EqualValues(t, 6, s.trim(0).Events)
	s.ingest(event("u", 7, `{"ID":1,"V":12}`), event("c", 8, `{"ID":2,"V":21}`))
	want := []string{"1|10|1|1|4", "1|11|4|4|7", "1|12|7|7|null", "2|20|2|2|6", "2|21|8|8|null", "3|30|3|3|null"}
	require.Equal(t, want, s.spans())

	s.reset()
	require.Equal(t, want, s.spans(), "after a reset")

	require.NoError(t, os.RemoveAll(filepath.Join(s.options.DataDir, "index")))
	s.ingest(event("u", 9, `{"ID":3,"V":31}`))
	want = append(want[:5], "3|30|3|3|9", "3|31|9|9|null")
	require.Equal(t, want, s.spans(), "after a lost index")

	s.withHistory(func(table *commit.Table) { laketest.CommitAsAnother(t, table, commit.Change{ReplaceAll: true}) })
	s.ingest()
	require.Equal(t, want, s.spans(), "after another engine has deleted every row")

	s.settings.Columns = map[string]string{"V": "string", "ID": "string"}
	s.ingest(event("u", 10, `{"ID":3,"V":"text"}`))
	want = append(want[:6], "3|31|9|9|10", "3|text|10|10|null")
	require.Equal(t, want, s.spans(), "after a change of types")
	require.Equal(t, "10", s.dump(progress.History)[0]["v"])
	require.Empty(t, s.completeSince())

	s.withHistory(func(table *commit.Table) {
		for _, file := range table.View().Files {
			laketest.Damage(t, table.Lake(), file.Path, func(*testing.T, []byte) []byte { return nil })
		}
	})
	s.withTable(func(b *bridge.Bridge, table *bridge.Table) {
		_, err := layers.CatchUp(t.Context(), b, table, progress.History, true, bridge.NoHooks)
		require.ErrorContains(t, err, "only this table has the older versions")
	})
}

func TestAHistoryThatBeginsAfterATrimSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.settings.History = new(false)
	s.ingest(earlyEvents...)
	s.trim(0)
	s.settings.History = new(true)
	s.ingest(event("u", 7, `{"ID":1,"V":12}`))
	want, horizon := []string{"1|11|5|5|7", "1|12|7|7|null", "3|30|3|3|null"}, "2026-08-10T22:13:26Z"
	require.Equal(t, want, s.spans())
	require.Equal(t, horizon, s.completeSince())
	s.reset()
	require.Equal(t, want, s.spans())
	require.Equal(t, horizon, s.completeSince())
}

func TestAHistoryThatWasOffDuringATrimKeepsWhatItHad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(earlyEvents[:3]...)
	s.withTable(func(b *bridge.Bridge, table *bridge.Table) {
		require.NoError(t, layers.Deactivate(t.Context(), b, table, progress.History))
	})
	s.settings.History = new(false)
	s.ingest(earlyEvents[3:]...)
	require.EqualValues(t, 6, s.trim(0).Events)
	s.settings.History = new(true)
	s.ingest()
	require.Equal(t, []string{"1|10|1|1|5", "1|11|5|5|null", "2|20|2|2|6", "3|30|3|3|null"}, s.spans())
	require.NotEmpty(t, s.completeSince())
}

func TestATrimmedTruncateEndsTheVersionsThatHistoryHad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(earlyEvents[0])
	s.withTable(func(b *bridge.Bridge, table *bridge.Table) {
		require.NoError(t, layers.Deactivate(t.Context(), b, table, progress.History))
	})
	s.settings.History = new(false)
	s.ingest(event("t", 5, "null"), event("c", 7, `{"ID":2,"V":20}`))
	require.EqualValues(t, 3, s.trim(0).Events)
	s.settings.History = new(true)
	s.ingest()
	require.Equal(t, []string{"1|10|1|1|5", "2|20|3|7|null"}, s.spans())
}

func TestNoCompactionHidesAnEditOfHistory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ingest(append(rewrites(8, 0), rewrites(8, 10)...)...)
	require.EqualValues(t, 16, s.trim(0).Events)
	want := s.spans()
	s.withHistory(func(table *commit.Table) {
		for position := range uint64(6) { // so many delete files are due to be merged
			deletes := map[string]*roaring64.Bitmap{table.View().Files[0].Path: roaring64.BitmapOf(position)}
			laketest.CommitAsAnother(t, table, commit.Change{Deletes: deletes})
		}
	})
	s.withTable(func(b *bridge.Bridge, table *bridge.Table) {
		w, err := b.OpenDerived(t.Context(), table, progress.History, bridge.NoHooks)
		require.NoError(t, err)
		defer w.Close()
		require.NoError(t, w.Maintain(t.Context(), true))
	})
	s.ingest()
	require.Equal(t, want, s.spans())
}

func TestAnExcludedColumnLeavesHistoryAndItsCopies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cached := func() string {
		indexes, err := keyindex.Open(filepath.Join(s.options.DataDir, "index"))
		require.NoError(t, err)
		defer func() { require.NoError(t, indexes.Close()) }()
		row, err := indexes.Index("silver.t_history").Rows("current").Get(change.KeyOf([]change.Value{change.LongValue(1)}, []int{0}))
		require.NoError(t, err)
		return string(row)
	}
	s.ingest(event("c", 1, `{"ID":1,"V":"old","PIN":"secret"}`), event("u", 2, `{"ID":1,"V":"open","PIN":"secret"}`))
	s.trim(0)
	require.Contains(t, cached(), "secret")
	s.settings.Exclude = []string{"pin"}
	s.ingest()
	require.Contains(t, cached(), "open")
	require.NotContains(t, cached(), "secret")
	s.reset()
	require.Equal(t, []string{"old|null", "open|null"}, cells(s.dump(progress.History), "v", "pin"))
}
