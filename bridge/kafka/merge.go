package kafka

import (
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// When partitions are added to a topic, keys move, so a key's later events may lie in another partition than its earlier
// ones. Only the records' timestamps still give their order. So a record is returned only when every other partition has
// either reached its stop offset or shown a later record. Records beyond a stop offset wait for the next SetStopOffsets,
// since another partition may have gained an earlier record by then.
//
// A partition's own order always holds, whatever its times say. Of two records with one time, that of the lower
// partition comes first, since a key mostly moves to an added partition, which has a higher number.

// rank orders the first records of partitions. A transaction's marker has the broker's time, and must not hold
// back the records behind it.
func rank(record *kgo.Record) int64 {
	if record.Attrs.IsControl() {
		return math.MinInt64 + 1
	}
	return record.Timestamp.UnixMilli()
}

func (r *Reader) merging() bool { return len(r.partitions) > 1 && !r.stopsSetAt.IsZero() }

func (r *Reader) atStop() bool {
	return !slices.ContainsFunc(r.partitions, func(p *partition) bool { return p.due() || p.starved() })
}

// inRun reports whether the current partition has the next record too.
func (r *Reader) inRun() bool {
	p := r.current
	return p != nil && p.buffered() && (!r.merging() || p.due() && rank(p.fetched[0]) <= r.until)
}

// nextRun finds the partition that has the next record, and reports whether there is one.
func (r *Reader) nextRun(ctx context.Context) (bool, error) {
	if !r.merging() {
		ok, err := r.fetchUntil(ctx, fetchTimeout, func() bool {
			r.current = r.earliest((*partition).ready)
			return r.current != nil || r.reachedStop()
		})
		if !ok && err == nil && len(r.partitions) == 1 {
			_, err = r.passEmpty(ctx, r.partitions[0])
		}
		return ok && r.current != nil, err
	}
	for _, p := range r.partitions {
		if !p.starved() {
			continue
		}
		if ok, err := r.feed(ctx, p); !ok {
			return false, err
		}
	}
	if r.reachedStop() {
		return false, nil
	}
	r.current, r.until = r.earliest((*partition).due), math.MaxInt64
	for _, p := range r.partitions {
		switch {
		case p == r.current || !p.due():
		case p.id < r.current.id:
			r.until = min(r.until, rank(p.fetched[0])-1)
		default:
			r.until = min(r.until, rank(p.fetched[0]))
		}
	}
	return true, nil
}

// reachedStop reports whether every partition is at its stop offset, and if so notes that all up to stopsSetAt has been
// read.
func (r *Reader) reachedStop() bool {
	atStop := r.atStop()
	if atStop && !slices.ContainsFunc(r.partitions, func(p *partition) bool { return p.held }) {
		r.tombstones.since = later(r.tombstones.since, r.stopsSetAt)
	}
	return atStop
}

// earliest returns the eligible partition whose first record ranks lowest, or nil. An eligible partition must have a
// buffered record.
func (r *Reader) earliest(eligible func(*partition) bool) (first *partition) {
	for _, p := range r.partitions {
		if eligible(p) && (first == nil || rank(p.fetched[0]) < rank(first.fetched[0])) {
			first = p
		}
	}
	return first
}

// feed fetches until a partition is no longer starved, and reports whether it succeeded.
func (r *Reader) feed(ctx context.Context, p *partition) (bool, error) {
	if ok, err := r.fetchUntil(ctx, fetchTimeout, p.buffered); ok || err != nil {
		return ok, err
	}
	return r.passEmpty(ctx, p)
}

// passEmpty reports whether a starved partition has no record before its stop offset. The client is silent about offsets that
// were aborted or compacted away, and a partition that ends in such would be waited for forever.
func (r *Reader) passEmpty(ctx context.Context, p *partition) (bool, error) {
	for p.starved() {
		from := max(p.next, p.emptyUntil)
		first, next, err := r.cluster.probe(ctx, r.topic, p.id, from, readCommitted)
		if err != nil || first != noRecord || next <= from {
			return false, err
		}
		p.emptyUntil = next
	}
	return true, nil
}
