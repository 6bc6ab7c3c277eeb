//go:build integration

package compare_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/bridge/datadir"
	"lakegate/bridge/progress"
)

// following is a running bridge that has applied so many rows.
func following(t *testing.T, table string, rows int, partitions int32) (c *connector, stopBridge func()) {
	c = newSite(t, table, capture, fill(rows)).streamed(partitions)
	c.holdSlot()
	c.create()
	c.flush()
	stopBridge = c.run()
	c.awaitEqualRows()
	return c, stopBridge
}

func TestUnderChangeOnlyHiddenDifferencesAreNamedAndRepaired(t *testing.T) {
	t.Parallel()
	c, _ := following(t, plainTable, 1000, 3)
	// The writers change only odd keys.
	var hidden []string
	for id := 100; id <= 1000; id += 100 {
		hidden = append(hidden, fmt.Sprintf("id=%d: values differ note", id), fmt.Sprintf("id=%d: not in the source", id-2))
	}
	c.hide(`UPDATE erp.t SET note = 'hidden' WHERE id % 100 = 0`, `DELETE FROM erp.t WHERE id % 100 = 98`)
	c.follow(400 * time.Millisecond)
	write := func(sql string) func() {
		return c.repeat(20*time.Millisecond, func(ctx context.Context) error {
			_, err := c.erp.Exec(ctx, sql, 2*rand.IntN(600)+1)
			return err
		})
	}
	stops := []func(){
		write(`INSERT INTO erp.t VALUES ($1, 0, 'new') ON CONFLICT (id) DO UPDATE SET qty = t.qty + 1`),
		write(`DELETE FROM erp.t WHERE id = $1`),
		write(`UPDATE erp.t SET qty = qty + $1 WHERE id = 2`),
	}
	c.exec(`UPDATE erp.t SET qty = qty + 1 WHERE id % 50 = 1`)

	found := c.compare(compare.Options{}.Small())
	for _, one := range found.Copies {
		assert.ElementsMatch(t, hidden, texts(one.Differences), one.Name)
		assert.Positive(t, one.InFlight+one.CaughtUp, "%s had keys in flight", one.Name)
		assert.Zero(t, one.Unsettled)
	}
	repaired := c.repair(compare.Options{}.Small())
	assert.Equal(t, [3]any{compare.Equal, int64(10), int64(10)}, [3]any{repaired.Verdict, repaired.Repair.Written, repaired.Repair.Deleted})
	for _, stop := range stops {
		stop()
	}
	c.awaitEqualRows()
}

func TestWithoutABarrierNothingIsNamedOrRepaired(t *testing.T) {
	t.Parallel()
	c, _ := following(t, `CREATE TABLE erp.t (id bigint PRIMARY KEY DEFERRABLE, qty bigint, note text)`, 20, 1)
	hasty := compare.Options{Wait: time.Millisecond}.Settling()
	assert.Equal(t, compare.Equal, c.compare(hasty).Verdict, "equal sums need no barrier")

	// The connector stalls in the middle of a key shift.
	c.hide(`UPDATE erp.t SET qty = -1 WHERE id = 1`)
	c.exec(`UPDATE erp.t SET id = id + 1 WHERE id > 10`)
	before := c.events()
	require.NoError(t, c.send(t.Context(), 0, 10))
	c.await("half of the shift", func() bool { return c.events() == before+2*10 })
	result := c.compare(hasty)
	assert.Equal(t, compare.Incomplete, result.Verdict)
	assert.Contains(t, result.Reason, "heartbeat")
	assert.Positive(t, result.Copies[0].Unsettled)
	assert.Empty(t, result.Copies[0].Differences)
	_, err := compare.Repair(t.Context(), c.bridge, c.table, hasty)
	require.ErrorIs(t, err, compare.ErrNoBarrier)
	assert.Equal(t, before+2*10, c.events())

	// It goes on while a repair waits.
	var stop func()
	repaired := c.repair(compare.Options{Progress: func(p compare.Progress) {
		if p.Stage == compare.Waiting && stop == nil {
			stop = c.follow(0)
		}
	}}.Settling())
	assert.Equal(t, [3]any{compare.Equal, int64(1), int64(0)}, [3]any{repaired.Verdict, repaired.Repair.Written, repaired.Repair.Deleted})
	c.awaitEqualRows()

	stop()
	c.hide(`DELETE FROM erp.t WHERE id = 2`)
	hasty.AssumeIdle = true
	assert.EqualValues(t, 1, c.repair(hasty).Repair.Deleted)
	c.awaitEqualRows()
}

func TestARowThatIsWrongAfterItsChangeHasArrivedIsFound(t *testing.T) {
	t.Parallel()
	c, _ := following(t, plainTable, 20, 1)
	c.exec(`UPDATE erp.t SET qty = 50 WHERE id IN (4, 5)`)
	c.hide(`UPDATE erp.t SET note = 'hidden' WHERE id = 5`)
	var stop func()
	result := c.compare(compare.Options{Progress: func(p compare.Progress) {
		if p.Stage == compare.Waiting && stop == nil {
			stop = c.follow(0)
		}
	}}.Settling())
	for _, one := range result.Copies {
		assert.Equal(t, []string{"id=5: values differ note"}, texts(one.Differences))
		assert.EqualValues(t, 1, one.CaughtUp)
	}
}

