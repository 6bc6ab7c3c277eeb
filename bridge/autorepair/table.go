package autorepair

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/backoff"
)

// The pauses count in the bridge's idle intervals, which are 10 seconds.
const (
	// idlesPerTurn is how long a comparison runs before it gives way to another. It covers a few of a comparison's segments.
	idlesPerTurn = 30
	// idlesPerLinger is the first pause before a doubt that outlasted a proof is tried again.
	idlesPerLinger = 60
	// idlesPerLoadCheck is how often an abandoned load is looked at, until it can be resumed.
	idlesPerLoadCheck = 6
	// maxRetryDelay is the longest pause after a failure.
	maxRetryDelay = time.Hour
)

// record is a table's check, and what of it has been written for the lag report.
type record struct {
	dataDir        string
	check, written progress.Check
}

// publish writes the check if it has changed.
func (r *record) publish() {
	if r.check == r.written {
		return
	}
	r.written = r.check
	if err := r.check.Write(r.dataDir); err != nil {
		slog.Warn("lakegate lag will be out of date", "table", r.check.Table, "error", err)
	}
}

// report sets one of the check's findings, and logs it if it is new.
func (r *record) report(field *progress.Finding, f progress.Finding) {
	if f.Cause != "" && f.Detail != field.Detail {
		slog.Warn("a table needs an operator", "table", r.check.Table, "cause", f.Detail, "remedy", f.Remedy)
	}
	*field = f
}

// table is what the scheduler knows of a followed table.
type table struct {
	Followed
	record
	// description is nil until the source's catalog has shown the table to this run of the bridge.
	description *description
	// misfitsSince is when this run of the bridge found the description's Misfits.
	misfitsSince time.Time

	// These are as of the last refresh. A table is ready while all its layers work, and it is urgent if it is in doubt.
	ready, loading, urgent bool
	// abandoned is set if a load holds the table and has stopped its layers, since its command has died.
	abandoned bool
	// stopped is set if a track needs a person, and busy if one has records to read and is able to.
	stopped, busy bool
	doubts        []doubt
	proven        time.Time

	// notBefore holds the next comparison back, and lastTurn is when the last one stopped.
	notBefore, lastTurn time.Time
	retries             backoff.Backoff
	// settled are the doubts that the last proof should have ended. They make the table urgent again only after settledUntil.
	settled      []doubt
	settledUntil time.Time
	lingering    backoff.Backoff
	// turn is how long a comparison may keep others waiting, and resumedAt the row at which the last one began.
	turn, firstTurn time.Duration
	resumedAt       int64
}

// doubt is a change.Doubt without its words, which count rows and so keep changing.
type doubt struct {
	cause change.Cause
	seq   int64
}

// newTable continues from the check of the bridge's last run, which may be zero.
func newTable(b *bridge.Bridge, of *bridge.Table, stored progress.Check) *table {
	idle, every := b.Limits.Idle, b.Config.Source.Interval()
	t := &table{
		record:  record{dataDir: b.DataDir, check: stored},
		retries: backoff.Backoff{First: idle, Longest: maxRetryDelay}, lingering: backoff.Backoff{First: idlesPerLinger * idle, Longest: max(every, maxRetryDelay)},
		turn: idlesPerTurn * idle, firstTurn: idlesPerTurn * idle, resumedAt: -1, misfitsSince: time.Now(),
	}
	c := &t.check
	c.Table, c.Since, c.Repairs, c.Every, c.Running, c.Topicless = of.Name, cmp.Or(c.Since, time.Now()), Repairs(b, of), 0, false, false
	if isCompared(of) {
		c.Every = every
	}
	return t
}

// refresh reads the layers' statuses, and works out when the table is due.
func (t *table) refresh(f Followed) {
	t.Followed, t.ready, t.loading, t.doubts = f, true, false, nil
	t.abandoned, t.stopped, t.busy, t.check.Topicless = false, false, false, f.Topic == ""
	for _, recorder := range f.Recorders {
		status := recorder.Status()
		t.ready, t.loading = t.ready && status.Problem == "" && status.Starting.IsZero(), t.loading || status.Trust.Loading
		t.abandoned = t.abandoned || status.Trust.Loading && status.Stopped && t.check.Repairs
		if !status.Layer.Derived() {
			t.stopped, t.busy = t.stopped || status.Stopped, t.busy || !status.Stopped && !progress.Earliest(status.Waiting, status.Starting).IsZero()
		}
		if proof := status.Trust.Proof; proof != nil {
			t.proven = latest(t.proven, proof.At)
		}
		for _, d := range status.Trust.Doubts {
			if d.Cause.Repairable() {
				t.doubts = append(t.doubts, doubt{d.Cause, d.Seq})
			}
		}
	}
	if t.proven.After(t.check.Rows.At) {
		t.check.Rows = progress.Finding{}
	}
	if len(t.doubts) == 0 {
		t.settled = nil
		t.lingering.Reset()
	}
	t.plan()
}

// plan doesn't hurry a table that waits for an operator's answer: only the schedule asks again.
func (t *table) plan() {
	if t.check.Every == 0 {
		return
	}
	now := time.Now()
	isOpen := func(d doubt) bool { return now.After(t.settledUntil) || !slices.Contains(t.settled, d) }
	t.urgent = t.abandoned || t.check.Rows.Cause == "" && (slices.ContainsFunc(t.doubts, isOpen) || t.description != nil && len(t.description.Changed) > 0)
	due := latest(t.proven, t.check.Ended)
	switch {
	case t.urgent:
		due = latest(t.check.Ended, t.check.Since)
	case due.IsZero():
		// The first checks are spread over one interval, and the later ones keep that distance.
		due = t.check.Since.Add(time.Duration(xxhash.Sum64String(t.check.Table) % uint64(t.check.Every)))
	default:
		due = due.Add(t.check.Every)
	}
	t.check.Next = latest(due, t.notBefore)
}

func (t *table) isDue(now time.Time) bool {
	c := &t.check
	atSource := c.Catalog.Cause == "" || c.Catalog.Cause == progress.CauseDiffers
	described := t.description != nil && len(t.description.Misfits) == 0 && atSource && c.Unreadable == ""
	return c.Every > 0 && (t.ready && !t.loading || t.abandoned) && described && !c.Next.After(now)
}

func (t *table) waitingSince() time.Time { return latest(t.check.Next, t.lastTurn) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
