package asof

import (
	"cmp"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
)

// kind says what dates an event. Only a streamed change has a commit of its own.
type kind int

const (
	streamed kind = iota
	tombstone
	snapshotRead
	incrementalRead
	// unnamed is the truncate by which lakegate deletes the rows that a snapshot left out.
	unnamed
	loaded
	repair
)

func kindOf(e *change.Event) kind {
	switch {
	case e.Repair:
		return repair
	case e.Location.Topic == change.LoadLocation.Topic:
		return loaded
	case e.Op == change.Truncate && e.Location.Offset < 0:
		return unnamed
	case e.Op == change.Tombstone:
		return tombstone
	case e.Op == change.Read && e.Incremental:
		return incrementalRead
	case e.Op == change.Read:
		return snapshotRead
	}
	return streamed
}

type partitionID struct {
	topic  string
	number int32
}

func partitionOf(at change.Location) partitionID { return partitionID{at.Topic, at.Partition} }

// partition is what a chooser remembers of one. Each is in commit order but for replays. Between them there is no order.
type partition struct {
	// passed is the Seq of its first change beyond the horizon, or 0.
	passed int64
	// If its last event was a delete, deleted is that one's key, and deleteChosen whether it counts.
	afterDelete, deleteChosen bool
	deleted                   string
	// undated are the tombstones without a delete that came after the time, and after its last change that counts.
	undated roaring64.Bitmap
}

// compressEvery is after how many events the chosen ones are stored as runs.
const compressEvery = 1 << 24

// chooser picks the events of one member that count. It must take all of them, in log order.
type chooser struct {
	table   *bridge.Table
	log     *bronze.Log
	horizon *change.Horizon

	chosen     *roaring64.Bitmap
	partitions map[partitionID]*partition
	// passed is the Seq of the first change beyond the horizon, or 0. newest is the latest change that counts.
	passed int64
	newest change.Point
	// lastChange is the Seq of the last change that counts, of those that came in their partition's order.
	lastChange int64
	// snapshot is the position of the last full snapshot. readChosen tells whether the last read of any kind counts.
	snapshot                   change.Position
	snapshotChosen, readChosen bool

	findings
}

func newChooser(t *bridge.Table, log *bronze.Log, horizon *change.Horizon) *chooser {
	return &chooser{table: t, log: log, horizon: horizon, chosen: roaring64.New(), partitions: map[partitionID]*partition{}}
}

func (c *chooser) take(e *change.Event) {
	p := &partition{} // An event that is out of its partition's order says nothing about that.
	if id := partitionOf(e.Location); !e.Late() {
		p = cmp.Or(c.partitions[id], p)
		c.partitions[id] = p
	}
	chosen := c.counts(e, p)
	if chosen {
		c.chosen.Add(uint64(e.Seq))
	}
	if e.Seq%compressEvery == 0 {
		c.chosen.RunOptimize()
	}
	p.afterDelete, p.deleteChosen, p.deleted = e.Op == change.Delete, chosen, e.Key
	c.note(e, chosen)
}

func (c *chooser) counts(e *change.Event, p *partition) bool {
	last := c.horizon.Last
	switch kindOf(e) {
	case streamed:
		return c.changeCounts(e, p)
	case tombstone:
		return c.tombstoneCounts(e, p)
	case snapshotRead: // All its reads show one moment, however long it takes.
		if e.Position != c.snapshot || e.Position == (change.Position{}) {
			c.snapshot, c.snapshotChosen = e.Position, p.passed == 0 && e.When() <= last
		}
		c.readChosen = c.snapshotChosen
		return c.readChosen
	case incrementalRead: // It shows its row as of some moment before it was sent.
		c.readChosen = p.passed == 0 && max(e.Time, e.Received) <= last
		return c.readChosen
	case unnamed:
		return c.readChosen
	case loaded: // Its time is the load's start, and its row was read at some moment before it was stored.
		return max(e.Time, e.Received) <= last
	}
	return e.When() <= last
}

func (c *chooser) changeCounts(e *change.Event, p *partition) bool {
	if c.horizon.Beyond(e) {
		if !e.Late() {
			p.passed, c.passed = cmp.Or(p.passed, e.Seq), cmp.Or(c.passed, e.Seq)
		}
		return false
	}
	if p.passed == 0 && !p.undated.IsEmpty() {
		c.chosen.Or(&p.undated)
		p.undated.Clear()
	}
	if !e.Late() {
		c.lastChange = e.Seq
	}
	if e.Time >= c.newest.Time {
		c.newest = e.Point
	}
	return true
}

// tombstoneCounts goes by the tombstone's delete. Without one, it has only its neighbours, and its time in Kafka.
func (c *chooser) tombstoneCounts(e *change.Event, p *partition) bool {
	switch {
	case p.afterDelete && (p.deleted == e.Key || e.Key == ""):
		return p.deleteChosen
	case p.passed != 0:
		return false
	case e.Received > c.horizon.Last:
		p.undated.Add(uint64(e.Seq))
		return false
	}
	return true
}