func TestAColumnThatTheConnectorFiltersIsLeftOut(t *testing.T) {
	t.Parallel()
	c, _ := following(t, plainTable, 5, 1)
	c.follow(0)
	c.exec(`ALTER TABLE erp.t ADD salary int DEFAULT 5`)
	o := compare.Options{}.Settling()
	require.Equal(t, []string{"salary"}, c.repair(o).Repair.AddedColumns)
	c.exec(`SELECT pg_advisory_xact_lock(1)`, `SELECT erp.send('t', 'u', id, NULL, (to_jsonb(t) - 'salary')::json) FROM erp.t WHERE id = 1`)
	c.await("an event without the column", func() bool {
		log, err := c.bridge.ReadLog(t.Context(), c.table)
		require.NoError(t, err)
		return log.Schema.Filters("salary")
	})
	result := c.repair(o)
	assert.Equal(t, [2]any{true, []compare.LeftOut{{Column: "salary", Reason: "the connector leaves it out"}}}, [2]any{result.Confirmed, result.LeftOut})
}

func TestWhatAStoppedBridgeHasNotReadIsInFlight(t *testing.T) {
	t.Parallel()
	c, stopBridge := following(t, plainTable, 20, 2)
	stopBridge()
	c.follow(0)
	o := compare.Options{}.Settling()
	c.hide(`DELETE FROM erp.t WHERE id = 20`)
	c.exec(`UPDATE erp.t SET qty = -1 WHERE id <= 3`, `DELETE FROM erp.t WHERE id = 4`)
	for _, one := range c.compare(o).Copies {
		assert.Equal(t, []string{"id=20: not in the source"}, texts(one.Differences))
		assert.Equal(t, [3]int64{4, 16, 15}, [3]int64{one.InFlight, one.Rows, one.SourceRows})
	}
	assert.EqualValues(t, 1, c.repair(o).Repair.Deleted)

	c.exec(`UPDATE erp.t SET qty = -2`)
	result := c.compare(o)
	assert.Equal(t, compare.Incomplete, result.Verdict)
	assert.Contains(t, result.Reason, "every key")

	c.exec(`TRUNCATE erp.t`)
	before := c.events()
	result = c.repair(o)
	assert.Equal(t, [2]any{compare.Incomplete, before}, [2]any{result.Verdict, c.events()})
	assert.Contains(t, result.Reason, "truncate")
}

func TestTheBarriersEvidence(t *testing.T) {
	t.Parallel()
	c := newSite(t, plainTable, capture).streamed(2)
	db, err := c.bridge.Source(t.Context())
	require.NoError(t, err)
	// passes takes a snapshot, and tells whether what happens after it shows the barrier.
	passes := func(after func()) (compare.Ends, bool) {
		snap, err := db.Snapshot(t.Context())
		require.NoError(t, err)
		snap.Close()
		time.Sleep(2 * time.Millisecond) // commit times are in milliseconds
		after()
		ends, err := compare.AwaitStream(t.Context(), c.bridge, c.table, change.Origin{Schema: "erp", Table: "t"}, snap, time.Millisecond)
		if err != nil {
			require.ErrorIs(t, err, compare.ErrNoBarrier)
		}
		return ends, err == nil
	}
	_, shown := passes(func() {})
	assert.True(t, shown, "no slot reads the database")

	slot := c.holdSlot()
	c.exec(fill(4), `UPDATE erp.heartbeat SET beat = now()`)
	_, shown = passes(c.flush)
	assert.False(t, shown, "changes from before the snapshot show nothing, however late they arrive")

	ends, shown := passes(func() {
		c.exec(`UPDATE erp.t SET qty = 0`)
		c.flush()
	})
	assert.True(t, shown, "every partition has a later change")
	assert.Equal(t, compare.Ends{c.prefix + "t": {0: 4, 1: 4}}, ends)

	_, shown = passes(func() {
		c.exec(`SET LOCAL synchronous_commit = on`, `UPDATE erp.t SET qty = 1`)
		_, err := slot.Exec(t.Context(), "SELECT pg_replication_slot_advance(current_database()::text, pg_current_wal_lsn())")
		require.NoError(t, err)
	})
	assert.True(t, shown, "the slot's consumer has confirmed the snapshot")

	lock, err := datadir.Lock(c.bridge.DataDir)
	require.NoError(t, err)
	wait := progress.Wait{Table: c.table.Name, Since: time.Now(), Detail: "its topic lacks events"}
	progress.NewRecorder(c.bridge.DataDir, c.table.Name, progress.Bronze).Ran(progress.Run{Awaits: wait})
	_, shown = passes(func() {
		c.exec(`SET LOCAL synchronous_commit = on`, `UPDATE erp.heartbeat SET beat = now()`)
		_, err := slot.Exec(t.Context(), "SELECT pg_replication_slot_advance(current_database()::text, pg_current_wal_lsn())")
		require.NoError(t, err)
	})
	assert.False(t, shown, "the bridge knows that the topic is stalled")
	require.NoError(t, lock.Close())
}
