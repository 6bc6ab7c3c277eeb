package workload

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This file writes what provide.transaction.metadata adds, as Debezium's TransactionMonitor does.

var (
	boundaryKeySchema = `{"type":"struct","fields":[` + fields(false, "string id") +
		`],"optional":false,"name":"io.debezium.connector.common.TransactionMetadataKey","version":1}`
	boundarySchema = `{"type":"struct","fields":[` + fields(false, "string status", "string id") + "," + fields(true, "int64 event_count") +
		`,{"type":"array","items":{"type":"struct","fields":[` + fields(false, "string data_collection", "int64 event_count") +
		`],"optional":true,"name":"event.collection","version":1},"optional":true,"field":"data_collections"},` + fields(false, "int64 ts_ms") +
		`],"optional":false,"name":"io.debezium.connector.common.TransactionMetadataValue","version":1}`
)

// TransactionTopic is where BEGIN and END go. It must have one partition.
func (o *Oracle) TransactionTopic() string { return o.Prefix + ".transaction" }

// An order numbers an event within its transaction, from 1. A snapshot's read has none.
type order struct{ total, inTable int }

func (n order) next() order { return order{n.total + 1, n.inTable + 1} }

// numberEvents gives each of a transaction's events its order. A change of key is two events, and a tombstone is none.
func numberEvents(events []event) {
	total, counts := 0, map[string]int{}
	for i, e := range events {
		events[i].at.order = order{total, counts[e.Table.Name]}.next()
		sent := 1
		if e.MovesKey() {
			sent = 2
		}
		total += sent
		counts[e.Table.Name] += sent
	}
	if len(events) > 0 {
		events[len(events)-1].counts = counts
	}
}

// stream gives the records of some events. It may begin within a transaction, as after a restart: the connector then
// takes its counters from the stored offset, and sends no second BEGIN.
func (o *Oracle) stream(events []event, reselect func(e event, column int) any) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for _, e := range events {
			records := o.records(e, func(column int) any { return reselect(e, column) })
			if e.at.order.total == 1 && !o.NoMetadata {
				records = slices.Insert(records, 0, o.boundary("BEGIN", e.at, "null", "null"))
			}
			if e.counts != nil && !o.NoMetadata {
				records = append(records, o.end(e))
			}
			for _, record := range records {
				if !yield(record) {
					return
				}
			}
		}
	}
}

func (o *Oracle) end(last event) *kgo.Record {
	var total int
	var collections []string
	for _, table := range slices.Sorted(maps.Keys(last.counts)) {
		total += last.counts[table]
		collections = append(collections,
			fmt.Sprintf(`{"data_collection":"IFSPROD.%s","event_count":%d}`, strings.ToUpper(o.Schema+"."+table), last.counts[table]))
	}
	return o.boundary("END", last.at, fmt.Sprint(total), "["+strings.Join(collections, ",")+"]")
}

// boundary dates even an END by its transaction's start, as the LogMiner connector does.
func (o *Oracle) boundary(status string, at position, count, collections string) *kgo.Record {
	return &kgo.Record{
		Topic: o.TransactionTopic(),
		Key:   fmt.Appendf(nil, `{"schema":%s,"payload":{"id":"%016x"}}`, boundaryKeySchema, at.transaction),
		Value: fmt.Appendf(nil, `{"schema":%s,"payload":{"status":%q,"id":"%016x","event_count":%s,"data_collections":%s,"ts_ms":%d}}`,
			boundarySchema, status, at.transaction, count, collections, at.start.time.UnixMilli()),
	}
}

func (o *Oracle) appendTransaction(b []byte, at position) []byte {
	if o.NoMetadata || at.order.total == 0 {
		return append(b, "null"...)
	}
	return fmt.Appendf(b, `{"id":"%016x","total_order":%d,"data_collection_order":%d}`, at.transaction, at.order.total, at.order.inTable)
}
