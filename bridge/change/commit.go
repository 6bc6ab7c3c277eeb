package change

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// restoreSlack is how far commit times may disagree with the order of one log, in microseconds.
const restoreSlack = int64(time.Second / time.Microsecond)

// maxTies bounds the transactions at one position that a Bound names.
const maxTies = 64

// Commit is a source transaction's place in commit order. The zero Commit precedes all others.
type Commit struct {
	// ID is empty without Debezium's transaction metadata.
	ID string `json:"id,omitempty"`
	// Position is that of one of its events, and Time the commit time at the source, or 0.
	Position Position `json:"position,omitzero"`
	Time     int64    `json:"time,omitempty"`
	// Sent is when Kafka got that event. Both times are in microseconds since the epoch.
	Sent int64 `json:"sent,omitempty"`
}

// IsZero reports whether c is no transaction's.
func (c *Commit) IsZero() bool { return c.Position.known == 0 && c.ID == "" }

// Compare orders two commits. Different ones may tie, as Oracle's do. Kafka's times decide where positions can't.
func (c *Commit) Compare(d *Commit) int {
	if c.IsZero() || d.IsZero() {
		return cmp.Compare(BooleanValue(d.IsZero()).N, BooleanValue(c.IsZero()).N)
	}
	order, known := c.Position.transactionOrder(&d.Position)
	switch {
	case !known:
		return cmp.Compare(c.Sent, d.Sent)
	case order < 0 && c.supersedes(d), order > 0 && d.supersedes(c):
		return -order
	}
	return order
}

// supersedes reports whether c is of a log that has replaced d's, given that its position is lower.
func (c *Commit) supersedes(d *Commit) bool {
	return d.Time != 0 && c.Time > d.Time+restoreSlack && c.Sent >= d.Sent
}

// transactionOrder orders the transactions of two positions, if these tell their order.
func (p *Position) transactionOrder(q *Position) (order int, known bool) {
	shared := func(c Coordinate) bool { return p.has(c) && q.has(c) }
	switch {
	case shared(CommitSCN):
		return p.compareFrom(q, CommitSCN, CommitSCN), p.commitIsOwn() && q.commitIsOwn()
	case shared(LastCommit), shared(LSN): // the first transaction after a snapshot has no last commit
		return cmp.Compare(p.get(LastCommit), q.get(LastCommit)), p.has(LastCommit) || q.has(LastCommit)
	case shared(CommitLSN):
		return p.compareFrom(q, CommitLSN, CommitSlot), true
	case shared(GTID) && p.compareFrom(q, GTIDSource, GTID) == 0:
		return 0, true
	case shared(GTID), shared(BinlogFile):
		order, _ = p.compare(q)
	}
	return order, order != 0
}

// TransactionKey is equal for the events of one transaction. It is 0 if the message is of none, or doesn't show which.
func (m *Message) TransactionKey() uint64 {
	p := &m.Position
	switch {
	case m.Op == "" || m.Op == Read || m.Op == Tombstone:
		return 0
	case m.Tx.ID != "":
		return TransactionKey(m.Tx.ID)
	case p.has(Tx):
		return positionKey(p.get(Tx), 0)
	case p.has(GTID):
		return positionKey(p.get(GTID), p.get(GTIDSource))
	case p.has(CommitLSN):
		return positionKey(p.get(CommitLSN), p.get(CommitSlot))
	case p.has(CommitSCN), p.has(LastCommit):
		return positionKey(p.get(CommitSCN), p.get(LastCommit))
	}
	return 0
}

// TransactionKey is that of the events which have the given id.
func TransactionKey(id string) uint64 { return max(xxhash.Sum64String(id), 1) }

func positionKey(a, b uint64) uint64 { return max(a^bits.Reverse64(b), 1) }

// Bound is a point between transactions: after a commit, and after the named ones that tie with it.
type Bound struct {
	Commit
	// Keys are those transactions' keys. Without any, every tie is within the bound.
	Keys []uint64 `json:"keys,omitempty"`
}

