//go:build integration

package versions

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/catalogs"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

// An oldSite has a Trino of the oldest version, which was given nothing but rendered files.
type oldSite struct {
	*site.Site
	*testing.T
	gateway string // HOST:PORT
	events  int
}

func TestOldestTrino(t *testing.T) {
	t.Parallel()
	s := newOldSite(t)
	s.requireRows("SELECT substr(node_version, 1, 3) FROM system.runtime.nodes", []any{strconv.Itoa(catalogs.OldestTrino)})
	s.bothEnginesBuildSilver()
	s.rulesRefuseReaders()
	s.gatewayKeepsEveryValue()
}

func newOldSite(t *testing.T) *oldSite {
	servers, dir := *stacktest.Get(t), t.TempDir()
	created, err := site.New(&servers, stacktest.Binary(t), site.Unique())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, created.Close()) })
	s := &oldSite{Site: created, T: t, gateway: stacktest.Address(t)}
	s.configure()
	s.do("catalogs", "render", "--trino", strconv.Itoa(catalogs.OldestTrino), "--operator", "site", "--out", filepath.Join(dir, "etc"))
	url, trino, err := servers.StartTrino(t.Context(), stack.TrinoOptions{Dir: dir, Plugins: []string{"iceberg", "postgresql"}, Oldest: true})
	require.NoError(t, err)
	t.Cleanup(trino.Kill)
	servers.Trino = url
	s.configure()
	// For a moment after it has started, Trino knows of no node that can run a query.
	require.NoError(t, trino.Await(t.Context(), func(ctx context.Context) error {
		_, err := s.Trino(ctx, "SELECT * FROM tpch.tiny.region")
		return err
	}))
	return s
}

func (s *oldSite) configure() {
	require.NoError(s, s.Configure(site.Map{
		"kafka":   nil,
		"trino":   site.Map{"url": s.Stack.Trino, "user": "etl"},
		"tables":  site.Map{"merged": site.Map{"engine": "trino"}},
		"gateway": site.Map{"trino": s.Stack.Trino, "listen": s.gateway},
	}))
}

func (s *oldSite) do(args ...string) string {
	s.Helper()
	out, err := s.Lakegate(s.Context(), nil, args...)
	require.NoError(s, err, out)
	return out
}

func (s *oldSite) requireRows(query string, want ...[]any) {
	s.Helper()
	got, err := s.Trino(s.Context(), query)
	require.NoError(s, err, query)
	require.NoError(s, site.RowsOf(want).Equal(got), query)
}

func (s *oldSite) event(op string, id int, note string) string {
	s.events++
	side := "after"
	if op == "d" {
		side = "before"
	}
	return fmt.Sprintf(`{"op": %q, %q: {"id": %d, "note": %q}, "source": {"ts_ms": %d}}`+"\n", op, side, id, note, 1_700_000_000_000+s.events)
}

// bothEnginesBuildSilver has a first build, and then a change that the native engine stores as position deletes, and
// Trino's by MERGE.
func (s *oldSite) bothEnginesBuildSilver() {
	for i, events := range []string{
		s.event("c", 1, "a") + s.event("c", 2, "b") + s.event("c", 3, "c"),
		s.event("u", 1, "żółć") + s.event("d", 2, "b") + s.event("c", 4, "d"),
	} {
		file := filepath.Join(s.Dir, fmt.Sprint(i, ".jsonl"))
		require.NoError(s, os.WriteFile(file, []byte(events), 0o600))
		for _, table := range []string{"native", "merged"} {
			s.do("ingest", file, "--table", table, "--key", "id")
		}
	}
	for _, table := range []string{"lake." + s.Silver + ".native_dedup", "lake." + s.Silver + ".merged_dedup", "tracka." + s.Schema + ".native_live"} {
		s.requireRows("SELECT id, note FROM "+table, []any{1, "żółć"}, []any{3, "c"}, []any{4, "d"})
	}
	s.requireRows("SELECT count(*) FROM system.runtime.queries WHERE query LIKE 'MERGE%' AND state = 'FINISHED'", []any{1})
}

func (s *oldSite) rulesRefuseReaders() {
	table := "lake." + s.Silver + ".native_dedup"
	for _, write := range []string{"DELETE FROM " + table, "DROP TABLE " + table, "ALTER TABLE " + table + " EXECUTE optimize", "CREATE SCHEMA memory.mine"} {
		_, err := s.Trino(s.Context(), write)
		require.Error(s, err, write)
		require.Regexp(s, "Access Denied|not supported for table with row filter", err.Error())
	}
}

func (s *oldSite) startGateway() {
	_, err := s.Start("--only", "gateway")
	require.NoError(s, err)
	require.NoError(s, s.Await(s.Context(), func(context.Context) error {
		response, err := http.Get("http://" + s.gateway + "/livez")
		if err != nil {
			return err
		}
		return response.Body.Close()
	}))
}

func (s *oldSite) gatewayKeepsEveryValue() {
	token := strings.TrimSpace(s.do("token", "create", "ana"))
	s.startGateway()
	env := []string{"GATEWAY=http://" + s.gateway, "TRINO=" + s.Stack.Trino, "TOKEN=" + token, "CA="}
	require.Equal(s, "ok\n", python(s.T, stack.Python, env, inCheckout(s.T, "gateway/testdata", "values.py", "trino-values.jsonl")...))
}
