package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/kafka"
	"lakegate/bridge/txlog"
)

const (
	// lastRecords is how many of each partition's last records are searched for a change.
	lastRecords = 10
	// maxCounted is how many of a table's events are looked for, among at most maxScanned records.
	maxCounted, maxScanned = 1_000, 5_000
	// arrival is how long after its END a transaction's events may still be on their way.
	arrival = 10 * time.Second
)

// sampledTable is what the end of a table's topic shows.
type sampledTable struct {
	topic string
	// changed is set if there is a change. The last one was sent at that time, and is numbered if it has transaction metadata.
	changed, numbered bool
	origin            change.Origin
	sent              time.Time
	// The last transactions have counted that many events for the table, of which the topic has some.
	counted, found int64
}

func sampleTable(ctx context.Context, b *bridge.Bridge, cluster *kafka.Cluster, topic string, ends []*txlog.End) (sampledTable, error) {
	t := sampledTable{topic: topic}
	last, err := cluster.End(ctx, topic)
	if err != nil {
		return t, err
	}
	from := kafka.Offsets{}
	for partition, end := range last.Next {
		from[partition] = max(end-lastRecords, 0)
	}
	_, err = scanChanges(ctx, b, cluster, topic, from, func(m *change.Message, sent time.Time) bool {
		if m.Op != change.Truncate { // MySQL's belongs to no transaction
			t.changed, t.numbered, t.origin, t.sent = true, m.Tx.ID != "", bridge.OriginWithTopic(m.Origin, topic), sent
		}
		return true
	})
	if err != nil || !t.numbered {
		return t, err
	}
	if table, unknown := b.TableOf(topic, t.origin); unknown == nil && !table.Options.Uncounted && !table.Options.MergeSources {
		err = t.count(ctx, b, cluster, ends)
	}
	return t, err
}

// count looks for the events of the last transactions. It counts nothing if it can't see all that the topic has got of them.
func (t *sampledTable) count(ctx context.Context, b *bridge.Bridge, cluster *kafka.Cluster, ends []*txlog.End) error {
	counts, counted, since := t.lastCounts(ends)
	if counted == 0 {
		return nil
	}
	from, err := cluster.OffsetsAt(ctx, t.topic, since.Add(-time.Second))
	if err != nil {
		return err
	}
	oldest, err := cluster.Resume(ctx, t.topic, change.Cursor{})
	for partition, first := range oldest.Next {
		if first > 0 && first == from[partition] {
			return nil
		}
	}
	if err != nil {
		return err
	}
	found := map[change.Transaction]bool{}
	whole, err := scanChanges(ctx, b, cluster, t.topic, from, func(m *change.Message, sent time.Time) bool {
		if m.Tx.ID != "" && m.Tx.Order <= counts[m.Tx.ID] {
			found[m.Tx] = true
		}
		return !sent.After(ends[len(ends)-1].Sent.Add(arrival))
	})
	if whole {
		t.counted, t.found = counted, int64(len(found))
	}
	return err
}

// lastCounts picks the table's last transactions that have had the time to arrive, back to any restart of the connector.
// Their events were sent after the END before them, whose time it returns.
func (t *sampledTable) lastCounts(ends []*txlog.End) (counts map[string]int64, counted int64, since time.Time) {
	counts = map[string]int64{}
	for i, end := range slices.Backward(ends) {
		events := end.Count(t.origin)
		if i == 0 || end.Again || !end.Restarted.IsZero() || counted+events > maxCounted {
			break
		}
		if events > 0 && time.Since(end.Sent) > arrival {
			counts[end.ID], counted, since = events, counted+events, ends[i-1].Sent
		}
	}
	return counts, counted, since
}

var errScanned = errors.New("enough records have been read")

// scanChanges visits a topic's changes from some offsets on, for as long as visit asks for more. It reports whether it could
// read every record so far.
func scanChanges(ctx context.Context, b *bridge.Bridge, cluster *kafka.Cluster, topic string, from kafka.Offsets,
	visit func(m *change.Message, sent time.Time) (more bool),
) (whole bool, err error) {
	decoder, scanned := b.NewDecoder(), 0
	whole = true
	err = cluster.Scan(ctx, topic, change.Cursor{Next: from}, func(record *change.Record) error {
		scanned++
		m, err := decoder.Decode(ctx, record)
		switch {
		case scanned > maxScanned, err != nil && !errors.As(err, new(change.Reject)): // The registry has a check of its own.
			whole = false
			return errScanned
		case err != nil:
			whole = false
		case m.Op != "" && m.Op != change.Read && m.Op != change.Tombstone && !visit(m, record.Time):
			return errScanned
		}
		return nil
	})
	if errors.Is(err, errScanned) {
		return whole, nil
	}
	return whole && err == nil, err
}
