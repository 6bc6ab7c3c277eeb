//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
)

var oracleSeed = flag.Uint64("oracle.seed", 1, "the seed of TestOracleSessions")

// An oracleRun has two bridges on the same topics: one with Track A, silver and history, and one whose silver Trino makes.
type oracleRun struct {
	*testing.T
	native, onTrino *site.Site

	random    *rand.Rand
	database  *workload.Database
	connector *workload.Connector
	kafka     *kgo.Client
	sent      []*kgo.Record
}

// Concurrent sessions shift and swap keys, roll back to savepoints and alter their tables, while the connector and
// lakegate both restart. The database's own tables say what every copy must hold.
func TestOracleSessions(t *testing.T) {
	t.Parallel()
	orders, costs, traits := workload.Orders.Name, workload.Costs.Name, workload.PartTraits.Name
	r := newOracleRun(t, workload.Orders, workload.Costs, workload.PartTraits)
	d := r.database

	d.Run(100)
	r.send(r.connector.InitialSnapshot())
	r.work(3)
	r.requireCopy("Track A", r.native, r.native.TrackATable, orders, costs, traits)
	r.requireCopy("the Trino engine", r.onTrino, r.onTrino.SilverTable, orders, costs) // so that MERGE does the rest

	d.DropColumn(orders, "note_text")
	d.WidenColumn(orders, "customer_no")
	r.work(2)
	restart(t, r.native)
	// If the new column of that name overtook the drop in another partition, the table would be unconfirmed.
	r.requireNativeCopies(orders)
	r.requireCopy("the Trino engine", r.onTrino, r.onTrino.SilverTable, orders)
	d.AddColumn(orders, "note_text", "")
	d.AddColumn(costs, "approver", "")
	r.work(2)
	r.send(r.connector.IncrementalSnapshot(orders))
	d.AddColumn(traits, "origin", "PL")
	r.work(1)
	r.requireEveryShape()

	r.requireNativeCopies(orders, costs)
	r.requireCopy("the Trino engine", r.onTrino, r.onTrino.SilverTable, orders, costs)
	for _, table := range []string{orders, costs} {
		r.requireVerdict(table, "ok")
	}

	// No event tells the default to the rows that were there before.
	r.requireVerdict(traits, "unconfirmed", "origin", "default")
	d.CommitAll()
	r.send(r.connector.IncrementalSnapshot(traits))

	r.requireRebuild(orders, costs, traits)
	r.requireVerdict(traits, "ok")
}

func newOracleRun(t *testing.T, tables ...*workload.Table) *oracleRun {
	t.Helper()
	r := &oracleRun{T: t, native: newSite(t), onTrino: newSite(t), random: rand.New(rand.NewPCG(*oracleSeed, 0))}
	r.database = workload.NewDatabase(*oracleSeed, 80, tables...)
	r.connector = &workload.Connector{Oracle: workload.Oracle{Prefix: r.native.Prefix, Schema: r.native.Schema}, Database: r.database}
	var err error
	r.kafka, err = r.native.Kafka()
	require.NoError(t, err)
	t.Cleanup(r.kafka.Close)
	require.NoError(t, r.native.CreateTopic(t.Context(), r.connector.TransactionTopic(), 1))
	for _, table := range tables {
		require.NoError(t, r.native.CreateTopic(t.Context(), r.connector.Topic(table), 3))
	}

	require.NoError(t, r.native.Configure(site.Map{"defaults": site.Map{"interval": "1s", "history": true}}))
	require.NoError(t, r.onTrino.Configure(site.Map{
		"kafka":    site.Map{"topics": r.native.Prefix + `\.\w+\.(ORDERS_TAB|CFT_COST_HEAVY)`},
		"trino":    site.Map{"url": r.onTrino.Stack.Trino},
		"defaults": site.Map{"interval": "5s", "engine": "trino", "tracks": []string{"b"}},
	}))
	restart(t, r.native)
	restart(t, r.onTrino)
	return r
}

func (r *oracleRun) send(records []*kgo.Record) {
	r.Helper()
	require.NoError(r, r.kafka.ProduceSync(r.Context(), records...).FirstErr())
	r.sent = append(r.sent, records...)
}

