package kafka

import (
	"context"
	"fmt"

	"lakegate/bridge/change"
)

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
