package txlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/debezium"
	"lakegate/bridge/kafka"
)

// A reader stores nothing but its cursor. To know the repeats after it, it first reads what precedes it again: always
// shortLookback records, and if it is thorough, those of lookbackTime, up to RepeatWindow transactions.
const (
	shortLookback = 2_000
	// lookbackTime is several times Connect's offset.flush.interval.ms, which bounds what a restart repeats.
	lookbackTime = 5 * time.Minute
)

// maxForeign is how many records in a row may be neither BEGIN nor END before the topic counts as something else.
const maxForeign = 100

// Reader gives a topic's ENDs in commit order, without repeats. It belongs to one goroutine.
type Reader struct {
	topic    string
	records  *kafka.Reader
	decoder  *debezium.Decoder
	sequence sequence
	// first is where the reader was asked to begin, and next is after the last new END that it has returned.
	first   change.Cursor
	next    int64
	gap     error
	repeats bool
	foreign int
}

// start says where a reader begins: at the cursor, or if that is empty, at a time.
type start struct {
	cursor   change.Cursor
	since    time.Time
	thorough bool
	// repeats asks for those too. A restart may repeat an END whose events reach Kafka only then.
	repeats bool
}

func (l *Logs) open(ctx context.Context, topic string, at start) (*Reader, error) {
	r := &Reader{topic: topic, decoder: debezium.NewDecoder(l.registry), repeats: at.repeats}
	switch {
	case len(at.cursor.Next) > 0:
		r.sequence.horizon = at.cursor.Since
	case !at.repeats:
		r.sequence.horizon = at.since.Truncate(time.Millisecond).UTC()
	}
	if err := r.seek(ctx, l.cluster, at); err != nil {
		return nil, classify(topic, err)
	}
	return r, nil
}

func (r *Reader) seek(ctx context.Context, cluster *kafka.Cluster, at start) error {
	oldest, err := cluster.Resume(ctx, r.topic, change.Cursor{})
	if err != nil {
		return err
	}
	r.first = oldest
	switch {
	case len(at.cursor.Next) > 0:
		r.first, err = cluster.Resume(ctx, r.topic, at.cursor)
	case !at.since.IsZero():
		r.first.Next, err = cluster.OffsetsAt(ctx, r.topic, at.since)
	}
	if errors.As(err, new(kafka.Gap)) {
		r.gap = err
	} else if err != nil {
		return err
	}
	if len(at.cursor.Next) == 0 && oldest.Next[0] > 0 && maps.Equal(r.first.Next, oldest.Next) {
		r.gap = fmt.Errorf("Kafka has dropped the first %d offsets of topic %s", oldest.Next[0], r.topic)
	}
	r.next = r.first.Next[0]
	from, err := r.lookback(ctx, cluster, oldest.Next, at.thorough)
	if err == nil {
		r.records, err = cluster.Read(ctx, r.topic, change.Cursor{ID: oldest.ID, Next: from, Since: time.Now()})
	}
	return err
}

// lookback returns the offsets from which the reader learns what has been sent.
func (r *Reader) lookback(ctx context.Context, cluster *kafka.Cluster, oldest kafka.Offsets, thorough bool) (kafka.Offsets, error) {
	back := func(records int64) kafka.Offsets {
		offsets := kafka.Offsets{}
		for partition, first := range r.first.Next {
			offsets[partition] = max(first-records, oldest[partition])
		}
		return offsets
	}
	from := back(shortLookback)
	if !thorough || maps.Equal(from, oldest) {
		return from, nil
	}
	// The time counts from the last record before the start, since the connector may have been down for long after it.
	last, err := cluster.TimeAt(ctx, r.topic, back(1))
	if err != nil {
		return nil, err
	}
	byTime, err := cluster.OffsetsAt(ctx, r.topic, last.Add(-lookbackTime))
	for partition, furthest := range back(2 * RepeatWindow / int64(len(from))) {
		from[partition] = min(from[partition], max(byTime[partition], furthest))
	}
	return from, err
}

// Next returns nil if the topic has no further END now. The next call looks again.
func (r *Reader) Next(ctx context.Context) (*End, error) {
	if end, err := r.fetched(ctx); end != nil || err != nil {
		return end, err
	}
	if err := r.records.SetStopOffsets(ctx); err != nil {
		return nil, classify(r.topic, err)
	}
	return r.fetched(ctx)
}

// fetched is Next, up to the end offsets that were last listed.
func (r *Reader) fetched(ctx context.Context) (*End, error) {
	for {
		record, err := r.records.Peek(ctx)
		if record == nil {
			return nil, classify(r.topic, err)
		}
		end, err := r.decode(ctx, record)
		if err != nil {
			return nil, err
		}
		due := end != nil && (r.repeats || !end.repeat) && record.Offset >= r.first.Next[record.Partition]
		r.records.Advance()
		if !due {
			continue
		}
		// The cursor never rests among repeats, where a lookback might not reach what they repeat.
		if !end.Again {
			r.next = end.Offset + 1
		}
		return end, nil
	}
}

// decode passes over a stray record. If that was an END, it is missing like any other that was lost.
func (r *Reader) decode(ctx context.Context, record *change.Record) (*End, error) {
	boundary, err := r.decoder.Boundary(ctx, record)
	switch {
	case err == nil:
		r.foreign = 0
		return r.sequence.add(boundary, record), nil
	case !errors.As(err, new(change.Reject)):
		return nil, err
	}
	r.foreign++
	if r.foreign >= maxForeign {
		return nil, unavailablef("topic %s holds other records than BEGIN and END: set kafka.transaction_topic to the connector's transaction topic", r.topic)
	}
	return nil, nil
}

// Cursor is where a later reader goes on after the ENDs that Next has returned.
func (r *Reader) Cursor() change.Cursor { return r.cursorAt(r.next) }

// CursorAfter is what Cursor was just after Next returned an END that isn't Again.
func (r *Reader) CursorAfter(end *End) change.Cursor { return r.cursorAt(end.Offset + 1) }

func (r *Reader) cursorAt(offset int64) change.Cursor {
	return change.Cursor{ID: r.first.ID, Next: map[int32]int64{0: offset}, Since: r.sequence.horizon}
}

// Topic is the transaction topic's name.
func (r *Reader) Topic() string { return r.topic }

// Gap says why ENDs may be missing between the start that was asked for and the first one returned. It is nil if none is.
func (r *Reader) Gap() error { return r.gap }

// Close drops the connections.
func (r *Reader) Close() { r.records.Close() }
