package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/change"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/pump"
	"lakegate/bridge/tracka"
)

const (
	// backlogMaintenance is how long a backlog may put off maintenance. A backlog makes large files, which need little compaction.
	backlogMaintenance = time.Minute
	// maxParallel is how many of a group's tables are committed or maintained at once.
	maxParallel = 8
)

// consumer reads topics into bronze or Track A, step by step: one table's, or a group's. One goroutine owns it.
type consumer struct {
	dependencies

	layer  progress.Layer
	inputs []*input
	slot   slot
	// group is empty for a lone table. Cutter and passing are set for a group's bronze.
	group   string
	cutter  *cutter
	passing *progress.Passing

	// memory is what the next attempt must know of a step that was rolled back.
	memory pump.Memory
	state  consumerState
}

// consumerState lasts from opening the layer to its next error. Nothing of it is used after that.
type consumerState struct {
	step *pump.Step
	// last is the outcome of the last round, and committed tells whether that stored anything.
	last      pump.Outcome
	committed bool
	// began is when the last round began that counts against the interval.
	began      time.Time
	maintained time.Time
	// checked is when bronze was last checked for what other programs have done to it.
	checked time.Time
}

// run opens the layer of every table, and consumes from their stored offsets until something fails in any of them.
func (c *consumer) run(ctx context.Context) error {
	for _, in := range c.inputs {
		if err := in.fill(ctx); err != nil {
			return in.blame(err)
		}
	}
	for {
		if err := c.consume(ctx); !errors.Is(err, pump.ErrRolledBack) {
			return err
		}
	}
}

func (c *consumer) consume(ctx context.Context) error {
	defer c.close()
	err := c.open(ctx)
	if held := blamed(err); errors.Is(err, change.ErrHeld) {
		c.close()
		return held.blame(c.standBy(ctx, held))
	}
	// Nothing is fetched before the first round has a worker, or hundreds of backlogs would fill the memory.
	for err == nil {
		err = c.slot.run(ctx, func(run progress.Run) error { return c.round(ctx, run) })
		if err == nil {
			err = c.wait(ctx)
		}
	}
	return err
}

func (c *consumer) open(ctx context.Context) error {
	if err := c.checkConnector(ctx); err != nil {
		return err
	}
	var members []pump.Member
	var writers []*tracka.Writer
	for _, in := range c.inputs {
		if err := in.open(ctx, c.bridge, c.slot); err != nil {
			return in.blame(err)
		}
		if c.cutter == nil {
			in.publishLog()
		}
		stepping, err := in.read(ctx, c.cluster)
		if err != nil {
			return in.blame(err)
		}
		stepping.Origin, _ = c.topics.sourceOf(in.topic)
		members = append(members, stepping)
		if w, ok := in.state.sink.(*tracka.Writer); ok {
			writers = append(writers, w)
		}
	}
	tracka.Share(writers...)
	c.state = consumerState{step: pump.NewStep(members, c.plan()), maintained: time.Now(), checked: time.Now()}
	return nil
}

// plan relies on the first input having a topic.
func (c *consumer) plan() pump.Plan {
	plan, topic := pump.Plan{Memory: &c.memory, Limits: c.bridge.Limits.Step}, c.inputs[0].topic
	if c.group == "" {
		plan.Recent = c.transactions.Recent(topic)
		return plan
	}
	plan.Absent = c.absent()
	plan.Open = func(ctx context.Context, cursor change.Cursor, since time.Time) (pump.Ends, error) {
		return c.transactions.Read(ctx, topic, cursor, since)
	}
	if c.layer == progress.Bronze {
		plan.Commit = c.commitAll
	}
	return plan
}

// commitAll lets each commit end, even if another fails. The next step brings that table level with the others.
func (c *consumer) commitAll(ctx context.Context, changed []pump.Sink) error {
	return c.each(func(in *input) error {
		if !slices.Contains(changed, in.state.sink) {
			return nil
		}
		return in.state.sink.Commit(ctx)
	})
}

