package share

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/snapshot"
)

func keyedByID(*lake.Lake) func(context.Context, *snapshot.View) ([]string, error) {
	return func(context.Context, *snapshot.View) ([]string, error) { return []string{"id"}, nil }
}

// newFeedFixture serves the parts 0 to 2, which are in the file that it returns, as the version first.
func newFeedFixture(t *testing.T) (w *fixture, file string, first int64) {
	w = newFixture(t)
	w.shares["erp"] = Share{Tables: []string{"parts"}, ChangeFeed: true}
	file = laketest.Append(t, w.table, noted("old", 0, 1, 2))
	w.advance()
	return w, file, w.shared().current().Number
}

func noted(note string, ids ...int64) (rows []laketest.Part) {
	for _, id := range ids {
		rows = append(rows, laketest.Part{ID: id, Note: note})
	}
	return rows
}

func (w *fixture) askChanges(start int64) string {
	return fmt.Sprintf("%s/changes?startingVersion=%d", parts, start)
}

// changes spells each row of a reply as its version less base, its line's kind, and its values. It also returns the next page's token.
func (w *fixture) changes(base int64, method, path, body string) (rows []string, nextPage string) {
	w.t.Helper()
	reply := w.send(method, path, body)
	require.Equal(w.t, http.StatusOK, reply.Code, reply.Body.String())
	for text := range strings.Lines(reply.Body.String()) {
		var line map[string]struct {
			listedFile
			Version       int64
			NextPageToken string
		}
		require.NoError(w.t, json.Unmarshal([]byte(text), &line))
		for kind, file := range line {
			nextPage = file.NextPageToken
			if file.URL == "" {
				continue
			}
			for _, text := range w.rows(answer{files: []listedFile{file.listedFile}}) {
				var row map[string]any
				require.NoError(w.t, json.Unmarshal([]byte(text), &row))
				rows = append(rows, fmt.Sprintf("%d %s %v %v %v", file.Version-base, kind, row["_change_type"], row["id"], row["note"]))
			}
		}
	}
	return rows, nextPage
}

func (w *fixture) requireChanges(base int64, path string, want ...string) {
	w.t.Helper()
	rows, _ := w.changes(base, "GET", path, "")
	require.ElementsMatch(w.t, want, rows)
}

func TestFeedHasExactlyTheChangedRows(t *testing.T) {
	w, file, first := newFeedFixture(t)
	laketest.Delete(t, w.table, file, 0, 1)
	second := laketest.Append(t, w.table, noted("new", 1, 3))
	w.advance()
	// The rows move to another file while no server runs.
	w.restart()
	laketest.Delete(t, w.table, file, 2)
	laketest.Delete(t, w.table, second, 0, 1)
	laketest.Append(t, w.table, slices.Concat(noted("old", 2), noted("new", 1, 3)))
	w.advance()
	laketest.Append(t, w.table, noted("last", 4))
	w.advance()
	w.restart()

	updated := []string{"1 cdf delete 0 old", "1 cdf update_preimage 1 old", "1 cdf update_postimage 1 new", "1 cdf insert 3 new"}
	w.requireChanges(first, w.askChanges(first+1), append(updated, "3 cdf insert 4 last")...)
	w.requireChanges(first, fmt.Sprint(w.askChanges(first), "&endingVersion=", first), "0 add <nil> 0 old", "0 add <nil> 1 old", "0 add <nil> 2 old")
	w.requireChanges(first, fmt.Sprint(w.askChanges(first+2), "&endingVersion=", first+2))
	require.Equal(t, jsonOf(noted("old", 0, 1, 2)), w.rows(w.query(fmt.Sprintf(`{"version": %d}`, first))))

	at := time.UnixMilli(w.shared().numbered(first + 1).Feed.Time).UTC().Format(time.RFC3339Nano)
	w.requireChanges(first, parts+"/changes?startingTimestamp="+at+"&endingTimestamp="+at, updated...)
	require.Equal(t, first+1, w.query(`{"timestamp": "`+at+`"}`).version)
	for _, path := range []string{"/version?startingTimestamp=", "/metadata?timestamp="} {
		require.Equal(t, fmt.Sprint(first+1), w.send("GET", parts+path+at, "").Header().Get("Delta-Table-Version"))
	}

	// A stream's pages stay within the versions that there were at its first.
	stream := func(token string) ([]string, string) {
		return w.changes(first, "POST", parts+"/query", fmt.Sprintf(`{"startingVersion": %d, "maxFiles": 2, "pageToken": %q}`, first+1, token))
	}
	rows, token := stream("")
	require.Equal(t, []string{"1 remove delete 0 old", "1 remove update_preimage 1 old", "1 add insert 3 new", "1 add update_postimage 1 new"}, rows)
	laketest.Append(t, w.table, noted("later", 5))
	w.advance()
	rows, token = stream(token)
	require.Equal(t, []string{"3 add insert 4 last"}, rows)
	require.Empty(t, token)

	for path, message := range map[string]string{
		parts + "/changes":      "need a start",
		w.askChanges(0):         fmt.Sprint("no changes from before version ", first),
		w.askChanges(first + 5): "no version at or after",
		w.askChanges(first) + "&startingTimestamp=" + at:            "not both",
		w.askChanges(first) + "&endingVersion=x":                    "whole number",
		w.askChanges(first) + "&endingVersion=1":                    "later end",
		w.askChanges(first) + "&maxFiles=0":                         "maxFiles",
		fmt.Sprint(w.askChanges(first), "&endingVersion=", first+5): "has no version",
		parts + "/changes?startingTimestamp=2001-01-01T00:00:00Z":   "no changes from before",
		parts + "/metadata?timestamp=yesterday":                     "not a timestamp",
		parts + "/metadata?version=0":                               fmt.Sprint("its oldest is ", first),
	} {
		w.refused(http.StatusBadRequest, message, w.send("GET", path, ""))
	}
}

