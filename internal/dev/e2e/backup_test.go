//go:build integration

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"lakegate/internal/app/config"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/lake"
)

// A Hive Metastore and a REST catalog get the same in TestCatalogServers, which has those servers.
func TestRestoreOfABusyLake(t *testing.T) {
	t.Parallel()
	t.Run("JDBC", func(t *testing.T) { restoreBusyLake(t, false) })
	t.Run("embedded", func(t *testing.T) { restoreBusyLake(t, true) })
}

func restoreBusyLake(t *testing.T, embedded bool) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t)
	tables := []*workload.Table{workload.Orders, workload.PartTraits}
	source, oracle := workload.New(3, tables...), &workload.Oracle{Prefix: s.Prefix, Schema: s.Schema}
	kafka, err := s.Kafka()
	require.NoError(t, err)
	defer kafka.Close()
	sections := site.Map{
		"defaults": site.Map{"interval": "200ms"}, "retention": site.Map{"snapshots": 3},
		"tables": site.Map{workload.Orders.Name: site.Map{"history": true}},
		"groups": site.Map{"erp": site.Map{"tables": []string{workload.Orders.Name, workload.PartTraits.Name}}},
	}
	if embedded {
		sections["catalogs"] = site.Map{"lake": ""}
	} else {
		sections["trino"] = site.Map{"url": s.Stack.Trino}
		sections["tables"].(site.Map)[workload.PartTraits.Name] = site.Map{"engine": "trino", "interval": "2s"}
	}
	require.NoError(t, s.Configure(sections))
	require.NoError(t, s.CreateTopic(ctx, oracle.TransactionTopic(), 1))
	for _, table := range tables {
		require.NoError(t, s.CreateTopic(ctx, oracle.Topic(table), 2))
		source.Fill(table, 100)
		require.NoError(t, kafka.ProduceSync(ctx, oracle.Snapshot(table, source.Rows(table))...).FirstErr())
	}
	transact := func() { assert.NoError(t, kafka.ProduceSync(ctx, oracle.Commit(source.Transaction())...).FirstErr()) }
	awaitCommand := func(args ...string) {
		require.NoError(t, s.Await(ctx, func(ctx context.Context) error {
			out, err := s.Lakegate(ctx, nil, args...)
			if err != nil {
				time.Sleep(300 * time.Millisecond)
				return fmt.Errorf("%w\n%s", err, out)
			}
			return nil
		}))
	}
	requireSource := func() {
		for _, table := range tables {
			want := site.RowsOf(source.Rows(table))
			require.NoError(t, s.AwaitRows(ctx, s.TrackATable, table.Name, table.Names(), want))
			if !embedded {
				require.NoError(t, s.AwaitRows(ctx, s.SilverTable, table.Name, table.Names(), want))
			}
		}
		awaitCommand("verify")
	}
	running, err := s.Start()
	require.NoError(t, err)
	transact()
	awaitCommand("cut", "create", "erp", "month_end")
	readGold := func(ctx context.Context, _ string, _ []string) (site.Rows, error) {
		return s.Trino(ctx, "SELECT n FROM lake."+s.Gold+".counted")
	}
	requireGold := func() {
		require.NoError(t, s.AwaitRows(ctx, readGold, "counted", nil, site.RowsOf([][]any{{len(source.Rows(workload.Orders))}})))
	}
	if !embedded { // Gold comes by a reload.
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "counted.sql"), []byte("SELECT count(*) AS n FROM "+s.Silver+"."+workload.Orders.Name+"_dedup"), 0o600))
		sections["gold"] = site.Map{"dir": ".", "namespace": s.Gold, "interval": "3s"}
		require.NoError(t, s.Configure(sections))
		require.NoError(t, running.Signal(syscall.SIGHUP))
		requireGold()
	}

	repository := "s3://" + newBucket(t, s) + "/lakegate"
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-ctx.Done():
				return
			case <-time.After(20 * time.Millisecond):
				transact()
			}
		}
	}()
	killBackup(t, s, repository)
	store := []string{"--store", s.Stack.LakeCatalog}
	for range 2 {
		mustRun(t, s, append(store, "backup", "--to", repository, "--keep", "1")...)
	}
	close(stop)
	<-stopped
	for range 20 {
		transact()
	}
	requireSource()

	// Track A and the key index survive, and are ahead.
	s.Kill()
	destroyLake(t, s)
	assert.Contains(t, mustRun(t, s, append(store, "restore", "--from", repository)...), "Kafka still has every record")
	cuts := mustRun(t, s, "cut", "list", "erp")
	assert.Contains(t, cuts, "month_end")
	assert.Contains(t, cuts, "step_")
	if !embedded {
		_, err := readGold(ctx, "", nil)
		require.NoError(t, err)
	}
	_, err = s.Start()
	require.NoError(t, err)
	transact()
	requireSource()
	if !embedded {
		requireGold()
		requireOnceInBronze(t, s, workload.Orders.Name, oracle.Topic(workload.Orders), 0)
		require.NoError(t, s.AwaitRows(ctx, s.HistoryTable, workload.Orders.Name, workload.Orders.Names(), site.RowsOf(source.Rows(workload.Orders))))
		return
	}

	// Once Kafka has dropped what followed the backup, the restore says so.
	s.Kill()
	admin := kadm.NewClient(kafka)
	ends, err := admin.ListEndOffsets(ctx, oracle.Topic(workload.Orders))
	require.NoError(t, err)
	_, err = admin.DeleteRecords(ctx, ends.Offsets())
	require.NoError(t, err)
	assert.Contains(t, mustRun(t, s, append(store, "restore", "--from", repository, "--replace")...), "orders_tab can't go on from the backup: Kafka has dropped")
}

