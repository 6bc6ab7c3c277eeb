package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
)

const (
	// trackAInterval is the longest that Track A gathers changes: a commit costs little there.
	trackAInterval = time.Second
	// maxBufferedBytes is how much of its topic a table may hold while it waits for a worker, since hundreds may wait.
	maxBufferedBytes = 256 << 10
)

// wait returns when the next round is due. While a lone table's topic is quiet, it doesn't return.
func (c *consumer) wait(ctx context.Context) error {
	s := &c.state
	// A quiet member of a busy group is checked as often as a lone one.
	if c.group != "" && time.Since(s.checked) > c.bridge.Limits.Idle {
		if err := c.idle(ctx); err != nil {
			return err
		}
	}
	switch {
	case s.last.More:
		_, err := c.awaitRecord(ctx, time.Millisecond)
		c.limitBuffers()
		return err
	case s.last.Retry > 0:
		return c.awaitInterval(ctx, time.Now().Add(s.last.Retry))
	}
	for !c.offsetsDue() && !slices.ContainsFunc(c.inputs, func(in *input) bool { return in.state.pump.Due() }) {
		since, err := c.awaitRecord(ctx, c.bridge.Limits.Idle)
		if err != nil {
			return err
		}
		if !since.IsZero() {
			return c.awaitInterval(ctx, progress.Earliest(since, time.Now()).Add(s.step.Settle()))
		}
		c.disconnect()
		// Only a round shows a quiet group that a member's topic has stalled.
		if err := c.idle(ctx); err != nil || c.group != "" {
			return err
		}
	}
	return nil
}

// awaitRecord returns the time of a record that waits in any topic, or zero after the timeout.
func (c *consumer) awaitRecord(ctx context.Context, timeout time.Duration) (time.Time, error) {
	searching, found := context.WithCancel(ctx)
	defer found()
	times := make([]time.Time, len(c.inputs))
	var readers errgroup.Group
	for i, in := range c.inputs {
		if in.state.reader == nil {
			continue
		}
		readers.Go(func() (err error) {
			times[i], err = in.state.reader.Wait(searching, timeout)
			if errors.Is(err, context.Canceled) {
				return ctx.Err()
			}
			if err != nil || !times[i].IsZero() {
				found()
			}
			in.recorder.Waiting(times[i])
			return in.blame(err)
		})
	}
	err := readers.Wait()
	return progress.Earliest(times...), err
}

// awaitInterval returns when the interval has passed since the last round began, and not before a given time.
func (c *consumer) awaitInterval(ctx context.Context, due time.Time) error {
	interval, idle := c.inputs[0].table.Interval, c.bridge.Limits.Idle
	if c.layer == progress.TrackA {
		interval = min(interval, trackAInterval)
	}
	if next := c.state.began.Add(interval); next.After(due) {
		due = next
	}
	for time.Until(due) > idle {
		c.disconnect()
		if err := backoff.Sleep(ctx, idle); err != nil {
			return err
		}
		if err := c.idle(ctx); err != nil {
			return err
		}
	}
	c.limitBuffers()
	err := backoff.Sleep(ctx, time.Until(due))
	c.limitBuffers()
	return err
}

func (c *consumer) disconnect() {
	for _, in := range c.inputs {
		in.disconnect()
	}
}

// limitBuffers drops fetched records if the next round may have to queue.
func (c *consumer) limitBuffers() {
	for _, in := range c.inputs {
		if in.state.reader != nil && c.slot.pool.Busy() && in.state.reader.BufferedBytes() > maxBufferedBytes {
			in.disconnect()
		}
	}
}

// idle checks and maintains bronze between events. Once nothing is left to do, it does no I/O.
func (c *consumer) idle(ctx context.Context) (err error) {
	if c.layer != progress.Bronze {
		return nil
	}
	c.state.checked = time.Now()
	for _, in := range c.inputs {
		if err := c.catalog.check(ctx, c.bridge.Config.BronzeName(in.table.Name), &in.state.location, in.state.bronze.Stale); err != nil {
			return in.blame(err)
		}
	}
	c.slot.runIfFree(func() { err = c.maintain(ctx, nil) })
	return err
}
