//go:build integration

package gateway

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"lakegate/gateway/access"
	"lakegate/gateway/clusters"
	"lakegate/gateway/fault"
	"lakegate/gateway/pages"
	"lakegate/gateway/trino"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

const clientTimeout = 5 * time.Second

// TestBeforeAStrictTrino shares one Trino that is set up as docs/guides/gateway.md advises:
// TLS, a password for the gateway, and the rendered rules.
func TestBeforeAStrictTrino(t *testing.T) {
	t.Parallel()
	strict := startStrictTrino(t)
	for name, test := range map[string]func(*testing.T, clusters.Config){
		"writes are refused":                    testWritesAreRefused,
		"the rules hide and break nothing else": testRulesHideAndAllow,
		"headers, roles and warnings pass":      testSessionPasses,
		"a long pause loses nothing":            testLongPause,
		"transactions stay on their cluster":    testTransactionsStay,
		"a wrong login is the gateway's fault":  testWrongLogin,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, strict)
		})
	}
}

func only(cluster clusters.Config) func(*Config) {
	return func(c *Config) { c.Trino, c.Clusters = "", map[string]clusters.Config{"strict": cluster} }
}

func startStrictTrino(t *testing.T) clusters.Config {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	s := start(t, withTLS(t))
	port, err := stack.FreePort()
	require.NoError(t, err)
	cluster := clusters.Config{URL: fmt.Sprintf("https://127.0.0.1:%d", port), User: "gateway", Password: rand.Text(), CA: s.config.TLS.Cert}
	config := s.config
	only(cluster)(&config)
	s.token("etl", access.Grant{Write: true})
	s.token("ana", access.Grant{})
	rules, err := config.Rules(s.dir, access.Roles{Operators: []string{"ops"}})
	require.NoError(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte(cluster.Password), 8)
	require.NoError(t, err)

	stacktest.Trino(t, stack.TrinoOptions{
		Plugins: append([]string{"password-authenticators"}, stack.CatalogPlugins...),
		Config: map[string]string{
			"http-server.https.enabled": "true", "http-server.https.port": strconv.Itoa(port), "http-server.https.keystore.path": "etc/trino.pem",
			"http-server.authentication.type": "PASSWORD", "internal-communication.shared-secret": rand.Text(),
			"http-server.max-request-header-size": "2MB", "http-server.max-response-header-size": "2MB",
			"query.client.timeout": clientTimeout.String(), "query.stage-count-warning-threshold": "1",
		},
		Files: map[string]string{
			"etc/trino.pem":                         read(s.config.TLS.Key) + read(s.config.TLS.Cert),
			"etc/password-authenticator.properties": "password-authenticator.name=file\nfile.password-file=etc/passwords\n",
			"etc/passwords":                         "gateway:" + strings.Replace(string(hash), "$2a$", "$2y$", 1) + "\n",
			"etc/access-control.properties":         "access-control.name=file\nsecurity.config-file=etc/rules.json\n",
			"etc/rules.json":                        withModeller(t, rules),
			"etc/catalog/lake.properties":           read(stacktest.Get(t).LakeCatalog),
			"etc/catalog/tracka.properties":         read(stacktest.Get(t).TrackACatalog),
		},
	})
	// For a moment after it has started, Trino knows of no node that can run a query.
	v := start(t, only(cluster)).anonymous
	eventually(t, func() bool {
		e := v.await(v.begin("SELECT * FROM tpch.tiny.region")).Error
		require.True(t, e == nil || e.Retryable, "%v", e)
		return e == nil
	})
	return cluster
}

// withModeller lets a user who is no writer own one view, as a site's users owned theirs before it had rules.
func withModeller(t *testing.T, rules []byte) string {
	sections := decode[map[string][]any](t, rules)
	owner := map[string]any{"user": "modeller", "table": "theirs", "privileges": []string{"OWNERSHIP"}}
	sections["tables"] = slices.Insert(sections["tables"], 0, any(owner))
	text, err := json.Marshal(sections)
	require.NoError(t, err)
	return string(text)
}

