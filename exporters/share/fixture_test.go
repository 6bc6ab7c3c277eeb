package share

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

const parts = "/shares/erp/schemas/test/tables/parts"

// A fixture is an embedded lake with the table test.parts, and a server that shares it as erp.
// The test advances the tables itself.
type fixture struct {
	t          *testing.T
	dir        string
	lake       *lake.Lake
	faults     *laketest.Faults
	table      *commit.Table
	shares     Config
	group      *cut.Group
	sizes      sizes
	recipients map[string]Recipient // by token, which is also the account
	recorded   []Access
	server     *Server
}

type unclosed struct{ lake.Catalog }

func (unclosed) Close() error { return nil }

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	w := &fixture{
		t: t, dir: t.TempDir(), sizes: defaultSizes, shares: Config{"erp": {Tables: []string{"parts"}}},
		recipients: map[string]Recipient{"ann": {Account: "ann", Credential: "1", Shares: []string{"ERP"}}},
	}
	direct := laketest.Embedded(t, t.TempDir())
	w.table = laketest.Create(t, direct, laketest.Name, nil)
	w.lake, w.faults = laketest.Intercept(direct)
	t.Cleanup(w.stop)
	return w
}

func (w *fixture) options() Options {
	find := func(account string) (Recipient, error) {
		if recipient, known := w.recipients[account]; known {
			return recipient, nil
		}
		return Recipient{}, Errorf(http.StatusUnauthorized, "unknown token")
	}
	return Options{
		Shares: w.shares, Dir: w.dir, Key: keyedByID,
		Resolve: func(table string) (lake.Name, error) {
			if !strings.Contains(table, ".") {
				table = "test." + table
			}
			return lake.ParseName(table)
		},
		GroupOf: func(name lake.Name) (cut.Group, bool) {
			if w.group == nil {
				return cut.Group{}, false
			}
			return *w.group, w.group.Holds(name.Table)
		},
		OpenLake: func(context.Context) (*lake.Lake, error) {
			return &lake.Lake{Catalog: unclosed{w.lake.Catalog}, Store: w.lake.Store}, nil
		},
		Gate: Gate{
			Find:   find,
			Admit:  func(r *http.Request) (Recipient, error) { return find(r.Header.Get("Authorization")) },
			Origin: func(*http.Request) string { return "" },
			Record: func(_ *http.Request, a Access) { w.recorded = append(w.recorded, a) },
		},
	}
}

func (w *fixture) stop() {
	if w.server != nil {
		require.NoError(w.t, w.server.Close())
		w.server = nil
	}
}

// restart leaves the new server with only what is on disk.
func (w *fixture) restart() {
	w.stop()
	var err error
	w.server, err = Open(w.options())
	require.NoError(w.t, err)
	w.server.source.sizes, w.server.retryFor = w.sizes, 0
	for _, t := range w.server.tables {
		close(t.tried)
	}
}

func (w *fixture) shared() *table { return w.server.tables[objectID("erp", "test", "parts")] }

func (w *fixture) try() error {
	if w.server == nil {
		w.restart()
	}
	return w.shared().step(w.t.Context(), w.server.source)
}

func (w *fixture) advance() {
	w.t.Helper()
	require.NoError(w.t, w.try())
}

// expire ends every lease.
func (w *fixture) expire() {
	for _, v := range w.shared().versions {
		v.leased = time.Time{}
	}
}

// cached returns the paths of the rewritten files, and checks that the cache counts just those.
func (w *fixture) cached() []string {
	w.t.Helper()
	paths, err := filepath.Glob(filepath.Join(w.dir, "*", "*.parquet"))
	require.NoError(w.t, err)
	var size int64
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(w.t, err)
		size += info.Size()
	}
	require.Equal(w.t, size, w.shared().share.cache.used.Load())
	return paths
}

// send makes a request as ann. A path without the prefix gets it, and headers come as name, value.
func (w *fixture) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(w.t.Context(), method, Prefix+strings.TrimPrefix(path, Prefix), strings.NewReader(body))
	if !strings.Contains(path, "/files/") {
		r.Header.Set("Authorization", "ann")
	}
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	reply := httptest.NewRecorder()
	w.server.ServeHTTP(reply, r)
	return reply
}

func (w *fixture) refused(status int, message string, reply *httptest.ResponseRecorder) {
	w.t.Helper()
	require.Equal(w.t, status, reply.Code, reply.Body.String())
	var told Error
	require.NoError(w.t, json.Unmarshal(reply.Body.Bytes(), &told))
	require.NotEmpty(w.t, told.Code)
	require.Contains(w.t, told.Message, message)
	require.NotContains(w.t, told.Message, os.TempDir())
}

type listedFile struct {
	URL, ID string
	Size    int
}

type answer struct {
	version int64
	files   []listedFile
	end     struct{ NextPageToken, RefreshToken string }
}

func (w *fixture) query(body string) answer {
	w.t.Helper()
	return w.queryAt(parts, body)
}

func (w *fixture) queryAt(path, body string, headers ...string) (a answer) {
	w.t.Helper()
	reply := w.send("POST", path+"/query", body, headers...)
	require.Equal(w.t, http.StatusOK, reply.Code, reply.Body.String())
	a.version, _ = strconv.ParseInt(reply.Header().Get("Delta-Table-Version"), 10, 64)
	for text := range strings.Lines(reply.Body.String()) {
		line := struct {
			File            *listedFile
			EndStreamAction any
		}{EndStreamAction: &a.end}
		require.NoError(w.t, json.Unmarshal([]byte(text), &line))
		if line.File != nil {
			a.files = append(a.files, *line.File)
		}
	}
	return a
}

// rows opens the raw files, and returns all that they hold as sorted JSON.
func (w *fixture) rows(a answer) []string {
	w.t.Helper()
	return slices.Sorted(slices.Values(w.rowsInOrder(a)))
}

func (w *fixture) rowsInOrder(a answer) []string {
	w.t.Helper()
	var text strings.Builder
	for _, file := range a.files {
		reply := w.send("GET", file.URL, "")
		require.Equal(w.t, []int{http.StatusOK, file.Size}, []int{reply.Code, reply.Body.Len()})
		table, err := pqarrow.ReadTable(w.t.Context(), bytes.NewReader(reply.Body.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		require.NoError(w.t, err)
		for batches := array.NewTableReader(table, 0); batches.Next(); {
			require.NoError(w.t, array.RecordToJSON(batches.RecordBatch(), &text))
		}
	}
	return strings.Split(strings.TrimSpace(text.String()), "\n")
}

func jsonOf(rows ...[]laketest.Part) []string {
	var texts []string
	for _, part := range slices.Concat(rows...) {
		texts = append(texts, fmt.Sprintf(`{"id":%d,"note":%q}`, part.ID, part.Note))
	}
	if texts == nil {
		return []string{""}
	}
	return slices.Sorted(slices.Values(texts))
}

func (w *fixture) overwrite(path string, edit func([]byte)) (restore func()) {
	path = strings.TrimPrefix(path, "file://")
	intact, err := os.ReadFile(path)
	require.NoError(w.t, err)
	damaged := slices.Clone(intact)
	edit(damaged)
	require.NoError(w.t, os.WriteFile(path, damaged, 0o600))
	return func() { require.NoError(w.t, os.WriteFile(path, intact, 0o600)) }
}
