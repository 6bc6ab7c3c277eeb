//go:build integration

package pins

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/gateway"
	"lakegate/gateway/access"
	"lakegate/gateway/pages"
	"lakegate/internal/app/config"
	"lakegate/internal/app/sharing"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/cut/cuttest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/latest"
)

// A site is a gateway in front of the group orders, whose tables are head and line.
type site struct {
	t      *testing.T
	cfg    *config.Config
	lake   *lake.Lake
	names  []lake.Name
	tables []*commit.Table
	url    string
}

// newSite has one posting, and no cut.
func newSite(t *testing.T) *site {
	t.Parallel()
	opened, name := laketest.Stack(t)
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "lakegate.yaml"), fmt.Appendf(nil, `
catalogs: {lake: %q}
namespaces: {silver: %s}
groups: {orders: {tables: [head, line]}}
shares: {erp: {tables: [head, line], every: 1s}}
gateway: {listen: "127.0.0.1:0", trino: %q, drain_timeout: 0s}`, stacktest.Get(t).LakeCatalog, name.Namespace, hidingTrino(t)))
	require.NoError(t, err)
	s := &site{t: t, cfg: cfg, lake: opened, names: []lake.Name{cfg.Bridge.SilverName("head"), cfg.Bridge.SilverName("line")}}
	for _, name := range s.names {
		s.tables = append(s.tables, laketest.Create(t, opened, name, nil))
	}
	s.post(0)
	return s
}

// hidingTrino stands for access rules: it lists head alone for the user clerk, and no table for the user guest.
func hidingTrino(t *testing.T) string {
	trino, err := url.Parse(stacktest.Get(t).Trino)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(trino)
		like, hides := map[string]string{"clerk": "head%", "guest": "none"}[r.In.Header.Get("X-Trino-User")]
		if !hides || r.In.Method != http.MethodPost {
			return
		}
		sql, err := io.ReadAll(r.In.Body)
		if err == nil && bytes.HasPrefix(sql, []byte("SHOW TABLES")) {
			sql = fmt.Appendf(sql, " LIKE '%s'", like)
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(sql)), int64(len(sql))
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func (s *site) post(id int64) {
	for _, table := range s.tables {
		laketest.Append(s.t, table, laketest.Parts(id, id+1))
	}
}

func (s *site) step(doubts ...string) { cuttest.Step(s.t, s.lake, "orders", s.names, doubts...) }

func (s *site) serve() {
	ctx, stop := context.WithCancel(context.Background())
	listening, ended := make(chan string), make(chan error, 1)
	go func() {
		ended <- sharing.WithGateway(latest.Of(s.cfg), func(mounts ...gateway.Mount) error {
			server, err := gateway.Listen(s.cfg.Gateway, s.cfg.DataDir, mounts...)
			if err != nil {
				return err
			}
			cuts := New(latest.Of(s.cfg))
			defer cuts.Close()
			server.Cuts = cuts
			listening <- server.URL()
			return server.Serve(ctx)
		})
		close(listening)
	}()
	s.url = <-listening
	s.t.Cleanup(func() {
		stop()
		require.NoError(s.t, <-ended)
	})
}

func (s *site) token(user string, grant access.Grant) string {
	grant.User = user
	secret, err := s.cfg.Gateway.Tokens(s.cfg.DataDir).Create(access.Token{Name: user, Grant: grant, Expires: time.Now().Add(time.Hour)})
	require.NoError(s.t, err)
	return secret
}

func (s *site) send(token, route, body string, status int) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/api/v1/"+route, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, status, response.StatusCode, "%s", reply)
	return string(reply)
}

