package share

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/pattern"
)

func matchShortNames(ctx context.Context, opened *lake.Lake, given string) (tables []string, err error) {
	names, err := opened.Catalog.Tables(ctx, "test")
	for _, name := range names {
		if pattern.Match(given, name.Table) {
			tables = append(tables, name.Table)
		}
	}
	return tables, err
}

// reload is one round of Run, in which the test goes on advancing the tables itself.
func (w *fixture) reload() {
	o := w.options()
	o.Match = matchShortNames
	require.NoError(w.t, w.server.match(w.t.Context(), o, o.patterns()))
	next, err := newLayout(o, w.server.folder.Matched, layout{})
	require.NoError(w.t, err)
	next.adopt(w.server.layout)
	require.NoError(w.t, w.server.change(next))
	for _, t := range w.server.tables {
		select {
		case <-t.tried:
		default:
			close(t.tried)
		}
	}
}

func TestAPatternTakesInATableAndLeavesTheOthersAlone(t *testing.T) {
	w := newFixture(t)
	w.shares["erp"] = Share{Tables: []string{"par*"}}
	laketest.Append(t, w.table, laketest.Parts(0, 3))
	w.restart()
	require.JSONEq(t, `{"items": []}`, w.send("GET", "/shares/erp/all-tables", "").Body.String())
	w.reload()
	w.advance()
	first, answer := w.shared(), w.query("")

	for _, name := range []string{"parties", "pay"} {
		laketest.Create(t, w.lake, lake.Name{Namespace: "test", Table: name}, nil)
	}
	w.shares["hr"] = Share{Tables: []string{"*"}}
	w.reload()
	require.Equal(t, []string{"test.parties", "test.parts"}, w.names("/shares/erp/all-tables"), "another share's matches aren't this one's")
	require.Same(t, first, w.shared())

	// New settings and a restart both start from the folder, and need no lake for that.
	w.shares["erp"] = Share{Tables: []string{"par*"}, CacheBytes: 1 << 30}
	w.reload()
	require.NotSame(t, first, w.shared())
	require.Equal(t, jsonOf(laketest.Parts(0, 3)), w.rows(answer))
	w.restart()
	require.Equal(t, jsonOf(laketest.Parts(0, 3)), w.rows(answer))

	w.shares = Config{"erp": {Tables: []string{"parti*"}, CacheBytes: 1 << 30}}
	dir := w.shared().dir
	w.reload()
	w.refused(http.StatusForbidden, "not valid", w.send("GET", answer.files[0].URL, ""))
	require.NoDirExists(t, dir)
	require.Zero(t, w.server.shares[0].cache.used.Load())
}

func TestATokenStaysOnItsCutWhenTheGroupGainsATable(t *testing.T) {
	w := newPair(t)
	w.next()
	held := w.sees(1, parts, "")
	w.next()
	before := w.orders()
	w.reload()
	require.Same(t, before, w.orders())

	first := lake.Name{Namespace: "test", Table: "added"}
	laketest.Create(t, w.lake, first, nil)
	w.group.Holds = func(string) bool { return true }
	w.shares["erp"] = Share{Tables: []string{"added", "parts", "stock"}}
	w.reload()
	require.NotSame(t, before, w.orders())
	require.Equal(t, held, w.sees(1, stock, ""))
}

func TestATableKeepsItsURLsWhenAPatternReplacesItsName(t *testing.T) {
	w := newFixture(t)
	laketest.Append(t, w.table, laketest.Parts(0, 3))
	w.advance()
	first, answer := w.shared(), w.query("")
	first.cancel, first.following = func() {}, new(sync.WaitGroup) // The test is its follower.

	w.shares = Config{"erp": {Tables: []string{"par*"}}, "hr": {Tables: []string{"*"}}}
	o := w.options()
	ctx, cancel := context.WithCancel(t.Context())
	o.Match = func(context.Context, *lake.Lake, string) ([]string, error) {
		cancel()
		return nil, lake.ErrUnavailable
	}
	w.server.Use(o)
	w.server.Run(ctx)
	require.Equal(t, []string{"erp.test.parts"}, w.server.Tables())
	require.Same(t, first, w.shared())
	require.Equal(t, jsonOf(laketest.Parts(0, 3)), w.rows(answer))
}