func mustRun(t *testing.T, s *site.Site, args ...string) string {
	t.Helper()
	out, err := s.Lakegate(t.Context(), nil, args...)
	require.NoError(t, err, out)
	return out
}

// newBucket makes one beside the lake's. It goes with the stack.
func newBucket(t *testing.T, s *site.Site) string {
	keys, name := s.Stack.S3, strings.ReplaceAll("backups-"+s.Prefix, "_", "-")
	client := s3.New(s3.Options{
		BaseEndpoint: &keys.Endpoint, Region: keys.Region, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(keys.AccessKey, keys.SecretKey, ""),
	})
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	require.NoError(t, err)
	return name
}

// killBackup ends one with kill -9 at its tenth upload.
func killBackup(t *testing.T, s *site.Site, repository string) {
	target, err := url.Parse(s.Stack.S3.Endpoint)
	require.NoError(t, err)
	relay, reached := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	var uploads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && uploads.Add(1) >= 10 {
			kill()
			<-reached
			return
		}
		relay.ServeHTTP(w, r)
	}))
	defer server.Close()
	keys := filepath.Join(s.Dir, "store.properties")
	require.NoError(t, os.WriteFile(keys, []byte("s3.endpoint="+server.URL+"\ns3.path-style-access=true\n"+
		"s3.aws-access-key=${ENV:LAKEGATE_S3_ACCESS_KEY}\ns3.aws-secret-key=${ENV:LAKEGATE_S3_SECRET_KEY}\n"), 0o600))
	_, err = s.Lakegate(ctx, nil, "backup", "--to", repository, "--store", keys)
	close(reached)
	require.ErrorContains(t, err, "killed")
	_, err = s.Lakegate(t.Context(), nil, "restore", "--from", repository, "--store", s.Stack.LakeCatalog)
	require.ErrorContains(t, err, "no finished backup")
}

// destroyLake removes the site's tables from the catalog, and all their files.
func destroyLake(t *testing.T, s *site.Site) {
	ctx := t.Context()
	cfg, err := config.Load(s.Config())
	require.NoError(t, err)
	if cfg.Catalogs.Lake == "" {
		require.NoError(t, os.Remove(filepath.Join(cfg.DataDir, "catalog.db")))
		require.NoError(t, os.RemoveAll(filepath.Join(cfg.DataDir, "warehouse")))
		return
	}
	opened, err := cfg.OpenLake(ctx, false)
	require.NoError(t, err)
	defer opened.Close()
	var folders []string
	for _, namespace := range []string{s.Bronze, s.Silver, s.Gold} {
		names, err := opened.Catalog.Tables(ctx, namespace)
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			state, err := opened.Catalog.Load(ctx, name, lake.State{})
			require.NoError(t, err)
			require.NoError(t, opened.Catalog.Drop(ctx, name))
			folders = append(folders, state.Metadata.Location())
		}
	}
	// Files go last, since a build that was killed has its table inside another's folder.
	for _, folder := range folders {
		require.NoError(t, opened.Store.List(ctx, folder, func(file lake.Object) error { return opened.Store.Remove(ctx, file.Path) }))
	}
}

