package runner

import (
	"context"
	"errors"
	"slices"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/txlog"
)

// absent returns what tells a step that a transaction has changed a member whose topic it isn't reading. The step then waits,
// until the topic appears and the group starts again with it.
func (c *consumer) absent() func(change.Origin) string {
	others := map[change.Origin]bool{}
	return func(source change.Origin) string {
		if others[source] {
			return ""
		}
		t, err := c.bridge.TableOf("", source)
		if err == nil && t.Group == c.group && t.Has(c.layer) && !c.reads(t.Name) && !slices.Contains(progress.Retired(c.bridge.DataDir), t.Name) {
			return t.Name
		}
		others[source] = true
		return ""
	}
}

func (c *consumer) reads(table string) bool {
	return slices.ContainsFunc(c.inputs, func(in *input) bool { return in.table.Name == table && in.topic != "" })
}

// checkConnector refuses members whose transactions are in different topics, since nothing orders those.
func (c *consumer) checkConnector(ctx context.Context) error {
	var first *input
	var shared string
	for _, in := range c.inputs {
		if in.topic == "" || len(c.inputs) == 1 {
			continue
		}
		switch topic, _, err := c.transactions.TopicOf(ctx, in.topic); {
		case errors.Is(err, txlog.ErrUnavailable):
		case err != nil:
			return err
		case first == nil:
			first, shared = in, topic
		case topic != shared:
			return in.blame(change.Stopf("%s and %s are in the group %s, but come from different connectors: their transactions are in %s and %s.\n"+
				"Nothing was lost. Give each connector's tables a group of their own, and start lakegate again", first.table.Name, in.table.Name, c.group, shared, topic))
		}
	}
	return nil
}
