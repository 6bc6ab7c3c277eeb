//go:build integration

package load_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/stack/stacktest"
)

func TestALoadEndsBeforeATransactionWhoseRestHasNotCome(t *testing.T) {
	t.Parallel()
	e := newERP(t, 500).withTrackA().withKafka().withTopic()
	ends := strings.TrimSuffix(e.topic, "erp.orders") + "transaction"
	stacktest.CreateTopic(t, ends, 1)
	// Counts are waived for what was sent as the load began, so these records are dated later.
	sent := time.Now().Add(time.Minute)
	insert := func(id, order int) *kgo.Record {
		value := envelope("c", 1<<60, sent.UnixMilli(), erpFields, fmt.Sprintf(`{"id":%d,"version":1,"note":"late"}`, id))
		value = strings.Replace(value, `"op":`, fmt.Sprintf(`"transaction":{"id":"7","data_collection_order":%d},"op":`, order), 1)
		return &kgo.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: []byte(value), Timestamp: sent}
	}
	end := `{"status":"END","id":"7","event_count":2,"data_collections":[{"data_collection":"erp.orders","event_count":2}],"ts_ms":1}`
	result := e.load(inRanges(func() {
		assert.NoError(t, e.producer.ProduceSync(t.Context(), insert(901, 1), &kgo.Record{Topic: ends, Value: []byte(end), Timestamp: sent}).FirstErr())
	}))
	require.Zero(t, result.Changes)
	e.requireRows(e.sourceRows())

	e.silently(`INSERT INTO erp.orders VALUES (901, 1, 'late'), (902, 1, 'late')`)
	require.NoError(t, e.producer.ProduceSync(t.Context(), insert(902, 2)).FirstErr())
	defer e.run()()
	e.awaitSourceRows()
}
