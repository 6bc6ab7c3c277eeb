// Package schedule runs jobs one after another, each at an interval, within a daily window.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"lakegate/internal/backoff"
)

// firstRetry is the pause after a failure. It doubles with each further one, up to the schedule's interval.
const firstRetry = 10 * time.Second

// ErrNotYet marks a failure that is expected to pass. It is retried like any other, but not logged as an error.
var ErrNotYet = errors.New("it can't begin yet")

// Schedule is some jobs, and when they run.
type Schedule struct {
	Every  time.Duration
	Window *Window
	Jobs   []*Job
}

// Job is one table's export.
type Job struct {
	// Key is the same for jobs that do the same.
	Key string
	Run func(context.Context) error
	// Announce, unless nil, is told when the job will run next.
	Announce func(time.Time)

	due    time.Time
	pauses backoff.Backoff
	// problem is the failure that was logged last, which a retry doesn't log again.
	problem string
}

// Run goes on until ctx ends. A job that fails is logged and tried again, and holds up no other.
func (s Schedule) Run(ctx context.Context) {
	for _, j := range s.Jobs {
		j.pauses = backoff.Backoff{First: firstRetry, Longest: s.Every}
		s.announce(j)
	}
	for {
		next := slices.MinFunc(s.Jobs, func(a, b *Job) int { return a.due.Compare(b.due) })
		if !sleepUntil(ctx, next.due) {
			return
		}
		s.runInWindow(ctx, next)
		s.announce(next)
	}
}

func (s Schedule) announce(j *Job) {
	next := latest(j.due, time.Now())
	if s.Window != nil {
		opens, _ := s.Window.next(next)
		next = latest(next, opens)
	}
	if j.Announce != nil {
		j.Announce(next)
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// runInWindow cuts a job off when the window closes. What it has uploaded by then isn't sent again.
func (s Schedule) runInWindow(ctx context.Context, j *Job) {
	if s.Window != nil {
		opens, closes := s.Window.next(time.Now())
		if !sleepUntil(ctx, opens) {
			return
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, closes)
		defer cancel()
	}
	started := time.Now()
	switch err := j.Run(ctx); {
	case err == nil:
		j.due, j.problem = started.Add(s.Every), ""
		j.pauses.Reset()
	case ctx.Err() != nil:
		j.due = time.Now()
		slog.Info("an export was interrupted, and will resume", "cause", err)
	default:
		j.retry(err)
	}
}

func (j *Job) retry(err error) {
	pause := j.pauses.Next()
	switch {
	case err.Error() == j.problem:
	case errors.Is(err, ErrNotYet):
		slog.Info("an export is waiting", "reason", err)
	default:
		slog.Error("an export failed", "error", err, "retry_in", pause)
	}
	j.due, j.problem = time.Now().Add(pause), err.Error()
}

func sleepUntil(ctx context.Context, at time.Time) bool {
	return backoff.Sleep(ctx, time.Until(at)) == nil
}
