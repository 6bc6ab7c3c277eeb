package whole

import (
	"slices"

	"lakegate/bridge/change"
)

// End is a transaction's END.
type End struct {
	ID string
	// Time is no later than the commit at the source, and is that if Exact.
	Time  int64
	Exact bool
	// Sent is when Kafka got it, and Seen when it was read from there.
	Sent, Seen int64
	Offset     int64
	// Restarted is the time from which the events have the numbers that it counts, if the connector numbered them anew.
	Restarted int64
	// Again is set if it replaces an earlier END of the transaction.
	Again bool
	// Counts has each member's events. Absent names a table of the group that it counts, and that is no member yet.
	Counts []int64
	Absent string
	// Previous is the id of a lone table's transaction before this one, if that is known.
	Previous string

	key uint64
	// rank numbers the ENDs in the order of their topic. met is how many members have been found to have their events.
	rank int64
	met  int
}

// ledger has the ENDs that a group has read and not yet checked.
type ledger struct {
	queue     []*End
	ends      map[uint64]*End
	spareEnds []*End
	ranked    int64
	// filled is set if the last END filled the queue, so that more may wait in the topic.
	filled bool
	// reach is the highest rank of a transaction that the step has begun.
	reach int64
	// latest has the highest times of any END that has been read.
	latest struct{ time, sent int64 }
	// walked is the newest transaction whose END has been checked. checked and passedTime are the highest times of such ENDs.
	walked              change.Commit
	checked, passedTime int64
	// from is where the topic was opened. next is the offset after the last END checked, and first that of the step's first.
	// Both are -1 if there is none.
	from  change.Cursor
	next  int64
	first int64
	// rested is the last time at which the topics' ends were listed, and all before them was then committed.
	rested int64
	// even is set once every member is known to have the target.
	even bool
	// unavailable says why the topic can't be read, or is empty.
	unavailable string
}

// Resume tells a group where to read the transaction topic: from a cursor, or if that is empty from before a time. The time is 0
// if the group has no transaction yet.
func (g *Gate) Resume() (from change.Cursor, since int64) {
	since = g.memory.Limit.Sent
	for _, t := range g.entered {
		if t.ID != "" && (since == 0 || t.Sent < since) {
			since = t.Sent
		}
	}
	return g.from, since
}

// Opened tells that the transaction topic is being read from a cursor.
func (g *Gate) Opened(at change.Cursor) { g.from, g.next, g.unavailable = at, -1, "" }

// Unavailable tells why a group can't read the transaction topic.
func (g *Gate) Unavailable(why string) { g.unavailable, g.from = why, change.Cursor{} }

// IsUnavailable reports whether the last attempt to read the transaction topic found it so.
func (g *Gate) IsUnavailable() bool { return g.unavailable != "" }

func (g *Gate) resumeAt() change.Cursor {
	for _, offset := range [...]int64{g.first, g.next} {
		if offset >= 0 {
			return change.Cursor{ID: g.from.ID, Next: map[int32]int64{0: offset}, Since: g.from.Since}
		}
	}
	return g.from
}

// WantsEnd reports whether there is room for Ended.
func (g *Gate) WantsEnd() bool { return len(g.queue) < MaxEnds }

// Ended takes a copy of the next END of a group's transaction topic.
func (g *Gate) Ended(end *End) {
	key := change.TransactionKey(end.ID)
	g.latest.time, g.latest.sent = max(g.latest.time, end.Time), max(g.latest.sent, end.Sent)
	e := g.ends[key]
	switch {
	case e != nil:
		e.Counts, e.Restarted, e.Seen, e.met = append(e.Counts[:0], end.Counts...), end.Restarted, end.Seen, 0
		return
	case end.Again:
		return
	case len(g.spareEnds) == 0:
		g.spareEnds = append(g.spareEnds, &End{})
	}
	e, g.spareEnds = g.spareEnds[len(g.spareEnds)-1], g.spareEnds[:len(g.spareEnds)-1]
	counts := append(e.Counts[:0], end.Counts...)
	g.ranked++
	*e = *end
	e.Counts, e.key, e.rank = counts, key, g.ranked
	g.queue, g.ends[key] = append(g.queue, e), e
	g.filled = !g.WantsEnd()
	if g.open[key] != nil {
		g.extendReach(e)
	}
}

func (g *Gate) extendReach(e *End) {
	if e.rank > g.reach {
		g.reach, g.widened = e.rank, true
	}
}

func (g *Gate) pop() {
	e := g.queue[0]
	g.queue, g.spareEnds = g.queue[1:], append(g.spareEnds, e)
	delete(g.ends, e.key)
	g.next, g.checked, g.passedTime = e.Offset+1, max(g.checked, e.Sent), max(g.passedTime, e.Time)
	for i := range g.members {
		if m := &g.members[i]; m.ahead && len(m.Stored.Through.Keys) == 1 && m.Stored.Through.Keys[0] == e.key {
			m.ahead = false
		}
	}
}