func TestLargeChangesAreCutIntoFiles(t *testing.T) {
	w, file, first := newFeedFixture(t)
	w.server.source.sizes.merged = 1
	laketest.Delete(t, w.table, file, 0, 2)
	laketest.Append(t, w.table, noted("new", 2))
	w.advance()
	require.Len(t, w.shared().current().Feed.Removed, 2)
	w.requireChanges(first, w.askChanges(first+1), "1 cdf delete 0 old", "1 cdf update_preimage 2 old", "1 cdf update_postimage 2 new")
}

func TestHistoryLosesOnlyItsBeginning(t *testing.T) {
	w, _, first := newFeedFixture(t)
	for id := range int64(3) {
		laketest.Append(t, w.table, noted("new", 3+id))
		w.advance()
	}
	// A cache that is half full keeps the changes, and no old version.
	w.shared().share.CacheBytes = 2
	w.shared().evict()
	w.restart()
	w.advance()
	w.refused(http.StatusBadRequest, fmt.Sprint("its oldest is ", first+3), w.send("POST", parts+"/query", fmt.Sprintf(`{"version": %d}`, first+2)))
	w.refused(http.StatusBadRequest, fmt.Sprint("before version ", first+1), w.send("GET", w.askChanges(first), ""))
	require.Len(t, w.cached(), 4, "three changes, and the table")

	w.expire()
	w.requireChanges(first, w.askChanges(first+2), "2 cdf insert 4 new", "3 cdf insert 5 new")
	w.shared().share.History = time.Nanosecond
	w.advance()
	w.refused(http.StatusBadRequest, fmt.Sprint("before version ", first+3), w.send("GET", w.askChanges(first+2), ""))
	require.Len(t, w.cached(), 3, "the URLs of two changes still work")

	require.NoError(t, os.Remove(w.shared().dataPath(w.shared().numbered(first + 2).Feed.Added[0])))
	w.restart()
	w.refused(http.StatusBadRequest, fmt.Sprint("before version ", first+3), w.send("GET", w.askChanges(first+2), ""))
}

func TestFeedBeginsAnewRatherThanLeaveAGap(t *testing.T) {
	for name, lose := range map[string]func(w *fixture){
		"the cache": func(w *fixture) { w.dir = w.t.TempDir() },
		"the last snapshot": func(w *fixture) {
			require.NoError(w.t, w.lake.Store.Remove(w.t.Context(), w.shared().current().Feed.ManifestList))
		},
		"the feed, for a while": func(w *fixture) {
			w.shares["erp"] = Share{Tables: []string{"parts"}}
			w.restart()
			w.advance()
			w.shares["erp"] = Share{Tables: []string{"parts"}, ChangeFeed: true}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, file, first := newFeedFixture(t)
			laketest.Delete(t, w.table, file, 0, 1)
			lose(w)
			w.restart()
			w.advance()
			now := w.query("").version
			require.Greater(t, now, first+1)
			w.refused(http.StatusBadRequest, fmt.Sprint("before version ", now), w.send("GET", w.askChanges(first+1), ""))
			w.requireChanges(now, w.askChanges(now), "0 add <nil> 2 old")
		})
	}
}

