package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file asks a cluster what lakegate may do there, and how long it keeps records. It changes nothing.

// TLSConfig returns the settings for a connection, or nil for a plain one.
func (c Config) TLSConfig() (*tls.Config, error) { return c.TLS.config() }

// Brokers returns the brokers' advertised addresses, from which records are fetched.
func (c *Cluster) Brokers(ctx context.Context) (addresses []string, err error) {
	brokers, err := kadm.NewClient(c.client).ListBrokers(ctx)
	for _, broker := range brokers {
		addresses = append(addresses, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	return addresses, err
}

// Topics lists the matching topics that the login can see, and those of them that it may not read.
func (c *Cluster) Topics(ctx context.Context) (all, forbidden []string, err error) {
	topics, err := kadm.NewClient(c.client).ListTopics(kadm.WithAuthorizedOps(ctx))
	for _, topic := range topics.Sorted() {
		if !c.config.Matches(topic.Topic) {
			continue
		}
		all = append(all, topic.Topic)
		// A broker before 2.3 doesn't say what is allowed.
		if allowed := topic.AuthorizedOperations; len(allowed) > 0 && !slices.Contains(allowed, kadm.OpRead) {
			forbidden = append(forbidden, topic.Topic)
		}
	}
	return all, forbidden, err
}

// GroupOffsets returns the offsets that the bridge has published to its consumer group. It fails if the login may not join
// the group.
func (c *Cluster) GroupOffsets(ctx context.Context) (map[string]Offsets, error) {
	admin, name := kadm.NewClient(c.client), c.config.group()
	// A heartbeat needs the same permission as joining, and has no effect when it comes from a non-member.
	heartbeat := kmsg.NewPtrHeartbeatRequest()
	heartbeat.Group, heartbeat.MemberID, heartbeat.Generation = name, "lakegate-doctor", -1
	reply, err := heartbeat.RequestWith(ctx, c.client)
	if err == nil && reply.ErrorCode == kerr.GroupAuthorizationFailed.Code {
		err = kerr.GroupAuthorizationFailed
	}
	var fetched kadm.OffsetResponses
	if err == nil {
		fetched, err = admin.FetchOffsets(ctx, name)
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("the consumer group %s: %w", name, err)
	}
	committed := map[string]Offsets{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			if committed[o.Topic] == nil {
				committed[o.Topic] = Offsets{}
			}
			committed[o.Topic][o.Partition] = o.At
		}
	})
	return committed, nil
}

// Retention is how long a topic keeps a change.
type Retention struct {
	// Time is 0 for unlimited retention. In a compacted topic it is how long tombstones are kept.
	Time time.Duration
	// Sized is set if records also go once a partition is too large.
	Sized bool
	// Compacted is set if Kafka drops all but the last record of each key.
	Compacted bool
}

// Retentions needs the right DescribeConfigs, which the bridge itself does not.
func (c *Cluster) Retentions(ctx context.Context, topics []string) (map[string]Retention, error) {
	described, err := kadm.NewClient(c.client).DescribeTopicConfigs(ctx, topics...)
	if err != nil {
		return nil, err
	}
	retentions := map[string]Retention{}
	for _, topic := range described {
		if topic.Err != nil {
			return nil, fmt.Errorf("%s: %w", topic.Name, topic.Err)
		}
		settings := map[string]string{}
		for _, setting := range topic.Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
		var r Retention
		for policy, key := range map[string]string{"delete": "retention.ms", "compact": "delete.retention.ms"} {
			ms, err := strconv.ParseInt(settings[key], 10, 64)
			if limit := time.Duration(max(ms, 1)) * time.Millisecond; err == nil && ms >= 0 && ms < math.MaxInt64/int64(time.Millisecond) &&
				strings.Contains(settings["cleanup.policy"], policy) && (r.Time == 0 || limit < r.Time) {
				r.Time = limit
			}
		}
		r.Sized = strings.Contains(settings["cleanup.policy"], "delete") && settings["retention.bytes"] != "-1"
		r.Compacted = strings.Contains(settings["cleanup.policy"], "compact")
		retentions[topic.Name] = r
	}
	return retentions, nil
}

// Unread is what a reader has yet to read of a topic.
type Unread struct {
	// Lost counts the offsets that Kafka has dropped already.
	Lost int64
	// Oldest is the time of the earliest record, or zero if there is none.
	Oldest time.Time
	// NearStart is set if, in a partition that Kafka has begun to drop, more than half of what is left is unread.
	NearStart bool
}

// Unread looks at a topic from the given offsets on.
func (c *Cluster) Unread(ctx context.Context, topic string, next Offsets) (unread Unread, err error) {
	e, err := c.extent(ctx, topic)
	if err != nil {
		return unread, err
	}
	for partition, at := range next {
		start, end := e.start[partition], e.end[partition]
		unread.Lost += max(start-at, 0)
		unread.NearStart = unread.NearStart || start > 0 && end-at > at-start
	}
	if unread.Lost == 0 && Offsets(e.end).Beyond(next) > 0 {
		unread.Oldest, err = c.TimeAt(ctx, topic, next)
	}
	return unread, err
}
