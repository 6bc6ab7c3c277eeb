package whole

import (
	"slices"

	"lakegate/bridge/change"
)

// maxSpread bounds how far an event's number may be beyond the first that is missing. Each between them takes a bit.
const maxSpread = 1 << 28

// transaction is one that the step has begun.
type transaction struct {
	change.Commit
	key uint64
	// stored is set if an earlier step began it, and settled once it needs no more proof.
	stored, settled bool
	// late is set if it was begun so long after the step closed that its events prolong no quiet time.
	late bool
	// restarted is the time from which its events have the numbers that its END counts, or 0.
	restarted int64
	// lastSent is the time of its latest event, and ended when a lone table first found its END.
	lastSent, ended int64
	tallies         []tally
}

// tally is the set of numbers that a transaction's events for one member have had.
type tally struct {
	member int
	// seen is the size of the set, and top its highest number.
	seen, top int64
	// words has a bit for each number above base. All up to base have been seen.
	base  int64
	words []uint64
	// first is the time of the earliest event.
	first int64
	// repeated is set once an event has come again, perhaps under another number. sure is the numbers from 1 that had
	// come before that, if there were no others.
	repeated bool
	sure     int64
}

func (t *transaction) find(member int) *tally {
	for i := 0; t != nil && i < len(t.tallies); i++ {
		if t.tallies[i].member == member {
			return &t.tallies[i]
		}
	}
	return nil
}

func (t *transaction) count(member int) *tally {
	if y := t.find(member); y != nil {
		return y
	}
	t.tallies = slices.Grow(t.tallies, 1)[:len(t.tallies)+1]
	y := &t.tallies[len(t.tallies)-1]
	*y = tally{member: member, words: y.words[:0]}
	return y
}

// unbroken reports whether no number below the highest is missing. Y may be nil.
func (y *tally) unbroken() bool { return y != nil && y.seen == y.top }

func (y *tally) add(order, sent int64, regressed bool) {
	if y.seen == 0 || sent < y.first {
		y.first = sent
	}
	at := order - y.base - 1
	if order <= 0 || at >= maxSpread {
		return
	}
	for at >= 64*int64(len(y.words)) {
		y.words = append(y.words, 0)
	}
	known := at < 0 || y.words[at/64]&(1<<(at%64)) != 0
	y.repeated = y.repeated || known || regressed
	if known {
		return
	}
	y.words[at/64] |= 1 << (at % 64)
	y.seen, y.top = y.seen+1, max(y.top, order)
	for len(y.words) > 0 && y.words[0] == ^uint64(0) {
		y.base, y.words = y.base+64, slices.Delete(y.words, 0, 1)
	}
	if !y.repeated {
		y.sure = 0
		if y.seen == y.top {
			y.sure = y.seen
		}
	}
}

// book has the transactions of a step. It reuses them, so that a stream of small ones allocates nothing.
type book struct {
	open map[uint64]*transaction
	// entered has them in the order in which they were begun.
	entered, unused []*transaction
	// pending counts those that have an id and aren't settled.
	pending int
	// kept is how many were left by the last Tidy.
	kept int
}

func (g *Gate) enter(key uint64, c *change.Commit) *transaction {
	if len(g.unused) == 0 {
		g.unused = append(g.unused, &transaction{})
	}
	t := g.unused[len(g.unused)-1]
	g.unused = g.unused[:len(g.unused)-1]
	*t = transaction{Commit: *c, key: key, restarted: g.memory.restarts[key], tallies: t.tallies[:0]}
	g.open[key], g.entered = t, append(g.entered, t)
	if end := g.ends[key]; end != nil {
		t.restarted = max(t.restarted, end.Restarted)
		g.extendReach(end)
	}
	if c.ID == "" {
		t.settled = true
		g.distrust("its events have no transaction metadata: set the connector's provide.transaction.metadata")
	} else {
		g.pending++
	}
	return t
}

func (b *book) settle(t *transaction) {
	if t != nil && !t.settled {
		t.settled = true
		b.pending--
	}
}

func (b *book) forget(unneeded func(at int, t *transaction) bool) {
	kept := b.entered[:0]
	for i, t := range b.entered {
		if !unneeded(i, t) {
			kept = append(kept, t)
			continue
		}
		b.settle(t)
		delete(b.open, t.key)
		b.unused = append(b.unused, t)
	}
	b.entered, b.kept = kept, len(kept)
}

// Crowded reports whether it is time for Tidy.
func (g *Gate) Crowded() bool { return len(g.entered) >= g.kept+Window }

// Full reports whether the step must close, since it can't keep more transactions.
func (g *Gate) Full() bool { return g.kept >= MaxOpen }

// Tidy forgets the transactions that a group has proven, or else all but the newest.
func (g *Gate) Tidy() {
	if g.group && g.unavailable == "" && g.pending > 0 {
		g.Walk()
		if g.walked.Compare(&g.floor) > 0 {
			g.floor = g.walked
		}
		g.forget(func(_ int, t *transaction) bool { return t.settled && t.Compare(&g.floor) < 0 })
		return
	}
	oldest := max(len(g.entered)-Window, 0)
	if first := &g.entered[oldest].Commit; first.Compare(&g.floor) > 0 {
		g.floor = *first
	}
	g.forget(func(at int, t *transaction) bool { return at < oldest && t.Compare(&g.floor) < 0 })
}

// Slim frees the memory that a busy step has left.
func (g *Gate) Slim() {
	const ample = 256
	if len(g.unused)+len(g.entered) > ample {
		g.book = book{open: map[uint64]*transaction{}}
	}
	if len(g.queue) == 0 && len(g.spareEnds) > ample {
		g.queue, g.spareEnds, g.ends = nil, nil, map[uint64]*End{}
	}
}
