package change

import (
	"slices"
	"time"
)

// maxLapses bounds those that a table remembers. Beyond it the oldest two become one.
const maxLapses = 16

// Lapse is a stretch of the log in which rows may have differed from the source's. It outlasts its doubts: settling them
// makes the present right, but not the past.
type Lapse struct {
	Cause Cause `json:"cause"`
	// Seq is the first event that may have come after it began. Until is when it was settled, or zero.
	Seq   int64     `json:"seq"`
	Until time.Time `json:"until,omitzero"`
}

// LosesRows reports whether the doubt is about whole changes that the log may lack.
func (d Doubt) LosesRows() bool {
	return d.Cause == CauseGap || d.Cause == CausePosition || d.Cause == CauseSnapshot || d.Cause == CauseEdit
}

func (e *Evidence) inLapse() bool {
	return len(e.Lapses) > 0 && e.Lapses[len(e.Lapses)-1].Until.IsZero()
}

func (e *Evidence) openLapse(d Doubt) {
	if !d.LosesRows() || e.inLapse() {
		return
	}
	e.Lapses = append(slices.Clone(e.Lapses), Lapse{Cause: d.Cause, Seq: d.Seq})
	if len(e.Lapses) > maxLapses {
		e.Lapses[1].Seq = e.Lapses[0].Seq
		e.Lapses = e.Lapses[1:]
	}
}

// DoubtSince is Doubt for a loss that may lie anywhere after the given event, and so before others that have been admitted.
func (t *Table) DoubtSince(seq int64, cause Cause, detail string) {
	t.Doubt(cause, detail)
	if e, last := &t.evidence, len(t.evidence.Lapses)-1; e.inLapse() && e.Lapses[last].Seq > seq+1 {
		e.Lapses = slices.Clone(e.Lapses)
		e.Lapses[last].Seq = seq + 1
	}
}

func (e *Evidence) closeLapse() {
	if e.inLapse() && !slices.ContainsFunc(e.Doubts, Doubt.LosesRows) {
		e.Lapses = slices.Clone(e.Lapses)
		e.Lapses[len(e.Lapses)-1].Until = time.Now().UTC()
	}
}
