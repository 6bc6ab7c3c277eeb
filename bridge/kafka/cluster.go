package kafka

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakegate/bridge/change"
)

const requestTimeout = 15 * time.Second

// Cluster is a Kafka cluster. It is safe for concurrent use.
type Cluster struct {
	config  Config
	options []kgo.Opt
	client  *kgo.Client
	news    *news
}

// NewCluster connects on first use.
func NewCluster(config Config) (*Cluster, error) {
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, options: append(options, kgo.WithPools(buffers{}), kgo.MaxDecompressBatchBytes(maxBatchBytes))}
	if c.client, err = c.newClient(); err != nil {
		return nil, err
	}
	c.news = &news{admin: kadm.NewClient(c.client), waiting: map[*interest]bool{}}
	return c, nil
}

func (c *Cluster) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, options)...)
}

// Close drops the connections.
func (c *Cluster) Close() { c.client.Close() }

// Ping reports why no broker answers.
func (c *Cluster) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := c.client.Ping(ctx); err != nil {
		return fmt.Errorf("%w; check that it is running, and kafka.brokers, kafka.tls and kafka.sasl", c.explain(err))
	}
	return nil
}

func (c *Cluster) explain(err error) error {
	return fmt.Errorf("Kafka at %s: %w", strings.Join(c.config.Brokers, ","), err)
}

// extent is what a topic holds: in each partition, the offsets from start up to, and without, end.
type extent struct {
	id         string
	start, end map[int32]int64
}

func (c *Cluster) extent(ctx context.Context, topic string) (extent, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The client's cache may still describe a topic that has been made again.
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	request.AllowAutoTopicCreation = false
	metadata, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return extent{}, c.explain(err)
	}
	var e extent
	for _, described := range metadata.Topics {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return extent{}, c.explain(fmt.Errorf("topic %s: %w", topic, err))
		}
		e.id = topicID(described.TopicID)
	}
	admin := kadm.NewClient(c.client)
	var startErr, endErr error
	e.start, startErr = offsets(ctx, topic, admin.ListStartOffsets)
	e.end, endErr = offsets(ctx, topic, admin.ListEndOffsets)
	if err := errors.Join(startErr, endErr); err != nil {
		return extent{}, c.explain(err)
	}
	return e, nil
}

// topicID is empty before Kafka 2.8, which has none.
func topicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

func offsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]int64, error) {
	listed, err := list(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err == nil && len(listed[topic]) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	found := map[int32]int64{}
	for partition, offset := range listed[topic] {
		found[partition] = offset.Offset
	}
	return found, nil
}

// Gap means that records which a table has not read are gone from its topic, or may be.
type Gap struct{ error }

// resume gives the place to read from. If the stored one is no longer in the topic, it gives the nearest, and a Gap.
func (e extent) resume(topic string, stored change.Cursor) (change.Cursor, error) {
	cursor := change.Cursor{ID: e.id, Next: map[int32]int64{}}
	var gap error
	if stored.ID != "" && e.id != "" && stored.ID != e.id {
		stored, gap = change.Cursor{}, Gap{fmt.Errorf("topic %s was deleted and made again, so its stored offsets mean nothing", topic)}
	}
	for partition, start := range e.start {
		next, known := stored.Next[partition]
		switch {
		case len(stored.Next) == 0 || !known && start == 0:
			next = start
		case next < start:
			next, gap = start, Gap{fmt.Errorf("Kafka has dropped offsets %d to %d of topic %s, partition %d, before they were read", next, start-1, topic, partition)}
		case next > e.end[partition]:
			next, gap = start, Gap{fmt.Errorf("topic %s, partition %d, ends at offset %d, before the stored offset %d: Kafka has lost records, or the topic was made again",
				topic, partition, e.end[partition], next)}
		}
		cursor.Next[partition] = next
	}
	return cursor, gap
}

// Resume gives the place nearest to stored that the topic still has, and the Gap between the two, if there is one.
func (c *Cluster) Resume(ctx context.Context, topic string, stored change.Cursor) (change.Cursor, error) {
	e, err := c.extent(ctx, topic)
	if err != nil {
		return change.Cursor{}, err
	}
	return e.resume(topic, stored)
}

// Whole reports whether the topic still begins with its first record.
func (c *Cluster) Whole(ctx context.Context, topic string) (bool, error) {
	e, err := c.extent(ctx, topic)
	for _, start := range e.start {
		if start > 0 {
			return false, nil
		}
	}
	return err == nil, err
}
