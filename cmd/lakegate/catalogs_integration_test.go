//go:build integration

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/catalogs"
	"lakegate/catalogs/connect"
	"lakegate/exporters/exporttest"
	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

const azureKey = "CATALOG_TEST_AZURE_KEY"

// TestCatalogServers runs lakegate on a real Hive Metastore and a real REST catalog, beside a Trino that has
// nothing but rendered files. The originals are of the old kind: Hadoop's S3 keys, a secret spelled out, no mappings.
func TestCatalogServers(t *testing.T) {
	t.Parallel()
	s, metastore, rest := stacktest.Get(t), stacktest.Metastore(t), stacktest.RESTCatalog(t)
	// No other test reads these, so this one can run beside them.
	require.NoError(t, errors.Join(os.Setenv("LAKEGATE_HMS_S3_AWS_SECRET_KEY", s.S3.SecretKey), os.Setenv(azureKey, s.Azure.Key)))
	restAt := func(url string) string {
		return strings.Replace(catalogs.Shipped(catalogs.REST), "${ENV:LAKEGATE_REST_URI}", url, 1)
	}
	w, dir := newStackWorkdir(t), t.TempDir()
	w.write("hms.properties", "connector.name=iceberg\nhive.metastore.uri=thrift://%s\nhive.s3.endpoint=%s\n"+
		"hive.s3.path-style-access=true\nhive.s3.aws-access-key=${ENV:LAKEGATE_S3_ACCESS_KEY}\nhive.s3.aws-secret-key=%s", metastore.Addr, s.S3.Endpoint, s.S3.SecretKey)
	w.write("rest.properties", "%s", restAt("http://"+rest.Addr))
	w.write("jdbc.properties", "%s", catalogs.Shipped(catalogs.JDBC))
	bare := "connector.name=postgresql\nconnection-url=${ENV:LAKEGATE_TRACKA_URL}\nconnection-user=${ENV:LAKEGATE_TRACKA_USER}\nconnection-password=${ENV:LAKEGATE_TRACKA_PASSWORD}"
	w.write("tracka.properties", "%s", bare)
	for _, name := range []string{"hms", "rest", "jdbc"} {
		w.write("lakegate.yaml", "catalogs: {lake: %s.properties, tracka: tracka.properties}\ntrino: {url: 'http://127.0.0.1', user: etl}", name)
		w.do("catalogs", "render", "--trino", stack.TrinoVersion, "--out", filepath.Join(dir, "etc"))
	}
	url := stacktest.Trino(t, stack.TrinoOptions{Dir: dir, Plugins: stack.CatalogPlugins, Files: map[string]string{"etc/catalog/blind.properties": bare}})

	t.Run("Hive Metastore", func(t *testing.T) {
		t.Parallel()
		site := newCatalogSite(t, filepath.Join(w.dir, "hms.properties"), url)
		site.follow()
		site.surviveRestart(metastore)
		site.leaveLocks(metastore)
		site.surviveLoss()
		site.maintain()
	})
	t.Run("REST", func(t *testing.T) {
		t.Parallel()
		site := newCatalogSite(t, filepath.Join(w.dir, "rest.properties"), url)
		site.follow()
		site.surviveLoss()
		site.maintain()
		w.write("rest.properties", "%s", restAt(refusing(t, "http://"+rest.Addr, http.MethodPost, `{"error": {"type": "ForbiddenException", "code": 403}}`)))
		site.runDoctor(site.config).has(doctor.Failed, "iceberg catalog/rights", "403 Forbidden")
	})
	t.Run("JDBC, Track A and the access rules", func(t *testing.T) {
		t.Parallel()
		w, namespace := workdir{t, w.dir, w.secrets}, stacktest.Namespace(t)
		w.write("tracka.properties", "%s", catalogs.ShippedTrackA)
		w.write("blind.properties", "%s", catalogs.ShippedTrackA)
		schema := stacktest.Schema(t)
		config := func(trackA, user string) string {
			return fmt.Sprintf("catalogs: {lake: jdbc.properties, tracka: %s.properties}\ntrino: {url: %q, user: %s}\ntables: {big: {engine: trino}}\n"+
				"namespaces: {bronze: %s, silver: %[4]s}\ntrack_a: {user: %s, password: %s, schema: %s}", trackA, url, user, namespace, s.TrackAWriter.User, s.TrackAWriter.Password, schema)
		}
		w.write("lakegate.yaml", "%s", config("tracka", "etl"))
		w.do("ingest", w.write("parts.json", "%s", wideEvent), "--table", "parts", "--key", "id")
		w.runDoctor(config("tracka", "etl")).has(doctor.OK, "trino/lake", namespace).has(doctor.OK, "trino/rights", "may create").has(doctor.OK, "trino/hidden-columns", "shows all 9")
		w.runDoctor(config("blind", "analyst")).has(doctor.OK, "trino/lake", namespace).has(doctor.Failed, "trino/rights", "Access Denied").
			has(doctor.Failed, "trino/hidden-columns", fmt.Sprintf("hides %s.parts.id, %[1]s.parts.tags\n", schema))
	})
}

