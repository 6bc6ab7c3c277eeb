package whole

import (
	"slices"

	"lakegate/bridge/change"
)

// maxUnseen bounds the transactions that a member remembers to have taken without counting.
const maxUnseen = 16

// maxReplayQuiets is for how many quiet times a closing step waits out replays, and further transactions that precede its
// bound. New events look like those for as long as their positions and times are too low, as after a clock was set back.
const maxReplayQuiets = 5

// Head is the next record of a partition.
type Head struct {
	Member    int
	Partition int32
	Offset    int64
	// Skipped counts the offsets that are missing just before it, as after compaction.
	Skipped int64
	Sent    int64
	// Message is nil if the record can't be decoded.
	Message *change.Message

	// These are set by Judge. Key is 0 for a record of no transaction.
	key    uint64
	commit change.Commit
	open   *transaction
	replay bool
}

// Commit is the transaction of a head that has been judged.
func (h *Head) Commit() *change.Commit { return &h.commit }

// Verdict says what to do with a head.
type Verdict uint8

// The verdicts.
const (
	// Take has the record read.
	Take Verdict = iota
	// Hold leaves the rest of its partition unread, until Reopen.
	Hold
	// Young is for the first event of a transaction whose others may still be on their way. The step may take it, or close.
	Young
)

type progress uint8

const (
	reading progress = iota
	// drained has been read to the end that it had when the ends were listed.
	drained
	// held has shown a transaction beyond the bound.
	held
	// paused has shown a record that says nothing of the bound.
	paused
)

type partition struct {
	progress progress
	// readTo is a time up to which the partition is known to be read.
	readTo int64
	// head is the transaction at which it is held.
	head       uint64
	headCommit change.Commit
	// key and order are those of its last event, and newest is its last transaction that wasn't a replay.
	key       uint64
	order     int64
	newestKey uint64
	newest    change.Commit
	// deleted is set if its last record was a delete.
	deleted bool
	// loose counts the records since its last event that may have been events. credited is the offset after the last head
	// whose skipped offsets were counted.
	loose, credited int64
}

// Listed tells that a member's topic had some number of partitions when its ends were asked for, at a time.
func (g *Gate) Listed(member, partitions int, at int64) {
	g.Grown(member, partitions)
	g.listed = at
}

// Grown tells how many partitions a member's topic has now.
func (g *Gate) Grown(member, partitions int) {
	m := &g.members[member]
	for len(m.partitions) < partitions {
		m.partitions = append(m.partitions, partition{loose: m.Stored.Loose})
	}
}

// Reopen lets every partition be read again. While the step closes, that may be for spare records that it doesn't need.
func (g *Gate) Reopen(spare int) {
	g.spare, g.widened = spare, false
	for i := range g.members {
		for j := range g.members[i].partitions {
			p := &g.members[i].partitions[j]
			p.progress, p.readTo = reading, 0
		}
	}
}

// Drained tells that a partition which isn't held has been read to its listed end, by now.
func (g *Gate) Drained(member int, partition int32, now int64) {
	if p := &g.members[member].partitions[partition]; p.progress == reading {
		p.progress, p.readTo = drained, g.listed
	}
	if g.noticed == 0 {
		g.noticed = now
	}
}

// Skipped tells that some offsets just before one have no record. They count once, however often it is told.
func (g *Gate) Skipped(member int, partition int32, before, offsets int64) {
	m := &g.members[member]
	if p := &m.partitions[partition]; offsets > 0 && p.credited != before+1 {
		m.credit(p, offsets)
		p.credited = before + 1
	}
}

// Judge decides on a head.
func (g *Gate) Judge(h *Head) Verdict {
	m := &g.members[h.Member]
	p := &m.partitions[h.Partition]
	g.Skipped(h.Member, h.Partition, h.Offset, h.Skipped)
	h.key, h.open, h.replay = 0, nil, false
	if h.Message != nil {
		h.key = h.Message.TransactionKey()
	}
	if h.key == 0 {
		if h.Message != nil && h.Message.Op == change.Tombstone && p.deleted {
			return Take
		}
		if earlier := m.overtakenBy(h); earlier != nil {
			p.progress, p.head, p.headCommit = held, earlier.head, earlier.headCommit
			return Hold
		}
		return g.spend(p, h)
	}
	h.commit = change.Commit{ID: h.Message.Tx.ID, Position: h.Message.Position, Time: h.Message.Time, Sent: h.Sent}
	if h.open = g.open[h.key]; h.open != nil {
		return Take
	}
	end := g.ends[h.key]
	if h.replay = end == nil && m.Stored.Through.Covers(h.key, &h.commit); h.replay && h.key != p.key {
		return g.spend(p, h)
	}
	switch {
	case h.replay:
		return Take
	case g.limited(h, end):
		return g.hold(p, h)
	case end != nil && end.rank <= g.reach, h.Sent < g.rerun, h.commit.Compare(&g.bound.Commit) <= 0:
		return Take
	case g.closing:
		return g.hold(p, h)
	case end != nil || g.isRipe(h):
		return Take
	}
	return Young
}

