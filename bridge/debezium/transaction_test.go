package debezium

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"

	"lakegate/bridge/change"
)

func TestAnEventNamesItsTransaction(t *testing.T) {
	event := func(op, block string) *change.Record {
		return recordOf("", `{"after":{"id":1},"source":{},"transaction":`+block+`,"op":"`+op+`"}`)
	}
	block := func(id string) string { return `{"id":"` + id + `","total_order":9,"data_collection_order":2}` }
	const gtid = "39ca6793-0516-11f2-9037-02fc00000001:77"
	d := NewDecoder(nil)
	for _, c := range []struct {
		name   string
		record *change.Record
		id     string
	}{
		{"PostgreSQL", event("c", block("771:25748144")), "771"},
		{"no metadata", event("c", "null"), ""},
		{"MySQL", event("c", block(gtid)), gtid},
		{"SQL Server", event("u", block("00000025:00000108:0025")), "00000025:00000108:0025"},
		{"Oracle's truncate", event("t", block("0300120056030000")), "0300120056030000"},
		{"a snapshot read", event("r", block("771:1")), ""},
		{"a tombstone", recordOf("1", "<nil>"), ""},
		{"flattened", recordOf("", `{"id":1,"__op":"c","__transaction_id":"8:9","__transaction_data_collection_order":2}`), "8"},
		{"flattened, by short names", recordOf("", `{"id":1,"__id":"7:9","__data_collection_order":2}`), "7"},
		{"flattened, in headers", recordOf("", `{"id":1}`, "__transaction_id", "6:9", "__transaction_data_collection_order", "2"), "6"},
		{"flattened, with no order", recordOf("", `{"id":1,"__transaction_id":"8:9"}`), ""},
		{"a column named transaction", recordOf("", `{"id":1,"transaction":`+block("5")+`}`), ""},
	} {
		m, err := d.Decode(t.Context(), c.record)
		require.NoError(t, err, c.name)
		want := change.Transaction{}
		if c.id != "" {
			want = change.Transaction{ID: c.id, Order: 2}
		}
		assert.Equal(t, want, m.Tx, c.name)
	}
}

const endValue = `{"status":"END","id":"771:25748200","event_count":3,"data_collections":[` +
	`{"data_collection":"erp.head","event_count":1},{"data_collection":"erp.line","event_count":2}],"ts_ms":1700}`

var decodedEnd = &Boundary{End: true, ID: "771", Millis: 1700, Tables: []TableCount{{"erp.head", 1}, {"erp.line", 2}}}

func TestBoundaries(t *testing.T) {
	d := NewDecoder(nil)
	const schema = `{"type":"struct","fields":[{"type":"string","field":"status"},{"type":"array","field":"data_collections",` +
		`"items":{"type":"struct","fields":[{"type":"string","field":"data_collection"}]}}]}`
	for _, value := range []string{endValue, wrap(schema, endValue), wrap(schema, endValue)} {
		b, err := d.Boundary(t.Context(), recordOf("", value))
		require.NoError(t, err)
		assert.Equal(t, decodedEnd, b)
	}
	b, err := d.Boundary(t.Context(), recordOf("", `{"status":"BEGIN","id":"772:9","event_count":null,"data_collections":null,"ts_ms":5}`))
	require.NoError(t, err)
	assert.Equal(t, &Boundary{ID: "772", Millis: 5, Tables: []TableCount{}}, b)

	others := []string{"<nil>", "null", "[]", `{"status":"OPEN","id":"1"}`, `{"status":"END"}`, `{"status":"END","id":"1","data_collections":[1]}`}
	for cut := range len(endValue) {
		others = append(others, endValue[:cut])
	}
	for _, value := range others {
		_, err := d.Boundary(t.Context(), recordOf("", value))
		assert.ErrorAs(t, err, new(change.Reject), value)
	}
}

func TestTransactionMetadataInAvro(t *testing.T) {
	record := func(name, fields string) string {
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields)
	}
	field := func(name, typ string) string { return fmt.Sprintf(`{"name":%q,"type":%s},`, name, typ) }
	const count, millis = `{"name":"event_count","type":"long"}`, `{"name":"ts_ms","type":"long"}`
	schemas := []string{
		record("Value", field("status", `"string"`)+field("id", `"string"`)+
			field("data_collections", `["null",{"type":"array","items":`+record("collection", field("data_collection", `"string"`)+count)+`}]`)+millis),
		record("Envelope", field("after", record("Row", count))+field("op", `"string"`)+
			field("transaction", `["null",`+record("block", field("id", `"string"`)+`{"name":"data_collection_order","type":"long"}`)+`]`)+millis),
	}
	type object = map[string]any
	values := []object{
		{"status": "END", "id": "771:25748200", "ts_ms": int64(1700), "data_collections": []any{
			object{"data_collection": "erp.head", "event_count": int64(1)}, object{"data_collection": "erp.line", "event_count": int64(2)},
		}},
		{"after": object{"event_count": int64(1)}, "op": "c", "ts_ms": int64(1), "transaction": object{"id": "771:5", "data_collection_order": int64(2)}},
	}
	registry, records := &Registry{answers: map[schemaID]answer{}}, []*change.Record{}
	for i, schema := range schemas {
		typ, err := avroNames{}.parse(schema)
		require.NoError(t, err)
		registry.answers[schemaID{kind: framedID, n: uint64(i + 1)}] = answer{schema: typ}
		writer, err := avro.Parse(schema)
		require.NoError(t, err)
		body, err := writer.Encode(values[i])
		require.NoError(t, err)
		records = append(records, &change.Record{Value: framed(uint32(i+1), body)})
	}
	d := NewDecoder(registry)
	b, err := d.Boundary(t.Context(), records[0])
	require.NoError(t, err)
	assert.Equal(t, decodedEnd, b)
	m, err := d.Decode(t.Context(), records[1])
	require.NoError(t, err)
	assert.Equal(t, change.Transaction{ID: "771", Order: 2}, m.Tx)
}
