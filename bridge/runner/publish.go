package runner

import (
	"context"
	"time"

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