func TestAnOutageOnlyDelaysTheFeed(t *testing.T) {
	w, file, first := newFeedFixture(t)
	list := w.shared().current().Feed.ManifestList
	laketest.Delete(t, w.table, file, 0)
	w.restart()
	w.faults.Fail(func(call laketest.Call) error {
		if call.Path == list {
			return lake.ErrUnavailable
		}
		return nil
	})
	require.ErrorIs(t, w.try(), lake.ErrUnavailable)
	w.faults.Fail(nil)
	w.advance()
	w.requireChanges(first, w.askChanges(first+1), "1 cdf delete 0 old")
}

func TestNoOldVersionShowsAnExcludedColumn(t *testing.T) {
	w, file, first := newFeedFixture(t)
	evolve := func(changes ...func(*commit.Evolution) error) {
		for _, change := range changes {
			evolution := w.table.Evolve()
			require.NoError(t, change(evolution))
			require.NoError(t, w.table.Commit(t.Context(), commit.Change{Schema: evolution.Schema()}))
		}
		w.advance()
	}
	add := func(name string) func(*commit.Evolution) error {
		return func(e *commit.Evolution) error { return e.Add(name, iceberg.PrimitiveTypes.String) }
	}
	laketest.Delete(t, w.table, file, 0)
	evolve(add("more"))
	require.Len(t, w.rows(w.query(fmt.Sprintf(`{"version": %d}`, first))), 3)
	w.requireChanges(first, w.askChanges(first+1), "1 cdf delete 0 old")

	// An exclusion leaves an empty column of the same name.
	laketest.Delete(t, w.table, file, 1)
	evolve(func(e *commit.Evolution) error { return e.Drop("note") }, add("note"))
	w.refused(http.StatusBadRequest, "doesn't keep", w.send("POST", parts+"/query", fmt.Sprintf(`{"version": %d}`, first)))
	w.refused(http.StatusBadRequest, "no changes from before", w.send("GET", w.askChanges(first+1), ""))
	w.requireChanges(first, w.askChanges(first+2), "2 cdf delete 1 <nil>")
	w.expire()
	w.advance()
	require.Len(t, w.shared().versions, 1)
}

func TestAGroupsFeedsHaveOneNumberAndTimeForEachCut(t *testing.T) {
	w := newPair(t)
	w.shares["erp"] = Share{Tables: []string{"parts", "stock"}, ChangeFeed: true}
	w.restart()
	w.next()
	first := w.orders().served.Load()
	w.next()
	// A crash leaves the next cut's version in one table only.
	w.next()
	other := w.orders().tables[1]
	require.NoError(t, os.Remove(other.versionPath(other.current())))
	w.restart()
	w.next()

	at := time.UnixMilli(w.shared().numbered(first + 1).Feed.Time).UTC().Format(time.RFC3339Nano)
	row := func(version int, id int64) string {
		return fmt.Sprintf("%d cdf insert %d %s", version, id, laketest.Parts(id, id+1)[0].Note)
	}
	for _, path := range []string{parts, stock} {
		w.requireChanges(first, fmt.Sprint(path, "/changes?startingVersion=", first+1), row(1, 1), row(3, 2), row(3, 3))
		require.Equal(t, first+1, w.sees(2, path, `{"timestamp": "`+at+`"}`))
		w.refused(http.StatusBadRequest, "doesn't keep", w.send("POST", path+"/query", fmt.Sprintf(`{"version": %d}`, first+2)))
	}
}

func TestAFeedNeverGoesOnFromBehindAVersionThatWasServed(t *testing.T) {
	w := newPair(t)
	var seen int64
	for _, tables := range [][]string{{"parts"}, {"parts", "stock"}, {"parts"}} {
		w.shares["erp"] = Share{Tables: tables, ChangeFeed: true}
		w.restart()
		if newest := w.shared().newest(); newest != nil {
			seen = newest.Number
		}
		w.next()
	}
	w.refused(http.StatusBadRequest, "no changes from before", w.send("GET", w.askChanges(seen+1), ""))
}