func testWritesAreRefused(t *testing.T, strict clusters.Config) {
	// A gateway without tokens lets every statement through, so there it is Trino that refuses.
	open, guarded := start(t, only(strict)).anonymous, start(t, only(strict)).token("ana", access.Grant{})
	etl, ana := open.with(trino.HeaderUser, "etl"), open.with(trino.HeaderUser, "ana")
	namespace, schema := stacktest.Namespace(t), stacktest.Schema(t)
	table, live := "lake."+namespace+".t", schema+".live"
	etl.run("CREATE SCHEMA lake." + namespace)
	etl.run("CREATE TABLE " + table + " AS SELECT 1 AS n")
	etl.run("ALTER TABLE " + table + " EXECUTE optimize")
	require.NoError(t, stacktest.Get(t).TrackAWriter.Execute(t.Context(), fmt.Sprintf(`CREATE SCHEMA %[1]s; CREATE TABLE %[2]s AS SELECT 1 AS n;
		CREATE FUNCTION %[1]s.wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM %[2]s RETURNING n'`, schema, live)))

	insert := "INSERT INTO " + table + " VALUES 2"
	for _, write := range []string{
		"DROP TABLE " + table, "DROP SCHEMA lake." + namespace + " CASCADE", insert, "DELETE FROM " + table, "UPDATE " + table + " SET n = 3",
		"CREATE TABLE " + table + "2 AS SELECT 1 AS n", "ALTER TABLE " + table + " ADD COLUMN m integer", "ANALYZE " + table,
		"ALTER TABLE " + table + " EXECUTE optimize", "ALTER TABLE " + table + " EXECUTE expire_snapshots(retention_threshold => '7d')",
		"ALTER TABLE " + table + " EXECUTE remove_orphan_files(retention_threshold => '7d')",
		"CALL lake.system.rollback_to_snapshot('" + namespace + "', 't', 1)", "CALL lake.system.unregister_table('" + namespace + "', 't')",
		"CALL system.runtime.kill_query('x', 'y')", "CALL tracka.system.flush_metadata_cache()",
		"EXPLAIN ANALYZE " + insert, "EXECUTE IMMEDIATE '" + insert + "'", "EXECUTE prepared", "DELETE FROM tracka." + live,
	} {
		for refusal, v := range map[string]testClient{"Access Denied|not supported for table with row filter": ana, "this token is read-only": guarded} {
			v = v.with(trino.HeaderPrepared, "prepared="+url.QueryEscape(insert))
			e := v.follow(v.submit(write)).Error
			require.NotNil(t, e, write)
			require.Regexp(t, refusal, e.Message, write)
		}
	}
	passThrough := "SELECT * FROM TABLE(tracka.system.query('SELECT " + schema + ".wipe()'))"
	require.Contains(t, ana.follow(ana.submit(passThrough)).Error.Message, "Cannot execute function")
	require.Regexp(t, "read-only transaction|permission denied", etl.follow(etl.submit(passThrough)).Error.Message, "PostgreSQL's role holds even a writer")

	require.Equal(t, `[1,1,"ana"]`, guarded.paged("SELECT a.n, b.n, current_user FROM "+table+" a, tracka."+live+" b, TABLE(sequence(1, 1))"))
	etl.run("CREATE VIEW memory.default.v AS SELECT n FROM " + table)
	require.Equal(t, "[1]", guarded.paged("SELECT * FROM memory.default.v"))
	require.Equal(t, `["append"]`, guarded.paged(`SELECT min_by(operation, committed_at) FROM lake.`+namespace+`."t$snapshots"`))
	require.Contains(t, string(guarded.get("/api/v1/catalogs/lake/schemas/"+namespace+"/tables/t/columns").body), `"integer"`)
	require.NotContains(t, guarded.paged("EXPLAIN SELECT * FROM "+table), "Filter", "the rules cost a read nothing")
	require.Equal(t, `["ana"]`, ana.paged(`SELECT DISTINCT "user" FROM system.runtime.queries`))
}

func testRulesHideAndAllow(t *testing.T, strict clusters.Config) {
	open := start(t, only(strict)).anonymous
	etl, ana, ops := open.with(trino.HeaderUser, "etl"), open.with(trino.HeaderUser, "ana"), open.with(trino.HeaderUser, "ops")
	etl.run("CREATE SCHEMA memory.lakegate")
	for _, table := range []string{"memory.lakegate.parked", "memory.default.t__quarantine"} {
		etl.run("CREATE TABLE " + table + " AS SELECT 1 AS n")
		require.Contains(t, ana.follow(ana.submit("TABLE "+table)).Error.Message, "Access Denied")
		require.Equal(t, "[1]", ops.stock("TABLE "+table))
	}
	require.Equal(t, "[true]", ops.stock(`SELECT count(*) > 0 FROM system.runtime.queries WHERE "user" = 'etl'`))

	open.with(trino.HeaderUser, "modeller").run("CREATE VIEW memory.default.theirs AS SELECT upper(name) AS name FROM tpch.tiny.region WHERE regionkey = 0")
	require.Equal(t, `["AFRICA"]`, ana.stock("TABLE memory.default.theirs"))
	for _, write := range []string{"CREATE SCHEMA memory.mine", "CREATE VIEW memory.default.mine AS SELECT 1 AS n", "DROP VIEW memory.default.theirs"} {
		require.Contains(t, ana.follow(ana.submit(write)).Error.Message, "Access Denied", write)
	}
	for _, endpoint := range []string{"/v1/node", "/metrics"} {
		itself(t, strict).get(endpoint).is(http.StatusOK)
	}
	start(t, only(strict), func(c *Config) { c.Auth = access.Always }).awaitMetric(`lakegate_gateway_cluster_rules_enforced{cluster="strict"} 1`)
}

