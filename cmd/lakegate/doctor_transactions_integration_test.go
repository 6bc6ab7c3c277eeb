//go:build integration

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/app/doctor"
)

// sentTransactions is a connector's topic for one table, and its transaction topic, with three transactions.
type sentTransactions struct {
	// partitions is 0 if there is no transaction topic.
	partitions           int32
	table, log           map[string]*string
	noMetadata, filtered bool
}

func (s sentTransactions) create(t *testing.T, client *kgo.Client, prefix string, at time.Time) {
	admin, table, log := kadm.NewClient(client), prefix+".erp.line", prefix+".transaction"
	_, err := admin.CreateTopic(t.Context(), 1, 1, s.table, table)
	require.NoError(t, err)
	if s.partitions > 0 {
		_, err = admin.CreateTopic(t.Context(), s.partitions, 1, s.log, log)
		require.NoError(t, err)
	}
	var records []*kgo.Record
	add := func(topic, format string, args ...any) {
		if topic == table || s.partitions > 0 {
			records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, len(records)), Value: fmt.Appendf(nil, format, args...), Timestamp: at})
		}
	}
	for id := 1; id <= 3; id++ {
		add(log, `{"status":"BEGIN","id":"%d:1","ts_ms":1}`, id)
		for order := 1; order <= 2 && (order == 1 || !s.filtered); order++ {
			block := fmt.Sprintf(`{"id":"%d:2","data_collection_order":%d}`, id, order)
			if s.noMetadata {
				block = "null"
			}
			add(table, `{"op":"c","after":{"id":1},"source":{"schema":"erp","table":"line"},"transaction":%s}`, block)
		}
		add(log, `{"status":"END","id":"%d:3","data_collections":[{"data_collection":"erp.line","event_count":2}],"ts_ms":1}`, id)
	}
	require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// kafkaTransactions needs a broker of its own, where the address secured has the user u.
func kafkaTransactions(t *testing.T, client *kgo.Client, address, secured string) {
	const check, group = "kafka/transactions", "groups: {books: {tables: [line]}}"
	compact := map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("604800000")}
	kept := func(millis string) map[string]*string { return map[string]*string{"retention.ms": &millis} }
	// All have one time, since one connector's table is checked against another's transaction topic.
	at := time.Now().Add(-time.Minute)
	for prefix, sent := range map[string]sentTransactions{
		"good": {partitions: 1}, "off": {noMetadata: true}, "flat": {partitions: 1, noMetadata: true}, "renamed": {}, "split": {partitions: 3},
		"brief": {partitions: 1, table: kept("604800000"), log: kept("172800000")}, "filtered": {partitions: 1, filtered: true},
		"compacted": {partitions: 1, table: compact, log: compact},
	} {
		sent.create(t, client, prefix, at)
	}
	w := newStackWorkdir(t)
	runDoctor := func(prefixes, more string) findings {
		return w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: '(%s)\\..*'}\n%s", address, prefixes, more))
	}
	faulty := func() findings { return runDoctor("off|flat|renamed|split|brief|filtered|compacted", "") }
	eventuallyHas(t, faulty, doctor.Warning, check, "split.transaction has 3 partitions").
		has(doctor.Warning, check, "off.erp.line have no transaction metadata: lakegate takes a pause").
		has(doctor.Warning, check, "flat.erp.line have no transaction metadata").
		has(doctor.Warning, check, "there is no transaction topic renamed.transaction").
		has(doctor.Warning, check, "brief.transaction drops records after 2 days").
		has(doctor.Warning, check, "are in filtered.erp.line (2 of 4)").
		has(doctor.Warning, check, "Kafka compacts compacted.erp.line").
		has(doctor.Warning, check, "Kafka compacts the transaction topic compacted.transaction")
	runDoctor("good", group).healthy().has(doctor.OK, check, "1 table").has(doctor.OK, "kafka/topics", "1 matching topic")
	runDoctor("off", group).has(doctor.Failed, check, "no new cut of the group books")
	runDoctor("off", "groups: {books: {tables: [line], allow_incomplete: true}}").has(doctor.Warning, check, "no transaction metadata")
	runDoctor("filtered", "tables: {line: {whole_transactions: false}}").healthy()
	w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: renamed.erp.line, transaction_topic: good.transaction}", address)).healthy()

	for _, grant := range []struct {
		topic     string
		operation kadm.ACLOperation
	}{{"good.transaction", kadm.OpDescribe}, {"good.erp.line", kadm.OpRead}} {
		_, err := kadm.NewClient(client).CreateACLs(t.Context(),
			kadm.NewACLs().Topics(grant.topic).Allow("User:u").Operations(grant.operation).ResourcePatternType(kadm.ACLPatternLiteral))
		require.NoError(t, err)
	}
	eventuallyHas(t, func() findings {
		return w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: good.erp.line, sasl: {mechanism: PLAIN, user: u, password: right}}", secured))
	}, doctor.Warning, check, "may not read the transaction topic good.transaction")
}
