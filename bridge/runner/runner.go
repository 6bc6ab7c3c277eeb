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
	"lakegate/bridge/asof"
	"lakegate/bridge/autorepair"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/internal/diskspace"
)

const (
	// requestInterval is how often the supervisor looks for requests from commands.
	requestInterval = time.Second
	// pollsPerListing is for how many of a table's idle intervals a listing of the catalog is reused.
	pollsPerListing = 3
)

// Run follows Kafka until ctx ends. It fails only if it can't start: it waits for a server that is down,
// and a table that stops leaves the others running.
func Run(ctx context.Context, b *bridge.Bridge) error {
	if err := b.Config.Kafka.Validate(); err != nil {
		return err
	}
	lock, err := datadir.Lock(b.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	b.RequireOwnIndex()
	if err := progress.ForgetGroups(b.DataDir, func(name string) bool { return len(b.Config.Groups[name].Tables) > 0 }); err != nil {
		slog.Warn("lakegate lag will be out of date", "error", err)
	}
	recorded := recordedLayers(b.DataDir)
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
	group, err := cluster.Join(replica.Instance, b.Config.GroupOfTopic)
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
	background.Go(func() { offsets.publish(ctx, group) })
	background.Go(func() { checkServers(ctx, b) })
	background.Go(func() { warnOfUnmatched(ctx, b) })
	background.Go(func() { heartbeat.run(ctx) })
	background.Go(func() { asof.RunSchedules(ctx, b) })

	deps := dependencies{
		bridge: b, cluster: cluster, topics: topics, offsets: offsets, recorded: recorded, groups: newGroups(&b.Config), transactions: transactions,
		scheduler: newScheduler(b.Config.WorkersOf), catalog: newCatalogPoller(b.Lake, pollsPerListing*b.Limits.Idle),
	}
	deps.repairs = autorepair.New(b, cluster, deps.scheduler.gate.Wait)
	background.Go(func() { deps.repairs.Run(ctx) })
	for _, g := range deps.groups {
		background.Go(func() { runGroup(ctx, deps, g) })
	}
	s := &supervisor{
		dataDir: b.DataDir, topics: topics, offsets: offsets, groups: deps.groups, followers: map[string]*follower{},
		assigned: func(assignment kafka.Assignment) {
			deps.repairs.Assign(assignment)
			for _, g := range deps.groups {
				g.assign(assignment, b.Config.GroupOfTopic)
			}
		},
		follow: func(topic string, partitions int) *follower { return startFollower(ctx, deps, topic, partitions) },
	}
	s.run(ctx, group)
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
}

func (s *supervisor) run(ctx context.Context, group *kafka.Group) {
	ticker := time.NewTicker(requestInterval)
	defer ticker.Stop()
	for {
		select {
		case assignment := <-group.Assignments():
			s.rebalance(assignment)
		case <-ticker.C:
			s.serveRequests()
		case <-ctx.Done():
			for _, f := range s.followers {
				f.stop()
			}
			return
		}
	}
}

// rebalance follows the assigned topics, and no others. A topic whose number of partitions has changed is started again.
func (s *supervisor) rebalance(assignment kafka.Assignment) {
	for topic, f := range s.followers {
		if assignment[topic] != f.partitions {
			f.stop()
			delete(s.followers, topic)
		}
	}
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
