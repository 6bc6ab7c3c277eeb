package whole

import (
	"cmp"
	"fmt"
	"slices"

	"lakegate/bridge/change"
)

// Kind is what a step waits for.
type Kind uint8

// The kinds.
const (
	// Events are those of a table that an END has counted.
	Events Kind = iota
	// Ending is a transaction's END.
	Ending
	// Silence is the quiet time of a table's topic.
	Silence
	// Reading is more of what has arrived: the partitions must be reopened, and more ENDs read.
	Reading
	// Recount is for a transaction whose events were numbered anew: the step must be rolled back, and read them again.
	Recount
)

// Obstacle is why a step can't commit yet.
type Obstacle struct {
	Kind Kind
	// Member is -1 if Table is none, or empty.
	Member      int
	Table       string
	Transaction string
	// Seen of the Count events that the transaction has for the table have come.
	Seen, Count int64
}

func (o *Obstacle) String() string {
	switch {
	case o.Kind == Ending:
		return fmt.Sprintf("the transaction topic has yet to get the END of transaction %s", o.Transaction)
	case o.Kind != Events:
		return fmt.Sprintf("the rest of a transaction may still come in the topic of %s", o.Table)
	case o.Count == 0:
		return fmt.Sprintf("the topic of %s has yet to get its events of transaction %s", o.Table, o.Transaction)
	}
	return fmt.Sprintf("the topic of %s has %d of its %d events of transaction %s", o.Table, o.Seen, o.Count, o.Transaction)
}

// Find looks up the END of a lone table's transaction. It returns nil if there is none: for now if pending, and else for good.
type Find func(id string, lastSent int64) (end *End, pending bool, err error)

// ProveAlone returns nil if a lone table's step is whole. A transaction that follows one which hasn't arrived is put off only if
// it was sent after a time: it splits nothing, and the other may have been filtered out.
//
// A partition that gets no events passes no transaction, and an old END takes a search. So once late reports true, the quiet time
// stands in for most of those that show no sign of a missing event.
func (g *Gate) ProveAlone(find Find, after int64, late func() bool) (*Obstacle, error) {
	if g.widened {
		return &Obstacle{Kind: Reading, Member: -1}, nil
	}
	m, asked := &g.members[0], 0
	for i, t := range g.entered {
		if t.settled || m.Uncounted || m.passed(t) {
			m.unsure = m.unsure || m.Uncounted
			g.settle(t)
			continue
		}
		if asked >= SureLookups && i < len(g.entered)-SureLookups && (m.Stored.Loose > 0 || t.find(0).unbroken()) && late() {
			m.unsure = true
			g.settle(t)
			continue
		}
		asked++
		e, pending, err := find(t.ID, t.lastSent)
		switch {
		case err != nil:
			return nil, err
		case pending:
			return &Obstacle{Kind: Ending, Member: -1, Table: m.Name, Transaction: t.ID}, nil
		case e == nil:
			m.unsure = true
		case t.Sent > after && g.overtook(i, e):
			return &Obstacle{Kind: Events, Table: m.Name, Transaction: e.Previous}, nil
		default:
			t.ended = cmp.Or(t.ended, e.Seen)
			e.key, e.Seen = t.key, t.ended
			if o := g.account(0, t, e); o != nil {
				return o, nil
			}
			g.checked = max(g.checked, e.Sent)
		}
		g.settle(t)
	}
	return g.awaitSilence(), nil
}

// overtook reports whether the transaction before the one at an index is still to come, in another partition.
func (g *Gate) overtook(at int, e *End) bool {
	m, key := &g.members[0], change.TransactionKey(e.Previous)
	stored := &m.Stored
	forgotten := g.floor != g.level.Commit || at == 0 && len(stored.Through.Keys) == 0 && !stored.Through.IsZero()
	excused := stored.Loose > 0 || stored.Blind > stored.Through.Sent || e.Sent < stored.Checked
	return e.Previous != "" && len(m.partitions) > 1 && !forgotten && !excused &&
		g.open[key] == nil && !slices.Contains(stored.Through.Keys, key) && !slices.Contains(m.unseen, key)
}

// Prove returns nil if a group's step is whole.
func (g *Gate) Prove() *Obstacle {
	if g.widened {
		return &Obstacle{Kind: Reading, Member: -1}
	}
	if g.pending > 0 {
		g.dropMissing()
	}
	full := !g.WantsEnd()
	o := g.walk()
	switch {
	case g.pending == 0:
		return g.awaitSilence()
	case full && g.WantsEnd():
		return &Obstacle{Kind: Reading, Member: -1}
	case o != nil && (g.queue[0].rank <= g.reach || !g.heldAt(g.queue[0].key)):
		return o
	}
	first := g.earliest()
	return &Obstacle{Kind: Ending, Member: -1, Table: g.owner(first), Transaction: first.ID}
}

func (g *Gate) heldAt(key uint64) bool {
	return !g.every(func(p *partition) bool { return p.progress != held || p.head != key })
}

func (g *Gate) every(is func(*partition) bool) bool {
	for i := range g.members {
		for j := range g.members[i].partitions {
			if !is(&g.members[i].partitions[j]) {
				return false
			}
		}
	}
	return true
}