func TestThePythonPackageAndTheSharingClientReadOneCut(t *testing.T) {
	s := newSite(t)
	cuttest.Named(t, s.lake, "orders", "close", s.names)
	s.post(1)
	s.step()
	laketest.Append(t, s.tables[0], laketest.Parts(2, 3)) // half of a posting
	schema := s.names[0].Namespace
	writer, err := pgx.Connect(t.Context(), stacktest.Get(t).TrackAWriter.URL)
	require.NoError(t, err)
	defer writer.Close(t.Context())
	trackA := stacktest.Schema(t)
	_, err = writer.Exec(t.Context(), fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %[1]s; CREATE TABLE %[1]s.line_live (id bigint)", trackA))
	require.NoError(t, err)
	laketest.Trino(t, "CREATE SCHEMA memory.%s", schema)
	defer laketest.Trino(t, "DROP SCHEMA memory.%s CASCADE", schema)
	laketest.Trino(t, "CREATE VIEW memory.%[1]s.heads AS SELECT count(*) AS n FROM lake.%[1]s.head_dedup", schema)
	laketest.Trino(t, "CREATE VIEW memory.%s.lines AS SELECT count(*) AS n FROM tracka.%s.line_live", schema, trackA)
	token := s.token("ann", access.Grant{Shares: []string{"erp"}, SQL: true, Write: true})
	s.serve()

	notebook := exec.CommandContext(t.Context(), stacktest.Python(t), "testdata/notebook.py", s.url, token, schema, t.TempDir())
	notebook.Env = append(os.Environ(), "PYTHONPATH=../../../notebooks/src")
	output, err := notebook.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestATableThatIsNoLongerWrittenKeepsItsNameAtACut(t *testing.T) {
	s := newSite(t)
	s.cfg.Shares = nil
	cuttest.Named(t, s.lake, "orders", "close", s.names)
	laketest.Trino(t, "ALTER TABLE lake.%[1]s RENAME TO lake.%[1]s%[2]s", s.names[0], change.InactiveSuffix)
	token := s.token("ann", access.Grant{})
	s.serve()
	query := fmt.Sprintf(`{"sql": "SELECT head_dedup.id FROM lake.%s, TABLE(exclude_columns(TABLE(lake.%s), DESCRIPTOR(id)))",
		"cut": {"group": "orders", "name": "close"}}`, s.names[0], s.names[1])
	var status struct{ Error any }
	require.NoError(t, json.Unmarshal([]byte(s.send(token, "queries?wait=30", query, http.StatusOK)), &status))
	require.Nil(t, status.Error)
}

func TestATokenLearnsOnlyOfItsOwnTables(t *testing.T) {
	s := newSite(t)
	s.cfg.Shares = nil
	operator, clerk, guest := s.token("op", access.Grant{Operator: true}), s.token("clerk", access.Grant{}), s.token("guest", access.Grant{})
	recipient := s.token("recipient", access.Grant{Shares: []string{"erp"}})
	s.serve()
	const orders = `{"group": "orders"}`
	s.step("line has a gap")
	require.Contains(t, s.send(operator, "cuts", orders, http.StatusNotFound), "line has a gap")
	require.NotContains(t, s.send(clerk, "cuts", orders, http.StatusNotFound), "line")

	s.step()
	s.step("line has a gap")
	s.send(recipient, "cuts", orders, http.StatusForbidden)
	unknown := strings.Replace(s.send(guest, "cuts", `{"group": "others"}`, http.StatusNotFound), "others", "orders", 1)
	require.Equal(t, unknown, s.send(guest, "cuts", orders, http.StatusNotFound))
	told := s.send(clerk, "cuts", orders, http.StatusOK)
	require.NotContains(t, told, "line")
	var pinned pages.Cut
	require.NoError(t, json.Unmarshal([]byte(told), &pinned))
	require.Equal(t, []string{"lake." + s.names[0].String()}, pinned.Tables)
	require.Contains(t, pinned.Warning, "not the newest")
	require.Equal(t, unknown, s.send(guest, "queries", `{"sql": "SELECT 1", "cut": {"group": "orders", "name": "`+pinned.Name+`"}}`, http.StatusNotFound))
}

func TestAnAccountsNewestPinEndsItsOldest(t *testing.T) {
	t.Parallel()
	opened := laketest.Embedded(t, t.TempDir())
	laketest.Append(t, laketest.Create(t, opened, laketest.Name, nil), laketest.Parts(0, 1))
	g := &group{Cuts: cut.Of(opened, cuttest.Group("orders", laketest.Name))}
	pin := func(holder string) string {
		cuttest.Step(t, opened, "orders", []lake.Name{laketest.Name})
		pinned, err := g.pin(t.Context(), "", holder, time.Hour)
		require.NoError(t, err)
		return pinned.Name
	}
	kept, oldest := []string{pin("bob")}, pin("ann")
	for range maxAccountPins - 1 {
		kept = append(kept, pin("ann"))
	}
	// Others take the rest of the group's pins.
	latest, err := g.Latest(t.Context())
	require.NoError(t, err)
	_, snapshot, err := latest.Snapshot(laketest.Name)
	require.NoError(t, err)
	var updates []table.Update
	for i := range cut.MaxPins - maxAccountPins - 1 {
		other := latest.Description
		other.Name, other.Kind, other.Expires = fmt.Sprint("pin_", i), cut.Pinned, time.Now().Add(time.Hour)
		updates = append(updates, other.Updates(snapshot)...)
	}
	state, err := opened.Catalog.Load(t.Context(), laketest.Name, lake.State{})
	require.NoError(t, err)
	_, err = opened.Catalog.Commit(t.Context(), laketest.Name, state, updates)
	require.NoError(t, err)
	_, err = g.pin(t.Context(), "", "eve", time.Hour)
	require.ErrorIs(t, err, cut.ErrTooMany)

	kept = append(kept, pin("ann"))
	_, err = g.Get(t.Context(), oldest)
	require.ErrorIs(t, err, cut.ErrNone)
	for _, name := range kept {
		_, err := g.Get(t.Context(), name)
		require.NoError(t, err)
	}
}
