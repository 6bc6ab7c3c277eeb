package share

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

const stock = "/shares/erp/schemas/test/tables/stock"

// A pair is a fixture whose group has the tables parts and stock. Each posting adds one row to both.
type pair struct {
	*fixture
	stock  *commit.Table
	names  []lake.Name
	posted int64
}

func newPair(t *testing.T) *pair {
	w := &pair{fixture: newFixture(t), names: []lake.Name{laketest.Name, {Namespace: "test", Table: "stock"}}}
	w.stock, w.group = laketest.Create(t, w.lake, w.names[1], nil), new(cuttest.Group("orders", w.names...))
	w.shares["erp"] = Share{Tables: []string{"parts", "stock"}}
	w.recipients["bob"] = Recipient{Account: "bob", Credential: "2", Shares: []string{"erp"}}
	w.restart()
	return w
}

func (w *pair) post() {
	for _, table := range []*commit.Table{w.table, w.stock} {
		laketest.Append(w.t, table, laketest.Parts(w.posted, w.posted+1))
	}
	w.posted++
}

func (w *pair) orders() *group { return w.shared().group }

func (w *pair) step() error { return w.orders().step(w.t.Context(), w.server.source) }

// next serves a cut with one more posting.
func (w *pair) next() {
	w.t.Helper()
	w.post()
	cuttest.Step(w.t, w.lake, "orders", w.names)
	require.NoError(w.t, w.step())
}

// sees reads a table, requires its rows, and returns the version.
func (w *pair) sees(postings int64, path, body string, headers ...string) int64 {
	w.t.Helper()
	a := w.queryAt(path, body, headers...)
	require.Equal(w.t, jsonOf(laketest.Parts(0, postings)), w.rows(a))
	return a.version
}

// pass moves the holds into the past.
func (w *pair) pass(d time.Duration) {
	for _, h := range w.orders().holds {
		h.Since, h.Used = h.Since.Add(-d), h.Used.Add(-d)
	}
}

func TestAGroupsTablesSwitchTogetherOrNotAtAll(t *testing.T) {
	w := newPair(t)
	w.post()
	require.ErrorIs(t, w.step(), errNoCutYet)
	w.refused(http.StatusServiceUnavailable, "still loading", w.send("POST", stock+"/query", ""))

	cuttest.Step(t, w.lake, "orders", w.names)
	w.post() // which no cut has yet
	require.NoError(t, w.step())
	first := w.sees(1, parts, "")
	require.Equal(t, first, w.sees(1, stock, ""))

	// The second table can't be prepared, though the first has been.
	cuttest.Step(t, w.lake, "orders", w.names)
	w.faults.Fail(func(call laketest.Call) error {
		if strings.Contains(call.Path, "/stock") && strings.HasSuffix(call.Path, ".parquet") {
			return lake.ErrUnavailable
		}
		return nil
	})
	require.ErrorIs(t, w.step(), lake.ErrUnavailable)
	w.faults.Fail(nil)
	require.Equal(t, first, w.sees(1, parts, "", "Authorization", "bob"))

	// A crash comes between the two tables' versions.
	require.NoError(t, w.step())
	second := w.orders().tables[1]
	unfinished := second.newest()
	require.Greater(t, unfinished.Number, first)
	require.NoError(t, os.Remove(second.versionPath(unfinished)))
	w.restart()
	require.Equal(t, []int64{first, first}, []int64{w.sees(1, parts, ""), w.sees(1, stock, "")})
	w.refused(http.StatusBadRequest, "no longer served", w.send("POST", parts+"/query", fmt.Sprintf(`{"version": %d}`, unfinished.Number)))
	require.NoError(t, w.step())
	w.pass(time.Hour)
	require.Greater(t, w.sees(2, stock, ""), unfinished.Number)
}

func TestATokenIsHeldOnOneCutWhileItReads(t *testing.T) {
	w := newPair(t)
	w.shares["erp"] = Share{Tables: []string{"parts", "stock"}, Hold: time.Hour}
	w.restart()
	w.next()
	w.sees(1, parts, "")
	w.next()
	w.sees(2, stock, "", "Authorization", "bob")
	w.sees(1, parts, "") // as Spark asks more than once for one statement
	w.pass(DefaultEvery)
	w.sees(1, stock, "")

	// The next round gets the newest cut, and keeps it.
	w.sees(2, parts, "")
	w.next()
	w.pass(DefaultEvery)
	w.sees(2, stock, "")

	// Neither a retry nor a restart in the middle of a round moves it.
	w.sees(2, stock, "")
	w.sees(3, parts, "")
	w.next()
	w.restart()
	require.NoError(t, w.step())
	w.pass(DefaultEvery)
	w.sees(3, stock, "")

	// A download is no silence.
	a := w.query("")
	w.next()
	w.pass(50 * time.Minute)
	w.rows(a)
	w.pass(50 * time.Minute)
	w.sees(4, stock, "")
	w.pass(2 * time.Hour)
	w.sees(5, parts, "")

	// A token whose cut is lost is told so.
	w.post()
	cuttest.Step(t, w.lake, "orders", w.names)
	for _, v := range w.orders().tables[1].versions {
		v.leased = time.Time{}
	}
	require.NoError(t, w.step())
	w.refused(http.StatusBadRequest, "start the read again", w.send("POST", stock+"/query", ""))
	w.sees(6, stock, "")
}