// Skip passes the ENDs, sent before a time, that ask nothing of a group between its steps. It reports whether there were any.
func (g *Gate) Skip(before int64) bool {
	rest := len(g.queue)
	for g.even && len(g.queue) > 0 {
		// The END of a restarted transaction doesn't count the events from before the restart.
		if e := g.queue[0]; min(e.Sent, e.Seen) >= before || e.Restarted != 0 && e.Seen >= g.rested || g.owing(e) != nil {
			break
		}
		g.pop()
	}
	return len(g.queue) < rest
}

// owing returns the first table that has yet to read events of a transaction which the step hasn't begun.
func (g *Gate) owing(e *End) *Obstacle {
	for i, count := range e.Counts {
		if m := &g.members[i]; count > 0 && !m.excused(nil, e) {
			return &Obstacle{Kind: Events, Member: i, Table: m.Name, Transaction: e.ID, Count: count}
		}
	}
	if e.Absent != "" {
		return &Obstacle{Kind: Events, Member: -1, Table: e.Absent, Transaction: e.ID}
	}
	return nil
}

// uneven says which member may have rows of transactions that its group has yet to reach, as a load gives it. It is empty if none.
func (g *Gate) uneven() string {
	for i := range g.members {
		m := &g.members[i]
		passedOver := func(e *End) bool { return e.Sent <= m.Stored.Blind && e.Counts[i] > 0 }
		if m.Stored.Blind > g.checked && (g.filled && g.latest.sent <= m.Stored.Blind || slices.ContainsFunc(g.queue, passedOver)) {
			return m.Name + " was loaded, or taken past a gap, at a later commit than its group has reached"
		}
	}
	return ""
}

// Overdue returns what keeps a group from its next transaction, if the END of that was read before a time.
func (g *Gate) Overdue(before int64) *Obstacle {
	if len(g.queue) == 0 || g.queue[0].Seen >= before {
		return nil
	}
	if o := g.owing(g.queue[0]); o != nil && (o.Member < 0 || !g.members[o.Member].Uncounted && o.Count > g.members[o.Member].Stored.Loose) {
		return o
	}
	return nil
}

// Arrived reports whether a group has read the END of the limit, or one that is sure to follow it.
func (g *Gate) Arrived() bool {
	return g.ends[g.memory.limitKey] != nil || !g.WantsEnd() || g.outrun(&g.memory.Limit)
}

func (g *Gate) outrun(c *change.Commit) bool { return g.latest.time > c.Time && g.latest.sent > c.Sent }

// Walk checks the ENDs that a group can before it closes, and reports whether it needs more of them.
func (g *Gate) Walk() bool { return g.walk() == nil && g.pending > 0 }

// walk checks the ENDs in their order, until every transaction that has been begun is settled.
func (g *Gate) walk() *Obstacle {
	for g.pending > 0 && len(g.queue) > 0 {
		e := g.queue[0]
		t := g.open[e.key]
		for ; e.met < len(g.members); e.met++ {
			if o := g.account(e.met, t, e); o != nil {
				return o
			}
		}
		if e.Absent != "" {
			return &Obstacle{Kind: Events, Member: -1, Table: e.Absent, Transaction: e.ID}
		}
		if g.first < 0 {
			g.first = e.Offset
		}
		if t != nil && t.Compare(&g.walked) > 0 {
			g.walked = t.Commit
		}
		g.settle(t)
		g.pop()
	}
	return nil
}

// dropMissing settles the transactions whose END will never come, since that of a later one has.
func (g *Gate) dropMissing() {
	ended := g.walked
	note := func(key uint64, c *change.Commit) {
		if g.ends[key] != nil && c.Compare(&ended) > 0 {
			ended = *c
		}
	}
	for _, t := range g.entered {
		note(t.key, &t.Commit)
	}
	for i := range g.members {
		for j := range g.members[i].partitions {
			if p := &g.members[i].partitions[j]; p.progress == held {
				note(p.head, &p.headCommit)
			}
		}
	}
	for _, t := range g.entered {
		if t.settled || g.ends[t.key] != nil {
			continue
		}
		if !t.stored && g.unavailable == "" && slices.ContainsFunc(t.tallies, func(y tally) bool { return t.Sent <= g.members[y.member].Stored.Blind }) {
			g.settle(t) // its END may have been passed as one of events that the table never gets
			g.awaitAll()
		} else if g.unavailable != "" || t.Compare(&ended) < 0 || g.WantsEnd() && (t.stored || g.outrun(&t.Commit)) {
			g.settle(t)
			g.distrust("the transaction topic has no END of transaction " + t.ID)
		}
	}
}

// movedOn reports whether every partition of a group's member has shown a later transaction than that of the first END.
func (g *Gate) movedOn(m *member, e *End) bool {
	return len(m.partitions) > 0 && !slices.ContainsFunc(m.partitions, func(p partition) bool {
		if p.progress == held && !g.widened {
			return p.head == e.key
		}
		t := g.open[p.newestKey]
		return t == nil || t.settled || t.key == e.key || g.ends[t.key] == nil && g.WantsEnd()
	})
}
