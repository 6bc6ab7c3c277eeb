package kafka

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakegate/bridge/change"
	"lakegate/internal/backoff"
)

const (
	// fetchTimeout is how long a round waits for records that the topic is known to have.
	fetchTimeout = 3 * time.Second
	// lingerTime is how long the other event of a key change is given to reach its partition.
	lingerTime = 100 * time.Millisecond
)

// Reader reads one topic's committed records, with its partitions merged by time. It belongs to one goroutine.
type Reader struct {
	cluster *Cluster
	client  *kgo.Client
	topic   string
	id      string
	// partitions has each at the index of its number.
	partitions []*partition
	// stopsSetAt is when the stop offsets were last requested, or zero.
	stopsSetAt time.Time
	// current is the partition being read. It stays current while its records rank at most until.
	current *partition
	until   int64
	record  change.Record

	fetchStats *fetchStats
	// fetchBytes is the compressed size of a fetch, and batchBytes that of the largest recent batch.
	fetchBytes, batchBytes int64

	doubts     []change.Doubt
	tombstones tombstoneWatch
}

// Read starts at the stored offsets, or at the topic's start. It fails with a Gap if those offsets are gone.
func (c *Cluster) Read(ctx context.Context, topic string, stored change.Cursor) (*Reader, error) {
	cursor, err := c.Resume(ctx, topic, stored)
	if err != nil {
		return nil, err
	}
	r := c.newReader(topic, cursor)
	if len(stored.Next) == 0 {
		r.checkBeginning()
	}
	return r, nil
}

func (c *Cluster) newReader(topic string, cursor change.Cursor) *Reader {
	r := &Reader{cluster: c, topic: topic, id: cursor.ID, fetchStats: &fetchStats{}, tombstones: tombstoneWatch{since: cursor.Since}}
	r.grow(len(cursor.Next))
	for _, p := range r.partitions {
		p.next = cursor.Next[p.id]
		if epoch, known := cursor.Epochs[p.id]; known {
			p.epoch = epoch
		}
	}
	return r
}

// grow adds partitions, to be read from offset 0, until there are count.
func (r *Reader) grow(count int) {
	for id := len(r.partitions); id < count; id++ {
		r.partitions = append(r.partitions, &partition{id: int32(id), epoch: noEpoch})
	}
}

// Close drops the connections and buffers. The reader keeps its offsets, and reconnects if it is used again.
func (r *Reader) Close() {
	if r.client != nil {
		r.client.Close()
	}
	r.client, r.current, r.record = nil, nil, change.Record{}
	for _, p := range r.partitions {
		p.fetched, p.bufferedBytes, p.paused = nil, 0, false
	}
}

// BufferedBytes is roughly the bytes that have been fetched and not consumed.
func (r *Reader) BufferedBytes() (bytes int64) {
	for _, p := range r.partitions {
		bytes += p.bufferedBytes
	}
	if r.client != nil {
		bytes += r.client.BufferedFetchBytes()
	}
	return bytes
}

// Wait blocks until a record is buffered, and returns its Kafka timestamp, or zero after the timeout. A closed reader
// reconnects only once the topic has grown.
func (r *Reader) Wait(ctx context.Context, timeout time.Duration) (time.Time, error) {
	if r.client == nil {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if !r.cluster.endPoller.await(limited, r.topic, r.cursor().Next) {
			return time.Time{}, ctx.Err()
		}
	}
	buffered := func() bool { return r.earliest((*partition).buffered) != nil }
	if ok, err := r.fetchUntil(ctx, timeout, buffered); !ok {
		return time.Time{}, err
	}
	if at := r.earliest((*partition).buffered).fetched[0].Timestamp; at.Unix() > 0 {
		return at, nil
	}
	return time.Now(), nil
}

// SetStopOffsets makes Peek read up to the topic's current end offsets, in new partitions too. Before the first call, Peek
// returns whatever is buffered, in no order between partitions.
func (r *Reader) SetStopOffsets(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	asked := time.Now()
	// This renews the client's cache, from which the listing takes its partitions.
	if _, err := r.cluster.describe(ctx, r.topic); err != nil {
		return err
	}
	ends, err := offsets(ctx, r.topic, kadm.NewClient(r.cluster.client).ListCommittedOffsets)
	if err != nil {
		return r.cluster.explain(err)
	}
	if len(ends) > len(r.partitions) {
		r.Close()
		r.grow(len(ends))
	}
	r.stopAt(ends)
	r.stopsSetAt = asked
	return nil
}

func (r *Reader) stopAt(ends Offsets) {
	for _, p := range r.partitions {
		p.stop = ends[p.id]
	}
	r.until = math.MinInt64
}

// Linger waits briefly for the other event of a key change, which may go to another partition, and renews the stop
// offsets. It reports whether there is more to read.
func (r *Reader) Linger(ctx context.Context) (more bool, err error) {
	if len(r.partitions) == 1 {
		return false, nil
	}
	if err := backoff.Sleep(ctx, lingerTime); err != nil {
		return false, err
	}
	if err := r.SetStopOffsets(ctx); err != nil {
		return false, err
	}
	return !r.atStop(), nil
}

// Peek returns the next record, which is valid until Advance. It returns nil at the stop offsets, and also when Kafka is
// too slow to send the record that must come next.
func (r *Reader) Peek(ctx context.Context) (*change.Record, error) {
	for {
		if !r.inRun() {
			if ok, err := r.nextRun(ctx); !ok {
				return nil, err
			}
		}
		next := r.current.fetched[0]
		if next.Offset != r.current.next {
			if err := r.checkMissing(ctx, r.current); err != nil {
				return nil, err
			}
		}
		if next.Attrs.IsControl() {
			r.Advance()
			continue
		}
		r.record = r.convert(next, r.record.Headers[:0])
		r.record.Skipped = next.Offset - r.current.next
		return &r.record, nil
	}
}

// Advance moves past the record that Peek returned.
func (r *Reader) Advance() {
	r.tombstones.consumed = r.record.Time
	r.current.pop()
}

// SaveCursor stores in cursors the offsets after the last consumed record.
func (r *Reader) SaveCursor(cursors map[string]change.Cursor) { cursors[r.topic] = r.cursor() }

func (r *Reader) cursor() change.Cursor {
	cursor := change.Cursor{ID: r.id, Next: map[int32]int64{}, Epochs: map[int32]int32{}, Since: r.unreadSince()}
	for _, p := range r.partitions {
		cursor.Next[p.id] = p.next
		if p.epoch != noEpoch {
			cursor.Epochs[p.id] = p.epoch
		}
	}
	return cursor
}
