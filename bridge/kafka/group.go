package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// discoveryInterval is how often the group looks for new topics and partitions.
const discoveryInterval = 3 * time.Second

// Assignment is the topics assigned to one replica, each with its number of partitions.
type Assignment map[string]int

// Group is this replica's membership of the consumer group.
type Group struct {
	cluster     *Cluster
	client      *kgo.Client
	assignments chan Assignment
	rejoin      sync.Once
}

// Join joins the group as a static member. A replica that returns with the same instance ID within the session timeout
// keeps its topics.
//
// The topics for which together returns one name, other than "", go to one replica.
//
// Two replicas may hold a topic for a moment. That is safe, since each commit checks the stored offsets.
func (c *Cluster) Join(instance string, together func(topic string) string) (*Group, error) {
	g := &Group{cluster: c, assignments: make(chan Assignment, 1)}
	session := cmp.Or(c.config.SessionTimeout, 30*time.Second)
	var err error
	g.client, err = c.newClient(
		kgo.ConsumerGroup(c.config.group()), kgo.InstanceID(instance), kgo.Balancers(wholeTopics{kgo.RoundRobinBalancer(), together}),
		kgo.ConsumeRegex(), kgo.ConsumeTopics(c.config.pattern()), kgo.MetadataMaxAge(discoveryInterval),
		kgo.SessionTimeout(session), kgo.HeartbeatInterval(min(session/4, 2*time.Second)), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(g.assigned),
		// The group's client fetches no records.
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
	)
	return g, err
}

func (g *Group) assigned(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
	// Kafka returns a returning member its old assignment, even if its subscription has changed. A rebalance corrects that.
	g.rejoin.Do(client.ForceRebalance)
	share := Assignment{}
	for topic := range partitions {
		share[topic] = len(partitions[topic])
	}
	select {
	case <-g.assignments: // outdated
	default:
	}
	g.assignments <- share
}

// Assignments delivers this replica's topics after each rebalance.
func (g *Group) Assignments() <-chan Assignment { return g.assignments }

// Rebalance has the topics assigned anew, after a change of which belong together.
func (g *Group) Rebalance() { g.client.ForceRebalance() }

// Problem reports why this replica can't take part, if it can't.
func (g *Group) Problem(ctx context.Context) error {
	if err := g.cluster.Ping(ctx); err != nil {
		return err
	}
	for _, failure := range g.client.PollFetches(nil).Errors() { //nolint:staticcheck // a nil context is how franz-go is told not to wait
		if errors.As(failure.Err, new(*kgo.ErrGroupSession)) {
			return g.cluster.explain(fmt.Errorf("group %s: %w", g.cluster.config.group(), failure.Err))
		}
	}
	if len(g.client.GetConsumeTopics()) > 0 {
		return nil
	}
	// Just after an outage the group's client knows no topics yet, which doesn't mean that the pattern is wrong.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch matching, _, err := g.cluster.Topics(ctx); {
	case err != nil:
		return g.cluster.explain(err)
	case len(matching) == 0:
		return fmt.Errorf("no topic matches kafka.topics (%s) yet; the pattern must match a topic's whole name, in its letter case", g.cluster.config.Topics)
	}
	return nil
}

// Publish commits offsets to the group, for lag monitors. The bridge never resumes from them.
func (g *Group) Publish(ctx context.Context, offsets map[string]map[int32]int64) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	commit := map[string]map[int32]kgo.EpochOffset{}
	for topic, partitions := range offsets {
		commit[topic] = map[int32]kgo.EpochOffset{}
		for partition, next := range partitions {
			commit[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: next}
		}
	}
	g.client.CommitOffsetsSync(ctx, commit, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, reply *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range reply.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	return err
}

// Close doesn't leave the group, so a restart within the session timeout moves no topic.
func (g *Group) Close() { g.client.Close() }

// wholeTopics assigns each topic to one replica by rendezvous hashing. A topic moves only when its replica leaves, or to
// one that joins. That matters because a move costs a rebuild of the table's key index.
type wholeTopics struct {
	kgo.GroupBalancer
	together func(topic string) string
}

// Affinity is a replica's rendezvous hash for a topic. Replicas of different releases must agree on it.
func Affinity(instance, topic string) uint64 { return xxhash.Sum64String(instance + "/" + topic) }

func (wholeTopics) ProtocolName() string { return "lakegate-topics-1" }

func (w wholeTopics) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(w, members)
	return balancer, balancer.MemberTopics(), err
}

func (w wholeTopics) Balance(b *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	units := map[string][]string{}
	for topic := range topics {
		key := topic
		if name := w.together(topic); name != "" {
			key = "group:" + name // no topic's name has a colon
		}
		units[key] = append(units[key], topic)
	}
	plan := b.NewPlan()
	for key, unit := range units {
		// A topic that its unit's owner hasn't found yet stays unassigned until it has.
		owner, wanted := ownerOf(b, key, unit)
		for _, topic := range wanted {
			for partition := range topics[topic] {
				plan.AddPartition(owner, topic, partition)
			}
		}
	}
	return plan
}

// ownerOf picks among the members that want any of the topics, and returns those that it wants.
func ownerOf(b *kgo.ConsumerBalancer, key string, topics []string) (owner *kmsg.JoinGroupResponseMember, wanted []string) {
	var highest uint64
	b.EachMember(func(member *kmsg.JoinGroupResponseMember, wants *kmsg.ConsumerMemberMetadata) {
		name := member.MemberID
		if member.InstanceID != nil {
			name = *member.InstanceID
		}
		its := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !slices.Contains(wants.Topics, topic) })
		if score := Affinity(name, key); score >= highest && len(its) > 0 {
			owner, wanted, highest = member, its, score
		}
	})
	return owner, wanted
}
