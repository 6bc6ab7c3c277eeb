package change

import (
	"slices"

	"github.com/cespare/xxhash/v2"
)

// KeyState is what the rules remember about one key.
type KeyState struct {
	// Seen is set once an event has been applied to the key; Live, while its row exists.
	Seen, Live bool
	// Snapshot is set if Point comes from a snapshot read. Such a point never causes a later event to be skipped.
	Snapshot bool
	// SkippedDelete is set when the key's latest event was a delete that left it live. Its tombstone must do nothing.
	SkippedDelete bool
	// Repaired is set if the last event that wrote or deleted the key's row was a repair.
	Repaired bool
	// Point is that of the last event applied.
	Point
	// Order is that of the last event that wrote or deleted the key's row.
	Order int64
	// Memo is nil for nearly every key. It is replaced, and never altered.
	Memo *Memo
}

// TableState is what the rules remember about a whole table. It is stored with the rows.
type TableState struct {
	// Newest holds the newest points in each partition, to notice a source that was restored.
	Newest    map[int32]*HighWatermarks `json:"newest,omitempty"`
	Truncates HighWatermarks            `json:"truncates,omitempty"`
	// TruncatedAt is the Order of the last truncate.
	TruncatedAt int64 `json:"truncated_at,omitempty"`
	// RestoredAt is the Order of the read that showed a restore. Positions from before it are forgotten.
	RestoredAt int64 `json:"restored_at,omitempty"`
	// OrphanTombstones are the latest tombstones that found no live row and followed no delete. Their row may be in the
	// quarantine, and must not be resurrected when it is released.
	OrphanTombstones []OrphanTombstone `json:"misses,omitempty"`
	// MovedRow is the row that is on its way from one key to another.
	MovedRow  *MovedRow `json:"carry,omitempty"`
	RowCounts RowCounts `json:"census,omitzero"`

	// movesPerRun follows the size of the rows that have moved so far.
	movesPerRun int
}

// OrphanTombstone is a hash of a tombstone's key, and its Order.
type OrphanTombstone [2]uint64

const maxOrphanTombstones = 256

func (t *TableState) noteOrphanTombstone(s *KeyState, e *Event) {
	if s.Seen && s.Position != (Position{}) && e.Order == s.Order+1 {
		return
	}
	t.OrphanTombstones = append(t.OrphanTombstones[max(len(t.OrphanTombstones)+1-maxOrphanTombstones, 0):], OrphanTombstone{xxhash.Sum64String(e.Key), uint64(e.Order)})
}

// IsOrphan reports whether a tombstone is among the OrphanTombstones.
func (t *TableState) IsOrphan(e *Event) bool {
	return slices.Contains(t.OrphanTombstones, OrphanTombstone{xxhash.Sum64String(e.Key), uint64(e.Order)})
}

func (t *TableState) tombstonedSince(e *Event) bool {
	key := xxhash.Sum64String(e.Key)
	return slices.ContainsFunc(t.OrphanTombstones, func(m OrphanTombstone) bool { return m[0] == key && m[1] > uint64(e.Order) })
}

// Observe notes an event's position, and forgets all others if the event shows that the source was restored.
func (t *TableState) Observe(e *Event, counts *Counts) {
	if e.Late() {
		return
	}
	newest := t.Newest[e.Location.Partition]
	if newest != nil && e.Op == Read && !e.Incremental && slices.ContainsFunc(*newest, func(q Point) bool { return e.showsRestore(&q) }) {
		t.Newest, t.Truncates, t.RestoredAt, newest = nil, nil, e.Order, nil
		counts.Restores++
	}
	if newest == nil {
		if t.Newest == nil {
			t.Newest = map[int32]*HighWatermarks{}
		}
		newest = &HighWatermarks{}
		t.Newest[e.Location.Partition] = newest
	}
	newest.Add(&e.Point)
}

// newer reports whether the last event applied to a key is provably newer than e.
func (t *TableState) newer(s *KeyState, e *Event) bool {
	order, sure := e.Position.compare(&s.Position)
	switch {
	case s.Order < t.RestoredAt || e.laterThan(&s.Point):
		return false
	case e.Op == Read:
		return order < 0 && !e.Incremental && e.earlierThan(&s.Point)
	case e.arrives():
		return order < 0 && (sure || e.earlierThan(&s.Point))
	case e.Op == Update && !s.Live && e.sameTransaction(&s.Point) == yes && e.Position.compareFrom(&s.Position, SCN, SCN) < 0:
		// Oracle's connector holds back the updates of a table with LOBs, and a change of their key overtakes them.
		return true
	}
	return order < 0
}

// stale reports whether a row event must be skipped.
func (t *TableState) stale(s *KeyState, e *Event) bool {
	switch {
	case e.Late() && t.overtaken(s, e):
		return true
	case e.Repair: // its position is only there to be compared with those of later events
		return false
	case t.Truncates.After(&e.Point):
		return true
	}
	return !s.Snapshot && t.newer(s, e)
}

// admits reports whether a row event or tombstone should be applied to its key.
func (t *TableState) admits(s *KeyState, e *Event, counts *Counts) bool {
	t.Observe(e, counts)
	followsSkippedDelete := s.SkippedDelete
	if !e.Repair {
		s.SkippedDelete = e.Op == Delete && s.Live
	}
	if e.Op == Tombstone && (followsSkippedDelete || !s.Live) {
		if !s.Live {
			t.noteOrphanTombstone(s, e)
		}
		return false
	}
	if t.stale(s, e) {
		counts.Skipped++
		return false
	}
	return true
}

// Truncate records a truncate. It returns a function that computes the change to one key, or false if the key is
// unaffected.
func (t *TableState) Truncate(e *Event, counts *Counts) func(KeyState) (*Change, bool) {
	t.Observe(e, counts)
	t.Truncates.Add(&e.Point)
	t.TruncatedAt = max(t.TruncatedAt, e.Order)
	return func(s KeyState) (*Change, bool) {
		if !s.Live || s.Order > e.Order || t.newer(&s, e) {
			return nil, false
		}
		// The key keeps its position: the truncate's is remembered for the whole table.
		now := KeyState{Seen: true, Point: Point{s.Position, e.Time}, Order: s.Order}
		if s.Snapshot {
			now.Position = Position{}
		}
		t.RowCounts.count(&s, -1)
		return &Change{Was: s, Now: now, Last: e, Op: Truncate, Steps: []Step{{Event: e, Op: Truncate}}}, true
	}
}
