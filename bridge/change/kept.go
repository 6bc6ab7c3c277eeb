package change

// A trim collapses the beginning of a log. What is left of it reaches the rules as one event for each key, which brings
// that key's whole state, and then one event without a key, which brings the table's.

// Kept is what such an event has besides its row. Its Seq, op and time are those of the last event that wrote or deleted
// the row.
type Kept struct {
	// State is the key's, and Op is what that last event did to it.
	State KeyState
	Op    Op
	// Table is set instead on the event without a key. It has no RowCounts, since each layer counts for itself.
	Table *TableState
}

// Reached is how far a log has been read once an event has. No part of a trimmed beginning counts before all of it does.
func (e *Event) Reached() int64 {
	if e.Kept != nil && e.Kept.Table == nil {
		return 0
	}
	return e.Seq
}

// AlterRows replaces an event's values, and those of the parked or moving rows that it brings.
func (e *Event) AlterRows(alter func(row []Value) []Value) {
	e.Values = alter(e.Values)
	if e.Kept == nil {
		return
	}
	if memo := e.Kept.State.Memo; memo != nil {
		for i := range memo.Parked {
			memo.Parked[i].alter(alter)
		}
	}
	if t := e.Kept.Table; t != nil && t.MovedRow != nil {
		t.MovedRow.alter(alter)
	}
}

func (o *Occupant) alter(alter func(row []Value) []Value) {
	if o.Row != nil {
		o.Row = alter(o.Row)
	}
}

// Resume takes over the state that a trim has kept of the table, and reports whether the event has brought that.
func (t *TableState) Resume(e *Event) bool {
	if e.Kept == nil || e.Kept.Table == nil {
		return false
	}
	counts := t.RowCounts
	*t = *e.Kept.Table
	t.RowCounts = counts
	return true
}

// restore gives a key the state that a trim has kept. Two keys may have become one since, by a change of type: the later wins.
func (r *Reduction) restore(c *Change, e *Event) {
	if c.Now.Order <= e.Order {
		c.Row = e.Values
		r.record(c, e, e.Kept.Op)
		c.Now = e.Kept.State
	}
}