// A catalogSite is a bridge that follows one topic into one catalog.
type catalogSite struct {
	workdir
	config, topic string
	kafka         *kgo.Client
	trino         *sql.DB
	bridge        *stack.Process
	// rounds counts the calls of change.
	rounds int
}

func newCatalogSite(t *testing.T, file, trino string) *catalogSite {
	broker := stacktest.Get(t).Kafka
	s := &catalogSite{workdir: newStackWorkdir(t), topic: stacktest.Topic(t, 1), kafka: kafkaClient(t, broker)}
	s.config = fmt.Sprintf("catalogs: {lake: %q}\nkafka: {brokers: [%q], topics: %s, group: %[3]s}\ndefaults: {interval: 100ms}\ntrino: {url: %q, user: etl}", file, broker, s.topic, trino)
	s.write("lakegate.yaml", "%s", s.config)
	var err error
	s.trino, err = connect.TrinoConfig{URL: trino, User: "etl"}.ForLake(file).Open(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.trino.Close() })
	return s
}

func (s *catalogSite) start() {
	process := exec.Command(stacktest.Binary(s), "run")
	process.Dir = s.dir
	var err error
	s.bridge, err = stack.Spawn(process, filepath.Join(s.dir, "bridge.log"))
	require.NoError(s, err)
	s.Cleanup(s.bridge.Kill)
}

// change updates row 0, adds a row, and deletes the one that it added before. From its second call on, rows have a further column.
func (s *catalogSite) change() {
	s.rounds++
	record := func(op, side string, id int) *kgo.Record {
		row := fmt.Sprintf(`{"ID": %d, "QTY": %d%s}`, id, s.rounds, strings.Repeat(`, "NOTE": "n"`, min(s.rounds-1, 1)))
		return &kgo.Record{Topic: s.topic, Key: fmt.Appendf(nil, `{"ID": %d}`, id),
			Value: fmt.Appendf(nil, `{"op": %q, %q: %s, "source": {"schema": "IFSAPP", "table": "PARTS", "ts_ms": %d}}`, op, side, row, time.Now().UnixMilli())}
	}
	require.NoError(s, s.kafka.ProduceSync(s.Context(), record("d", "before", s.rounds), record("u", "after", 0), record("c", "after", s.rounds+1)).FirstErr())
}

func (s *catalogSite) rows() []string {
	return []string{fmt.Sprintf("0|%d", s.rounds), fmt.Sprintf("%d|%d", s.rounds+1, s.rounds)}
}

func (s *catalogSite) value(query string) (text string, err error) {
	err = s.trino.QueryRowContext(s.Context(), query).Scan(&text)
	return text, connect.TrinoError(err)
}

// arrives waits until Trino reads the right rows in silver, and each event once in bronze.
func (s *catalogSite) arrives() {
	s.Helper()
	want := fmt.Sprint(strings.Join(s.rows(), " "), " ", 3*s.rounds)
	require.EventuallyWithT(s, func(t *assert.CollectT) {
		got, err := s.value(`SELECT array_join(array_agg(format('%s|%s', id, qty) ORDER BY id), ' ') || format(' %s', (SELECT count(*) FROM bronze.parts)) FROM silver.parts_dedup`)
		require.NoError(t, err, s.bridge.Tail())
		require.Equal(t, want, got, s.bridge.Tail())
	}, 4*time.Minute, 500*time.Millisecond)
}

func (s *catalogSite) exec(statement string) {
	s.Helper()
	_, err := s.trino.ExecContext(s.Context(), statement)
	require.NoError(s, connect.TrinoError(err), statement)
}

// follow also has Trino commit to silver between two of the bridge's commits.
func (s *catalogSite) follow() {
	s.start()
	for range 2 {
		s.change()
		s.arrives()
	}
	s.exec("COMMENT ON COLUMN silver.parts_dedup.note IS 'added later'")
	s.exec("ALTER TABLE silver.parts_dedup EXECUTE optimize")
	s.change()
	s.arrives()
}

