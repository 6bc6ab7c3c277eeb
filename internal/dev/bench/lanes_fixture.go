package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
	"lakegate/internal/dev/workload"
	"lakegate/internal/iceberg/lake"
)

// A laneFixture is a hot table, a fleet of others, and one that waits for its initial load.
type laneFixture struct {
	run       *Run
	site      *site.Site
	kafka     *kgo.Client
	lake      *lake.Lake
	hot, load *stream
	fleet     []*stream

	// mu makes one connector of the goroutines that write: its records reach the producer in commit order.
	mu     sync.Mutex
	oracle *workload.Oracle
}

// A stream is one table's topic. That has one partition, and each record is an event, so records is also the last __seq.
type stream struct {
	table   *workload.Table
	topic   string
	source  *workload.Source
	records int64
	silver  lake.State
}

// commit produces a unit's next transaction, and returns how many records its tables got.
func (p *laneFixture) commit(ctx context.Context, u unit, outcome *kgo.FirstErrPromise) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	records, before := p.oracle.Commit(u.transaction()), u.records()
	for _, s := range u.streams {
		s.records += countIn(s.topic, records)
	}
	for _, record := range records {
		p.kafka.Produce(ctx, record, outcome.Promise())
	}
	return int(u.records() - before)
}

func newLaneFixture(ctx context.Context, r *Run, s *site.Site) (p *laneFixture, err error) {
	p = &laneFixture{run: r, site: s}
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	slog.Info("filling topics", "tables", r.Scale(fleetTables)+2)
	filling, ctx := errgroup.WithContext(ctx)
	filling.SetLimit(3)
	fill := func(into **stream, name string, seed, rows int, changes bool) {
		filling.Go(func() (err error) {
			*into, err = p.newStream(ctx, name, seed, rows, changes)
			return err
		})
	}
	fill(&p.load, "load", 0, r.Scale(loadRows), false)
	fill(&p.hot, "hot", 0, r.Scale(hotRows), true)
	p.fleet = make([]*stream, r.Scale(fleetTables))
	for i := range p.fleet {
		fill(&p.fleet[i], fmt.Sprint("fleet_", i), i, fleetRows, true)
	}
	err = filling.Wait()
	debug.FreeOSMemory()
	return p, err
}

func (p *laneFixture) open(ctx context.Context) (err error) {
	if p.lake, err = openStackLake(ctx, p.site); err != nil {
		return err
	}
	p.oracle = &workload.Oracle{Prefix: p.site.Prefix, Schema: "ifsapp"}
	if err := p.site.CreateTopic(ctx, p.oracle.TransactionTopic(), 1); err != nil {
		return err
	}
	p.kafka, err = p.site.Kafka()
	return err
}

func (p *laneFixture) close() {
	p.kafka.Close()
	_ = p.lake.Close() // it has only been read
}

// newStream makes a topic that holds a table's snapshot. Unless the table will change, its rows are forgotten.
func (p *laneFixture) newStream(ctx context.Context, name string, seed, rows int, changes bool) (*stream, error) {
	table := *workload.Orders
	table.Name = name
	s := &stream{table: &table, source: workload.New(uint64(seed), &table), topic: p.oracle.Topic(&table)}
	snapshots := &workload.Oracle{Prefix: p.oracle.Prefix, Schema: p.oracle.Schema} // its own, since streams are filled in parallel
	err := p.site.CreateTopic(ctx, s.topic, 1)
	for err == nil && s.records < int64(rows) {
		var read []workload.Row
		for _, c := range s.source.Fill(&table, min(5000, rows-int(s.records))) {
			read = append(read, c.After)
		}
		err = p.send(ctx, s, snapshots.SnapshotPart(&table, read, s.records == 0, int(s.records)+len(read) == rows))
		if !changes {
			s.source.Truncate(&table)
		}
	}
	return s, err
}

func (p *laneFixture) send(ctx context.Context, s *stream, records []*kgo.Record) error {
	s.records += int64(len(records))
	return p.kafka.ProduceSync(ctx, records...).FirstErr()
}