// The copy and the share have events that the restored lake lacks. It then gives their numbers to other events.
func TestCopiesThatAreAheadOfARestore(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t)
	require.NoError(t, s.Configure(site.Map{"catalogs": nil, "track_a": nil, "kafka": nil}))
	analyst, err := s.NewAnalyst()
	require.NoError(t, err)
	defer analyst.Close()
	ingest := func(note string, ids ...int) {
		var events strings.Builder
		for _, id := range ids {
			fmt.Fprintf(&events, `{"op": "u", "after": {"id": %d, "note": %q}, "source": {"table": "PARTS"}}`+"\n", id, note)
		}
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, note+".jsonl"), []byte(events.String()), 0o600))
		mustRun(t, s, "ingest", note+".jsonl", "--table", "parts", "--key", "id")
	}
	address, profile, columns := stacktest.Address(t), filepath.Join(s.Dir, "parts.share"), []string{"id", "note"}
	requireCopies := func(rows ...[]any) {
		mustRun(t, s, "export", "parts", "--to", s.ExportURL(), "--auth", "key")
		copied, err := analyst.Delta(ctx, "parts", columns)
		require.NoError(t, err)
		require.NoError(t, site.RowsOf(rows).Equal(copied))
		share, err := stack.Spawn(s.Command(ctx, "share", "parts", "--listen", address, "--profile", profile), filepath.Join(s.Dir, "share.log"))
		require.NoError(t, err)
		defer share.Kill()
		require.NoError(t, share.Await(ctx, func(ctx context.Context) error {
			shared, err := analyst.Share(ctx, profile, "parts", columns)
			if err != nil {
				return err
			}
			return site.RowsOf(rows).Equal(shared)
		}))
	}
	repository := t.TempDir()
	ingest("old", 1, 2, 3)
	mustRun(t, s, "backup", "--to", repository)
	ingest("lost", 1, 4)
	requireCopies([]any{1, "lost"}, []any{2, "old"}, []any{3, "old"}, []any{4, "lost"})
	destroyLake(t, s)
	mustRun(t, s, "restore", "--from", repository)
	ingest("new", 2, 5, 6)
	requireCopies([]any{1, "old"}, []any{2, "new"}, []any{3, "old"}, []any{5, "new"}, []any{6, "new"})
}

// Kafka brings no load back.
func TestARestoreThatLacksALoadIsUnconfirmed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	require.NoError(t, s.Configure(site.Map{"catalogs": site.Map{"lake": ""}, "kafka": nil}))
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "events.jsonl"), []byte(`{"op": "c", "after": {"id": 1}, "source": {"table": "PARTS"}}`), 0o600))
	mustRun(t, s, "ingest", "events.jsonl", "--table", "parts", "--key", "id")
	repository, erp := t.TempDir(), stacktest.Database(t)
	mustRun(t, s, "backup", "--to", repository)
	assert.NotContains(t, mustRun(t, s, "restore", "--from", repository, "--replace"), "unconfirmed")
	require.NoError(t, erp.Execute(t.Context(), "CREATE TABLE parts (id bigint PRIMARY KEY); INSERT INTO parts VALUES (1), (2)"))
	mustRun(t, s, "load", "parts", "--source", erp.URL, "--source-table", "public.parts")
	assert.Contains(t, mustRun(t, s, "restore", "--from", repository, "--replace"), "parts was repaired or loaded after the backup")
	assert.Contains(t, mustRun(t, s, "lag", "--json"), "lacks a later repair or load")
}
