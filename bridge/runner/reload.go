package runner

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"

	"lakegate/bridge"
	"lakegate/bridge/asof"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
)

// launcher starts what depends on the config: followers, groups, and the work across tables. Only Run's goroutine uses it.
type launcher struct {
	// dependencies are those of the config in force. A goroutine keeps the copy that it began with.
	dependencies
	// ctx is Run's.
	ctx context.Context

	stopRepairs, stopCuts, stopChecks func()
	stopGroup                         map[string]func()
}

// spawn runs work in a goroutine, and returns what ends it and waits for that.
func spawn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *launcher) follow(topic string, partitions int) *follower {
	return startFollower(l.ctx, l.dependencies, topic, partitions)
}

func (l *launcher) assign(assignment kafka.Assignment) {
	l.repairs.Assign(assignment)
	for _, g := range l.groups {
		g.assign(assignment, l.bridge.Config.GroupOfTopic)
	}
}

// start starts whatever isn't running, but for the followers.
func (l *launcher) start() {
	b := l.bridge
	if err := progress.ForgetGroups(b.DataDir, func(name string) bool { return len(b.Config.Groups[name].Tables) > 0 }); err != nil {
		slog.Warn("lakegate lag will be out of date", "error", err)
	}
	l.recorded, l.groups = recordedLayers(b.DataDir), l.groups.of(&b.Config, func(name string) bool { return l.stopGroup[name] != nil })
	deps := l.dependencies
	for name, g := range l.groups {
		if l.stopGroup[name] == nil {
			l.stopGroup[name] = spawn(l.ctx, func(ctx context.Context) { runGroup(ctx, deps, g) })
		}
	}
	if l.stopCuts == nil {
		l.stopCuts = spawn(l.ctx, func(ctx context.Context) { asof.RunSchedules(ctx, b) })
	}
	l.repairs.Use(b)
	l.stopRepairs = spawn(l.ctx, l.repairs.Run)
	l.stopChecks = spawn(l.ctx, func(ctx context.Context) { checkEntries(ctx, b) })
}

func (l *launcher) stop() {
	for _, stop := range append(slices.Collect(maps.Values(l.stopGroup)), l.stopRepairs, l.stopCuts, l.stopChecks) {
		stop()
	}
}

// reload changes to another config. All that writes a table whose settings change has ended before anything starts under the
// new ones. So no repair stores a column after its exclusion, and no table runs both alone and in a group.
func (l *launcher) reload(s *supervisor, next *bridge.Bridge) (regrouped bool) {
	before, after := &l.bridge.Config, &next.Config
	if sameTables(*before, *after) {
		return false
	}
	l.stopRepairs()
	l.stopChecks()

	changed := changedGroups(before, after, s.assignment)
	if len(changed) > 0 || !reflect.DeepEqual(before.Groups, after.Groups) {
		l.stopCuts()
		l.stopCuts = nil
	}
	for name := range changed {
		if stop := l.stopGroup[name]; stop != nil {
			stop()
			delete(l.stopGroup, name)
			l.topics.setTopicless(name, nil)
		}
	}
	// After use, a follower that finds its table gets the new settings. Those of a changed group must have stopped by then.
	stopped := s.stopFollowers(func(topic string) bool {
		return changed[before.GroupOfTopic(topic)] || changed[after.GroupOfTopic(topic)]
	})
	same := l.topics.use(next)
	stopped = append(stopped, s.stopFollowers(func(topic string) bool {
		unchanged, claimed := same[topic]
		return claimed && !unchanged || !claimed && after.GroupOfTopic(topic) == ""
	})...)
	restarted := []string{}
	for _, topic := range stopped {
		if table := l.topics.release(topic); table != "" {
			l.offsets.forget(topic)
			l.repairs.Unfollow(table)
			restarted = append(restarted, table)
		}
	}

	l.bridge = next
	l.scheduler.resize(after.WorkersOf)
	l.start()
	s.groups = l.groups
	if s.assignment != nil {
		s.rebalance(s.assignment)
	}
	slices.Sort(restarted)
	slog.Info("the bridge has the new config", "restarted", restarted)
	return len(changed) > 0
}

func sameTables(before, after bridge.Config) bool {
	before.Gold = after.Gold
	return reflect.DeepEqual(before, after)
}

// changedGroups finds the groups that must start afresh.
func changedGroups(before, after *bridge.Config, assignment kafka.Assignment) map[string]bool {
	changed := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before.Groups)), slices.Collect(maps.Keys(after.Groups))) {
		if !before.SameGroup(after, name) {
			changed[name] = true
		}
	}
	for topic := range assignment {
		if was, is := before.GroupOfTopic(topic), after.GroupOfTopic(topic); was != is {
			changed[was], changed[is] = true, true
		}
	}
	delete(changed, "")
	return changed
}

// CheckReload returns why the bridge that runs under one config must not change to another.
func CheckReload(before, after *bridge.Bridge) error {
	replica, err := datadir.LoadReplica(before.DataDir)
	if err != nil {
		return err
	}
	return after.Config.CheckExclusions(&before.Config, replica.Topics)
}