func (g *Gate) owner(t *transaction) string {
	if len(t.tallies) == 0 {
		return g.members[0].Name
	}
	return g.members[t.tallies[0].member].Name
}

// account returns nil if a member has all that it will get of the events that an END counts. T is nil if it has none.
func (g *Gate) account(member int, t *transaction, e *End) *Obstacle {
	m, count := &g.members[member], e.Counts[member]
	y := t.find(member)
	if y == nil && count == 0 && e.Restarted == 0 {
		return nil
	} else if y == nil {
		y = &tally{first: e.Restarted}
	}
	mixed, short := y.first < e.Restarted, count-y.seen
	if !mixed && y.sure == count && (count > 0 || y.seen == 0) && (e.Restarted == 0 || g.listed > e.Seen && m.atRest()) {
		return nil
	}
	if m.Uncounted {
		m.unsure = true
		g.Doubt("the events of " + m.Name + " aren't counted, as it has whole_transactions: false")
		return nil
	}
	if m.excused(t, e) || !g.group && e.Sent < m.Stored.Checked {
		m.unsure = m.unsure || y.seen > 0
		return nil
	}
	renumbered := y.repeated || e.Restarted != 0
	if g.group && g.movedOn(m, e) || len(m.partitions) == 1 && y.top >= count && count > 0 && !renumbered {
		if short > 0 && !renumbered && !g.waive(m, short, e) && g.group {
			m.lost = fmt.Sprintf("transaction %s had %d events for the table, and its topic has only %d", e.ID, count, y.seen)
			g.Doubt("events of " + m.Name + " are lost: " + m.lost)
		}
		return nil
	}
	o := &Obstacle{Kind: Events, Member: member, Table: m.Name, Transaction: e.ID, Seen: min(y.seen, count), Count: count}
	switch {
	case mixed:
		if g.closing {
			g.memory.restart(e)
		}
		o.Kind = Recount
	case short > 0 && g.closing && g.rerun < e.Restarted:
		g.rerun, o.Kind = e.Restarted, Reading
	case short <= 0 && !g.silent(m, false):
		o.Kind = Silence
	case short <= 0 && y.top > count:
		g.Doubt(fmt.Sprintf("%s has more events of transaction %s than its END counts", m.Name, e.ID))
		return nil
	case short <= 0, g.silent(m, false) && g.waive(m, short, e):
		return nil
	}
	return o
}

// excused reports whether a member may have read, or passed over, a transaction's events before this step.
func (m *member) excused(t *transaction, e *End) bool {
	s := &m.Stored
	had := m.ahead && (e.Sent <= max(s.Checked, s.Through.Sent) || e.Exact && e.Time <= s.Through.Time)
	return had || e.Sent <= s.Blind || t != nil && !t.stored && t.Sent <= s.Blind || slices.Contains(s.Through.Keys, e.key) || slices.Contains(m.unseen, e.key)
}

// waive lets records that showed no transaction stand for missing events, if there were enough.
func (g *Gate) waive(m *member, missing int64, e *End) bool {
	if missing > m.Stored.Loose {
		return false
	}
	m.Stored.Loose -= missing
	g.Doubt(fmt.Sprintf("%s has records that can't be counted towards transaction %s", m.Name, e.ID))
	return true
}

// Doubt says why the step is not proven, unless there is a reason already.
func (g *Gate) Doubt(why string) {
	if g.why == "" {
		g.why = why
	}
}

// distrust makes a quiet time stand in for proof, in every member.
func (g *Gate) distrust(why string) {
	g.Doubt(why)
	g.awaitAll()
}

func (g *Gate) awaitAll() {
	for i := range g.members {
		g.members[i].unsure = true
	}
}

// passed reports whether every partition of a lone table has shown a later transaction.
func (m *member) passed(t *transaction) bool {
	for i := range m.partitions {
		if p := &m.partitions[i]; p.progress == held && p.head == t.key || p.progress != held && (p.newestKey == t.key || p.newest.Compare(&t.Commit) <= 0) {
			return false
		}
	}
	return true
}

func (m *member) atRest() bool {
	return !slices.ContainsFunc(m.partitions, func(p partition) bool { return p.progress != held && p.progress != drained })
}

// silent reports whether each of a member's partitions is held, or got nothing of the bound for the quiet time after the
// step's last event. With orPaused, it may also be paused.
func (g *Gate) silent(m *member, orPaused bool) bool {
	return !slices.ContainsFunc(m.partitions, func(p partition) bool {
		switch p.progress {
		case held:
			return false
		case paused:
			return !orPaused && p.readTo < g.activity+g.quiet
		case drained:
			return p.readTo < min(g.activity, g.noticed)+g.quiet
		}
		return true
	})
}

func (g *Gate) awaitSilence() *Obstacle {
	for i := range g.members {
		if m := &g.members[i]; g.began && (m.unsure || m.replayed) && !g.silent(m, !m.unsure) {
			return &Obstacle{Kind: Silence, Member: i, Table: m.Name, Transaction: g.bound.ID}
		}
	}
	return nil
}
