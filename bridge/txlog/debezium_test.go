//go:build integration

package txlog_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
	"lakegate/bridge/txlog"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack/stacktest"
)

// The shipped config must give the transaction topic one partition, however many the tables' topics get.
func TestRealDebeziumCountsTheEventsThatItSends(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	servers := stacktest.Get(t)
	at, err := site.New(servers, "", site.Unique())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, at.Close()) })
	erp, err := at.NewSource(ctx, "CREATE TABLE line (id int PRIMARY KEY); INSERT INTO line VALUES (1)")
	require.NoError(t, err)
	_, err = erp.Capture(ctx, servers.Connect, site.Connector{Tables: []string{"line"}, Settings: map[string]string{"topic.creation.default.partitions": "2"}})
	require.NoError(t, err)
	cluster, err := kafka.NewCluster(kafka.Config{Brokers: []string{servers.Kafka}})
	require.NoError(t, err)
	defer cluster.Close()

	topic := at.Prefix + "." + at.Schema + ".line"
	var events []change.Message
	awaitRecords := func(want int) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			decoder, records := debezium.NewDecoder(nil), 0
			events = nil
			err := cluster.Scan(ctx, topic, change.Cursor{}, func(record *change.Record) error {
				records++
				m, err := decoder.Decode(ctx, record)
				if err == nil && m.Tx.ID != "" {
					events = append(events, *m)
				}
				return err
			})
			assert.NoError(c, err)
			assert.Equal(c, want, records, erp.Failures(ctx))
		}, 2*time.Minute, 100*time.Millisecond)
	}
	awaitRecords(1)
	require.NoError(t, erp.Execute(ctx, "SET search_path = "+at.Schema+
		"; INSERT INTO line VALUES (2); UPDATE line SET id = 3 WHERE id = 1; DELETE FROM line WHERE id = 2; TRUNCATE line"))
	awaitRecords(8) // with a snapshot read and two tombstones
	var orders []int64
	for _, event := range events {
		orders = append(orders, event.Tx.Order)
		assert.Equal(t, events[0].Tx.ID, event.Tx.ID)
	}
	require.ElementsMatch(t, []int64{1, 2, 3, 4, 5}, orders)

	logs := txlog.New(cluster, nil)
	defer logs.Close()
	reader, err := logs.Read(ctx, topic, change.Cursor{}, time.Time{})
	require.NoError(t, err)
	defer reader.Close()
	var end *txlog.End
	for end == nil || end.ID != events[0].Tx.ID {
		end, err = reader.Next(ctx)
		require.NoError(t, err)
	}
	assert.EqualValues(t, len(orders), end.Count(events[0].Origin))
	assert.Equal(t, events[0].Time/1000*1000, end.Time)
}
