package compare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/datadir"
	"lakegate/bridge/kafka"
	"lakegate/bridge/progress"
	"lakegate/bridge/source"
	"lakegate/internal/backoff"
	"lakegate/internal/textfmt"
)

const (
	firstPoll, longestPoll = 20 * time.Millisecond, time.Second
	// lastRecords reaches a partition's last change, which a tombstone and a transaction marker may follow.
	lastRecords = 4
	// othersPerPoll bounds how many topics of other tables one poll reads.
	othersPerPoll = 3
)

// Ends are the end offsets of a table's topics. A table that has had no event has none.
type Ends map[string]kafka.Offsets

// AwaitStream waits until Kafka has every change that a snapshot of the source shows, and returns offsets that lie beyond them all.
// The snapshot may be closed, and the table need not have any layer yet. After the wait, it fails with ErrNoBarrier.
func AwaitStream(ctx context.Context, b *bridge.Bridge, t *bridge.Table, origin change.Origin, snap *source.Snapshot, wait time.Duration) (Ends, error) {
	s, err := openStreamOf(ctx, b, t, origin)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.await(ctx, snap, cmp.Or(wait, DefaultWait), defaultLimits.settle)
}

// barrier gathers evidence that Kafka has every change up to a snapshot.
//
// A connector sends changes in commit order. So a partition has them all once it has a later one. A later change in any other
// partition shows only that the earlier ones were sent: they get a moment to arrive.
type barrier struct {
	*stream
	snap *source.Snapshot
	// read has the end offsets at which each topic was last read, and passed its partitions that had a later change.
	read   Ends
	passed map[string]map[int32]bool
}

func (s *stream) await(ctx context.Context, snap *source.Snapshot, wait, settle time.Duration) (Ends, error) {
	if s.cluster == nil {
		return nil, nil
	}
	b := &barrier{stream: s, snap: snap, passed: map[string]map[int32]bool{}}
	deadline, delays := time.Now().Add(wait), backoff.Backoff{First: firstPoll, Longest: longestPoll}
	var sentAt, movedAt time.Time
	var previous Ends
	for {
		polled := time.Now()
		own, err := b.poll(ctx)
		if err != nil || b.ownPassed(own) {
			return own, err
		}
		moved := previous != nil && !maps.EqualFunc(own, previous, maps.Equal)
		if moved || previous == nil {
			previous, movedAt = own, time.Now()
		}
		if !sentAt.IsZero() && polled.Sub(sentAt) >= settle {
			switch lacks := b.lacks(); {
			case lacks == "":
				return own, nil
			case polled.After(deadline):
				return nil, fmt.Errorf("%w: %s. Check the connector and that topic", ErrNoBarrier, lacks)
			}
		}
		if sentAt.IsZero() {
			slots, err := b.slots(ctx)
			switch {
			case err != nil:
				return nil, err
			case b.connectorPassed(), slots == allPassed:
				sentAt = time.Now()
			case slots == noSlots && polled.Sub(movedAt) >= settle:
				return own, nil
			case time.Now().After(deadline) && (slots != noSlots || moved):
				return nil, b.failure(wait)
			}
		}
		if err := backoff.Sleep(ctx, min(delays.Next(), settle/4+firstPoll)); err != nil {
			return nil, err
		}
	}
}

// lacks describes a transaction whose events for the table the running bridge is waiting for, or is empty. No later change in
// another topic shows that they have arrived.
func (b *barrier) lacks() string {
	statuses, err := progress.ReadStatuses(b.bridge.DataDir)
	if err != nil || !datadir.Running(b.bridge.DataDir) { // there is no evidence either way
		return ""
	}
	for _, status := range statuses[b.table.Name] {
		if status.Awaits.Table == b.table.Name {
			return status.Awaits.Detail
		}
	}
	return ""
}

func (b *barrier) failure(wait time.Duration) error {
	return fmt.Errorf("%w: in %s, Kafka got no change that was committed after %s. Check that the connector is running and captures its "+
		"heartbeat table, or wait longer with --wait. If it has sent all that it will, use --assume-idle", ErrNoBarrier, textfmt.Span(wait), b.snap.Position)
}

// connectorOf is the prefix of a topic that Debezium names PREFIX.SCHEMA.TABLE, or empty.
func connectorOf(topic string) string {
	parts := strings.Split(topic, ".")
	return strings.Join(parts[:max(len(parts)-2, 0)], ".")
}

