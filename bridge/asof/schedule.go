package asof

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/cut"
)

const (
	// scheduleRow is the name under which lag shows a scheduled cut that fails.
	scheduleRow = "(cuts)"

	scheduleInterval = 2 * time.Second
	longestRetry     = 10 * time.Minute
	// overdue is how long a cut may wait for the stream before that is a problem.
	overdue = 10 * time.Minute
)

// RunSchedules makes the cuts that the config asks for, one at a time, until ctx ends. One whose time came while no bridge
// ran, or while the stream lagged, is made late, as of its time.
func RunSchedules(ctx context.Context, b *bridge.Bridge) {
	status := progress.NewRecorder(b.DataDir, scheduleRow, progress.Source)
	status.Remove()
	var schedulers []*scheduler
	for _, group := range slices.Sorted(maps.Keys(b.Config.Groups)) {
		if len(b.Config.Groups[group].Cuts) > 0 {
			schedulers = append(schedulers, newScheduler(b, group))
		}
	}
	for delay := time.Duration(0); len(schedulers) > 0 && backoff.Sleep(ctx, delay) == nil; delay = scheduleInterval {
		var problems []error
		for _, s := range schedulers {
			problems = append(problems, s.tick(ctx, time.Now()))
		}
		if err := errors.Join(problems...); err == nil {
			status.Remove()
		} else if ctx.Err() == nil && status.Failed(err) {
			slog.Error("a scheduled cut has not been made", "error", err)
		}
	}
}

// scheduler makes one group's cuts.
type scheduler struct {
	bridge *bridge.Bridge
	group  string
	// cuts is kept, since it remembers the members' metadata.
	cuts *cut.Cuts

	delays  backoff.Backoff
	retryAt time.Time
	// failure is that of the last round. refusal is why a cut was given up, until the next one is made.
	failure, refusal error
}

func newScheduler(b *bridge.Bridge, group string) *scheduler {
	return &scheduler{bridge: b, group: group, delays: firstDelays()}
}

func firstDelays() backoff.Backoff {
	return backoff.Backoff{First: scheduleInterval, Longest: longestRetry}
}

// tick makes the cuts that are due, and returns the group's problem.
func (s *scheduler) tick(ctx context.Context, now time.Time) error {
	if !now.Before(s.retryAt) {
		s.failure = s.round(ctx, now)
		if s.failure == nil {
			s.delays = firstDelays()
		} else if !errors.Is(s.failure, ErrNotYet) {
			s.retryAt = time.Now().Add(s.delays.Next())
		}
	}
	return errors.Join(s.failure, s.refusal)
}

func (s *scheduler) round(ctx context.Context, now time.Time) error {
	stored, err := s.readMarks()
	if err != nil {
		return err
	}
	next := marks{marksFormat, map[string]time.Time{}}
	var problems []error
	for _, schedule := range s.bridge.Config.Groups[s.group].Cuts {
		done, err := s.catchUp(ctx, schedule, stored.Done[schedule.Name], now)
		next.Done[schedule.Name], problems = done, append(problems, err)
	}
	if !maps.EqualFunc(stored.Done, next.Done, time.Time.Equal) {
		problems = append(problems, s.writeMarks(next))
	}
	return errors.Join(problems...)
}

// catchUp makes a schedule's cuts after done, and returns how far it has come. Done is zero for a schedule that is new here.
func (s *scheduler) catchUp(ctx context.Context, schedule bridge.CutSchedule, done, now time.Time) (time.Time, error) {
	due, err := schedule.Next(done)
	if err != nil || !done.IsZero() && (due.IsZero() || due.After(now)) {
		return done, err
	}
	// Another replica, or this one with an earlier data folder, may have come further.
	newest, err := s.newestOf(ctx, schedule)
	switch {
	case err != nil:
		return done, err
	case newest.After(done):
		done = newest
	case done.IsZero():
		return now, nil
	}
	if expired := now.Add(-schedule.Keep); schedule.Keep > 0 && expired.After(done) {
		done = expired
	}
	for {
		if due, err = schedule.Next(done); err != nil || due.IsZero() || due.After(now) {
			return done, err
		}
		settled, err := s.make(ctx, schedule, due, now)
		if !settled {
			return done, err
		}
		done = due
	}
}

// newestOf returns the time of a schedule's newest cut, or zero.
func (s *scheduler) newestOf(ctx context.Context, schedule bridge.CutSchedule) (newest time.Time, err error) {
	if s.cuts == nil {
		if s.cuts, err = s.bridge.Cuts(ctx, s.group); err != nil {
			return newest, err
		}
	}
	all, err := s.cuts.List(ctx)
	if err != nil {
		return newest, err
	}
	for _, c := range all {
		due, err := schedule.Next(c.AsOf)
		if err != nil {
			return newest, err
		}
		if due.Sub(c.AsOf) == time.Microsecond && schedule.NameAt(due) == c.Name && due.After(newest) {
			newest = due
		}
	}
	return newest, nil
}

// make reports whether the cut is settled: made, or given up for good. Only the replica that follows the group makes it.
func (s *scheduler) make(ctx context.Context, schedule bridge.CutSchedule, due, now time.Time) (settled bool, err error) {
	if follows, err := s.follows(ctx); !follows {
		return false, err
	}
	r := Request{Group: s.group, Name: schedule.NameAt(due), At: due.Add(-time.Microsecond)}
	if schedule.Keep > 0 {
		r.Expires = due.Add(schedule.Keep).UTC()
	}
	made, err := Create(ctx, s.bridge, r)
	if err != nil {
		err = fmt.Errorf("the cut %s: %w", r.Name, err)
	}
	switch {
	case errors.Is(err, ErrUnknowable), errors.Is(err, cut.ErrExists):
		s.refusal = err
		return true, nil
	case (errors.Is(err, ErrNotYet) || errors.Is(err, ErrBusy)) && now.Sub(due) < overdue:
		return false, nil
	case err != nil:
		return false, err
	case made.Complete():
		slog.Info("made a scheduled cut", "group", s.group, "cut", r.Name)
	default:
		slog.Warn("made a scheduled cut, which is incomplete", "group", s.group, "cut", r.Name, "reason", made.Why())
	}
	s.refusal = nil
	return true, nil
}

func (s *scheduler) follows(ctx context.Context) (bool, error) {
	members, err := s.bridge.Members(ctx, s.group)
	for _, t := range members {
		if followed, err := layers.Followed(s.bridge, t); followed || err != nil {
			return followed, err
		}
	}
	return false, err
}
