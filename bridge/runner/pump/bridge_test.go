package pump_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/pump"
)

var errKilled = errors.New("killed")

// site runs steps over a world as the bridge does, and checks each commit against the source's transactions.
type site struct {
	t     *testing.T
	world *world
	// group is set if the tables are one, and atomic if they commit as one.
	group, atomic bool
	options       change.Options
	limits        pump.Limits
	batchBytes    int
	interval      time.Duration
	// kills says before which commits of a sink the writer dies.
	kills func() bool
	// absent has the rows that no sink is to get.
	absent map[int]bool

	sinks  []*memorySink
	has    map[int]bool
	memory pump.Memory
	step   *pump.Step
	last   pump.Outcome

	commits, rollbacks, killed int
}

func newSite(t *testing.T, w *world, group bool) *site {
	w.send()
	s := &site{
		t: t, world: w, group: group, atomic: true, limits: pump.DefaultLimits, batchBytes: pump.BatchBytes, interval: 100 * time.Millisecond,
		kills: func() bool { return false }, absent: map[int]bool{}, has: map[int]bool{},
	}
	for range w.partitions {
		s.sinks = append(s.sinks, &memorySink{})
	}
	return s
}

// open resumes from what is stored, which has been through JSON.
func (s *site) open() {
	var members []pump.Member
	for table, sink := range s.sinks {
		text, err := json.Marshal(sink.checkpoint)
		require.NoError(s.t, err)
		sink.written, sink.checkpoint = nil, change.Checkpoint{}
		require.NoError(s.t, json.Unmarshal(text, &sink.checkpoint))
		p, err := pump.New(sink, s.options, nil)
		require.NoError(s.t, err)
		p.BatchBytes = s.batchBytes
		members = append(members, pump.Member{Name: fmt.Sprint("t", table), Pump: p, Topic: s.world.read(table, sink.checkpoint.Cursors[topicName(table)])})
	}
	plan := pump.Plan{Memory: &s.memory, Limits: s.limits, Recent: s.world, Commit: s.commit}
	if s.group {
		plan.Open = s.world.open
	}
	s.step = pump.NewStep(members, plan)
}

func (s *site) commit(ctx context.Context, changed []pump.Sink) error {
	for i, sink := range changed {
		if (i == 0 || !s.atomic) && s.kills() {
			return errKilled
		}
		sink := sink.(*memorySink)
		before := len(sink.events)
		require.NoError(s.t, sink.Commit(ctx))
		for _, e := range sink.events[before:] {
			if e.Op == change.Create || e.Op == change.Delete {
				s.has[int(e.Values[0].N)] = true
			}
		}
	}
	s.commits++
	return nil
}

// requirePrefix checks that the tables have all of the first transactions, and nothing of the others. It returns how many.
func (s *site) requirePrefix(of func(table int) bool) (whole int) {
	lacking := -1
	for i, t := range s.world.transactions {
		for _, r := range t.rows {
			if r.table < len(s.sinks) && of(r.table) && !s.has[r.id] && !s.absent[r.id] && lacking < 0 {
				lacking = i
			}
		}
		for _, r := range t.rows {
			if lacking >= 0 && of(r.table) && s.has[r.id] {
				s.t.Fatalf("t%d has row %d of transaction %d, and transaction %d is incomplete; the step gave %+v", r.table, r.id, i, lacking, s.last.Outcome)
			}
		}
	}
	if lacking < 0 {
		return len(s.world.transactions)
	}
	return lacking
}

func (s *site) whole() int { return s.requirePrefix(func(int) bool { return true }) }

// run makes one step, and waits until the next is due.
func (s *site) run() (err error) {
	if s.step == nil {
		s.open()
	}
	s.last, err = s.step.Run(s.t.Context(), false)
	for table := range s.sinks {
		s.requirePrefix(func(other int) bool { return other == table })
	}
	if s.atomic || err == nil && s.last.Level {
		s.whole()
	}
	if err != nil {
		s.step = nil
	}
	switch {
	case errors.Is(err, pump.ErrRolledBack):
		s.rollbacks++
	case errors.Is(err, errKilled):
		s.killed, s.memory = s.killed+1, pump.Memory{}
	case err != nil:
		return err
	case !s.last.More:
		time.Sleep(max(s.interval, s.last.Retry))
	}
	return nil
}

func (s *site) runUntil(end time.Time) {
	for steps := 0; time.Now().Before(end); steps++ {
		require.NoError(s.t, s.run())
		require.Less(s.t, steps, 100_000, "the steps take no time")
	}
}

// finish runs until every transaction has arrived, which must be soon after Kafka has them all.
func (s *site) finish() {
	s.runUntil(s.world.lastArrival())
	s.kills = func() bool { return false }
	deadline := time.Now().Add(10*time.Second + 3*s.interval)
	for s.step == nil || !s.last.Level || s.last.More || s.last.Retry > 0 || s.whole() < len(s.world.transactions) {
		require.True(s.t, time.Now().Before(deadline), "stuck at %+v: %v", s.last.Outcome, s.last.Wait)
		require.NoError(s.t, s.run())
	}
	require.Nil(s.t, s.last.Wait)
}

func (s *site) doubts() (doubts []change.Doubt) {
	for _, sink := range s.sinks {
		doubts = append(doubts, sink.checkpoint.Evidence.Doubts...)
	}
	return doubts
}
