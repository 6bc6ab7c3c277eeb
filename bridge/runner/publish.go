package runner

import (
	"context"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
)

// publish tells silver and history what bronze holds now. A group's are told only when all members stand at one source commit.
func (c *consumer) publish(ctx context.Context, results []pump.Result) error {
	for i, result := range results {
		if in := c.inputs[i]; result.Committed {
			in.oldest = progress.Earliest(in.oldest, result.Changes.Oldest())
		}
	}
	if c.cutter == nil {
		c.inputs[0].publishLog()
		return nil
	}
	out := c.state.last
	if !out.Level {
		return nil
	}
	next, seqs := step{members: map[string]stepMember{}}, map[string]int64{}
	if out.Bound.Time != 0 {
		next.time, next.position = time.UnixMicro(out.Bound.Time), out.Bound.Position.String()
	}
	if out.Unproven != "" {
		next.doubts = append(next.doubts, out.Unproven)
	}
	for _, in := range c.inputs {
		trust, err := in.state.bronze.Trust(ctx)
		if err != nil {
			return in.blame(err)
		}
		log := in.state.bronze.Log()
		if log != nil {
			seqs[in.table.Name] = log.Seq
		}
		if log != nil && log.Evidence.Repairs.Open {
			next.doubts = append(next.doubts, "a repair of "+in.table.Name+" has not ended in a proof")
		}
		next.members[in.table.Name], in.oldest = stepMember{log: log, trust: trust, oldest: in.oldest}, time.Time{}
	}
	c.cutter.put(next)
	c.passing.Record(time.UnixMicro(out.Passed), seqs)
	return nil
}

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