// each works on all tables at the same time, and returns the first error.
func (c *consumer) each(work func(*input) error) error {
	var all errgroup.Group
	all.SetLimit(maxParallel)
	for _, in := range c.inputs {
		all.Go(func() error { return in.blame(work(in)) })
	}
	return all.Wait()
}

func (c *consumer) close() {
	if c.state.step != nil {
		c.state.step.Close()
	}
	for _, in := range c.inputs {
		in.close()
	}
	c.state = consumerState{}
}

// round reads what the topics have, or as much as a round allows, and commits it.
func (c *consumer) round(ctx context.Context, run progress.Run) error {
	if c.repaired() {
		return errStale
	}
	s := &c.state
	out, err := s.step.Run(ctx, c.offsetsDue())
	if errors.Is(err, pump.ErrRolledBack) {
		return err
	} else if layers.IsConflict(err) && c.repaired() {
		return errStale
	}
	if at := pump.Blame(err); at >= 0 && blamed(err) == nil {
		err = c.inputs[at].blame(err)
	}
	out.Level = out.Level && err == nil
	s.last, s.committed = out, slices.ContainsFunc(out.Members, func(r pump.Result) bool { return r.Committed })
	if err == nil || s.committed {
		err = errors.Join(err, c.publish(ctx, out.Members))
	}
	if err == nil && !s.committed && out.Retry > 0 && out.Wait == nil {
		return nil
	}
	c.record(ctx, run, err)
	if err != nil && !s.committed {
		return err
	}
	if s.committed || out.Retry == 0 && c.group == "" {
		s.began = run.Began
	}
	if s.committed && (!out.More || time.Since(s.maintained) > backlogMaintenance) {
		err = errors.Join(err, c.maintain(ctx, out.Members))
	}
	if err == nil && !out.More && out.Wait == nil {
		return c.caughtUp(ctx)
	}
	return err
}

func (c *consumer) record(ctx context.Context, run progress.Run, err error) {
	out, culprit := c.state.last, blamed(err)
	if w := out.Wait; w != nil {
		run.Awaits = progress.Wait{Table: w.Table, Since: w.Since, Detail: w.String()}
	}
	for i, in := range c.inputs {
		var result pump.Result
		if i < len(out.Members) {
			result = out.Members[i]
		}
		run.Err = nil
		if culprit == nil || culprit == in.member {
			run.Err = err
		}
		if err == nil || run.Err != nil || result.Committed {
			in.record(ctx, run, result)
		}
		if err == nil || result.Committed {
			in.noteOffsets(c.offsets)
		}
	}
}

// repaired reports whether a repair has begun to write since the layer was opened. The layer must then be opened again,
// which is no failure.
func (c *consumer) repaired() bool { return slices.ContainsFunc(c.inputs, (*input).repaired) }

func (c *consumer) offsetsDue() bool { return slices.ContainsFunc(c.inputs, (*input).offsetsDue) }

// caughtUp runs when the layer has read all that its topics had. Only then may an inactive layer become active again.
func (c *consumer) caughtUp(ctx context.Context) error {
	for _, in := range c.inputs {
		if w, ok := in.state.sink.(*tracka.Writer); ok {
			if _, err := w.SetInactive(ctx, false); err != nil {
				return in.blame(err)
			}
		}
		for _, feed := range in.feeds {
			feed.markCaughtUp()
		}
	}
	return nil
}

// maintain works on the tables that a round has committed, or with nil on all. It publishes the logs afterwards, since the
// files that compaction has replaced will be deleted.
func (c *consumer) maintain(ctx context.Context, results []pump.Result) error {
	err := c.each(func(in *input) error {
		loading := slices.ContainsFunc(in.feeds, func(f *feed) bool { return f.loading.Load() })
		if loading || results != nil && !results[slices.Index(c.inputs, in)].Committed {
			return nil
		}
		began := time.Now()
		layers.Maintain(ctx, in.state.sink, in.table, false)
		if results != nil {
			in.recorder.Maintained(time.Since(began))
		}
		return nil
	})
	c.state.maintained = time.Now()
	return errors.Join(err, c.publish(ctx, nil))
}
