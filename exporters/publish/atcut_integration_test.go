//go:build integration

package publish

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/exporttest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
)

func TestNamedCutsAndALiveCopyNeverShareAFolder(t *testing.T) {
	b := newBooks(t)
	b.keep("close")
	b.post("later", 1)
	live := b.cut()
	b.export(Config{})
	for _, replace := range []bool{false, true} {
		_, err := b.try(Config{Cut: "close", Replace: replace}, nil)
		require.ErrorContains(t, err, "is a live copy")
	}
	b.requireRecorded(live)
	require.Equal(t, []string{"head v0 waits=false ", "line v0 waits=false "}, b.statuses())

	b.to = t.TempDir()
	b.export(Config{Cut: "close"})
	_, err := b.try(Config{}, nil)
	require.ErrorContains(t, err, "holds named cuts")
}

func TestNamedCutsStayReadableInAnyOrder(t *testing.T) {
	b := newBooks(t)
	january := b.keep("close_01")
	b.post("february", 1, 5)
	february := b.keep("close_02")
	b.head.remove(2, 3, 4)
	march := b.keep("close_03")
	b.export(Config{Cut: "close_03"})
	results, err := b.try(Config{Cut: "close_*"}, nil)
	require.NoError(t, err)
	require.Equal(t, []bool{true, true, false}, []bool{results[0].Committed, results[1].Committed, results[2].Committed})
	require.Empty(t, b.statuses(), "a named cut is never late")

	b.age(10 * 365 * 24 * time.Hour)
	b.export(Config{Cut: "close_02", Resend: true})
	head := exporttest.Copy{URL: filepath.Join(b.to, "head")}
	exporttest.Call[any](t, "checkpoint", head)
	exporttest.Call[any](t, "clean_up", head)
	b.requireRecorded(january, february, march)
	comparison, err := b.exporter(Config{}, nil).Compare(t.Context(), b.source(), "head", nil)
	require.NoError(t, err)
	require.Contains(t, comparison.String(), "has the rows of the cut close_02")

	require.NoError(t, os.RemoveAll(head.URL))
	b.export(Config{Cut: "close_03"})
	require.Equal(t, []string{"close_03"}, b.record().Query(t, "SELECT cut FROM t WHERE table_name = 'head'"))
}

func TestACutOffTheMainBranchIsSentAsItIs(t *testing.T) {
	b := newBooks(t)
	d := cut.Description{Name: "midnight", Group: "books", Kind: cut.Named, Members: []string{"head", "line"}, Made: time.Now()}
	b.want[d.Name] = map[string][]string{}
	for name, w := range b.tables() {
		b.want[d.Name][name] = w.expected()[:3]
		base := w.table.View()
		w.put("after midnight", 1, 9)
		tag := func(_ table.Metadata, id int64) []table.Update { return d.Updates(id) }
		require.NoError(t, w.table.Detach(t.Context(), base, commit.Change{Deletes: w.positions(base, []int64{4}), Amend: tag}))
	}
	b.export(Config{Cut: d.Name})
	b.requireRecorded(&cut.Cut{Description: d})
	require.Equal(t, []string{"None"}, b.record().Query(t, "SELECT DISTINCT source_time FROM t"))
	comparison, err := b.exporter(Config{}, nil).CompareWith(t.Context(), b.source(), "head", CompareOptions{LinkTo: b.head.table.View()})
	require.NoError(t, err)
	require.True(t, comparison.OK() && comparison.Compared && comparison.Link == nil, comparison.String())
}

func TestAnOlderNamedCutRegainsADroppedColumn(t *testing.T) {
	b := newBooks(t)
	before := b.keep("before")
	b.head.evolve(func(e *commit.Evolution) error { return e.Drop("note") })
	b.head.change(nil, `{"id": 9}`)
	after := b.keep("after")
	b.want["after"]["head"] = []string{"1", "2", "3", "4", "9"}
	b.export(Config{Cut: "after"})
	b.export(Config{Cut: "before"})
	b.requireRecorded(before, after)
}

func TestARestoredGroupIsSentThoughItsCopiesAreAhead(t *testing.T) {
	b := newBooks(t)
	b.cut()
	b.export(Config{})
	for name, w := range b.tables() {
		copied, err := delta.Load(t.Context(), b.exporter(Config{}, nil).store(name))
		require.NoError(t, err)
		require.NoError(t, copied.Commit(t.Context(), []delta.Action{{Txn: &delta.Txn{AppID: sequenceApplication, Version: 1000}}}))
		w.put("other", 1)
	}
	b.cut()
	_, err := b.try(Config{}, nil)
	require.ErrorIs(t, err, errAhead)

	b.head.markRestored(nil)
	b.line.markRestored(nil)
	restored := b.cut()
	b.export(Config{})
	b.requireRecorded(restored)
}
