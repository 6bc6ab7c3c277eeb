package whole

import (
	"slices"

	"lakegate/bridge/change"
)

// maxRestarts bounds the renumbered transactions that a Memory has.
const maxRestarts = 1024

// Began reports whether the step has taken an event of any transaction.
func (g *Gate) Began() bool { return g.began }

// GiveUp sets the memory's limit to the first transaction that the step can't show to be whole. It reports false if there is
// none: the step has then begun nothing that another try could leave out.
func (g *Gate) GiveUp() bool {
	first := g.earliest()
	for _, t := range g.entered {
		unsure := func(m member) bool { return m.unsure && !m.passed(t) && !g.silent(&m, false) }
		if (first == nil || t.Compare(&first.Commit) < 0) && (t.ID == "" || first == nil && t.Compare(&g.bound.Commit) >= 0) && slices.ContainsFunc(g.members, unsure) {
			first = t
		}
	}
	if first != nil {
		g.limitAt(first.key, &first.Commit)
	}
	return first != nil
}

// earliest returns the first transaction that isn't settled, or nil.
func (g *Gate) earliest() (first *transaction) {
	for _, t := range g.entered {
		if !t.settled && (g.group || !g.members[0].passed(t)) && (first == nil || t.Compare(&first.Commit) < 0) {
			first = t
		}
	}
	return first
}

func (g *Gate) limitAt(key uint64, c *change.Commit) { g.memory.Limit, g.memory.limitKey = *c, key }

// Lift lets the next step begin any transaction.
func (m *Memory) Lift() { m.Limit, m.limitKey = change.Commit{}, 0 }

func (m *Memory) restart(e *End) {
	if m.restarts == nil || len(m.restarts) == maxRestarts {
		m.restarts = map[uint64]int64{}
	}
	m.restarts[e.key] = e.Restarted
}

// Held reports whether a partition has shown a transaction beyond the bound.
func (g *Gate) Held(member int, partition int32) bool {
	return g.members[member].partitions[partition].progress == held
}

// AtRest reports whether every partition of a member is held, or has been read to its end.
func (g *Gate) AtRest(member int) bool { return g.members[member].atRest() }

// Paused reports whether a member has records left that are of no transaction, or replays.
func (g *Gate) Paused(member int) bool {
	return slices.ContainsFunc(g.members[member].partitions, func(p partition) bool { return p.progress == paused })
}

// Tangled reports whether events that the step needs may lie behind those of later transactions, as after a restart.
func (g *Gate) Tangled() bool { return g.rerun != 0 }
