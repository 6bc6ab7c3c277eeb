package change

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxColumnDoubts bounds the doubts about columns. Dropping the oldest is safe, since a newer doubt covers its rows too.
const maxColumnDoubts = 16

// Evidence records the signs that a table's events may be incomplete: snapshots, gaps and schema changes. It is stored in
// the Checkpoint. A layer's Trust is computed from it and from the layer's RowCounts.
type Evidence struct {
	// Revision counts the changes that can alter a Trust.
	Revision int64      `json:"revision,omitempty"`
	Doubts   []Doubt    `json:"doubts,omitempty"`
	Unpaired []Unpaired `json:"halves,omitempty"`
	Lapses   []Lapse    `json:"lapses,omitempty"`
	// Overflowed is a position in the last transaction that had more unpaired creates than Unpaired holds.
	Overflowed Position `json:"overflowed,omitzero"`
	// Snapshot is the latest full snapshot. Covered is the Seq at which the latest complete one began.
	Snapshot Snapshot `json:"snapshot,omitzero"`
	Covered  int64    `json:"covered,omitempty"`
	// Unfilled is set from the table's creation or truncation until a snapshot completes.
	Unfilled bool `json:"unfilled,omitempty"`
	// Incremental is the latest read of an incremental snapshot.
	Incremental int64 `json:"incremental,omitempty"`
	// Loaded is the last event at the time that the table stopped loading.
	Loaded int64 `json:"loaded,omitempty"`
	// Hold is set while a bulk load has the table. Atomic is the last event of the latest one: a layer that lacks it
	// must take all events up to it in one commit.
	Hold   *Hold `json:"hold,omitempty"`
	Atomic int64 `json:"atomic,omitempty"`
	// Reload asks that the rows missing from the next complete snapshot be deleted.
	Reload bool `json:"reload,omitempty"`
	// Accepted is the last event at the time that an operator accepted the table as it was.
	Accepted int64 `json:"accepted,omitempty"`
	// Proof is the latest, and Confirmed the last event before the comparison that gave it.
	Proof     *Proof `json:"proof,omitempty"`
	Confirmed int64  `json:"confirmed,omitempty"`
	// Placeholder is the latest event that had one. Up to Filled, a comparison has shown that they left no row wrong.
	Placeholder int64   `json:"placeholder,omitempty"`
	Filled      int64   `json:"filled,omitempty"`
	Repairs     Repairs `json:"repairs,omitzero"`
	// Load identifies the latest bulk load. Direct counts the events up to its end, and the repairs since.
	Load   time.Time `json:"load,omitzero"`
	Direct int64     `json:"direct,omitempty"`
	// Newest has each partition's last position in commit order, with the latest time that it has had.
	Newest map[int32]Point `json:"newest,omitempty"`
}

func (e Evidence) clone() Evidence {
	e.Newest = maps.Clone(e.Newest)
	return e
}

// raise adds a doubt. Of a cause other than a column, only the latest is kept.
func (e *Evidence) raise(d Doubt) {
	e.openLapse(d)
	limit, doubts := 0, []Doubt{d}
	if d.Cause == CauseColumn {
		limit = maxColumnDoubts - 1
	}
	for _, old := range slices.Backward(e.Doubts) {
		if old.Cause == d.Cause {
			limit--
		}
		if old.Detail != d.Detail && (old.Cause != d.Cause || limit >= 0) {
			doubts = append(doubts, old)
		}
	}
	slices.Reverse(doubts)
	e.Doubts = doubts
	e.Revision++
}

// extendColumnDoubts makes the doubts about columns cover all events before seq, because the last of those still had the
// old columns.
func (e *Evidence) extendColumnDoubts(seq int64) {
	e.Doubts = slices.Clone(e.Doubts)
	for i := range e.Doubts {
		if e.Doubts[i].Cause == CauseColumn {
			e.Doubts[i].Seq = seq
			e.Revision++
		}
	}
}

// notePosition raises a doubt when the source's position goes backwards for a reason other than a replay.
func (e *Evidence) notePosition(m *Message, at Location, seq int64) {
	if m.Position.known == 0 || m.Incremental {
		return
	}
	newest := e.Newest[at.Partition]
	order, sure := m.Position.compare(&newest.Position)
	switch {
	case m.Op == Read && m.showsRestore(&newest), m.Op != Read && order < 0 && sure && m.laterThan(&newest):
		detail := fmt.Sprintf("the source went back from %s to %s, at %s", newest.Position, m.Position, at)
		e.raise(Doubt{CausePosition, detail, seq})
		e.Newest, newest = nil, Point{}
	case order < 0 && sure:
		return
	}
	if e.Newest == nil {
		e.Newest = map[int32]Point{}
	}
	e.Newest[at.Partition] = Point{m.Position, max(m.Time, newest.Time)}
}

