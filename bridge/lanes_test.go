//go:build integration

package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// runWatched starts a bridge whose calls to the lake all pass through see, while the test's own reads don't.
func (s *site) runWatched(see func(laketest.Call) error) (stop func()) {
	watched := *s
	watched.options.OpenLake = func(ctx context.Context) (*lake.Lake, error) {
		opened, err := s.options.OpenLake(ctx)
		if err != nil {
			return nil, err
		}
		opened, faults := laketest.Intercept(opened)
		faults.Fail(see)
		return opened, nil
	}
	return watched.run()
}

func (s *site) runs(table string, layer progress.Layer) []progress.Record {
	runs, err := progress.Runs(s.options.DataDir, table, layer)
	require.NoError(s.t, err)
	return runs
}

func TestAStuckTableHoldsUpOnlyItsOwnLane(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s := newSite(t).following(k)
	s.config.Workers = 1
	s.config.Tables = map[string]bridge.TableConfig{"quick": {Policy: bridge.Policy{SLA: time.Second}}, "apart": {Policy: bridge.Policy{Lane: lanes.Dedicated}}}
	send := func(table string, id int) {
		k.sendRow(table, id, eventOf(table, "c", id, fmt.Sprintf(`{"ID":%d}`, id)))
	}
	for _, table := range []string{"stuck", "behind", "quick", "apart"} {
		k.create(table, 1)
	}
	stuck, release := make(chan struct{}), make(chan struct{})
	arrive, free := sync.OnceFunc(func() { close(stuck) }), sync.OnceFunc(func() { close(release) })
	defer free()
	s.runWatched(func(call laketest.Call) error {
		if call.Kind == "put" && strings.Contains(call.Path, "stuck_dedup") {
			arrive()
			<-release
		}
		return nil
	})
	send("stuck", 1)
	<-stuck
	send("behind", 1)
	s.awaitRows("behind", progress.Bronze, "id", "1")
	since := time.Now()
	for id := 1; id <= 2; id++ {
		for _, table := range []string{"quick", "apart"} {
			send(table, id)
			s.awaitRows(table, progress.Silver, "id", []string{"1", "2"}[:id]...)
		}
	}
	require.Empty(t, s.runs("behind", progress.Silver), "the fleet's one worker is taken")
	held := time.Since(since)
	free()
	s.awaitRows("behind", progress.History, "id", "1")
	s.await(func() error {
		if len(s.runs("behind", progress.Silver)) == 0 {
			return errors.New("no run is recorded")
		}
		return nil
	})
	require.Greater(t, s.runs("behind", progress.Silver)[0].QueueSeconds, held.Seconds()/2)
}

func TestATableMovesBetweenLanesWithoutAReload(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s, m, random := newSite(t).withTrackA().following(k), newModel(), calmStream(3, 2)
	k.create("T", 2)
	lakeOnly := *s
	lakeOnly.options.PostgresURL = ""
	for _, policy := range []bridge.Policy{{Lane: lanes.BronzeOnly}, {SLA: time.Hour}, {Lane: lanes.BronzeOnly}, {SLA: 10 * time.Second}, {Lane: lanes.Dedicated}} {
		policy.Interval = 100 * time.Millisecond
		s.config.Tables = map[string]bridge.TableConfig{"t": {Policy: policy}}
		k.send(k.plain, "T", m, random.next(60))
		stop := s.run()
		switch placed := s.config.Placement("t", true); {
		case placed.On("a"):
			s.awaitModel(m, "t")
		case placed.On("b"):
			lakeOnly.awaitModel(m, "t")
		default:
			s.await(func() error {
				if rows, err := s.tryDump("t", progress.Bronze); len(rows) != m.events {
					return errors.Join(err, errors.New("bronze is behind"))
				}
				return nil
			})
		}
		stop()
		k.dropRecords("T")
	}
	require.Empty(t, s.rebuilds())

	covered := int64(0)
	for _, run := range s.runs("t", progress.Bronze) {
		require.Equal(t, covered, run.After, "the runs cover bronze, each event once")
		covered = run.Through
	}
	require.EqualValues(t, m.events, covered)
}

// dropRecords empties a topic, as its retention would.
func (b *broker) dropRecords(topic string) {
	ends, err := b.admin.ListEndOffsets(b.t.Context(), b.prefix+topic)
	require.NoError(b.t, err)
	var upTo kadm.Offsets
	ends.Each(func(end kadm.ListedOffset) { upTo.AddOffset(end.Topic, end.Partition, end.Offset, -1) })
	_, err = b.admin.DeleteRecords(b.t.Context(), upTo)
	require.NoError(b.t, err)
}

