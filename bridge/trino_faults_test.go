//go:build integration

package bridge_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestATableMovesBetweenEnginesWithoutAReload(t *testing.T) {
	t.Parallel()
	reference, s, m, random := newSite(t), newTrinoSite(t), newModel(), newStream(3, 20, 2)
	reference.settings, s.settings.Key = bridge.TableConfig{}, nil
	more := func(policy bridge.Policy) {
		s.config.Defaults = policy
		lines := m.lines("oracle", random.next(40))
		reference.ingest(lines...)
		require.EqualValues(t, len(lines), s.ingest(lines...).Layers[progress.Bronze].Events)
		columns := []string{"id", "v", "doc", "__op", "__seq"}
		require.Equal(t, cells(reference.dump(progress.Silver), columns...), cells(s.dump(progress.Silver), columns...), "with %+v", policy)
	}
	views := func() []string {
		return s.trino("SELECT table_name FROM memory.information_schema.views WHERE table_schema = '%s'")
	}
	more(bridge.Policy{})
	random.calm = true
	more(merged)
	more(bridge.Policy{})
	require.False(t, s.wasRebuilt(), "each engine goes on from the other's checkpoint")

	more(onRead)
	require.Equal(t, []lake.Name{s.config.BronzeName("t")}, s.silverTables())
	require.Equal(t, cells(s.dump(progress.Silver), "id", "__seq"), s.trino("SELECT id, __seq FROM memory.%s.t_dedup ORDER BY id"))
	more(merged)
	require.Empty(t, views())
	require.NoError(t, os.RemoveAll(filepath.Join(s.options.DataDir, "views")))
	more(onRead)
	require.Equal(t, []string{"t_dedup"}, views())
	more(bridge.Policy{})
	require.Empty(t, views())
}

func TestAViewNeverTakesWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	s.ingest(event("c", 1, `{"ID":1}`))

	s.config.Defaults, s.config.Trino.ViewCatalog = onRead, "tracka"
	_, err := s.try()
	require.ErrorAs(t, err, new(change.Stop))
	require.ErrorContains(t, err, "trino.view_catalog")
	require.Equal(t, []string{"1"}, s.trino("SELECT id FROM %s.t_dedup"), "the table stays until there is a view")

	s.config.Trino.ViewCatalog = "memory"
	s.trino("CREATE SCHEMA memory.%s")
	s.trino("CREATE VIEW memory.%s.t_dedup AS SELECT 'mine' AS id")
	_, err = s.try()
	require.ErrorContains(t, err, "lakegate didn't create this table")
	require.Equal(t, []string{"mine"}, s.trino("SELECT id FROM memory.%s.t_dedup"))
}

type undroppable struct{ lake.Catalog }

func (undroppable) Drop(context.Context, lake.Name) error { return laketest.ErrInjected }

// killedAfterItsMerge runs a step that goes no further than Trino's commit, and tidies nothing.
func (s *site) killedAfterItsMerge() {
	other := *s
	other.options.OpenLake = func(ctx context.Context) (*lake.Lake, error) {
		opened, err := s.options.OpenLake(ctx)
		require.NoError(s.t, err)
		return &lake.Lake{Catalog: undroppable{opened.Catalog}, Store: opened.Store, Retention: opened.Retention}, nil
	}
	_, err := other.tryAdvance()
	require.ErrorIs(s.t, err, laketest.ErrInjected)
}

// A killed process's MERGE may still run in Trino, and so may that of a replica which has lost the table.
func TestALateMergeShowsNoRow(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	table := s.silverBy(bridge.Policy{})
	s.ingest(event("c", 1, `{"ID":1}`))
	table.advance()
	table.config.Defaults = merged
	s.ingest(event("c", 2, `{"ID":2}`))
	before := table.silverView()
	table.killedAfterItsMerge()
	require.Equal(t, before.State.Location, table.silverView().State.Location)
	require.Len(t, table.silverTables(), 2, "the hidden table is left, as by a kill")
	hidden := table.silverTables()[1]
	late := laketest.Trino(t, "SELECT query FROM system.runtime.queries WHERE starts_with(query, 'MERGE') AND strpos(query, '%s') > 0", hidden.Table)[0]

	s.ingest(event("d", 3, `{"ID":2}`))
	laketest.Trino(t, "%s", late)
	require.Equal(t, []string{"1"}, table.trino("SELECT id FROM %s.t_dedup"))
	table.trino("DROP TABLE %s." + hidden.Table)
	table.advance()
	s.sameTable(table)
	require.False(t, table.wasRebuilt(), "dropping the hidden table spares the files that it shares")
}

