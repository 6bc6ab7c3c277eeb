// Package whole has the rules by which a commit ends between source transactions, for one table or a group. It does no I/O.
//
// A step has three parts. While it runs, it takes any record. When it closes, its bound is the newest transaction that it has
// begun: each partition is read up to its first record of a later one, and is held there. Then it needs proof that nothing within
// the bound is still on its way. A partition that has shown a later transaction has no more of an earlier one. For any other, the
// proof is the transaction's END, which counts its events for each table. Without an END, a quiet time stands in.
package whole

import (
	"time"

	"lakegate/bridge/change"
)

// Limits on a step's memory.
const (
	// MaxOpen is how many unproven transactions of a group make a step close.
	MaxOpen = 1 << 16
	// MaxEnds is how far a group reads ahead in the transaction topic.
	MaxEnds = 1 << 14
	// Window is how many of its newest transactions a lone table proves in a step, at least.
	Window = 2048
	// SureLookups is how many of the first and of the last of those it proves, however slowly their ENDs are found.
	SureLookups = 16
)

// Table is a member of a step.
type Table struct {
	Name string
	// Uncounted is set if the table's topic lacks some of the events that an END counts.
	Uncounted bool
	Stored    change.Whole
}

// Memory is what a step that was rolled back tells the next one.
type Memory struct {
	// Limit is the first transaction that must not be begun, or zero.
	Limit    change.Commit
	limitKey uint64
	// restarts has the transactions whose events were numbered anew, each with the time from which they were.
	restarts map[uint64]int64
}

// Gate decides which records a step takes, and when it may commit. It belongs to one goroutine. Its times are in microseconds
// since the epoch. Unless a step ends with Finish, the Gate must be discarded.
type Gate struct {
	members []member
	group   bool
	quiet   int64
	memory  *Memory

	// target is the newest bound that a member has stored, and level the newest that all are known to have.
	target, level change.Bound
	// unproven says why the target may not be whole.
	unproven string
	// young is the last transaction that was too young to begin, and youngSince when it first was.
	young      uint64
	youngSince int64

	book
	ledger
	step
}

// step is the state of one step.
type step struct {
	bound change.Bound
	// floor is a commit before which all transactions have been proven, or forgotten.
	floor   change.Commit
	closing bool
	// began is set once an event of a transaction has been taken.
	began bool
	// ripe is set if Kafka's times are ahead of this machine's, so that no record ever seems old.
	ripe bool
	// spare is how many more records that don't belong to the bound may be read while the step closes.
	spare int
	// widened is set if the bound has grown since partitions were held.
	widened bool
	// rerun is a time before which every record belongs to the step, since events that it needs were sent again behind them.
	rerun int64
	// listed is when the topics' ends were last asked for, and closed what that was when the step began to close.
	listed, closed int64
	// activity is Kafka's time for the newest event taken, and noticed a time by which that had been read.
	activity, noticed int64
	// why says what stood in for a proof.
	why string
}

type member struct {
	Table
	partitions []partition
	// ahead is set until the transaction topic has been read up to what the table has stored.
	ahead bool
	// unsure is set if the step needs the table's topic to be quiet, and replayed if a replay must not be left midway.
	unsure, replayed bool
	// unseen are the last transactions of which events were taken without being counted.
	unseen []uint64
	lost   string
}

// New makes the gate of a lone table, or of a group. Quiet is how long a topic must be so for a transaction to count as ended.
func New(tables []Table, group bool, quiet time.Duration, memory *Memory) *Gate {
	g := &Gate{group: group, quiet: quiet.Microseconds(), memory: memory}
	g.next = -1
	g.open, g.ends = map[uint64]*transaction{}, map[uint64]*End{}
	for _, t := range tables {
		g.members = append(g.members, member{Table: t})
		stored := &t.Stored
		if stored.Through.Beyond(&g.target) {
			g.target, g.unproven = g.target.Join(&stored.Through), stored.Unproven
		} else if g.unproven == "" && !g.target.Beyond(&stored.Through) {
			g.unproven = stored.Unproven
		}
		if order := stored.Level.Compare(&g.level.Commit); group && (order > 0 || order == 0 && stored.From.Next[0] >= g.from.Next[0]) {
			g.level, g.from = stored.Level, stored.From
		}
	}
	for i := range g.members {
		m := &g.members[i]
		m.ahead = group && m.Stored.Through.Beyond(&g.level)
	}
	if !group {
		g.level = g.target
	}
	g.even = !group
	return g
}

