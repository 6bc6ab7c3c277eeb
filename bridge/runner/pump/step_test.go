package pump_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/whole"
)

// script makes a world of PostgreSQL transactions, one each tenth of a second. Rows are numbered from 1.
func script(partitions []int, transactions ...[]row) *world {
	w := &world{random: rand.New(rand.NewPCG(1, 1)), metadata: true, partitions: partitions}
	w.pause = func(amid bool) time.Duration {
		if amid {
			return time.Millisecond
		}
		return 100 * time.Millisecond
	}
	id := 0
	for i, rows := range transactions {
		for j := range rows {
			id++
			rows[j].id = id
		}
		w.transactions = append(w.transactions, transaction{rows: rows, commit: 100 + i})
	}
	return w
}

// aloneAndGrouped runs a test for a table by itself, and for a group.
func aloneAndGrouped(t *testing.T, test func(t *testing.T, group bool)) {
	for name, group := range map[string]bool{"alone": false, "grouped": true} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, group) }) })
	}
}

func after(d time.Duration) time.Time { return time.Now().Add(d) }

func TestAStalledPartitionIsNamedAndWaitedForWithoutAWorker(t *testing.T) {
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		w := script([]int{2}, []row{{}, {partition: 1}}, []row{{}, {partition: 1}, {}}, []row{{}})
		w.stalls = []stall{{lane: lane{0, 1}, from: after(150 * time.Millisecond), to: after(time.Hour)}}
		s := newSite(t, w, group)
		s.runUntil(after(50 * time.Second))
		require.Equal(t, 1, s.whole())
		require.Equal(t, 1, s.rollbacks)
		require.Equal(t, "the topic of t0 has 2 of its 3 events of transaction 1001", s.last.Wait.String())
		s.runUntil(after(10 * time.Minute))
		require.Equal(t, 1, s.whole())
		require.Greater(t, time.Since(s.last.Wait.Since), 10*time.Minute)
		time.Sleep(time.Hour)
		s.finish()
	})
}

func TestNeitherATruncateNorASnapshotOvertakesAHeldPartition(t *testing.T) {
	for op, text := range map[change.Op]string{
		change.Truncate: `{"op":"t","source":{"schema":"app","table":"t0"}}`,
		change.Read:     `{"op":"r","after":{"id":4,"pin":1},"source":{"schema":"app","table":"t0","snapshot":"last"}}`,
	} {
		t.Run(string(op), func(t *testing.T) {
			aloneAndGrouped(t, func(t *testing.T, group bool) {
				w := script([]int{3}, []row{{}}, []row{{}, {partition: 1}}, []row{{partition: 2, text: text}})
				w.transactions[2].noEnd = true
				w.stalls = []stall{{lane: lane{0, 1}, from: time.Now(), to: after(20 * time.Second)}}
				s := newSite(t, w, group)
				s.absent[4] = true
				s.runUntil(after(15 * time.Second))
				require.Equal(t, 1, s.rollbacks)
				require.Len(t, s.sinks[0].events, 1)
				s.finish()
				require.Len(t, s.sinks[0].events, 4)
				require.Equal(t, op, s.sinks[0].events[3].Op)
			})
		})
	}
}

func TestAQuietMemberHoldsNobodyBackAndAStalledOneIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{1, 1, 3}, []row{{}}, []row{{table: 3}}, []row{{table: 1}})
		w.stalls = []stall{{lane: lane{1, 0}, from: time.Now(), to: after(20 * time.Second)}}
		s := newSite(t, w, true)
		s.runUntil(after(10 * time.Second))
		require.Equal(t, 2, s.whole())
		require.Empty(t, s.last.Unproven)
		require.Equal(t, w.transactions[1].at.UnixMilli(), s.last.Passed/1000)
		require.Equal(t, "t1", s.last.Wait.Table)
		s.finish()
		require.Zero(t, s.rollbacks)
		require.Zero(t, s.sinks[2].commits)
	})
}

func TestEventsThatEveryPartitionHasPassedAreLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, script([]int{1, 2}, []row{{}, {table: 1, dropped: true}}, []row{{table: 1}, {table: 1, partition: 1}}), true)
		s.absent[2] = true
		time.Sleep(time.Minute) // One step then reads both transactions.
		s.finish()
		require.Empty(t, s.sinks[0].checkpoint.Evidence.Doubts)
		require.Len(t, s.doubts(), 1)
		require.Equal(t, change.CauseGap, s.doubts()[0].Cause)
		require.Contains(t, s.doubts()[0].Detail, "transaction 1000 had 1 events")
		require.EqualValues(t, 1, s.sinks[1].checkpoint.Evidence.Lapses[0].Seq, "the loss precedes the events that showed it")
	})
}