// itself talks to the strict Trino with the gateway's login.
func itself(t *testing.T, strict clusters.Config) testClient {
	login := &http.Request{Header: http.Header{}}
	login.SetBasicAuth(strict.User, strict.Password)
	return newTestClient(t, strict.URL, strict.CA).with("Authorization", login.Header.Get("Authorization"))
}

func testSessionPasses(t *testing.T, strict clusters.Config) {
	v := start(t, only(strict)).token("ana", access.Grant{})
	var noise strings.Builder // which Trino can't compress
	for noise.Len() < 600_000 {
		noise.WriteString(rand.Text())
	}
	prepared := v.run("PREPARE big FROM SELECT length('" + noise.String() + "') + ?").header.Get("X-Trino-Added-Prepare")
	require.Greater(t, len(prepared), 400_000)
	require.Equal(t, fmt.Sprintf("[%d]", noise.Len()+1), v.with(trino.HeaderPrepared, prepared).stock("EXECUTE big USING 1"))

	role := v.run("SET ROLE NONE").header.Get("X-Trino-Set-Role")
	require.Equal(t, "system=NONE", role)
	denied := v.with("X-Trino-Role", "system="+url.QueryEscape("ROLE{admin}"))
	require.Contains(t, denied.follow(denied.submit("SELECT 1")).Error.Message, "admin")

	const staged = "SELECT regionkey, count(*) FROM tpch.tiny.nation GROUP BY 1 ORDER BY 2"
	require.Contains(t, v.run(staged).Warnings[0].Message, "stages")
	require.Contains(t, v.finish(pages.Submission{SQL: staged}).Warnings[0], "stages")
}

func testLongPause(t *testing.T, strict clusters.Config) {
	const sql = "SELECT * FROM tpch.tiny.lineitem"
	v := start(t, only(strict), smallPages).anonymous
	through := v.firstRows(v.submit(sql))

	// The same pause, without the gateway, is what loses a query.
	itself := itself(t, strict)
	abandoned := itself.firstRows(itself.submit(sql))
	time.Sleep(clientTimeout)
	eventually(t, func() bool {
		return strings.Contains(string(itself.get("/v1/query/"+abandoned.ID).body), "ABANDONED_QUERY")
	})

	last := v.follow(through)
	require.Nil(t, last.Error)
	require.Equal(t, 60175, len(last.Data))
}

func testTransactionsStay(t *testing.T, strict clusters.Config) {
	s := start(t, only(strict), restartable(t), func(c *Config) { c.Clusters["plain"] = clusters.Config{URL: stacktest.Get(t).Trino} })
	s.awaitClusters()
	started := s.anonymous.with(trino.HeaderTransaction, "NONE").run("START TRANSACTION")
	home, inside := s.lastAudit().Cluster, s.anonymous.with(trino.HeaderTransaction, started.header.Get(trino.HeaderStartedTransaction))
	require.NoError(t, clusters.SetDrained(DrainDir(s.dir), home, true))
	s.stop()
	s.run()
	inside.transport.CloseIdleConnections()
	for range 2 {
		inside.run("SELECT 1") // any other cluster wouldn't know the transaction
		s.anonymous.run("SELECT 1")
		require.NotEqual(t, home, s.lastAudit().Cluster)
	}
	require.NotEmpty(t, inside.run("COMMIT").header.Get("X-Trino-Clear-Transaction-Id"))
}

func testWrongLogin(t *testing.T, strict clusters.Config) {
	strict.Password = "not-the-password"
	v := start(t, only(strict)).anonymous
	e := v.await(v.begin("SELECT 1")).Error
	require.Equal(t, fault.Trino, e.Code)
	require.Contains(t, e.Message, "the gateway's own login")
	require.NotContains(t, e.Message, strict.Password)
}
