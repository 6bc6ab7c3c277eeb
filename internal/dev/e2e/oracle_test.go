//go:build integration

package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/workload"
)

// Oracle's events cross three partitions, with a truncate, a malformed record, and the replay that follows a
// restart of the connector.
func TestOracleStream(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t)
	tables := []*workload.Table{workload.Orders, workload.PartTraits, workload.Costs}
	source, oracle := workload.New(2, tables...), &workload.Oracle{Prefix: s.Prefix, Schema: s.Schema}
	kafka, err := s.Kafka()
	require.NoError(t, err)
	defer kafka.Close()

	send := func(records ...*kgo.Record) {
		for i, r := range records {
			records[i] = &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers}
		}
		require.NoError(t, kafka.ProduceSync(ctx, records...).FirstErr())
	}
	transactions := func(n int) (records []*kgo.Record) {
		for range n {
			records = append(records, oracle.Commit(source.Transaction())...)
		}
		return records
	}
	requireRows := func(read site.Reader) {
		for _, table := range tables {
			require.NoError(t, s.AwaitRows(ctx, read, table.Name, table.Names(), site.RowsOf(source.Rows(table))))
		}
	}

	require.NoError(t, s.Configure(site.Map{
		"defaults": site.Map{"interval": "1s"},
		"tables":   site.Map{workload.Costs.Name: site.Map{"history": true}},
	}))
	restart(t, s)
	require.NoError(t, s.CreateTopic(ctx, oracle.TransactionTopic(), 1))
	for _, table := range tables { // found while lakegate runs
		require.NoError(t, s.CreateTopic(ctx, oracle.Topic(table), 3))
		source.Fill(table, 300)
		send(oracle.Snapshot(table, source.Rows(table))...)
	}
	send(transactions(100)...)
	requireRows(s.TrackATable)

	replayed := transactions(100)
	replayed = append(replayed, oracle.Commit([]workload.Change{source.Truncate(workload.PartTraits)})...)
	replayed = append(replayed, transactions(100)...)
	send(replayed...)
	send(&kgo.Record{Topic: oracle.Topic(workload.Orders), Value: []byte(`{"op": "c", "after": {"ORDER_NO": `)})
	restart(t, s)
	send(replayed[17:]...)
	send(transactions(50)...)

	requireRows(s.TrackATable)
	requireRows(s.SilverTable)
	requireOnceInBronze(t, s, workload.Orders.Name, oracle.Topic(workload.Orders), 1)
	requireOnceInBronze(t, s, workload.PartTraits.Name, oracle.Topic(workload.PartTraits), 0)

	current := func(ctx context.Context, table string, _ []string) (site.Rows, error) {
		return s.Trino(ctx, fmt.Sprintf("SELECT cost_id, part_no, total_cost, valid_until, calculation FROM lake.%s.%s_history WHERE __valid_to IS NULL", s.Silver, table))
	}
	require.NoError(t, s.AwaitRows(ctx, current, workload.Costs.Name, nil, site.RowsOf(source.Rows(workload.Costs))))

	quarantine, err := s.Lakegate(ctx, nil, "dump", workload.Orders.Name, "--layer", "quarantine", "-c", s.Config())
	require.NoError(t, err)
	assert.Regexp(t, `^[^\n]*JSON[^\n]*\n$`, quarantine, "one record, with its reason")
}