// Begin starts a step.
func (g *Gate) Begin() {
	g.step = step{floor: g.level.Commit}
	if g.even {
		g.bound = g.bound.Join(&g.target)
	}
	g.forget(func(int, *transaction) bool { return true })
	g.reach, g.first = 0, -1
	for i := range g.members {
		m := &g.members[i]
		m.unsure, m.replayed, m.lost = false, false, ""
	}
}

// Close ends the run. If that has read all that was ready, the bound takes in what any member has stored: a crash may have come
// between their commits.
func (g *Gate) Close(drained bool) {
	g.closing, g.widened, g.closed = true, false, g.listed
	near := drained || g.target.Compare(&g.bound.Commit) == 0
	limited := !g.memory.Limit.IsZero() && g.target.Covers(g.memory.limitKey, &g.memory.Limit)
	if !near || limited || !g.target.Beyond(&g.bound) {
		return
	}
	g.bound = g.bound.Join(&g.target)
	for _, key := range g.target.Keys {
		if g.target.ID != "" && !g.level.Covers(key, &g.target.Commit) && g.open[key] == nil {
			g.enter(key, &g.target.Commit).stored = true
		}
	}
}

// Blind notes that a member may have missed events that Kafka got up to a time.
func (g *Gate) Blind(member int, until time.Time) {
	m := &g.members[member]
	m.Stored = *m.Stored.PassOver(until)
}

// Outcome is where a step has ended.
type Outcome struct {
	Bound change.Commit
	// Level is set if every member stands at Bound. It isn't while one catches up with what another has stored.
	Level bool
	// Unproven says why the transaction topic doesn't prove the step whole, or is empty.
	Unproven string
	// Passed is a time at the source through which a group is proven to have every transaction, or 0.
	Passed int64
}

// Finish ends a step that is proven. Stored and Lost then tell what each member is to commit.
func (g *Gate) Finish() Outcome {
	for i := range g.members {
		g.finish(&g.members[i])
	}
	out := Outcome{Bound: g.bound.Commit, Level: !g.target.Beyond(&g.bound), Unproven: g.verdict()}
	if out.Level {
		g.target, g.unproven, g.even = g.bound.Join(&g.target), out.Unproven, true
		g.level = g.target
	}
	if g.every(func(p *partition) bool { return p.progress == drained }) {
		g.rested = g.listed
	}
	if out.Level && out.Unproven == "" {
		out.Passed, out.Unproven = g.passedTime, g.uneven()
	}
	if g.memory.Limit.IsZero() {
		g.memory.restarts = nil
	}
	return out
}

func (g *Gate) verdict() string {
	switch {
	case !g.group:
		return ""
	case g.unavailable != "":
		return g.unavailable
	case g.why == "" && !g.target.IsZero() && !g.bound.Beyond(&g.target):
		return g.unproven
	}
	return g.why
}

func (g *Gate) finish(m *member) {
	s := &m.Stored
	if g.bound.Beyond(&s.Through) {
		s.Through = g.bound.Join(&s.Through)
		s.Unproven, m.ahead = g.verdict(), g.unavailable != ""
	} else if g.why != "" {
		s.Unproven = g.verdict()
	}
	var trailing int64
	for i := range m.partitions {
		trailing += m.partitions[i].loose
	}
	s.Loose, s.Checked = min(s.Loose, trailing), max(s.Checked, g.checked)
	s.Level, s.From = change.Bound{}, change.Cursor{}
	if g.group && g.unavailable == "" {
		s.Level, s.From = g.level, g.resumeAt()
	}
}

// Stored is what a member's checkpoint is to say.
func (g *Gate) Stored(member int) *change.Whole { return new(g.members[member].Stored) }

// Lost describes events of a member that an END has counted and that will never come, or is empty.
func (g *Gate) Lost(member int) string { return g.members[member].lost }

// Counts reports whether the last transaction came with metadata. If not, each step ends with a quiet time.
func (g *Gate) Counts() bool {
	return g.unavailable == "" && (g.target.ID != "" || len(g.target.Keys) == 0)
}
