//go:build integration

package share

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/exporttest"
	"lakegate/internal/iceberg/lake"
)

func TestTheStockClientFetchesLittleOfASortedTableForAMonth(t *testing.T) {
	w := newFixture(t)
	w.shares = Config{"erp": {Tables: []string{"ledger"}}}
	ledger := exporttest.NewLedger(t, w.lake, lake.Name{Namespace: "test", Table: "ledger"}, 1, exporttest.Blanks(31)...)
	ledger.SortBy("booked")
	ledger.Replace(nil, ledger.New(40_000), 96)
	for range 3 {
		ledger.Change(5, ledger.New(40))
	}
	w.restart()
	shared := w.server.tables[objectID("erp", "test", "ledger")]
	require.NoError(t, shared.step(t.Context(), w.server.source))

	var fetched sync.Map
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		fetched.Store(r.URL.Path, true)
		r.Header.Set("Authorization", strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		w.server.ServeHTTP(reply, r)
	}))
	w.server.gate.Origin = func(*http.Request) string { return site.URL }
	site.Start()
	defer site.Close()
	profile := filepath.Join(t.TempDir(), "erp.share")
	require.NoError(t, os.WriteFile(profile, fmt.Appendf(nil, `{"shareCredentialsVersion": 1, "endpoint": %q, "bearerToken": "ann"}`, site.URL+Prefix), 0o600))
	const month = 77
	from, to := exporttest.Month(month).Format(time.RFC3339), exporttest.Month(month+1).Format(time.RFC3339)
	require.Equal(t, ledger.InMonth(month), exporttest.Call[int](t, "count_shared", profile, "erp.test.ledger", "booked", from, to))

	var read, all int64
	var merged []listedFile
	for _, file := range w.queryAt("/shares/erp/schemas/test/tables/ledger", "").files {
		all += int64(file.Size)
		file.URL = strings.TrimPrefix(file.URL, site.URL)
		if _, was := fetched.Load(strings.Split(file.URL, "?")[0]); was {
			read += int64(file.Size)
		}
		if len(shared.pieces[file.ID].Sources) > 1 {
			merged = append(merged, file)
		}
	}
	require.Positive(t, read)
	require.LessOrEqual(t, float64(read), 0.05*float64(all))

	require.NotEmpty(t, merged)
	var times []string
	for _, text := range w.rowsInOrder(answer{files: merged[:1]}) {
		var row struct{ Booked string }
		require.NoError(t, json.Unmarshal([]byte(text), &row))
		times = append(times, row.Booked)
	}
	require.True(t, slices.IsSorted(times), "small files were merged out of order")
}
