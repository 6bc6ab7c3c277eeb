package change

import (
	"slices"
	"time"
)

// Proof records a comparison in which a table equalled its source.
type Proof struct {
	// At is when the source was read, and Position where it stood in its log, in its own notation.
	At       time.Time `json:"at"`
	Position string    `json:"position,omitempty"`
	Rows     int64     `json:"rows"`
	// Uncompared are the table's names for the columns that could not be compared.
	Uncompared []string `json:"uncompared,omitempty"`
}

// Confirm stores the proof of a comparison that began after the mark, and ends the doubts from before the mark.
// Filled is the Seq through which the proof also covers placeholders that had no value to keep, or 0: see RowCounts.Compared.
func (t *Table) Confirm(mark Mark, proof Proof, filled int64) error {
	if t.voids(mark) {
		return ErrMarkVoid
	}
	e := &t.evidence
	unproven := func(c Column) bool { return c.DoubtSeq > 0 && slices.Contains(proof.Uncompared, c.Name) }
	e.Doubts = slices.DeleteFunc(slices.Clone(e.Doubts), func(d Doubt) bool {
		covers := func(c Column) bool { return unproven(c) && c.DoubtSeq <= d.Seq && c.DoubtSeq > e.Accepted }
		return d.Cause.Repairable() && slices.Contains(mark.Doubts, d) && (d.Cause != CauseColumn || !slices.ContainsFunc(t.schema.Columns, covers))
	})
	e.Unpaired = slices.DeleteFunc(slices.Clone(e.Unpaired), func(u Unpaired) bool { return u.Delete && u.Seq <= mark.Seq })
	// A first snapshot that has sent nothing since the mark has nothing left to fill.
	if s := &e.Snapshot; s.Open && s.Fills && s.End <= mark.Seq {
		e.abandonSnapshot()
	}
	e.Unfilled = e.Unfilled && e.Snapshot.Open
	e.Reload = e.Reload && slices.ContainsFunc(e.Doubts, func(d Doubt) bool { return d.Cause == CauseGap })
	if len(proof.Uncompared) == 0 && len(t.schema.Columns) == mark.Columns {
		e.Filled = max(e.Filled, filled)
	}
	e.Confirmed, e.Repairs.Open = max(e.Confirmed, mark.Seq), false
	if e.Proof == nil || !proof.At.Before(e.Proof.At) {
		e.Proof = &proof
	}
	e.Revision++
	return nil
}

// omits reports whether rows that the latest complete snapshot didn't name are still in doubt.
func (e *Evidence) omits() bool { return e.Covered > max(e.Accepted, e.Confirmed) }

// FilledThrough is the last event whose placeholders put no row in doubt.
func (e *Evidence) FilledThrough() int64 { return max(e.Accepted, e.Filled) }
