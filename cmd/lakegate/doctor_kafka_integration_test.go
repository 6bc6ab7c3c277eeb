//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/app/doctor"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/stack/stacktest"
)

func kafkaClient(t *testing.T, broker string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// eventuallyHas expects what has does, once the broker has taken in a change.
func eventuallyHas(t *testing.T, runDoctor func() findings, status doctor.Status, check, text string) (d findings) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(100 * time.Millisecond) {
		d = runDoctor()
		if d.shows(status, check, text) {
			break
		}
	}
	return d.has(status, check, text)
}

func TestDoctorChecksKafka(t *testing.T) {
	t.Parallel()
	secured, misadvertised, nowhere := stacktest.Address(t), stacktest.Address(t), stacktest.Address(t)
	options := stack.KafkaOptions{Dir: t.TempDir(), Addr: stacktest.Address(t), Listeners: []string{"SASL_PLAINTEXT://" + secured, "OUTSIDE://" + misadvertised}}
	options.Config = map[string]string{
		"advertised.listeners":           fmt.Sprintf("PLAINTEXT://%s,SASL_PLAINTEXT://%s,OUTSIDE://%s", options.Addr, secured, nowhere),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
		"sasl.enabled.mechanisms":                             "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_u="right";`,
		// Records that are overdue must still be there when the test looks.
		"log.initial.task.delay.ms": "3600000",
	}
	broker, err := stacktest.Get(t).StartKafka(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(broker.Kill)
	client := kafkaClient(t, options.Addr)
	t.Run("retention", func(t *testing.T) { kafkaRetention(t, client, options.Addr) })
	t.Run("rights", func(t *testing.T) { kafkaRights(t, kadm.NewClient(client), secured) })
	t.Run("transactions", func(t *testing.T) { kafkaTransactions(t, client, options.Addr, secured) })

	w := newStackWorkdir(t)
	w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: x}", misadvertised)).has(doctor.Failed, "kafka/port", "advertised.listeners")
	w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q, %q], topics: absent}", nowhere, options.Addr)).
		has(doctor.Warning, "kafka/port", nowhere).has(doctor.Warning, "kafka/topics", "no topic matches absent")
}

func TestDoctorNamesTheTopicsThatAPatternJustMisses(t *testing.T) {
	t.Parallel()
	w, topic := newStackWorkdir(t), stacktest.Topic(t, 1)
	for _, pattern := range []string{strings.ToUpper(topic), topic[:len(topic)-1]} {
		w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: %q}", stacktest.Get(t).Kafka, pattern)).has(doctor.Warning, "kafka/topics", topic)
	}
}

func kafkaRights(t *testing.T, admin *kadm.Client, address string) {
	w, password := newStackWorkdir(t), wrongSecret
	runDoctor := func() findings {
		return w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: guarded, sasl: {mechanism: PLAIN, user: u, password: %s}}", address, password))
	}
	allow := func(acl *kadm.ACLBuilder, operation kadm.ACLOperation) {
		_, err := admin.CreateACLs(t.Context(), acl.Allow("User:u").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral))
		require.NoError(t, err)
	}
	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "guarded")
	require.NoError(t, err)
	runDoctor().has(doctor.Failed, "kafka/login", "SASL_AUTHENTICATION_FAILED")
	password = "right"
	runDoctor().has(doctor.Warning, "kafka/topics", "allow the login to describe").has(doctor.Failed, "kafka/group", "GROUP_AUTHORIZATION_FAILED")
	allow(kadm.NewACLs().Topics("guarded").Groups("lakegate"), kadm.OpDescribe)
	eventuallyHas(t, runDoctor, doctor.Failed, "kafka/topics", "may not read guarded").has(doctor.Failed, "kafka/group", "GROUP_AUTHORIZATION_FAILED")
	allow(kadm.NewACLs().Topics("guarded").Groups("lakegate"), kadm.OpRead)
	eventuallyHas(t, runDoctor, doctor.Warning, "kafka/retention", "DescribeConfigs")
	allow(kadm.NewACLs().Topics("guarded"), kadm.OpDescribeConfigs)
	eventuallyHas(t, runDoctor, doctor.OK, "kafka/retention", "").healthy()
}

func kafkaRetention(t *testing.T, client *kgo.Client, address string) {
	const day = 24 * time.Hour
	ctx, admin := t.Context(), kadm.NewClient(client)
	kept := func(key string, length time.Duration) map[string]*string {
		return map[string]*string{key: new(fmt.Sprint(length.Milliseconds()))}
	}
	compacted := kept("delete.retention.ms", 2*day)
	compacted["cleanup.policy"] = new("compact")
	var offsets, starts kadm.Offsets
	// Each topic has ten records of three days' age.
	for topic, c := range map[string]struct {
		settings    map[string]*string
		start, read int64
	}{
		"r.fine": {kept("retention.ms", 7*day), 0, 4}, "r.read": {kept("retention.ms", 2*day), 0, 10},
		"r.near": {kept("retention.ms", 5*day), 0, 4}, "r.overdue": {kept("retention.ms", 2*day), 0, 4},
		"r.short": {kept("retention.ms", 6*time.Hour), 0, 10}, "r.lost": {nil, 7, 4}, "r.compacted": {compacted, 0, 4},
		"r.sized": {map[string]*string{"retention.bytes": new("1000000")}, 3, 4},
	} {
		_, err := admin.CreateTopic(ctx, 1, 1, c.settings, topic)
		require.NoError(t, err)
		var records []*kgo.Record
		for range 10 {
			records = append(records, &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("{}"), Timestamp: time.Now().Add(-3 * day)})
		}
		require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
		offsets.Add(kadm.Offset{Topic: topic, At: c.read, LeaderEpoch: -1})
		if c.start > 0 {
			starts.Add(kadm.Offset{Topic: topic, At: c.start})
		}
	}
	require.NoError(t, admin.CommitAllOffsets(ctx, "behind", offsets))
	_, err := admin.DeleteRecords(ctx, starts)
	require.NoError(t, err)

	w := newStackWorkdir(t)
	runDoctor := func(topics string) findings {
		return w.runDoctor(fmt.Sprintf("kafka: {brokers: [%q], topics: '%s', group: behind}", address, topics))
	}
	runDoctor("r.(fine|read)").healthy()
	eventuallyHas(t, func() findings { return runDoctor(`r\..*`) }, doctor.Failed, "kafka/retention", "in r.compacted (3 days behind, kept for 2 days), r.overdue (3 days behind, kept for 2 days)\n").
		has(doctor.Failed, "kafka/retention", "dropped unread records of r.lost (3 records)\n").
		has(doctor.Warning, "kafka/retention", "of r.near (3 days behind, kept for 5 days), r.sized (by retention.bytes)\n").
		has(doctor.Warning, "kafka/retention", "of r.short (6 hours)\n")
}
