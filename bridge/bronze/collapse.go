package bronze

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/change"
)

// touchedBits is the width of the hashes by which a trim finds the kept keys that have had an event. Their set takes at
// most 32 MiB, and a false match costs only time.
const touchedBits = 28

// collapse runs the rules over the events between two horizons. It reads only their keys, and gives the rules each
// event's __seq in the place of its values. So it learns which row has each value of the result.
type collapse struct {
	log        *Log
	batchBytes int
	scratch    *scratch
	table      *change.TableState
	horizon    Horizon
	// replaced has the __seq of every row that the trim removes.
	replaced *roaring64.Bitmap
}

func touchHash(key string) uint32 { return uint32(xxhash.Sum64String(key) >> (64 - touchedBits)) }

func (c *collapse) eachBatch(ctx context.Context, visit func([]change.Event) error) error {
	for events, err := range c.log.Events(ctx, Range{After: c.log.Horizon.Seq, Through: c.horizon.Seq, KeysOnly: true, BatchBytes: c.batchBytes}) {
		if err == nil {
			err = visit(events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collapse) run(ctx context.Context) (err error) {
	c.replaced = roaring64.New()
	c.replaced.AddRange(uint64(c.log.Horizon.Seq)+1, uint64(c.horizon.Seq)+1)
	if c.table, err = c.log.Horizon.TableState(); err != nil {
		return err
	}
	if c.table.MovedRow != nil {
		c.table.MovedRow.Row = c.rowOf(c.log.Horizon.Moved)
	}
	c.table.RowCounts.Track(&c.log.Evidence)
	c.table.RowCounts.TrackColumns(c.log.Schema.Columns)
	if c.log.Horizon.Seq > 0 {
		if err := c.loadTouched(ctx); err != nil {
			return err
		}
	}
	if err := c.eachBatch(ctx, c.reduce); err != nil {
		return err
	}
	stored := *c.table
	stored.RowCounts = change.RowCounts{}
	if moved := stored.MovedRow; moved != nil {
		c.horizon.Moved = moved.Row[c.scratch.keyColumn].N
		stored.MovedRow = &change.MovedRow{From: moved.From, Occupant: change.Occupant{Fingerprint: moved.Fingerprint, MissingSeq: moved.MissingSeq}}
	}
	c.horizon.Table, err = json.Marshal(stored)
	return err
}

func (c *collapse) rowOf(seq int64) []change.Value {
	return slices.Repeat([]change.Value{change.LongValue(seq)}, c.scratch.width)
}

// loadTouched fetches the kept states that the events may alter. The few rows with a role are always written anew.
func (c *collapse) loadTouched(ctx context.Context) error {
	touched, truncated := roaring.New(), false
	err := c.eachBatch(ctx, func(events []change.Event) error {
		for i := range events {
			touched.Add(touchHash(events[i].Key))
			truncated = truncated || events[i].Op == change.Truncate
		}
		return nil
	})
	if err != nil {
		return err
	}
	for row, err := range c.log.keptRows(ctx, Range{KeysOnly: true}, nil) {
		switch {
		case err != nil:
			return err
		case row.Kept == nil:
			c.replaced.Add(uint64(row.Seq))
		case truncated && row.Kept.State.Live || len(row.state.Parked) > 0 || touched.Contains(touchHash(row.Key)):
			if err := c.load(&row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collapse) load(row *keptRow) error {
	other, err := c.scratch.key(row.Key)
	switch { // A change of type may have made one key of two.
	case err != nil:
		return err
	case other.Seen && other.Order > row.Order:
		c.replaced.Add(uint64(row.Seq))
		return nil
	case other.Seen:
		c.replaced.Add(uint64(other.last))
	}
	k := &keyEntry{KeyState: row.Kept.State, last: row.Seq, op: row.Kept.Op, row: c.rowOf(row.Seq)}
	for i, parked := range row.state.Parked {
		k.Memo.Parked[i].Row = c.rowOf(parked.Seq)
		c.alter(k)
	}
	return c.scratch.putKey(row.Key, k)
}

// alter must come before a change to an entry.
func (c *collapse) alter(k *keyEntry) {
	if k.Seen && !k.altered {
		c.replaced.Add(uint64(k.last))
	}
	k.altered = true
}

func (c *collapse) reduce(events []change.Event) error {
	stored := c.log.storedBy(c.horizon.Seq)
	for i := range events {
		e := &events[i]
		received := min(e.Received, stored)
		c.horizon.Time = max(c.horizon.Time, cmp.Or(e.SourceTime().N, received))
		if e.Incremental || e.Location.Topic == change.LoadLocation.Topic { // its row was read at some moment before it was sent
			c.horizon.Time = max(c.horizon.Time, received)
		}
		for j := range e.Values {
			if e.Values[j].Kind != change.Unavailable {
				e.Values[j] = change.LongValue(e.Seq)
			}
		}
	}
	for run := range c.table.Runs(events) {
		reduce := c.reduceRows
		if run[0].Op == change.Truncate {
			reduce = c.reduceTruncate
		}
		if err := reduce(run); err != nil {
			return err
		}
	}
	return nil
}

func (c *collapse) reduceRows(run []change.Event) (err error) {
	reduction := change.NewReduction(run, c.scratch.width)
	entries := make([]*keyEntry, len(reduction.Changes))
	for i := range entries {
		if entries[i], err = c.scratch.key(reduction.Changes[i].Key); err != nil {
			return err
		}
		reduction.Changes[i].Was = entries[i].KeyState
	}
	reduction.Apply(c.table, &change.Counts{}, false)
	err = reduction.LoadMovedValues(func(wanted []int32, visit func(int32, []change.Value)) error {
		for _, n := range wanted {
			visit(n, entries[n].row)
		}
		return nil
	})
	for i := 0; i < len(entries) && err == nil; i++ {
		k, done := entries[i], &reduction.Changes[i]
		if done.Last == nil && done.Now == done.Was {
			continue
		}
		c.alter(k)
		k.KeyState = done.Now
		if done.Last != nil {
			k.last, k.op = done.Last.Seq, done.Op
		}
		if done.Row != nil {
			k.row = change.Complete(done.Row, k.row)
		}
		err = c.scratch.putKey(done.Key, k)
	}
	return err
}

// reduceTruncate leaves each key the __seq of its last row, since no two rows may share the truncate's.
func (c *collapse) reduceTruncate(run []change.Event) error {
	deletes := c.table.Truncate(&run[0], &change.Counts{})
	return c.scratch.eachKey(func(key string, k *keyEntry) error {
		done, deleted := deletes(k.KeyState)
		if !deleted {
			return nil
		}
		c.alter(k)
		k.KeyState, k.op = done.Now, change.Truncate
		return c.scratch.putKey(key, k)
	})
}
