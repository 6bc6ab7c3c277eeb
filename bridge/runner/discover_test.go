//go:build integration

package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/internal/dev/stack/stacktest"
)

// The row shows whether the topic was read on.
func TestATransactionTopicIsNotSearchedForARow(t *testing.T) {
	t.Parallel()
	broker := stacktest.Get(t).Kafka
	cluster, err := kafka.NewCluster(kafka.Config{Brokers: []string{broker}})
	require.NoError(t, err)
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ManualFlushing())
	require.NoError(t, err)
	defer producer.Close()
	for suffix, want := range map[string]string{".transaction": "", ".everything": "line"} {
		topic := stacktest.Name("test") + suffix
		stacktest.CreateTopic(t, topic, 1)
		sent := kgo.AbortingFirstErrPromise(producer)
		for _, value := range []string{`{"status":"BEGIN","id":"7:1","event_count":null,"data_collections":null}`, `{"op":"c","after":{"id":1},"source":{"table":"line"}}`} {
			producer.Produce(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}, sent.Promise())
		}
		require.NoError(t, producer.Flush(t.Context())) // as one batch, which one fetch brings
		require.NoError(t, sent.Err())

		ctx, rowless := context.WithCancel(t.Context())
		source, err := readSource(ctx, cluster, debezium.NewDecoder(nil), topic, progress.NewRecorder(t.TempDir(), topic, progress.Source), rowless)
		rowless()
		require.Equal(t, want, source.Table, err)
		if want == "" {
			require.ErrorIs(t, err, context.Canceled)
		}
	}
}