func TestTrackAIsFilledFromBronzeExactlyAndResumes(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s := newSite(t).withTrackA().following(k)
	k.create("t", 1)
	const number = `{"type":"struct","name":"io.debezium.data.VariableScaleDecimal","optional":true,"fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`
	fields := number + `,"field":"N"},{"field":"L","type":"array","optional":true,"items":` + number + `}}`
	tiny, half := `{"scale":15,"value":"Bw=="}`, `{"scale":1,"value":"Dw=="}`
	for id, row := range []string{`"N":` + tiny + `,"L":[` + tiny + `,null]`, `"N":` + half + `,"L":[` + half + `]`, `"N":null`} {
		k.sendRow("t", id, typed("c", id+1, fields, fmt.Sprintf(`{"ID":%d,%s}`, id, row)))
	}
	s.config.Defaults.Tracks = []string{"b"}
	stop := s.run()
	s.awaitRows("t", progress.Bronze, "__op", "c", "c", "c")
	k.sendRow("t", 9, "{broken")
	k.sendRow("t", 2, typed("d", 7, fields, `{"ID":2}`))
	s.awaitRows("t", progress.Bronze, "__op", "c", "c", "c", "d")
	stop()
	k.dropRecords("t")

	// The copy is cut short after its first commit, which has all of bronze's first although a batch has one event.
	s.config.Defaults.Tracks = []string{"a", "b"}
	var interrupted bool
	s.with(func(b *bridge.Bridge) {
		table := &bridge.Table{Name: "t", Schema: s.config.TrackA.Schema}
		source, err := b.OpenBronze(t.Context(), table)
		require.NoError(t, err)
		defer source.Close()
		a, err := b.OpenTrackA(t.Context(), table)
		require.NoError(t, err)
		defer a.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		interrupted = layers.Backfill(ctx, source, a, 1, func(change.Counts) { cancel() }) != nil
	})
	require.True(t, interrupted)
	require.Equal(t, []string{"0", "1", "2"}, s.sql("SELECT id FROM SCHEMA.t_live ORDER BY id"))

	k.sendRow("t", 3, typed("c", 8, fields, `{"ID":3}`))
	s.run()
	s.awaitRows("t", progress.TrackA, "__seq", "1", "2", "4", "5")
	require.Equal(t, []string{"0|0.000000000000007|{0.000000000000007,NULL}|f", "1|1.5|{1.5}|f", "2|||t", "3|||f"},
		s.sql("SELECT id, n, l, __deleted FROM SCHEMA.t ORDER BY id"))
	s.with(func(b *bridge.Bridge) {
		a, err := b.OpenTrackA(t.Context(), &bridge.Table{Name: "t", Schema: s.config.TrackA.Schema})
		require.NoError(t, err)
		var bad []string
		require.NoError(t, a.Quarantined(t.Context(), func(record *change.Bad) error { bad = append(bad, string(record.Value)); return nil }))
		require.Equal(t, []string{"{broken"}, bad)
	})
}

func TestAnIdleTableCostsNoIOYetIsRepaired(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s, m, random := newSite(t).onStack().following(k), newModel(), calmStream(4, 1)
	k.create("T", 1)
	var calls atomic.Int64
	s.runWatched(func(laketest.Call) error {
		calls.Add(1)
		return nil
	})
	for range 2 {
		k.send(k.plain, "T", m, append(random.next(40), step{op: "c", id: 500, v: "a", doc: "x"}))
		s.awaitModel(m, "t")
	}
	require.Positive(t, calls.Load())
	s.await(func() error {
		calls.Store(0)
		time.Sleep(5 * time.Second)
		if calls.Load() > 0 { // seven of the bridge's idle ticks, and two looks at the catalog
			return errors.New("the idle table still calls the lake")
		}
		return nil
	})

	s.trino("ALTER TABLE %s.t_dedup EXECUTE optimize")
	s.trino("DROP TABLE %s.t_history")
	s.awaitModel(m, "t")
	require.Empty(t, s.rebuilds())
	s.trino("UPDATE %s.t_dedup SET v = 'by hand' WHERE id = 500")
	s.awaitModel(m, "t")
	s.trino("DROP TABLE %s.t_dedup")
	s.awaitModel(m, "t")

	k.send(k.plain, "T", m, random.next(40))
	s.awaitModel(m, "t")
	s.awaitHealth()
}

func TestAFailedRunIsRecordedAndLeavesTheCheckpoint(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s := newSite(t).following(k)
	k.create("t", 1)
	var failing atomic.Bool
	s.runWatched(func(call laketest.Call) error {
		if failing.Load() && call.Kind == "put" && strings.Contains(call.Path, "t_dedup") && strings.HasSuffix(call.Path, ".avro") {
			return laketest.ErrInjected
		}
		return nil
	})
	k.sendRow("t", 1, event("c", 1, `{"ID":1}`))
	s.awaitRows("t", progress.Silver, "id", "1")
	failing.Store(true)
	k.sendRow("t", 2, event("c", 2, `{"ID":2}`))
	s.awaitProblem("t", progress.Silver, "injected")
	s.awaitRows("t", progress.Silver, "id", "1")
	failing.Store(false)
	s.awaitRows("t", progress.Silver, "id", "1", "2")
	s.awaitHealth()

	var runs []string
	for _, run := range s.runs("t", progress.Silver) {
		runs = append(runs, fmt.Sprint(run.After, run.Through, run.Rows, run.Error != ""))
	}
	require.Equal(t, []string{"0 1 1 false", "0 0 0 true", "1 2 1 false"}, slices.Compact(runs))
}

func TestANewTrackAGetsWhatWasIngestedBeforeTheTopic(t *testing.T) {
	t.Parallel()
	k := newBroker(t, stacktest.Get(t).Kafka)
	s := newSite(t).withTrackA().following(k)
	s.config.Defaults.SLA = time.Hour
	s.ingest(event("r", 1, `{"ID":1}`))
	_, err := s.tryDump("t", progress.TrackA)
	require.ErrorContains(t, err, "Track A has no table")

	k.create("t", 1)
	k.sendRow("t", 2, event("c", 2, `{"ID":2}`))
	s.config.Defaults.SLA = time.Minute
	s.run()
	s.awaitRows("t", progress.TrackA, "id", "1", "2")
}

func TestNamingPostgreSQLForACommandOutranksAnSLA(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA()
	s.config.Defaults.SLA, s.options.WithTrackA = time.Hour, true
	s.ingest(event("c", 1, `{"ID":1}`))
	require.Equal(t, []string{"1"}, s.sql("SELECT id FROM SCHEMA.t"))
}