func TestCountsThatCannotBeMetAreWaivedAndNotCalledProof(t *testing.T) {
	for name, c := range map[string]struct {
		row       row
		noEnd     bool
		uncounted bool
		why       string
	}{
		"an unreadable record": {row: row{text: `{"op":"c","aft`}, why: "can't be counted"},
		"a mere tombstone":     {row: row{text: "null"}, why: "only tombstones"},
		"a filtered row":       {row: row{dropped: true}, uncounted: true, why: "whole_transactions"},
		"a missing END":        {noEnd: true, why: "no END of transaction 1001"},
	} {
		t.Run(name, func(t *testing.T) {
			aloneAndGrouped(t, func(t *testing.T, group bool) {
				w := script([]int{2}, []row{{}}, []row{{}, c.row}, []row{{table: 1}})
				w.transactions[1].noEnd = c.noEnd
				s := newSite(t, w, group)
				s.absent[3], s.options.Uncounted = !c.noEnd, c.uncounted
				s.finish()
				require.Empty(t, s.doubts())
				if group {
					require.Contains(t, s.last.Unproven, c.why)
					s.step = nil
					s.finish()
					require.NotEmpty(t, s.last.Unproven, "after a restart")
				}
			})
		})
	}
}

func TestARecordThatStopsATableLeavesOutItsWholeTransaction(t *testing.T) {
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		s := newSite(t, script([]int{2}, []row{{}, {partition: 1}}, []row{{partition: 1}, {}, {pin: `"text"`}}, []row{{partition: 1}}), group)
		time.Sleep(time.Second)
		require.NoError(t, s.run())
		require.Equal(t, 1, s.rollbacks)
		err := s.run()
		require.ErrorAs(t, err, new(change.Stop))
		require.Zero(t, pump.Blame(err))
		require.Equal(t, 1, s.whole())

		s.options.Types = map[string]change.Type{"pin": {Kind: change.String}}
		s.finish()
	})
}

func TestATransactionThatTheLastReleaseLeftHalfCommittedIsFinished(t *testing.T) {
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		w := script([]int{2}, []row{{}}, []row{{}, {partition: 1}, {}}, []row{{}})
		w.stalls = []stall{{lane: lane{0, 1}, from: time.Now(), to: after(2 * time.Second)}}
		w.transactions[2].rows[0].partition = 1
		s := newSite(t, w, group)
		time.Sleep(time.Second)
		topic := w.read(0, change.Cursor{})
		require.NoError(t, topic.SetStopOffsets(t.Context()))
		_, err := newPump(t, s.sinks[0]).Round(t.Context(), topic, false)
		require.NoError(t, err)
		require.Len(t, s.sinks[0].events, 3)
		s.sinks[0].checkpoint.Whole, s.has = nil, map[int]bool{1: true, 2: true, 4: true}

		time.Sleep(2 * time.Second)
		s.finish()
		require.Empty(t, s.doubts())
		require.Empty(t, s.last.Unproven)
	})
}

func TestTransactionsStayWholeAfterTheSourceIsRestored(t *testing.T) {
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		w := script([]int{2}, []row{{}, {partition: 1}}, []row{{}, {partition: 1}}, []row{{}, {partition: 1}})
		w.transactions[1].commit, w.transactions[2].commit = 5, 6
		w.pause = func(bool) time.Duration { return 2 * time.Second }
		s := newSite(t, w, group)
		s.finish()
		require.Equal(t, 3, s.commits)
		require.Equal(t, "1002", s.last.Bound.ID)
	})
}

func TestWithoutMetadataABusyTableDoesNotWaitForTheQuietTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{1}, []row{{}, {}}, []row{{}, {}}, []row{{}, {}})
		w.metadata = false
		s := newSite(t, w, false)
		time.Sleep(time.Until(w.lastArrival()))
		s.open()
		began := time.Now()
		out, err := s.step.Run(t.Context(), false)
		require.NoError(t, err)
		require.Less(t, time.Since(began), 5*time.Millisecond)
		require.Equal(t, 2, s.whole())
		require.InDelta(t, s.limits.Quiet, out.Retry, float64(5*time.Millisecond))
		s.finish()
	})
}

func TestABacklogOfMoreTransactionsThanAStepKeepsStaysWhole(t *testing.T) {
	t.Parallel()
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		var transactions [][]row
		for range 2*whole.Window + 500 {
			transactions = append(transactions, []row{{}, {partition: 1}})
		}
		w := script([]int{2}, transactions...)
		w.pause = func(bool) time.Duration { return time.Millisecond }
		w.stalls = []stall{{lane: lane{0, 1}, from: after(time.Duration(len(transactions)-100) * 3 * time.Millisecond), to: after(40 * time.Second)}}
		s := newSite(t, w, group)
		time.Sleep(20 * time.Second)
		s.runUntil(after(4 * time.Second))
		require.Equal(t, len(transactions)-100, s.whole())
		time.Sleep(20 * time.Second)
		s.finish()
		require.Empty(t, s.last.Unproven)
	})
}

func TestFilesCommitOnlyBetweenTransactions(t *testing.T) {
	w := script([]int{1}, []row{{}, {}, {}}, []row{{}, {}})
	w.send()
	source, sink := &topic{}, &memorySink{}
	for _, s := range w.lanes[lane{}] {
		source.records = append(source.records, s.record)
	}
	p := newPump(t, sink)
	p.BatchBytes, p.RoundTime = 1, 0
	require.EqualValues(t, 3, round(t, p, source).Events)
	require.EqualValues(t, 2, round(t, p, source).Events)
}