// Checks returns each Seq for which RowCounts must count the older live rows.
func (e *Evidence) Checks() []int64 {
	var checks []int64
	if e.omits() {
		checks = append(checks, e.Covered)
	}
	if s := &e.Snapshot; s.Open || s.Begun && !s.Ended { // a slow partition may open it again
		checks = append(checks, s.Start)
	}
	for _, d := range e.Doubts {
		if d.Cause == CauseColumn {
			checks = append(checks, d.Seq)
		}
	}
	slices.Sort(checks)
	return slices.DeleteFunc(slices.Compact(checks), func(seq int64) bool { return seq <= 1 })
}

// Loading reports whether a layer that has the events through seq lacks some of the table's first snapshot, or of a bulk load.
func (e *Evidence) Loading(seq int64) bool {
	return e.Snapshot.Open && e.Snapshot.Fills && e.Snapshot.Begun || seq < max(e.Loaded, e.Atomic) || seq == 0 && e.Hold != nil
}

// Trust returns the status of a layer that has applied the events through seq and has the given number of quarantined
// records. Bronze passes nil counts: it is a log, so only gaps in the log itself put it in doubt.
func (e *Evidence) Trust(seq int64, counts *RowCounts, quarantined int64) Trust {
	s := Trust{Loading: e.Loading(seq) || e.Hold != nil, Proof: e.Proof, Repairs: e.Repairs.Events}
	for _, d := range e.Doubts {
		switch {
		case d.Cause != CauseColumn:
			s.Doubts = append(s.Doubts, d)
		case counts != nil && counts.olderThan(d.Seq) > 0:
			d.Detail += fmt.Sprintf("; %s had no event since", count(counts.olderThan(d.Seq), "row has", "rows have"))
			s.Doubts = append(s.Doubts, d)
		}
	}
	if d, found := e.lostCreates(); found {
		s.Doubts = append(s.Doubts, d)
	}
	if quarantined > 0 {
		s.Doubts = append(s.Doubts, Doubt{CauseQuarantine, count(quarantined, "record waits", "records wait") + " in the quarantine", 0})
	}
	if counts == nil {
		return s
	}
	// A layer that is still applying the snapshot can't tell yet which rows it omitted.
	if rows := counts.olderThan(e.Covered); rows > 0 && e.omits() && seq >= e.Snapshot.Settled {
		detail := fmt.Sprintf("a full snapshot ended without naming %s", count(rows, "live row", "live rows"))
		s.Doubts = append(s.Doubts, Doubt{CauseSnapshot, detail, e.Covered})
	}
	if counts.incomplete(e) {
		detail := count(counts.Incomplete, "row has", "rows have") + " values that no event has given, as when Debezium leaves out a large one"
		s.Doubts = append(s.Doubts, Doubt{CausePlaceholder, detail, 0})
	}
	return s
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Doubt records a doubt about everything before the next event. A gap also abandons a snapshot in progress.
func (t *Table) Doubt(cause Cause, detail string) {
	t.evidence.raise(Doubt{cause, detail, t.seq + 1})
	switch cause {
	case CauseGap:
		t.evidence.abandonSnapshot()
	case CauseColumn:
		t.columnDoubtSeq = t.seq + 1
	}
}

// Reload makes the next complete snapshot delete the rows that it omits.
func (t *Table) Reload() {
	t.evidence.Reload = true
	t.evidence.Revision++
}

// Accept clears every doubt but the quarantine's. With deleteUnnamed it returns an event that deletes the rows missing
// from the last snapshot. After a gap that may be an incremental snapshot, and the operator vouches that it has ended.
func (t *Table) Accept(deleteUnnamed bool) (events []Event, err error) {
	e := &t.evidence
	if deleteUnnamed {
		from := e.Covered
		for _, d := range e.Doubts {
			switch {
			case d.Cause != CauseGap && d.Cause != CausePosition:
			case d.Seq > e.Incremental:
				return nil, Stopf("no snapshot has ended since %s, so nothing says which rows to delete. Take one first", d.Detail)
			default:
				from = max(from, d.Seq)
			}
		}
		if from > max(e.Accepted, e.Confirmed) {
			events = t.deleteBefore(nil, from)
		}
	}
	e.abandonSnapshot()
	e.Unfilled, e.Repairs.Open = false, false
	e.Doubts, e.Unpaired, e.Reload, e.Accepted = nil, nil, false, t.seq
	e.Revision++
	return events, nil
}