func TestOneVersionNamesACutInEveryTable(t *testing.T) {
	w := newPair(t)
	w.next()
	number := w.send("GET", parts+"/version", "").Header().Get("Delta-Table-Version")
	w.next()
	w.restart()
	w.next()
	w.sees(3, parts, "")
	for _, path := range []string{stock, parts} {
		w.sees(1, path, `{"version": `+number+`}`)
		require.Contains(t, w.send("GET", path+"/metadata?version="+number, "").Body.String(), `"version":`+number)
	}
	w.refused(http.StatusBadRequest, "no longer served", w.send("POST", stock+"/query", `{"version": 7}`))
	w.refused(http.StatusBadRequest, "time travel", w.send("GET", stock+"/metadata?version=x", ""))

	// A cut that changes no shared table is no new version.
	served := w.orders().served.Load()
	cuttest.Step(t, w.lake, "orders", w.names)
	require.NoError(t, w.step())
	require.Equal(t, served, w.orders().served.Load())
}

func TestATokenThatTurnsToVersionsIsNotKeptOnItsOldCut(t *testing.T) {
	w := newPair(t)
	w.shares["erp"] = Share{Tables: []string{"parts", "stock"}, Hold: time.Hour}
	w.restart()
	w.next()
	w.sees(1, stock, "")
	w.next()
	byVersion := func() string {
		return `{"version": ` + w.send("GET", parts+"/version", "").Header().Get("Delta-Table-Version") + `}`
	}
	w.pass(50 * time.Minute)
	w.sees(1, parts, byVersion())
	w.pass(50 * time.Minute)
	w.sees(2, parts, byVersion())
}

func TestAnIncompleteCutIsServedOnlyWhereItIsAllowed(t *testing.T) {
	w := newPair(t)
	w.next()
	w.post()
	cuttest.Step(t, w.lake, "orders", w.names, "stock has a quarantined record")
	require.ErrorContains(t, w.step(), "stock has a quarantined record")
	require.Contains(t, w.server.Status().Tables[0].Problem, "latest complete cut")
	w.sees(1, stock, "")

	w.group.AllowIncomplete = true
	w.restart()
	require.NoError(t, w.step())
	w.pass(time.Hour)
	w.sees(2, stock, "")
	require.Contains(t, w.send("GET", stock+"/metadata", "").Body.String(), `"lakegate.cutComplete":"false"`)

	w.group.AllowIncomplete = false
	w.restart()
	w.sees(1, stock, "")
}

func TestAShareServesANamedCutUntilItIsDeleted(t *testing.T) {
	w := newPair(t)
	w.post()
	cuttest.Named(t, w.lake, "orders", "close", w.names)
	w.next()
	latest := w.sees(2, parts, "")

	w.shares["erp"] = Share{Tables: []string{"parts", "stock"}, Cut: "close"}
	w.restart()
	w.refused(http.StatusServiceUnavailable, "being prepared", w.send("POST", parts+"/query", ""))
	require.NoError(t, w.step())
	w.sees(1, stock, "")
	w.refused(http.StatusBadRequest, "no longer served", w.send("POST", parts+"/query", fmt.Sprintf(`{"version": %d}`, latest)))
	require.Contains(t, w.send("GET", stock+"/metadata", "").Body.String(), `"lakegate.cut":"close"`)

	require.NoError(t, cut.Of(w.lake, *w.group).Delete(t.Context(), "close"))
	require.ErrorIs(t, w.step(), errCutGone)
	w.refused(http.StatusNotFound, "the cut close", w.send("POST", parts+"/query", ""))

	w.stop()
	w.shares["erp"] = Share{Tables: []string{"parts", "other"}, Cut: "close"}
	_, err := Open(w.options())
	require.ErrorContains(t, err, "other is in no group")
}

func TestATableThatDoesNotExistHoldsNoOtherBack(t *testing.T) {
	w := newPair(t)
	w.group = new(cuttest.Group("orders", append(w.names, lake.Name{Namespace: "test", Table: "later"})...))
	w.shares["erp"] = Share{Tables: []string{"parts", "stock", "later"}}
	w.restart()
	w.next()
	w.sees(1, stock, "")
	w.refused(http.StatusNotFound, "doesn't exist", w.send("POST", "/shares/erp/schemas/test/tables/later/query", ""))
}