// Covers reports whether a transaction is within the bound.
func (b *Bound) Covers(key uint64, c *Commit) bool {
	order := c.Compare(&b.Commit)
	return order < 0 || order == 0 && len(b.Keys) == 0 || slices.Contains(b.Keys, key)
}

// Beyond reports whether b covers a transaction that other doesn't.
func (b *Bound) Beyond(other *Bound) bool {
	order := b.Compare(&other.Commit)
	return order > 0 || order == 0 && len(other.Keys) > 0 && slices.ContainsFunc(b.Keys, func(key uint64) bool { return !slices.Contains(other.Keys, key) })
}

// Join returns the bound that covers what either does. It shares no memory with them.
func (b *Bound) Join(other *Bound) Bound {
	if other.Compare(&b.Commit) > 0 {
		b, other = other, b
	}
	joined := Bound{Commit: b.Commit, Keys: slices.Clone(b.Keys)}
	if other.Compare(&b.Commit) == 0 {
		for _, key := range other.Keys {
			joined.Extend(key, &other.Commit)
		}
	}
	return joined
}

// Extend moves b on to a transaction, unless it is there already. Its Time never goes back.
func (b *Bound) Extend(key uint64, c *Commit) {
	latest := max(b.Time, c.Time)
	switch order := c.Compare(&b.Commit); {
	case order > 0:
		b.Commit, b.Keys = *c, append(b.Keys[:0], key)
	case order == 0 && !slices.Contains(b.Keys, key):
		b.Keys = append(b.Keys[max(len(b.Keys)+1-maxTies, 0):], key)
	}
	b.Time = latest
}

// Whole says between which source transactions a checkpoint stands. It is immutable. Its times are Kafka's, in microseconds
// since the epoch.
type Whole struct {
	// Through bounds the transactions that the table has. Unproven says why it may lack part of them.
	Through  Bound  `json:"through,omitzero"`
	Unproven string `json:"unproven,omitempty"`
	// Checked is the time of the last END whose count the table has met.
	Checked int64 `json:"checked,omitempty"`
	// Blind is the time up to which events may have been passed over, in a gap or by a load.
	Blind int64 `json:"blind,omitempty"`
	// Loose counts the last records read that may each be an event of a transaction to come, and don't show it.
	Loose int64 `json:"loose,omitempty"`
	// Deletes is set once the table has had a delete, so that a tombstone doesn't stand for one.
	Deletes bool `json:"deletes,omitempty"`
	// Level is a bound that every table of the group had committed before this commit, and From is where the transaction
	// topic goes on from there.
	Level Bound  `json:"level,omitzero"`
	From  Cursor `json:"from,omitzero"`
}

// Wholeness returns Whole. For a checkpoint of format 1, which may stand amid a transaction, it returns what the positions tell.
func (c *Checkpoint) Wholeness() Whole {
	if c.Whole != nil {
		return *c.Whole
	}
	var w Whole
	for _, newest := range c.Evidence.Newest {
		if commit := (Commit{Position: newest.Position, Time: newest.Time}); commit.Compare(&w.Through.Commit) > 0 {
			w.Through.Commit = commit
		}
	}
	if !w.Through.IsZero() && c.Seq > c.Evidence.Snapshot.End {
		w.Unproven = "no transaction has come since the upgrade, and the last one may be incomplete"
	}
	for _, cursor := range c.Cursors {
		if !cursor.Since.IsZero() && c.Seq > 0 {
			w.Checked = max(w.Checked, cursor.Since.UnixMicro())
		}
	}
	return w
}

// PassOver returns w for a table that may have missed events which Kafka got up to a time.
func (w Whole) PassOver(until time.Time) *Whole {
	const inFlight = time.Second
	w.Blind = max(w.Blind, until.Add(inFlight).UnixMicro())
	return &w
}

// SetWhole sets what the next checkpoints say of transactions.
func (t *Table) SetWhole(w *Whole) { t.whole = w }
