package change

import (
	"iter"
	"slices"
)

// Change is the net effect of a run of events on one key.
type Change struct {
	Key string
	// First is the key's first event in the run. Its values hold the key's.
	First *Event
	// Was is the key's state before the run, and Now after it.
	Was, Now KeyState
	// Last is the last event that wrote or deleted the key's row, or nil. Op is what it did: a delete that brings back
	// a parked row is an update.
	Last *Event
	Op   Op
	// Row is the key's latest values, or nil if the stored ones are unchanged. An Unavailable in it keeps the stored value.
	Row []Value
	// Steps are the events that took effect, each with the Row that it left. They are kept only on request.
	Steps []Step
}

// Step is one event that took effect on a key.
type Step struct {
	Event *Event
	Op    Op
	Row   []Value
}

// Runs splits events into runs. Each truncate is a run of its own, and a run ends when it has as many moves as fit in
// memory.
func (t *TableState) Runs(events []Event) iter.Seq[[]Event] {
	return func(yield func([]Event) bool) {
		for len(events) > 0 {
			if t.Resume(&events[0]) { // a log gives it a batch of its own
				events = events[1:]
				continue
			}
			n, moves := 1, max(t.movesPerRun, fewestMoves)
			for ; n < len(events) && moves > 0 && events[0].Op != Truncate && events[n].Op != Truncate; n++ {
				if events[n].takesValues() {
					moves--
				}
			}
			if !yield(events[:n]) {
				return
			}
			events = events[n:]
		}
	}
}

// Reduction groups a run's events by key. The writer fills in each Change's Was, then calls Apply and LoadMovedValues.
type Reduction struct {
	Changes []Change
	run     []Event
	of      []int32

	width     int
	table     *TableState
	counts    *Counts
	keepSteps bool
	// detached is set once a row has left its key, and lost once values were needed that are no longer known.
	detached, lost bool
}

// NewReduction groups a run that holds no truncate, for a table of width columns.
func NewReduction(run []Event, width int) *Reduction {
	r := &Reduction{run: run, width: width, of: make([]int32, len(run)), Changes: make([]Change, 0, len(run))}
	byKey := make(map[string]int32, len(run))
	for i := range run {
		e := &run[i]
		n, ok := byKey[e.Key]
		switch {
		case e.Key == "": // a tombstone from before the table had a row
			n = -1
		case !ok:
			n = int32(len(r.Changes))
			byKey[e.Key] = n
			r.Changes = append(r.Changes, Change{Key: e.Key, First: e})
		}
		r.of[i] = n
	}
	return r
}

// Apply runs the rules over the events, in log order.
func (r *Reduction) Apply(t *TableState, counts *Counts, keepSteps bool) {
	r.table, r.counts, r.keepSteps = t, counts, keepSteps
	for i := range r.Changes {
		r.Changes[i].Now = r.Changes[i].Was
	}
	for i, n := range r.of {
		switch e := &r.run[i]; {
		case n < 0:
		case e.Kept != nil:
			r.restore(&r.Changes[n], e)
		case t.admits(&r.Changes[n].Now, e, counts):
			r.apply(n, e)
		}
	}
	for i := range r.Changes {
		t.RowCounts.note(&r.Changes[i])
	}
}

func (r *Reduction) apply(n int32, e *Event) {
	s := &r.Changes[n].Now
	memo := s.memoFor(e)
	switch {
	case memo.hasLeft(s, e):
		r.counts.Skipped++
		return
	case e.Op.Writes():
		r.write(n, e, &memo)
	default:
		r.remove(n, e, &memo)
	}
	s.Seen, s.Snapshot, s.Point, s.Memo = true, e.Op == Read, e.Point, memo.stored(e)
	if e.Repair { // it may fall between a delete and its tombstone, or its create
		return
	}
	s.SkippedDelete = e.Op == Delete && s.Live
	if moved := r.table.MovedRow; moved != nil && moved.passedBy(&e.Point) {
		r.table.MovedRow = nil
	}
}

func (r *Reduction) record(c *Change, e *Event, op Op) {
	c.Last, c.Op, c.Now.Order, c.Now.Repaired = e, op, e.Order, e.Repair
	if r.keepSteps {
		c.Steps = append(c.Steps, Step{e, op, c.Row})
	}
}

// HasUnavailable reports whether a row holds a placeholder.
func HasUnavailable(row []Value) bool {
	for i := range row {
		if row[i].Kind == Unavailable {
			return true
		}
	}
	return false
}

// Complete is row with each placeholder replaced by the value in previous.
func Complete(row, previous []Value) []Value {
	row = slices.Clone(row)
	for i := range row {
		if row[i].Kind == Unavailable {
			row[i] = At(previous, i)
		}
	}
	return row
}