func (s *catalogSite) surviveRestart(server *stacktest.Catalog) {
	s.change()
	server.Kill()
	s.change()
	server.Start()
	s.arrives()
}

// surviveLoss takes a backup while changes flow. Trino then drops the tables with their files, and their namespaces.
func (s *catalogSite) surviveLoss() {
	folder, done := s.TempDir(), make(chan error)
	go func() {
		_, err := s.call("backup", "--to", folder, "-c", filepath.Join(s.dir, "lakegate.yaml"))
		done <- err
	}()
	for running := true; running; {
		s.change()
		select {
		case err := <-done:
			require.NoError(s, err)
			running = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	s.change()
	s.arrives()
	require.NoError(s, s.bridge.Signal(os.Interrupt))
	require.NoError(s, s.bridge.Wait(s.Context()))
	for _, doomed := range []string{"TABLE silver.parts_dedup", "TABLE bronze.parts", "SCHEMA silver", "SCHEMA bronze"} {
		s.exec("DROP " + doomed)
	}
	require.Contains(s, s.do("restore", "--from", folder, "--replace"), "Kafka still has every record")
	s.start()
	s.change()
	s.arrives()
}

// leaveLocks kills the bridge while it waits behind the lock of a Spark that has died too.
func (s *catalogSite) leaveLocks(metastore *stacktest.Catalog) {
	ctx, table := s.Context(), "parts_dedup"
	socket, err := net.Dial("tcp", metastore.Addr)
	require.NoError(s, err)
	defer socket.Close()
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), nil)
	client := hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
	sparks, err := client.Lock(ctx, &hms.LockRequest{User: "spark", Hostname: "driver", Component: []*hms.LockComponent{{
		Type: hms.LockType_EXCLUSIVE, Level: hms.LockLevel_TABLE, Dbname: "silver", Tablename: &table, OperationType: hms.DataOperationType_NO_TXN,
	}}})
	require.NoError(s, err)
	s.change()
	require.Eventually(s, func() bool {
		held, err := client.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: new("silver")})
		return err == nil && slices.ContainsFunc(held.Locks, func(lock *hms.ShowLocksResponseElement) bool { return lock.Lockid > sparks.Lockid })
	}, 4*time.Minute, 100*time.Millisecond)
	s.bridge.Kill()

	runSQL(s.T, metastore.Database, "UPDATE hive_locks SET hl_last_heartbeat = hl_last_heartbeat - CASE hl_user WHEN 'spark' THEN 3600000 ELSE 61000 END")
	s.runDoctor(s.config).has(doctor.Failed, "iceberg catalog/locks", "lakegate catalogs unlock silver.parts_dedup")
	require.Contains(s, s.do("catalogs", "unlock", "parts"), "removed the lock of spark on driver")
	s.start()
	s.arrives()
}

// maintain compacts and exports the bridge's table, and one of Trino's.
func (s *catalogSite) maintain() {
	s.runDoctor(s.config).apartFrom("kafka/transactions", "have no transaction metadata").healthy()
	require.NoError(s, s.bridge.Signal(os.Interrupt))
	require.NoError(s, s.bridge.Wait(s.Context()))
	s.exec("CREATE TABLE silver.nations WITH (partitioning = ARRAY['regionkey']) AS SELECT nationkey, regionkey FROM tpch.tiny.nation")
	s.exec("DELETE FROM silver.nations WHERE nationkey % 2 = 0")
	require.Contains(s, s.do("compact", "silver.nations"), "published snapshot")
	s.do("compact", "parts")
	s.arrives()
	s.exec("INSERT INTO silver.nations VALUES (100, 1)")
	sum, err := s.value("SELECT format('%s|%s', count(*), sum(nationkey)) FROM silver.nations")
	require.NoError(s, err)
	require.Equal(s, "13|244", sum)

	container := stacktest.Container(s)
	s.do("export", "parts", "silver.nations", "--to", stacktest.Get(s).Azure.Endpoint+"/"+container, "--auth", "key", "--secret-env", azureKey)
	require.Equal(s, s.rows(), exporttest.InAzurite(s, container, "parts").Query(s, "SELECT id, qty FROM t ORDER BY id"))
	require.Equal(s, []string{sum}, exporttest.InAzurite(s, container, "silver.nations").Query(s, "SELECT count(*), sum(nationkey) FROM t"))
}
