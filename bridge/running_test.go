//go:build integration || system

package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner"
	"lakegate/internal/app/monitor/lag"
	"lakegate/internal/dev/stack/stacktest"
)

// This file has what tests of a running bridge need.

// broker is a test's topics, all of which begin with its prefix.
type broker struct {
	t      *testing.T
	addr   string
	prefix string
	admin  *kadm.Client
	plain  *kgo.Client
}

func newBroker(t *testing.T, addr string) *broker {
	b := &broker{t: t, addr: addr, prefix: stacktest.Name("test") + ".ifs."}
	b.plain = b.producer()
	b.admin = kadm.NewClient(b.plain)
	return b
}

func (b *broker) producer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(100*time.Millisecond))...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) create(topic string, partitions int32) {
	if b.addr == stacktest.Get(b.t).Kafka {
		stacktest.CreateTopic(b.t, b.prefix+topic, partitions)
		return
	}
	_, err := b.admin.CreateTopic(b.t.Context(), partitions, 1, nil, b.prefix+topic)
	require.NoError(b.t, err)
}

// send produces steps to the topic of a table's name, and applies them to the model if there is one.
func (b *broker) send(client *kgo.Client, table string, m *model, steps []step) {
	var records []*kgo.Record
	for _, s := range steps {
		records = append(records, &kgo.Record{Topic: b.prefix + table, Partition: int32(s.partition), Key: []byte(s.key()), Value: s.value("oracle", table)})
		if m != nil {
			m.apply(s)
		}
	}
	require.NoError(b.t, client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// sendRow produces one value under a key.
func (b *broker) sendRow(topic string, id int, value string) {
	record := &kgo.Record{Topic: b.prefix + topic, Key: []byte(step{id: id}.key()), Value: []byte(value)}
	require.NoError(b.t, b.producer().ProduceSync(b.t.Context(), record).FirstErr())
}

func (s *site) following(b *broker) *site {
	s.config.Kafka = kafka.Config{Brokers: []string{b.addr}, Topics: regexp.QuoteMeta(b.prefix) + ".*", Group: stacktest.Name("group")}
	s.config.Defaults = bridge.Policy{Interval: 200 * time.Millisecond, History: new(true)}
	return s
}

// replica is a second installation with the same tables and a data folder of its own.
func (s *site) replica() *site {
	other := *s
	other.options.DataDir = s.t.TempDir()
	return &other
}

// run starts a bridge, and gives the function that stops it.
func (s *site) run() (stop func()) {
	b, err := bridge.New(s.config, s.options)
	require.NoError(s.t, err)
	b.Limits.Idle, b.Limits.Step.Quiet = 700*time.Millisecond, 100*time.Millisecond
	s.adjust(b)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- runner.Run(ctx, b) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(s.t, <-ended)
		b.Close()
	})
	s.t.Cleanup(stop)
	return stop
}

// await returns once check gives nil. The time limit is no measure of speed: it only ends a test that hangs.
func (s *site) await(check func() error) {
	s.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			s.t.Fatalf("%v\n%+v", err, s.report())
		}
		time.Sleep(300 * time.Millisecond)
	}
}

func (s *site) awaitModel(m *model, table string) {
	s.t.Helper()
	s.await(func() error { return m.compare(s, table) })
}

func (s *site) awaitRows(table string, layer progress.Layer, column string, want ...string) {
	s.t.Helper()
	s.await(func() error {
		rows, err := s.tryDump(table, layer)
		if got := cells(rows, column); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s of %s has %v and not %v", layer, table, got, want)
		}
		return err
	})
}

func (s *site) report() []lag.Table {
	m, err := lag.Read(lag.Input{DataDir: s.options.DataDir, Now: time.Now()}, lag.Options{})
	require.NoError(s.t, err)
	return m.Tables
}

func (s *site) status(table string) lag.Table {
	for _, row := range s.report() {
		if row.Table == table || strings.HasSuffix(row.Table, "."+table+")") {
			return row
		}
	}
	return lag.Table{}
}

// awaitHealth waits until the report has no problem at all. A random stream may leave its table unconfirmed.
func (s *site) awaitHealth() {
	s.t.Helper()
	s.await(func() error {
		report := s.report()
		if len(report) == 0 || slices.ContainsFunc(report, func(row lag.Table) bool { return row.State != "ok" && row.State != "unconfirmed" }) {
			return errors.New("not all is well")
		}
		return nil
	})
}

// awaitProblem waits until the report says that a layer of a table has a problem with the given words.
func (s *site) awaitProblem(table string, layer progress.Layer, words string) (found lag.Problem) {
	s.t.Helper()
	s.await(func() error {
		for _, found = range s.status(table).Problems {
			if found.Layer == layer && strings.Contains(found.Message, words) {
				return nil
			}
		}
		return fmt.Errorf("no problem of %s mentions %q", layer, words)
	})
	return found
}

func calmStream(seed uint64, partitions int) *stream {
	random := newStream(seed, 40, partitions)
	random.calm = true
	return random
}

func (s *site) nameReplica(instance string) {
	r, err := datadir.LoadReplica(s.options.DataDir)
	require.NoError(s.t, err)
	r.Instance = instance
	require.NoError(s.t, r.Save(s.options.DataDir))
}

// rivalOf finds a replica's name that wins some of the topics from the given one, but not all.
func (b *broker) rivalOf(instance string, tables map[string]*model) string {
	for n := 0; ; n++ {
		rival, won := fmt.Sprint("rival", n), 0
		for table := range tables {
			if kafka.Affinity(rival, b.prefix+table) > kafka.Affinity(instance, b.prefix+table) {
				won++
			}
		}
		if won > 0 && won < len(tables) {
			return rival
		}
	}
}

func (s *site) topics() []string {
	r, err := datadir.LoadReplica(s.options.DataDir)
	require.NoError(s.t, err)
	return slices.Collect(maps.Keys(r.Topics))
}

func (s *site) lagReport() lag.Report {
	m, err := lag.Local(s.t.Context(), s.options.DataDir, s.config.Kafka, lag.Options{})
	require.NoError(s.t, err)
	m.Finish(lag.Options{})
	return m
}