// start runs the bridge on some topics, with the default settings and an SLA for each table.
func (p *laneFixture) start(topics string) (*stack.Process, error) {
	err := p.site.Configure(site.Map{
		"kafka":    site.Map{"topics": topics},
		"defaults": site.Map{"sla": "2m"},
		"tables":   site.Map{"hot": site.Map{"sla": (5 * hotInterval).String()}},
	})
	if err != nil {
		return nil, err
	}
	return p.site.Start("--only", "bridge")
}

// A sentTransaction is a transaction that has gone to Kafka.
type sentTransaction struct {
	at      time.Time
	records int
	through int64
}

// change gives each unit a transaction in turn, one in each gap, until ctx ends.
func (p *laneFixture) change(ctx context.Context, units []unit, gap time.Duration, sent chan<- sentTransaction) error {
	var outcome kgo.FirstErrPromise
	lasting := context.WithoutCancel(ctx)
	for i, began := 0, time.Now(); ctx.Err() == nil; i++ {
		u, at := units[i%len(units)], time.Now()
		records := p.commit(lasting, u, &outcome)
		if sent != nil {
			sent <- sentTransaction{at, records, u.records()}
		}
		time.Sleep(time.Until(began.Add(time.Duration(i+1) * gap)))
	}
	return outcome.Err()
}

// silverSeq is the last event that a reader of the table's silver sees.
func (p *laneFixture) silverSeq(ctx context.Context, s *stream) (int64, error) {
	state, err := p.lake.Catalog.Load(ctx, lake.Name{Namespace: p.site.Silver, Table: s.table.Name + "_dedup"}, s.silver)
	if err != nil || state.Metadata.CurrentSnapshot() == nil {
		return 0, err
	}
	s.silver = state
	return seqOf(state.Metadata.CurrentSnapshot())
}

func seqOf(snapshot *table.Snapshot) (int64, error) {
	var checkpoint struct{ Seq int64 }
	err := json.Unmarshal([]byte(snapshot.Summary.Properties["lakegate.checkpoint"]), &checkpoint)
	return checkpoint.Seq, err
}

// await waits for as long as silver makes progress, since an initial load among many tables gets only the CPU that is left.
func (p *laneFixture) await(ctx context.Context, s *stream) (err error) {
	for reached := int64(0); err == nil && reached < s.records; {
		err = p.site.Await(ctx, func(ctx context.Context) error {
			seq, err := p.silverSeq(ctx, s)
			if seq <= reached {
				return errors.Join(fmt.Errorf("%s has %d of %d events", s.table.Name, reached, s.records), err)
			}
			reached = seq
			return nil
		})
	}
	return err
}

func (p *laneFixture) awaitAll(ctx context.Context) (err error) {
	for i := 0; err == nil && i < len(p.fleet); i++ {
		err = p.await(ctx, p.fleet[i])
	}
	return err
}

// checkRows has Trino read the hot table and every thirtieth of the fleet, and count the loaded one.
func (p *laneFixture) checkRows(ctx context.Context) error {
	streams := []*stream{p.hot}
	for i := 0; i < len(p.fleet); i += 30 {
		streams = append(streams, p.fleet[i])
	}
	if err := p.checkSilver(ctx, streams); err != nil {
		return err
	}
	got, err := p.site.Trino(ctx, "SELECT count(*) FROM lake."+p.site.Silver+".load_dedup")
	if err != nil {
		return err
	}
	return site.RowsOf([][]any{{p.load.records}}).Equal(got)
}

func (p *laneFixture) checkSilver(ctx context.Context, streams []*stream) error {
	for _, s := range streams {
		got, err := p.site.SilverTable(ctx, s.table.Name, s.table.Names())
		if err == nil {
			err = site.RowsOf(s.source.Rows(s.table)).Equal(got)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.table.Name, err)
		}
	}
	return nil
}

func withEntry(entries map[string]string, key, value string) map[string]string {
	entries = maps.Clone(entries)
	entries[key] = value
	return entries
}
