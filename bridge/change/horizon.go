package change

import (
	"slices"
	"time"
)

// commitOrder orders the transactions of two changes, where their positions can. Oracle's transactions of one commit SCN
// count as one.
func (p *Position) commitOrder(q *Position) (order int, known bool) {
	order, known = p.transactionOrder(q)
	if p.has(LSN) || p.has(LastCommit) { // After a restart, two transactions may name the same one.
		known = known && order != 0 && p.has(LastCommit) && q.has(LastCommit)
	}
	return order, known
}

// ShowsCommit reports whether a change can be placed with the rest of its transaction: by its position, or, in
// PostgreSQL, by the commit time that all of them have.
func (p *Position) ShowsCommit() bool {
	return p.has(CommitSCN) && p.commitIsOwn() || p.has(LSN) || p.has(CommitLSN) || p.has(GTID)
}

// ClockSlack is by how much the times of a source's commits may ordinarily disagree with their order.
const ClockSlack = time.Minute

// Horizon divides a source's transactions at a time. It lies before the first commit, in commit order, that is dated later.
// So what it leaves is a state that the source had, even if its clock stepped back, or dates each statement.
type Horizon struct {
	// Last is the latest commit time that counts, in microseconds since the epoch.
	Last int64
	// firsts are the first changes that are dated later: several, if they can't be compared with one another.
	firsts []sighting
}

type sighting struct {
	Point
	received int64
}

// Note takes a streamed change into account. It must have had the first late one of every partition before Beyond is asked.
func (h *Horizon) Note(e *Event) {
	seen := sighting{e.Point, e.Received}
	if e.Time <= h.Last || e.Position.known == 0 || h.follows(&seen) {
		return
	}
	h.firsts = append(slices.DeleteFunc(h.firsts, func(first sighting) bool { return seen.precedes(&first) }), seen)
}

// Beyond reports whether a streamed change was committed after the horizon.
func (h *Horizon) Beyond(e *Event) bool {
	return e.When() > h.Last || h.follows(&sighting{e.Point, e.Received})
}

func (h *Horizon) follows(s *sighting) bool {
	for i := range h.firsts {
		if h.firsts[i].precedes(s) {
			return true
		}
	}
	return false
}

// precedes reports whether s was committed before other, or with it. A lower position that is dated much later, and
// reached Kafka later too, is of another log: the source was restored between the two.
func (s *sighting) precedes(other *sighting) bool {
	order, known := s.Position.commitOrder(&other.Position)
	restored := s.Time-other.Time > ClockSlack.Microseconds() && s.received > other.received
	return known && (order == 0 || order < 0 && !restored)
}