// work ends each round with a crash of the connector. Its last records never reach Kafka, so the stream may break off
// between the delete and create of a key change, and it starts again from further back.
func (r *oracleRun) work(rounds int) {
	r.Helper()
	for range rounds {
		r.database.Run(400)
		records, lost := r.connector.Poll(), r.random.IntN(20)
		r.send(records[:len(records)-lost])
		r.connector.Restart(lost + r.random.IntN(60))
		r.database.Run(100)
		r.send(r.connector.Poll())
	}
}

// requireEveryShape reads from the records that the hard cases were in them.
func (r *oracleRun) requireEveryShape() {
	r.Helper()
	shapes := map[string]int{"a rollback to a savepoint": r.database.Undone, "an insert that waited": r.database.Waited}
	seen, live, scn := map[string]bool{}, map[string]bool{}, map[string]int64{}
	for _, record := range r.sent {
		if record.Value == nil || record.Topic == r.connector.TransactionTopic() {
			continue
		}
		var value struct {
			Payload struct {
				Op     string
				After  json.RawMessage
				Source struct {
					SCN   int64 `json:",string"`
					TxID  string
					TxSeq int
				}
			}
		}
		require.NoError(r, json.Unmarshal(record.Value, &value))
		e, key := value.Payload, string(record.Key)
		id := fmt.Sprint(key, e.Op, e.Source)
		if seen[id] {
			shapes["a replay"]++
			continue
		}
		if e.Source.SCN < scn[key] {
			shapes["a key's SCN that falls"]++
		}
		if e.Op == "c" && live[key] {
			shapes["a create on a key that another row has yet to leave"]++
		}
		if strings.Contains(string(e.After), "__debezium_unavailable_value") {
			shapes["an unavailable LOB in "+e.Op]++
		}
		seen[id], live[key], scn[key] = true, e.Op != "d", e.Source.SCN
	}
	r.Log(len(r.sent), "records:", shapes)
	require.Len(r, shapes, 7)
	for shape, n := range shapes {
		require.Positive(r, n, shape)
	}
}

func (r *oracleRun) requireCopy(name string, s *site.Site, read site.Reader, tables ...string) {
	r.Helper()
	for _, table := range tables {
		shape, rows := r.database.Table(table)
		require.NoError(r, s.AwaitRows(r.Context(), read, table, shape.Names(), site.RowsOf(rows)), name)
	}
}

func (r *oracleRun) requireNativeCopies(tables ...string) {
	r.Helper()
	r.requireCopy("Track A", r.native, r.native.TrackATable, tables...)
	r.requireCopy("silver", r.native, r.native.SilverTable, tables...)
	r.requireCopy("history", r.native, r.native.HistoryTable, tables...)
}

// requireVerdict waits until `lakegate verify` gives the verdict, in a report that has the words.
func (r *oracleRun) requireVerdict(table, verdict string, words ...string) {
	r.Helper()
	require.NoError(r, r.native.Await(r.Context(), func(ctx context.Context) error {
		report, err := r.native.Lakegate(ctx, nil, "verify", table, "-c", r.native.Config())
		lacks := func(word string) bool { return !strings.Contains(report, word) }
		if (err == nil) != (verdict == "ok") || lacks(table+": "+verdict) || slices.ContainsFunc(words, lacks) {
			return fmt.Errorf("verify should find %s %s, and says: %s%w", table, verdict, report, err)
		}
		return nil
	}))
}

// requireRebuild takes away silver, history and the key index, so that bronze alone says what they hold.
func (r *oracleRun) requireRebuild(tables ...string) {
	r.Helper()
	s := r.native
	r.requireNativeCopies(tables...)
	s.Kill()
	require.NoError(r, s.Stack.IcebergCatalog.Execute(r.Context(), "DELETE FROM iceberg_tables WHERE table_namespace = $1", s.Silver))
	require.NoError(r, os.RemoveAll(filepath.Join(s.Dir, "data")))
	_, err := s.SilverTable(r.Context(), tables[0], []string{"1"})
	require.ErrorContains(r, err, "does not exist")
	restart(r.T, s)
	r.requireCopy("rebuilt silver", s, s.SilverTable, tables...)
	r.requireCopy("rebuilt history", s, s.HistoryTable, tables...)
}
