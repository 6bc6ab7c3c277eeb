// Package runner schedules the work of a running bridge: which topics it follows, and when each layer of each table runs.
//
// Run's goroutine is the supervisor. It starts a follower for each topic that the consumer group assigns to this replica.
// A follower starts a goroutine for each layer: a consumer for bronze and for Track A, and a builder for silver and for
// history. Each of those owns its writer, and retries by itself. The follower of a group's member hands its table to the
// group's goroutine instead, which starts one consumer on each track for all members, and their builders.
//
// They share only topics, offsets, groups, scheduler, catalogPoller, feed, cutter, the transaction logs and the scheduler of
// repairs. Each of these has a lock of its own.
package runner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/autorepair"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/trim"
	"lakegate/internal/diskspace"
	"lakegate/internal/latest"
)

const (
	// requestInterval is how often the supervisor looks for requests from commands.
	requestInterval = time.Second
	// pollsPerListing is for how many of a table's idle intervals a listing of the catalog is reused.
	pollsPerListing = 3
)

// Run follows Kafka until ctx ends. It fails only if it can't start: it waits for a server that is down,
// and a table that stops leaves the others running.
func Run(ctx context.Context, b *bridge.Bridge) error { return RunLatest(ctx, latest.Of(b)) }

// RunLatest is Run for a bridge whose config changes. Each later bridge must be made by With, and pass CheckReload.
func RunLatest(ctx context.Context, bridges *latest.Value[*bridge.Bridge]) error {
	b, replaced := bridges.Watch()
	if err := b.Config.Kafka.Validate(); err != nil {
		return err
	}
	lock, err := datadir.Lock(b.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	b.RequireOwnIndex()
	replica, err := datadir.LoadReplica(b.DataDir)
	if err != nil {
		return err
	}
	replica.Topicless = nil
	if err := replica.Save(b.DataDir); diskspace.IsFull(err) {
		slog.Warn("the data folder's disk is full; Track A and bronze run without it", "error", err)
	} else if err != nil {
		return err
	}
	cluster, err := kafka.NewCluster(b.Config.Kafka)
	if err != nil {
		return err
	}
	defer cluster.Close()
	group, err := cluster.Join(replica.Instance, func(topic string) string { return bridges.Get().Config.GroupOfTopic(topic) })
	if err != nil {
		return err
	}
	defer group.Close()
	slog.Info("the bridge is running", "topics", b.Config.Kafka.Topics, "replica", replica.Instance)

	transactions := b.TransactionLogs(cluster)
	defer transactions.Close()
	topics, offsets := newTopics(b, replica), newOffsets()
	heartbeat := newHeartbeatWriter(b.DataDir, replica.Instance, b.Config.Kafka, cluster, topics, offsets)
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { watchKafka(ctx, b.DataDir, group) })
	background.Go(func() { trim.RunSchedule(ctx, bridges.Get) })
	background.Go(func() { offsets.publish(ctx, group) })
	background.Go(func() { checkServers(ctx, b) })
	background.Go(func() { heartbeat.run(ctx) })

	l := &launcher{ctx: ctx, stopGroup: map[string]func(){}, dependencies: dependencies{
		bridge: b, cluster: cluster, topics: topics, offsets: offsets, transactions: transactions,
		scheduler: newScheduler(b.Config.WorkersOf), catalog: newCatalogPoller(b.Lake, pollsPerListing*b.Limits.Idle),
	}}
	l.repairs = autorepair.New(b, cluster, l.scheduler.gate.Wait)
	l.start()
	defer l.stop()
	s := &supervisor{dataDir: b.DataDir, topics: topics, offsets: offsets, groups: l.groups, followers: map[string]*follower{}, assigned: l.assign, follow: l.follow}
	for s.run(ctx, group, replaced) {
		var next *bridge.Bridge
		next, replaced = bridges.Watch()
		if regrouped := l.reload(s, next); regrouped {
			group.Rebalance()
		}
	}
	return nil
}

// supervisor starts and stops followers. Only Run's goroutine uses it.
type supervisor struct {
	dataDir string
	topics  *topics
	offsets *offsets
	groups  groups
	follow  func(topic string, partitions int) *follower
	// assigned is told of each assignment, once the followers of all other topics have stopped.
	assigned func(kafka.Assignment)

	followers map[string]*follower
	// assignment is the latest, or nil before the first.
	assignment kafka.Assignment
}

// run returns true when the config is replaced, and false when ctx has ended and all followers with it.
func (s *supervisor) run(ctx context.Context, group *kafka.Group, replaced <-chan struct{}) bool {
	ticker := time.NewTicker(requestInterval)
	defer ticker.Stop()
	for {
		select {
		case assignment := <-group.Assignments():
			s.rebalance(assignment)
		case <-ticker.C:
			s.serveRequests()
		case <-replaced:
			return true
		case <-ctx.Done():
			s.stopFollowers(func(string) bool { return true })
			return false
		}
	}
}

// stopFollowers ends some followers side by side, and returns their topics.
func (s *supervisor) stopFollowers(chosen func(topic string) bool) (topics []string) {
	for topic, f := range s.followers {
		if chosen(topic) {
			f.cancel()
			topics = append(topics, topic)
		}
	}
	for _, topic := range topics {
		s.followers[topic].goroutines.Wait()
		delete(s.followers, topic)
	}
	return topics
}

// rebalance follows the assigned topics, and no others. A topic whose number of partitions has changed is started again.
func (s *supervisor) rebalance(assignment kafka.Assignment) {
	s.assignment = assignment
	s.stopFollowers(func(topic string) bool { return assignment[topic] != s.followers[topic].partitions })
	s.assigned(assignment)
	for _, topic := range s.topics.keepOnly(assignment) {
		s.offsets.forget(topic)
	}
	for topic, partitions := range assignment {
		if s.followers[topic] == nil {
			s.followers[topic] = s.follow(topic, partitions)
		}
	}
}

// serveRequests restarts the follower of each table that a command has changed, so that it reads what is stored now.
// A reset stays pending until its table is followed.
func (s *supervisor) serveRequests() {
	for table, requests := range datadir.Pending(s.dataDir) {
		// The table stops first. Otherwise it could finish an earlier reset, and mark this one as done.
		take := func() {
			for _, request := range requests {
				datadir.Take(s.dataDir, table, request)
			}
		}
		topic := s.topics.topicOf(table)
		if f := s.followers[topic]; f != nil {
			f.stop()
			take()
			s.followers[topic] = s.follow(topic, f.partitions)
		} else if g := s.groups[s.topics.groupOfTopicless(table)]; g != nil {
			g.restart(take)
		} else {
			datadir.Take(s.dataDir, table, datadir.Wake)
		}
	}
}
