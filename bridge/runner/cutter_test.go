package runner

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/silver"
	"lakegate/bridge/silver/silvertest"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

// cutRig is a group's bronzes, which the test writes, and its running builders. Only head has history.
type cutRig struct {
	*testing.T
	bridge  *bridge.Bridge
	faults  *laketest.Faults
	cuts    *cut.Cuts
	bronzes map[string]*bronze.Writer
	orders  map[string]*silvertest.Orders
	cutter  *cutter
	// seen names the last cut that next has returned.
	seen string
	stop func()
}

func newCutRig(t *testing.T) *cutRig {
	t.Parallel()
	opened, faults := laketest.Intercept(laketest.Embedded(t, t.TempDir()))
	config := bridge.Config{Groups: map[string]bridge.GroupConfig{"orders": {Tables: []string{"head", "line"}}}}
	b, err := bridge.New(config, bridge.Options{DataDir: t.TempDir(), OpenLake: func(context.Context) (*lake.Lake, error) { return opened, nil }})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	r := &cutRig{T: t, bridge: b, faults: faults, bronzes: map[string]*bronze.Writer{}, orders: map[string]*silvertest.Orders{}}
	r.cuts, err = b.Cuts(t.Context(), "orders")
	require.NoError(t, err)
	for _, name := range []string{"head", "line"} {
		r.bronzes[name], err = bronze.Open(t.Context(), opened, config.BronzeName(name))
		require.NoError(t, err)
		r.orders[name] = silvertest.NewOrders()
		r.insert(name, 2)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *cutRig) table(name string) *bridge.Table {
	t, err := r.bridge.TableNamed(name)
	require.NoError(r, err)
	t.History = name == "head"
	return t
}

func (r *cutRig) start() {
	ctx, cancel := context.WithCancel(r.Context())
	r.cutter = newCutter(r.bridge, "orders")
	workers := newScheduler(func(lanes.Lane) int { return 1 })
	for name := range r.bronzes {
		t := r.table(name)
		for _, layer := range t.Derived() {
			r.cutter.add(&builder{
				bridge: r.bridge, catalog: newCatalogPoller(r.bridge.Lake, time.Second), table: t, layer: layer, feed: newFeed(),
				recorder: progress.NewRecorder(r.bridge.DataDir, name, layer), slot: workers.slot(ctx, t, layer),
			})
		}
	}
	var running sync.WaitGroup
	for _, b := range r.cutter.builders {
		running.Go(func() { runLayer(ctx, b.recorder, b.run) })
	}
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func (r *cutRig) insert(table string, rows int) { r.commit(table, r.orders[table].Inserts(rows)) }

func (r *cutRig) commit(table string, batch *change.Batch) {
	require.NoError(r, r.bronzes[table].Write(r.Context(), batch, &change.Counts{}))
	require.NoError(r, r.bronzes[table].Commit(r.Context()))
}

func (r *cutRig) step(doubts ...string) step {
	s := step{members: map[string]stepMember{}, doubts: doubts}
	for name, w := range r.bronzes {
		trust, err := w.Trust(r.Context())
		require.NoError(r, err)
		s.members[name] = stepMember{log: w.Log(), trust: trust}
	}
	return s
}

// next waits for the next cut, and checks that it has the given rows in the lake.
func (r *cutRig) next(heads, lines int64) *cut.Cut {
	r.Helper()
	require.Eventually(r, func() bool { return r.cutter.status().latest.Name > r.seen }, time.Minute, 5*time.Millisecond)
	made := r.cutter.status().latest
	r.seen = made.Name
	c, err := r.cuts.Get(r.Context(), made.Name)
	require.NoError(r, err)
	require.Equal(r, made.Doubts, c.Doubts)
	rows := map[string]int64{}
	for _, name := range c.Tables() {
		view, err := c.View(r.Context(), name)
		require.NoError(r, err)
		rows[name.Table], err = view.LiveRows(r.Context())
		require.NoError(r, err)
	}
	require.Equal(r, map[string]int64{"head_dedup": heads, "head_history": heads, "line_dedup": lines}, rows)
	return c
}

func TestEachStepThatChangesRowsOrDoubtsIsACut(t *testing.T) {
	r := newCutRig(t)
	r.cutter.put(r.step())
	require.True(t, r.next(2, 2).Complete())

	r.insert("line", 3)
	r.faults.Calls()
	r.cutter.put(r.step())
	r.cutter.put(r.step())
	complete, commits := r.next(2, 5), 0
	for _, call := range r.faults.Calls() {
		if call.Kind == "commit" {
			commits++
		}
	}
	require.Equal(t, 3, commits, "a changed table gets its tag with its rows")

	doubted := r.step()
	doubted.members["line"] = stepMember{log: r.bronzes["line"].Log(), trust: change.Trust{Doubts: []change.Doubt{
		{Cause: change.CauseColumn, Detail: "a column was added"}, {Cause: change.CauseQuarantine, Detail: "1 record waits"},
	}}}
	r.cutter.put(doubted)
	require.Equal(t, []string{"line: 1 record waits"}, r.next(2, 5).Doubts)
	latest, err := r.cuts.Latest(t.Context())
	require.NoError(t, err)
	require.Equal(t, complete.Name, latest.Name)

	r.stop()
	r.start()
	r.cutter.put(r.step("no transaction topic"))
	require.False(t, r.next(2, 5).Complete(), "a restart makes a cut with no new event")
	require.Contains(t, r.cutter.keep(), complete.Name)

	loading := r.orders["head"].Inserts(1)
	loading.Checkpoint.Evidence.Snapshot = change.Snapshot{Open: true, Fills: true, Begun: true}
	r.commit("head", loading)
	r.cutter.put(r.step())
	require.Eventually(t, func() bool {
		view, err := r.bridge.View(t.Context(), r.bridge.Config.SilverName("head"))
		return err == nil && view.Properties[lake.LoadingProperty] != ""
	}, time.Minute, 10*time.Millisecond, "silver fills, though that is no cut")
	r.insert("head", 1)
	r.cutter.put(r.step())
	require.True(t, r.next(4, 5).Complete())
}

func TestAFailingMemberHoldsTheNextStepBackAndACrashLeavesNoCut(t *testing.T) {
	r := newCutRig(t)
	r.cutter.put(r.step())
	first := r.next(2, 2)
	failed := make(chan struct{}, 1000)
	r.faults.Fail(func(call laketest.Call) error {
		if call.Kind == "put" && strings.Contains(call.Path, "/line_dedup-") {
			failed <- struct{}{}
			return laketest.ErrInjected
		}
		return nil
	})
	for range 2 {
		r.insert("head", 1)
		r.insert("line", 1)
		r.cutter.put(r.step())
	}
	<-failed
	require.Eventually(t, func() bool { return strings.Join(r.cutter.status().waitingFor, ",") == "line" }, time.Minute, 10*time.Millisecond)
	r.stop()
	head, err := r.bridge.View(t.Context(), r.bridge.Config.SilverName("head"))
	require.NoError(t, err)
	seq, _ := silver.CountsOf(head, r.bronzes["head"].Log())
	require.EqualValues(t, 3, seq, "it has the first step, and not the second")
	latest, err := r.cuts.Latest(t.Context())
	require.NoError(t, err)
	require.Equal(t, first.Name, latest.Name)

	r.faults.Fail(nil)
	r.start()
	r.cutter.put(r.step())
	r.next(4, 4)
}

func TestAStepThatACommandHasTakenATablePastIsNoCut(t *testing.T) {
	r := newCutRig(t)
	r.stop()
	outdated := r.step()
	r.insert("line", 1)
	_, err := layers.CatchUp(t.Context(), r.bridge, r.table("line"), progress.Silver, false, bridge.NoHooks)
	require.NoError(t, err)
	r.start()
	require.NoError(t, r.cutter.recall(t.Context()))
	r.cutter.put(outdated)
	r.cutter.put(r.step())
	r.next(2, 3)
}
