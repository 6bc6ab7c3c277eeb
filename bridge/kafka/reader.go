package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge/change"
)

const (
	// maxBatchBytes bounds one producer batch once it is decompressed.
	maxBatchBytes = 256 << 20
	// patience is how long a round waits for records that the topic is known to have.
	patience = 3 * time.Second
)

// Reader reads one topic's committed records. It belongs to one goroutine.
// It holds one fetch that it is handing out, and one from each broker that has been fetched ahead.
type Reader struct {
	cluster *Cluster
	client  *kgo.Client
	topic   string
	cursor  change.Cursor
	goal    map[int32]int64
	fetched []*kgo.Record
	record  change.Record

	packing    *packing
	fetchBytes int64
}

// Read starts at a stored place, or at the topic's start. It fails with a Gap if that place is gone.
func (c *Cluster) Read(ctx context.Context, topic string, stored change.Cursor) (*Reader, error) {
	cursor, err := c.Resume(ctx, topic, stored)
	if err != nil {
		return nil, err
	}
	return &Reader{cluster: c, topic: topic, cursor: cursor, packing: &packing{}}, nil
}

func (r *Reader) connect() (err error) {
	from := map[int32]kgo.Offset{}
	for partition, next := range r.cursor.Next {
		from[partition] = kgo.NewOffset().At(next)
	}
	size := int32(max(r.fetchBytes, minFetchBytes))
	r.client, err = r.cluster.newClient(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: from}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A transaction's marker has an offset too, and only by seeing it does a reader know that it has all.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(size), kgo.FetchMaxPartitionBytes(size), kgo.WithHooks(r.packing),
		kgo.WithDecompressor(&unpacker{others: r.cluster.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}),
	)
	return err
}

// Close drops the connections and what was fetched. The reader keeps its place, and connects again if it is used.
func (r *Reader) Close() {
	if r.client != nil {
		r.client.Close()
	}
	r.client, r.fetched, r.record = nil, nil, change.Record{}
}

// Held is roughly the bytes that have been fetched and not passed.
func (r *Reader) Held() (bytes int64) {
	for _, record := range r.fetched {
		bytes += int64(len(record.Key) + len(record.Value))
	}
	if r.client != nil {
		bytes += r.client.BufferedFetchBytes()
	}
	return bytes
}

// Wait blocks until a record is at hand, and gives the time that Kafka has for it. After the timeout it gives zero.
// A reader that is closed connects only once the topic has grown.
func (r *Reader) Wait(ctx context.Context, timeout time.Duration) (time.Time, error) {
	if r.client == nil {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if !r.cluster.news.await(limited, r.topic, r.cursor.Next) {
			return time.Time{}, ctx.Err()
		}
	}
	if err := r.fetch(ctx, timeout); err != nil || len(r.fetched) == 0 {
		return time.Time{}, err
	}
	if at := r.fetched[0].Timestamp; at.Unix() > 0 {
		return at, nil
	}
	return time.Now(), nil
}

// Aim makes Peek go on until it has given all that the topic holds now.
func (r *Reader) Aim(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if r.goal, err = offsets(ctx, r.topic, kadm.NewClient(r.cluster.client).ListCommittedOffsets); err != nil {
		return r.cluster.explain(err)
	}
	return nil
}

func (r *Reader) arrived() bool {
	for partition, next := range r.cursor.Next {
		if next < r.goal[partition] {
			return false
		}
	}
	return true
}

func (r *Reader) fetch(ctx context.Context, timeout time.Duration) error {
	if len(r.fetched) > 0 {
		return nil
	}
	if r.client == nil {
		if err := r.connect(); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for len(r.fetched) == 0 && limited.Err() == nil {
		if err := r.take(r.client.PollFetches(limited)); err != nil {
			return r.cluster.explain(err)
		}
	}
	return ctx.Err()
}

func (r *Reader) take(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if failure.Topic != "" || !errors.Is(failure.Err, context.DeadlineExceeded) && !errors.Is(failure.Err, context.Canceled) {
			return fmt.Errorf("topic %s, partition %d: %w", r.topic, failure.Partition, failure.Err)
		}
	}
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			if id := topicID(topic.TopicID); id != "" && r.cursor.ID != "" && id != r.cursor.ID {
				return fmt.Errorf("topic %s has been made again", r.topic)
			}
		}
	}
	r.fetched = fetches.Records()
	r.resize()
	return nil
}

// Peek gives the next record, which holds until Advance. It gives nil once the reader has arrived where it aimed.
func (r *Reader) Peek(ctx context.Context) (*change.Record, error) {
	for {
		if len(r.fetched) == 0 && r.arrived() {
			return nil, nil
		}
		if err := r.fetch(ctx, patience); err != nil || len(r.fetched) == 0 {
			return nil, err
		}
		next := r.fetched[0]
		if next.Attrs.IsControl() {
			r.Advance()
			continue
		}
		r.record = change.Record{
			Place: change.Place{Topic: r.topic, Partition: next.Partition, Offset: next.Offset},
			Key:   next.Key, Value: next.Value, Headers: r.record.Headers[:0],
		}
		if next.Timestamp.Unix() > 0 && next.Timestamp.Year() <= 9999 {
			r.record.Time = next.Timestamp
		}
		for _, header := range next.Headers {
			r.record.Headers = append(r.record.Headers, change.Header(header))
		}
		return &r.record, nil
	}
}

// Advance moves past the record that Peek gave.
func (r *Reader) Advance() {
	r.cursor.Next[r.fetched[0].Partition] = r.fetched[0].Offset + 1
	r.fetched[0].Recycle()
	r.fetched[0], r.fetched = nil, r.fetched[1:]
}

// Mark notes the place after the last record that was passed.
func (r *Reader) Mark(cursors map[string]change.Cursor) {
	cursors[r.topic] = change.Cursor{ID: r.cursor.ID, Next: maps.Clone(r.cursor.Next)}
}
