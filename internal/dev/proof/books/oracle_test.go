//go:build integration

package books

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/internal/dev/workload"
)

// A generator is Oracle with its connector.
type generator struct {
	*run
	oracle  *workload.Oracle
	kafka   *kgo.Client
	outcome kgo.FirstErrPromise

	// mu is held while the connector sends.
	mu sync.Mutex
	// log has every transaction, for replays.
	log []iter.Seq[*kgo.Record]
	// last is the clerk of the last transaction, and lastAt its commit time.
	last   int
	lastAt time.Time
	// held has the records that wait in the producer for the stalled topic.
	stalled string
	held    []*kgo.Record
}

func newGenerator(r *run, opening []workload.Change) source {
	g := &generator{run: r, oracle: &workload.Oracle{Prefix: r.site.Prefix, Schema: r.site.Schema}}
	g.oracle.Clock = func() time.Time { return g.lastAt }
	g.lastAt = time.Now()
	var err error
	g.kafka, err = r.site.Kafka()
	require.NoError(r, err)
	r.Cleanup(g.kafka.Close)
	require.NoError(r, r.site.CreateTopic(r.Context(), g.oracle.TransactionTopic(), 1))
	r.createTopics(g)
	for _, table := range allTables {
		var rows []workload.Row
		for _, c := range opening {
			if c.Table == table {
				rows = append(rows, c.After)
			}
		}
		require.NoError(r, g.kafka.ProduceSync(r.Context(), g.oracle.Snapshot(table, rows)...).FirstErr())
	}
	return g
}

func (g *generator) topic(t *workload.Table) string { return g.oracle.Topic(t) }

func (g *generator) commit(_ context.Context, clerk int, changes []workload.Change) error {
	return g.ledger.commit(changes, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.sendAll(g.append(clerk, changes))
		return nil
	})
}

// append gives every fourth transaction the SCN of another clerk's, if they fall in one second.
func (g *generator) append(clerk int, changes []workload.Change) iter.Seq[*kgo.Record] {
	now := time.Now().Truncate(time.Second)
	if len(g.log)%4 == 3 && clerk != g.last && now.Equal(g.lastAt) {
		g.oracle.Tie()
	}
	g.last, g.lastAt = clerk, now
	g.log = append(g.log, g.oracle.Stream(changes))
	return g.log[len(g.log)-1]
}

func (g *generator) sendAll(records iter.Seq[*kgo.Record]) {
	for record := range records {
		g.send(record)
	}
}

func (g *generator) send(record *kgo.Record) {
	if record.Timestamp.IsZero() {
		record.Timestamp = time.Now()
	}
	if record.Topic == g.stalled {
		g.held = append(g.held, record)
		return
	}
	g.kafka.Produce(g.Context(), record, g.outcome.Promise())
}

// replay is a restart at an offset that lies some records into a transaction.
func (g *generator) replay(transaction, records int) {
	for record := range g.log[transaction] {
		records--
		if records < 0 {
			g.send(record)
		}
	}
	for _, later := range g.log[transaction+1:] {
		g.sendAll(later)
	}
	require.NoError(g, g.outcome.Err())
}

// stall keeps the topic's records in the producer. Half of them get through at last, and then the connector dies
// with the rest, so that its replay repeats a longer part of the other topics than of this one.
func (g *generator) stall(t *workload.Table) (waiting func() int64, release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stalled = g.topic(t)
	stored := len(g.log) - 1
	waiting = func() int64 {
		g.mu.Lock()
		defer g.mu.Unlock()
		return int64(len(g.held))
	}
	return waiting, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.stalled = ""
		g.sendAll(slices.Values(g.held[:len(g.held)/2]))
		g.replay(stored, 2)
	}
}

func (g *generator) breakIn(changes []workload.Change, meanwhile func()) {
	require.NoError(g, g.ledger.commit(changes, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		sent := 0
		for record := range g.append(g.last, changes) {
			g.send(record)
			sent++
			if sent > len(changes)/2 {
				break
			}
		}
		require.NoError(g, g.outcome.Err())
		meanwhile()
		g.replay(len(g.log)-1, len(changes)/3)
		return nil
	}))
}

func (g *generator) crash() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replay(len(g.log)-min(len(g.log), 30), 2)
}
