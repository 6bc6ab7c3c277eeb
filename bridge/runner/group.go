package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"lakegate/bridge"
	"lakegate/bridge/kafka"
)

// group gathers the members of one group from their followers. Its goroutine runs them together, and starts afresh whenever
// one comes or goes. It is safe for concurrent use.
type group struct {
	name    string
	changed chan struct{}

	mu sync.Mutex
	// members are by topic, for those that this replica has. One is nil if its topic has no row yet, or its table is retired.
	members map[string]*member
	// pending are the topics of which that isn't known. No run begins while there is one, since it might leave a table out.
	pending map[string]bool
	// assigned is set once the consumer group has said which topics this replica has.
	assigned bool
	// stop ends the latest run, and waits for that.
	stop func()
}

// groups has each group of the config by its name. The map never changes.
type groups map[string]*group

// of returns the groups of a config. Those that go on are taken from gs.
func (gs groups) of(config *bridge.Config, goesOn func(name string) bool) groups {
	all := groups{}
	for name := range config.Groups {
		all[name] = gs[name]
		if !goesOn(name) {
			all[name] = &group{name: name, changed: make(chan struct{}, 1), members: map[string]*member{}, pending: map[string]bool{}, stop: func() {}}
		}
	}
	return all
}

// update changes the topics. With restart, it returns once the run that had them as they were has ended.
func (g *group) update(restart bool, change func()) {
	g.mu.Lock()
	change()
	stop := g.stop
	g.mu.Unlock()
	if restart {
		stop()
	}
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// assign comes after the followers of revoked topics have stopped, and before those of new ones start.
func (g *group) assign(assignment kafka.Assignment, groupOf func(topic string) string) {
	g.update(false, func() {
		g.assigned = true
		maps.DeleteFunc(g.pending, func(topic string, _ bool) bool { return assignment[topic] == 0 })
		for topic := range assignment {
			if _, known := g.members[topic]; !known && groupOf(topic) == g.name {
				g.pending[topic] = true
			}
		}
	})
}

// settle says what a topic feeds. Nil is nothing, which only a topic that had no member may say.
func (g *group) settle(topic string, m *member) {
	g.update(m != nil, func() {
		g.members[topic] = m
		delete(g.pending, topic)
	})
}

// unsettle returns when the topic's member is no longer in use.
func (g *group) unsettle(topic string) {
	g.update(true, func() {
		g.pending[topic] = true
		delete(g.members, topic)
	})
}

// restart calls between while the group has no run.
func (g *group) restart(between func()) {
	g.unsettle("")
	between()
	g.update(false, func() { delete(g.pending, "") })
}

// begin returns the followed members in order of name, and keeps stop. It returns none if the group can't run now.
func (g *group) begin(stop func()) (members []*member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.pending) > 0 {
		return nil
	}
	for _, m := range g.members {
		if m != nil {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b *member) int { return cmp.Compare(a.table.Name, b.table.Name) })
	g.stop = stop
	return members
}

// unread lists the pending topics.
func (g *group) unread() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.pending)), func(topic string) bool { return topic == "" })
}

// follow keeps a member in the group until ctx ends.
func (g *group) follow(ctx context.Context, m *member) {
	g.settle(m.topic, m)
	<-ctx.Done()
	g.unsettle(m.topic)
}

// vacant reports whether this replica is known to follow none of the group's tables.
func (g *group) vacant() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assigned && len(g.pending) == 0 &&
		!slices.ContainsFunc(slices.Collect(maps.Values(g.members)), func(m *member) bool { return m != nil })
}
