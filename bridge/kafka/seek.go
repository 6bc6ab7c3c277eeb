package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Config returns the cluster's settings.
func (c *Cluster) Config() Config { return c.config }

// Partitions counts a topic's partitions.
func (c *Cluster) Partitions(ctx context.Context, topic string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := c.describe(ctx, topic)
	return len(described.Partitions), err
}

// OffsetsAt returns each partition's first offset from a time on, which is its end if it has no such record.
func (c *Cluster) OffsetsAt(ctx context.Context, topic string, at time.Time) (Offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	admin := kadm.NewClient(c.client)
	// The ends are listed first. Otherwise a record that arrives between the two requests would be passed over.
	found, err := offsets(ctx, topic, admin.ListCommittedOffsets)
	if err != nil {
		return nil, c.explain(err)
	}
	listed, err := admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topic)
	if err := errors.Join(err, listed.Error()); err != nil {
		return nil, c.explain(fmt.Errorf("topic %s: %w", topic, err))
	}
	for partition, first := range listed[topic] {
		if first.Offset >= 0 {
			found[partition] = min(found[partition], first.Offset)
		}
	}
	return found, nil
}
