package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	timestampsProperty = "delta.enableInCommitTimestamps"
	timestampField     = "inCommitTimestamp"
)

// A pending commit is the actions of the next version, while the table's features add to them.
type pending struct {
	table *Table
	// protocol and metadata are those that the table will have.
	protocol Protocol
	metadata Metadata
	info     map[string]any
	actions  []Action
}

// complete returns the actions with all that the table's features ask of a commit. It changes none of those that it is given.
func (t *Table) complete(ctx context.Context, actions []Action) ([]Action, error) {
	c := &pending{table: t, protocol: t.Protocol, metadata: t.Metadata, info: map[string]any{}}
	for _, action := range actions {
		switch {
		case action.CommitInfo != nil:
			maps.Copy(c.info, action.CommitInfo)
			continue
		case action.Protocol != nil:
			c.protocol = *action.Protocol
		case action.Metadata != nil:
			c.metadata = *action.Metadata
		}
		c.actions = append(c.actions, action)
	}
	if err := c.stampTime(ctx); err != nil {
		return nil, err
	}
	if err := c.assignRowIDs(); err != nil {
		return nil, err
	}
	if err := c.followClustering(); err != nil {
		return nil, err
	}
	if len(c.info) == 0 {
		return c.actions, nil
	}
	// Readers look for the timestamp in the first line.
	return slices.Insert(c.actions, 0, Action{CommitInfo: c.info}), nil
}

// stampTime gives the commit an in-commit timestamp that is later than the one before it, whatever the writers' clocks say.
func (c *pending) stampTime(ctx context.Context) error {
	enabled := func(suffix string) bool {
		return c.protocol.Supports(featureTimestamps+suffix) && c.metadata.Configuration.isTrue(timestampsProperty+suffix)
	}
	if !enabled("") && !enabled(preview) {
		return nil
	}
	previous, err := c.table.timestamp(ctx)
	if err != nil {
		return fmt.Errorf("find the previous commit's timestamp: %w", err)
	}
	at := max(time.Now().UnixMilli(), previous+1)
	c.info[timestampField], c.info["timestamp"] = at, at
	return nil
}

// timestamp is the in-commit timestamp of the table's version, or 0. A checkpoint doesn't hold it.
func (t *Table) timestamp(ctx context.Context) (int64, error) {
	if t.info == nil && t.Version >= 0 {
		commits, err := t.CommitsAfter(ctx, t.Version-1)
		if err != nil {
			return 0, err
		}
		if len(commits[0]) > 0 {
			t.info = commits[0][0].CommitInfo
		}
	}
	if t.info[timestampField] == nil {
		return 0, nil
	}
	return strconv.ParseInt(fmt.Sprint(t.info[timestampField]), 10, 64)
}