// overtakenBy returns a partition that is held at an earlier record, if the head is one that bears on the keys of all
// partitions: a truncate, or a read of a full snapshot, whose end may delete the rows that it hasn't named.
func (m *member) overtakenBy(h *Head) *partition {
	if h.Message == nil || h.Message.Op != change.Truncate && h.Message.Marker == 0 {
		return nil
	}
	for i := range m.partitions {
		if p := &m.partitions[i]; p.progress == held && p.headCommit.Sent < h.Sent {
			return p
		}
	}
	return nil
}

// spend lets a closing step read what it doesn't need only as far as it was told to, since a snapshot may be endless.
func (g *Gate) spend(p *partition, h *Head) Verdict {
	g.spare--
	if !g.closing || g.spare >= 0 {
		return Take
	}
	p.progress, p.readTo = paused, h.Sent
	return Hold
}

func (g *Gate) hold(p *partition, h *Head) Verdict {
	p.progress, p.head, p.headCommit = held, h.key, h.commit
	return Hold
}

func (g *Gate) limited(h *Head, end *End) bool {
	memory := g.memory
	if memory.Limit.IsZero() {
		return false
	}
	first := g.ends[memory.limitKey]
	return h.key == memory.limitKey || h.commit.Compare(&memory.Limit) >= 0 || end != nil && first != nil && end.rank > first.rank
}

func (g *Gate) isRipe(h *Head) bool {
	g.ripe = g.ripe || g.quiet == 0 || h.key == g.young && g.listed-g.youngSince >= g.quiet
	return g.ripe || g.listed-h.Sent >= g.quiet
}

// Defer leaves a young head for a later step, and returns how many microseconds it has to age.
func (g *Gate) Defer(h *Head) int64 {
	if h.key != g.young {
		g.young, g.youngSince = h.key, g.listed
	}
	return min(h.Sent, g.youngSince) + g.quiet - g.listed
}

// Take notes that a head has been read, and reports whether it is an event of a transaction.
func (g *Gate) Take(h *Head) bool {
	m := &g.members[h.Member]
	p := &m.partitions[h.Partition]
	p.deleted = h.Message != nil && h.Message.Op == change.Delete
	m.Stored.Deletes = m.Stored.Deletes || p.deleted
	switch {
	case h.key != 0:
		g.takeEvent(m, p, h)
	case h.Message == nil:
		m.credit(p, 1)
	case h.Message.Op == change.Tombstone && !m.Stored.Deletes:
		m.credit(p, 1)
		if g.why == "" {
			g.why = "the deletes of " + m.Name + " are only tombstones, which can't be counted towards a transaction"
		}
	}
	return h.key != 0
}

func (g *Gate) takeEvent(m *member, p *partition, h *Head) {
	order := h.Message.Tx.Order
	regressed := h.key == p.key && order <= p.order
	p.key, p.order, p.loose = h.key, order, 0
	g.began = true
	late := g.closing && g.listed-g.closed >= maxReplayQuiets*g.quiet
	if !late || h.open != nil && !h.open.late {
		g.activity, g.noticed = max(g.activity, h.Sent), 0
	}
	if h.replay {
		m.replayed = true
		m.overlook(h.key)
		return
	}
	if h.key != p.newestKey && h.commit.Compare(&p.newest) >= 0 {
		p.newestKey, p.newest = h.key, h.commit
	}
	t := h.open
	if t == nil {
		g.widened = g.widened || g.closing && (h.commit.Compare(&g.bound.Commit) > 0 || g.heldAt(h.key))
		g.bound.Extend(h.key, &h.commit)
		if g.ends[h.key] == nil && (h.commit.Compare(&g.floor) < 0 || slices.Contains(g.level.Keys, h.key)) {
			m.unsure = true // no END is to come for it
			m.overlook(h.key)
			return
		}
		t = g.enter(h.key, &h.commit)
		t.late = late
	}
	if h.commit.Time > t.Time { // some sources give each statement its own time
		t.Time, g.bound.Time = h.commit.Time, max(g.bound.Time, h.commit.Time)
	}
	t.lastSent = max(t.lastSent, h.Sent)
	if h.Sent >= t.restarted {
		t.count(h.Member).add(order, h.Sent, regressed)
	}
}

// Refuse notes that a head can't be read. It reports false if the step has begun what it therefore can't finish: the memory
// then has the limit for another try.
func (g *Gate) Refuse(h *Head) bool {
	p := &g.members[h.Member].partitions[h.Partition]
	switch {
	case h.key == 0 || h.replay:
		p.progress, p.readTo = paused, h.Sent
	case h.open != nil:
		g.limitAt(h.open.key, &h.open.Commit)
		return false
	case h.commit.Compare(&g.bound.Commit) <= 0:
		g.limitAt(h.key, &h.commit)
		return false
	default:
		g.hold(p, h)
	}
	return true
}

func (m *member) credit(p *partition, records int64) {
	m.Stored.Loose += records
	p.loose += records
}

func (m *member) overlook(key uint64) {
	if n := len(m.unseen); n > 0 && m.unseen[n-1] == key {
		return
	} else if n == maxUnseen {
		m.unseen = slices.Delete(m.unseen, 0, 1)
	}
	m.unseen = append(m.unseen, key)
}
