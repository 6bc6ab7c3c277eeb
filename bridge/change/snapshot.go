package change

import (
	"fmt"
	"slices"
	"time"
)

// Marker is a read's source.snapshot field: where it stands in a full snapshot of its table.
type Marker uint8

// The markers. Other events have none.
const (
	Within Marker = iota + 1
	FirstOfTable
	// FirstOfAll is the first read of the first table. If that has one row, no read is marked as its last.
	FirstOfAll
	Last
)

// IdleWait is how long a topic must be idle before nothing more is expected: a FirstOfAll read is then the whole table,
// and a key change's delete has lost its create.
const IdleWait = 30 * time.Second

// Snapshot is the progress of a full snapshot of the table.
type Snapshot struct {
	// Start and End are the Seq of its first and its latest read. Position is the first's.
	Start    int64    `json:"start"`
	End      int64    `json:"end"`
	Position Position `json:"position"`
	Topic    string   `json:"topic"`
	// Open is set until the snapshot has been settled. Fills is set if it is the initial load: it began while the table was
	// Unfilled.
	Open  bool `json:"open,omitempty"`
	Fills bool `json:"fills,omitempty"`
	// Begun and Ended are set by the markers of its first and last read, and Passed by a change that was streamed after it.
	Begun  bool `json:"begun,omitempty"`
	Ended  bool `json:"ended,omitempty"`
	Passed bool `json:"passed,omitempty"`
	// Lone is when a FirstOfAll read arrived from Kafka, if no read has followed, in microseconds since the epoch.
	Lone int64 `json:"lone,omitempty"`
	// Settled is the last event at the time that the latest complete snapshot was settled.
	Settled int64 `json:"settled,omitempty"`
}

// noteSnapshot follows the markers. It sees a record even if that goes into the quarantine.
func (t *Table) noteSnapshot(m *Message, at Location) {
	e, seq := &t.evidence, t.seq+1
	s := &e.Snapshot
	e.Unfilled = e.Unfilled || seq == 1 || m.Op == Truncate
	if m.Op == Read && m.Incremental {
		e.Incremental, s.Topic = seq, at.Topic
	}
	if m.Op != Read || m.Marker == 0 {
		s.Passed = s.Passed || s.Open && m.Op != Read
		return
	}
	first, otherPosition := m.Marker == FirstOfTable || m.Marker == FirstOfAll, m.Position != s.Position
	switch {
	case s.Start == 0, first && (s.Begun || otherPosition), otherPosition && (!s.Open || s.Ended || s.Passed),
		// A read from another partition may overtake the first of a snapshot that was started again.
		otherPosition && s.Begun && len(e.Newest) > 1:
		// Changes from after the table's first snapshot may overtake it in other partitions.
		start := seq
		if s.Start == 0 && len(e.Doubts) == 0 && len(e.Newest) > 1 && m.showsRestore(&Point{Position: t.schema.First.Position}) {
			start = 1
		}
		t.settleEnded()
		*s = Snapshot{Start: start, Position: m.Position, Topic: at.Topic, Open: true, Fills: e.Unfilled, Settled: s.Settled}
		e.Revision++
	}
	if !s.Open && s.Begun && !s.Ended && e.Covered != s.Start { // it had not broken off, but a partition was slow
		s.Open = true
		e.Doubts = slices.DeleteFunc(slices.Clone(e.Doubts), func(d Doubt) bool { return d.Cause == CauseSnapshot })
		e.Revision++
	}
	s.End, s.Ended, s.Lone = seq, s.Ended || m.Marker == Last, 0
	if first {
		s.Begun = true
		e.Revision++
	}
	if m.Marker == FirstOfAll && !at.InFile {
		s.Lone = time.Now().UnixMicro()
	}
}

// settleEnded settles a snapshot that another follows within the same batch. Deleting omitted rows is left to the new one.
func (t *Table) settleEnded() {
	if s := &t.evidence.Snapshot; s.Open && (s.Ended || s.Passed) {
		t.settle()
	}
}

// SnapshotEnds reports whether the snapshot that is under way has shown its end, and waits to be settled.
func (t *Table) SnapshotEnds() bool {
	s := &t.evidence.Snapshot
	return s.Open && (s.Ended || s.Passed || s.Lone != 0 && s.Start == s.End && time.Since(time.UnixMicro(s.Lone)) > IdleWait)
}

// settle updates the evidence for a snapshot that has ended, and reports whether it was complete.
func (t *Table) settle() bool {
	e := &t.evidence
	s := &e.Snapshot
	if s.Fills && s.Begun {
		e.Loaded = t.seq
	}
	s.Open = false
	e.Revision++
	if s.Begun && !s.Ended && s.Start != s.End {
		if s.Fills {
			detail := fmt.Sprintf("the table's first snapshot broke off after %s", count(s.End-s.Start+1, "event", "events"))
			e.raise(Doubt{CauseSnapshot, detail, t.seq + 1})
		}
		return false
	}
	// Unless its first read is marked, a snapshot that follows a gap may have begun within it.
	unsettled := func(d Doubt) bool {
		return d.Cause == CauseEdit || d.Seq > s.Start || d.Seq == s.Start && d.Cause == CauseGap && !s.Begun && s.Start != s.End
	}
	e.Doubts = slices.DeleteFunc(slices.Clone(e.Doubts), func(d Doubt) bool { return !unsettled(d) })
	if slices.ContainsFunc(e.Doubts, func(d Doubt) bool { return d.Cause == CauseGap }) {
		return false
	}
	e.Unpaired = slices.DeleteFunc(slices.Clone(e.Unpaired), func(unpaired Unpaired) bool { return unpaired.Seq < s.Start })
	e.Covered, e.Unfilled, s.Settled = s.Start, false, t.seq
	return true
}

func (e *Evidence) abandonSnapshot() {
	e.Snapshot = Snapshot{Topic: e.Snapshot.Topic, Settled: e.Snapshot.Settled}
}

// deleteBefore appends a truncate that deletes only the rows last written before seq.
func (t *Table) deleteBefore(events []Event, seq int64) []Event {
	if seq <= 1 {
		return events
	}
	location := Location{Topic: t.evidence.Snapshot.Topic, Offset: -1}
	events = t.add(events, &Event{Meta: Meta{Op: Truncate}, Location: location, Received: time.Now().UnixMicro()})
	events[len(events)-1].Order = seq - 1
	t.evidence.Snapshot.Settled = t.seq
	return events
}

// Seal ends a batch, and returns its events in the order to store them. One partition may lag another briefly, so a
// snapshot's end counts only once the source is drained, or a whole batch has had none of its reads.
func (t *Table) Seal(events []Event, drained bool) []Event {
	t.pairMoves(events)
	t.sealKeyChanges(drained)
	quiet := drained || len(events) > 0 && events[0].Seq > t.evidence.Snapshot.End
	if t.SnapshotEnds() && quiet && t.settle() && t.evidence.Reload {
		t.evidence.Reload = false
		return t.deleteBefore(events, t.evidence.Covered)
	}
	return events
}
