package pump_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/txlog"
)

// singles makes transactions of one row each.
func singles(n int) (transactions [][]row) {
	for range n {
		transactions = append(transactions, []row{{}})
	}
	return transactions
}

// openWith gives a lone table's site a step with another topic, or another source of ENDs.
func (s *site) openWith(topic pump.Topic, recent pump.Recent) {
	members := []pump.Member{{Name: "t0", Pump: newPump(s.t, s.sinks[0]), Topic: topic}}
	s.step = pump.NewStep(members, pump.Plan{Memory: &s.memory, Limits: s.limits, Recent: recent, Commit: s.commit})
}

func TestASnapshotDoesNotHideThatATransactionHasEnded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{1}, []row{{}, {dropped: true}}, []row{{}})
		s := newSite(t, w, false)
		events, reads := w.lanes[lane{}], make([]sent, 35_000)
		for i := range reads {
			text := fmt.Sprintf(`{"op":"r","after":{"id":%d,"pin":1},"source":{"schema":"app","table":"t0","snapshot":"true"}}`, -i)
			reads[i] = events[0]
			reads[i].record.Key, reads[i].record.Value = record(-i, text).Key, []byte(text)
		}
		w.lanes[lane{}] = slices.Insert(events, 1, reads...)
		s.absent[2], s.batchBytes, s.limits.Round, s.limits.Patience = true, 100_000, 0, 0
		time.Sleep(time.Minute)
		require.NoError(t, s.run())
		require.Zero(t, s.rollbacks)
		require.Equal(t, 1, s.whole())
	})
}

func TestEventsThatLookLikeAnEndlessReplayAreCommitted(t *testing.T) {
	aloneAndGrouped(t, func(t *testing.T, group bool) {
		w := script([]int{1}, singles(300)...)
		w.metadata = false
		w.transactions[0].commit, w.transactions[0].at = 9000, after(time.Hour)
		s := newSite(t, w, group)
		s.runUntil(after(10 * time.Second))
		require.True(t, time.Now().Before(w.lastArrival()), "a step lasted until the table was quiet")
		require.Greater(t, s.whole(), 50)
		s.finish()
	})
}

// slowRecent has no cache.
type slowRecent struct {
	*world
	lookups int
}

func (r *slowRecent) Find(ctx context.Context, id string, sent time.Time) (*txlog.End, txlog.Status, error) {
	r.lookups++
	time.Sleep(50 * time.Millisecond)
	return r.world.Find(ctx, id, sent)
}

func TestAnIdlePartitionDoesNotCostALookupForEachTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{2}, append(singles(400), []row{{partition: 1}, {}}, []row{{}})...)
		w.stalls = []stall{{lane: lane{0, 1}, from: time.Now(), to: after(time.Hour)}}
		s, recent := newSite(t, w, false), &slowRecent{world: w}
		time.Sleep(10 * time.Minute)
		for range 2 {
			s.openWith(w.read(0, change.Cursor{}), recent)
			require.NoError(t, s.run())
		}
		require.Equal(t, 400, s.whole())
		require.Less(t, recent.lookups, 150)
	})
}

// compacted has lost the last record of its second partition.
type compacted struct{ *partitioned }

func (c compacted) Stop(partition int32) (int64, bool) {
	offset, reached := c.partitioned.Stop(partition)
	return offset + int64(partition), reached
}

func TestAnEventThatWasCompactedAwayAtAPartitionsEndIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{2}, []row{{}, {partition: 1, dropped: true}}, []row{{}})
		s := newSite(t, w, false)
		s.absent[2] = true
		time.Sleep(time.Hour)
		s.openWith(compacted{w.read(0, change.Cursor{})}, w)
		require.NoError(t, s.run())
		require.Equal(t, 2, s.whole())
	})
}

func TestAGroupIsUnprovenUntilItHasReachedALoadedMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, script([]int{1, 1}, []row{{}}, []row{{}, {table: 1}}), true)
		time.Sleep(time.Second)
		loaded := &s.sinks[1].checkpoint
		loaded.Cursors = map[string]change.Cursor{topicName(1): {Next: map[int32]int64{0: 1}}}
		loaded.Whole, s.absent[3] = change.Whole{}.PassOver(time.Now()), true
		time.Sleep(time.Minute)

		s.batchBytes, s.limits.Round = 1, 0
		require.NoError(t, s.run())
		require.Equal(t, 1, s.whole())
		require.Contains(t, s.last.Unproven, "t1")
		s.finish()
		require.Empty(t, s.last.Unproven)
	})
}

func TestAGroupIsUnprovenAfterItsENDsWereLost(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := script([]int{1, 1}, singles(2)...)
		w.endsLost = io.ErrUnexpectedEOF
		s := newSite(t, w, true)
		time.Sleep(time.Minute)
		require.NoError(t, s.run())
		require.Equal(t, 2, s.whole())
		require.Contains(t, s.last.Unproven, "dropped unread records")
	})
}