// carries reports whether a connector sends, or would send, the table's changes.
func (b *barrier) carries(connector string) bool {
	own := b.topics()
	if len(own) == 0 {
		return connector != "" && b.bridge.Config.Kafka.Matches(connector+"."+b.origin.String())
	}
	return connector != "" && slices.ContainsFunc(own, func(topic string) bool { return connectorOf(topic) == connector })
}

// poll reads the last changes of the topics that have grown, and returns the ends of the table's own.
func (b *barrier) poll(ctx context.Context) (Ends, error) {
	ends, err := b.cluster.Ends(ctx, func(topic string) bool { return b.owns(topic) || b.carries(connectorOf(topic)) })
	if err != nil {
		return nil, err
	}
	heartbeat := func(topic string) bool { return strings.HasSuffix(strings.ToLower(topic), "heartbeat") }
	if b.read == nil {
		b.read = maps.Clone(ends)
		maps.DeleteFunc(b.read, func(topic string, _ kafka.Offsets) bool { return b.owns(topic) || heartbeat(topic) })
	}
	own, others := Ends{}, 0
	for topic, end := range ends {
		switch grown := end.Beyond(b.read[topic]) > 0; {
		case b.owns(topic):
			own[topic] = end
			if err := b.readLast(ctx, topic, end); err != nil {
				return nil, err
			}
		case grown && b.carries(connectorOf(topic)) && (heartbeat(topic) || others < othersPerPoll) && !b.connectorPassed():
			others++
			_ = b.readLast(ctx, topic, end) // lakegate may lack the right to read it
		}
	}
	if len(own) == 0 {
		return own, nil
	}
	// readLast reads on to the topic's end, so the change that it found may lie beyond the ends from before.
	return b.cluster.Ends(ctx, b.owns)
}

func (b *barrier) readLast(ctx context.Context, topic string, ends kafka.Offsets) error {
	if ends.Beyond(b.read[topic]) == 0 {
		return nil
	}
	from := change.Cursor{Next: map[int32]int64{}}
	for partition, end := range ends {
		from.Next[partition] = max(end-lastRecords, 0)
	}
	b.read[topic] = ends
	decoder := b.bridge.NewDecoder()
	return b.cluster.Scan(ctx, topic, from, func(record *change.Record) error {
		if message, err := decoder.Decode(ctx, record); err == nil && follows(&message.Meta, b.snap) {
			if b.passed[topic] == nil {
				b.passed[topic] = map[int32]bool{}
			}
			b.passed[topic][record.Partition] = true
		}
		return nil
	})
}

// follows reports whether an event is a change that was certainly committed after a snapshot. A snapshot read has no commit time.
func follows(e *change.Meta, snap *source.Snapshot) bool {
	return e.Op != "" && e.Op != change.Read && snap.Precedes(e.Point)
}

func (b *barrier) ownPassed(own Ends) bool {
	topics := b.topics()
	return len(topics) > 0 && !slices.ContainsFunc(topics, func(topic string) bool {
		return len(own[topic]) == 0 || len(b.passed[topic]) < len(own[topic])
	})
}

// connectorPassed reports whether the connector of each of the table's topics has sent a later change, to any topic.
func (b *barrier) connectorPassed() bool {
	sent := func(own string) bool {
		for topic := range b.passed {
			if topic == own || connectorOf(own) != "" && connectorOf(topic) == connectorOf(own) {
				return true
			}
		}
		return false
	}
	return len(b.passed) > 0 && !slices.ContainsFunc(b.topics(), func(own string) bool { return !sent(own) })
}

// slotEvidence is what PostgreSQL's logical replication slots say about a snapshot.
type slotEvidence int

const (
	noEvidence slotEvidence = iota
	// noSlots means that nothing reads the database's log, so nothing more will come once the topic is quiet.
	noSlots
	allPassed
)

func (b *barrier) slots(ctx context.Context) (slotEvidence, error) {
	db, err := b.bridge.Source(ctx)
	if err != nil {
		return noEvidence, err
	}
	slots, passed, err := db.Streamed(ctx, b.snap)
	switch {
	case err != nil || !passed:
		return noEvidence, err
	case slots == 0:
		return noSlots, nil
	}
	return allPassed, nil
}