// Trino 434 gives this error for a table of 400 columns.
func TestATableTooWideForAMergeStops(t *testing.T) {
	t.Parallel()
	s := newTrinoSite(t)
	trino, err := url.Parse(s.config.Trino.URL)
	require.NoError(t, err)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		statement, _ := io.ReadAll(r.Body)
		if bytes.Contains(statement, []byte("MERGE INTO")) {
			_, _ = io.WriteString(w, `{"id": "1", "error": {"errorName": "COMPILER_ERROR", "errorType": "INTERNAL_ERROR", "message": "Compiler failed"}}`)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(statement))
		(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(trino) }}).ServeHTTP(w, r)
	}))
	defer relay.Close()
	s.ingest(event("c", 1, `{"ID":1,"NAME":"x"}`))
	s.config.Defaults, s.config.Trino.URL = merged, relay.URL
	_, err = s.try(event("c", 2, `{"ID":2}`))
	require.ErrorAs(t, err, new(change.Stop))
	require.ErrorContains(t, err, "has 2 columns")
	require.Equal(t, []string{"1"}, cells(s.dump(progress.Silver), "id"))

	s.config.Defaults = bridge.Policy{}
	s.ingest()
	require.Equal(t, []string{"1", "2"}, cells(s.dump(progress.Silver), "id"), "the remedy that it names works")
}

func TestMergeSurvivesACrashAndOtherPrograms(t *testing.T) {
	t.Parallel()
	s, m, random := newTrinoSite(t), newModel(), newStream(5, 15, 2)
	s.settings.Key, random.calm = nil, true
	table := s.silverBy(merged)
	more := func() { s.ingest(m.lines("postgres", random.next(30))...) }
	more()
	table.advance()

	// The process ends after Trino's commit, and before its own.
	more()
	old := table.dump(progress.Silver)
	table.killedAfterItsMerge()
	require.Equal(t, old, table.dump(progress.Silver))
	more()
	table.advance()
	s.sameTable(table)
	require.False(t, table.wasRebuilt())
	require.Len(t, table.silverTables(), 1, "the next MERGE removes the hidden table")

	table.trino("INSERT INTO %[1]s.t_dedup SELECT * FROM %[1]s.t_dedup")
	before := table.silverView()
	table.advance()
	s.sameTable(table)
	after := table.silverView()
	require.Equal(t, before.UUID, after.UUID)
	require.Equal(t, before.ID, *after.State.Metadata.CurrentSnapshot().ParentSnapshotID, "the rebuild is one commit")
	require.Equal(t, []lake.Name{table.config.SilverName("t")}, table.silverTables())
	require.Equal(t, cells(s.dump(progress.Silver), "id", "__seq"), table.trino("SELECT id, __seq FROM %s.t_dedup ORDER BY id"))
}

func TestMergedFilesAreCompacted(t *testing.T) {
	t.Parallel()
	s, m, random := newTrinoSite(t), newModel(), newStream(9, 40, 1)
	s.settings.Key, random.calm = nil, true
	s.ingest(m.lines("postgres", random.next(200))...)
	s.config.Defaults = merged
	const merges = 5
	for range merges {
		s.ingest(m.lines("postgres", random.next(10))...)
	}
	view := s.silverView()
	require.Less(t, len(view.Files), merges)
	require.Less(t, len(view.DeleteFiles), merges)

	want := s.dump(progress.Silver)
	s.with(func(b *bridge.Bridge) {
		_, err := admin.Reset(t.Context(), b, "t")
		require.NoError(t, err)
	})
	require.Equal(t, want, s.dump(progress.Silver))
	require.Empty(t, s.silverView().DeleteFiles)
}
