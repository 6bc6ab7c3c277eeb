package progress

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"lakegate/bridge/change"
)

// Recorder keeps the files of one layer of one table. It is safe for concurrent use. The files are only for monitoring, so
// a failure to write them is logged, and stops nothing.
type Recorder struct {
	// Now is the clock. A test may replace it before first use.
	Now func() time.Time

	dataDir, table string
	layer          Layer

	mu           sync.Mutex
	status       Status
	delays, jobs window
	// worst is the cell of the history that was written last.
	worst  cell
	warned bool
}

// NewRecorder continues from the stored status.
func NewRecorder(dataDir, table string, layer Layer) *Recorder {
	r := &Recorder{dataDir: dataDir, table: table, layer: layer, Now: time.Now, delays: window{}, jobs: window{}}
	if readJSON(statusPath(dataDir, table, layer), &r.status, &r.status.Format) != nil {
		r.status = Status{}
	}
	r.status.Format, r.status.Table, r.status.Layer = format, table, layer
	return r
}

// Table is the name of the table.
func (r *Recorder) Table() string { return r.table }

// Layer is the layer that is recorded.
func (r *Recorder) Layer() Layer { return r.layer }

// Status is the layer's as it is now. The caller must not alter what it points to.
func (r *Recorder) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// Forget removes what is recorded of all layers of a table.
func Forget(dataDir, table string) {
	for _, layer := range Layers {
		NewRecorder(dataDir, table, layer).Remove()
	}
	ForgetCheck(dataDir, table)
}

// SetPlacement notes where the table runs from now on. A layer without offsets in its topic counts as starting until its
// next run, since nothing else would show that changes wait for it.
func (r *Recorder) SetPlacement(placement Placement) {
	r.update(func(s *Status) {
		if s.Placement == nil || s.Placement.Topic != placement.Topic || s.Committed.IsZero() {
			s.Starting = Earliest(s.Starting, r.Now())
		}
		if !reflect.DeepEqual(s.Placement, &placement) {
			s.Placement, s.Placed = &placement, r.Now()
		}
	})
}

// Waiting notes that a change from the given time is not yet committed.
func (r *Recorder) Waiting(since time.Time) {
	r.update(func(s *Status) {
		if s.Waiting.IsZero() && !since.IsZero() {
			s.Waiting = Earliest(since, r.Now())
		}
	})
}

// Run is one round of work on one layer of a table.
type Run struct {
	// Due is when the run could have begun, had a worker been free. It is zero for a command, which waits for none.
	Due, Began time.Time
	// Counts and Changes describe what it committed.
	Counts  change.Counts
	Changes Sample
	// After and Through bound the events of bronze that it covered, by __seq.
	After, Through int64
	// Next has the offset after it in each partition, for a layer that reads Kafka. The recorder keeps the map.
	Next map[int32]int64
	// Trust is the layer's after the run, and SchemaChanges the latest of its table, oldest first. Both count even
	// if the run committed nothing, and are ignored if Trust is nil.
	Trust         *change.Trust
	SchemaChanges []change.SchemaChange
	// Awaits is set if the layer can't go on before the rest of a source transaction has come.
	Awaits Wait
	Err    error
}

// Ran notes a run that has just ended. One that found nothing to do is not kept. After an error, the caller must also call Failed.
func (r *Recorder) Ran(run Run) {
	ended, worked := r.Now(), run.Counts != change.Counts{}
	if errors.Is(run.Err, context.Canceled) && !worked {
		return
	}
	run.Began = Earliest(run.Began, ended)
	run.Due = Earliest(run.Due, run.Began)
	r.update(func(s *Status) {
		if run.Err == nil && s.Problem != "" {
			slog.Info("working again", "table", r.table, "layer", r.layer)
		}
		if run.Err == nil || worked {
			s.Waiting, s.Starting, s.Problem, s.Stopped = run.Awaits.Since, time.Time{}, "", false
		}
		s.Awaits = run.Awaits
		if run.Trust != nil {
			s.Trust = *run.Trust
			s.Trust.Doubts = slices.Clone(run.Trust.Doubts)
			s.SchemaChanges = slices.Clone(run.SchemaChanges)
		}
		if run.Err == nil && !worked {
			s.Through = max(s.Through, run.Through)
			return
		}
		record := newRecord(s, &run, ended)
		if worked {
			r.committed(s, &run, &record)
		}
		s.Totals.Runs++
		s.Totals.QueueSeconds += record.QueueSeconds
		s.Totals.RunSeconds += record.RunSeconds
		if run.Err != nil {
			s.Totals.Failed++
		}
		r.warn(appendRecord(runsPath(r.dataDir, r.table, r.layer), record))
	})
	if run.Counts.Restores > 0 {
		slog.Warn("a snapshot is older than changes that came before it, so the source was restored: the table has forgotten its positions and truncates",
			"table", r.table, "layer", r.layer)
	}
}

func (r *Recorder) committed(s *Status, run *Run, record *Record) {
	ended := record.Ended()
	s.Add(run.Counts)
	if run.Next != nil {
		s.Reached = &Position{Next: run.Next}
	}
	job := Split{Queue: run.Began.Sub(run.Due), Work: ended.Sub(run.Began)}
	r.jobs.add(ended, job, 1)
	s.Jobs = r.jobs.percentiles(job)

	first, load := run.Changes.first()
	// A rebuild may take several runs. It lasts while they hold events from before it began.
	if r.layer.Derived() && run.Through > 0 && run.After < s.Through {
		s.Rebuilding = run.Due
	} else if !time.UnixMicro(first.received).Before(s.Rebuilding) {
		s.Rebuilding = time.Time{}
	}
	if due := s.Rebuilding; !due.IsZero() {
		first, load = point{due.UnixMicro(), due.UnixMicro()}, Rebuild
	}
	if run.Through > 0 {
		s.Through = run.Through
	}
	if first == (point{}) {
		return
	}
	delay := first.split(run.Began, ended)
	s.Committed, s.Delay, s.Load, s.Skew = ended, delay.Total(), load, Skew{}
	record.Load, record.DelaySeconds = load, new(Seconds(s.Delay))
	if load == "" {
		s.Skew = run.Changes.skew(ended)
		r.delays.addRun(&run.Changes, run.Began, ended)
		r.warn(r.worst.raise(historyPath(r.dataDir, r.table, r.layer), ended, s.Delay))
	}
	s.Delays = r.delays.percentiles(delay)
}

// Maintained notes how long maintenance, which has just ended, kept the worker after a run.
func (r *Recorder) Maintained(d time.Duration) {
	if d < minMaintenance {
		return
	}
	r.update(func(*Status) {
		record := Record{Format: format, Layer: r.layer, Began: r.Now().Add(-d).UTC().Truncate(time.Millisecond), MaintenanceSeconds: Seconds(d)}
		r.warn(appendRecord(runsPath(r.dataDir, r.table, r.layer), record))
	})
}

// Advanced notes a successful run of a layer that has no events, such as gold. Its delay counts from began,
// which is zero if it had nothing to do.
func (r *Recorder) Advanced(counts change.Counts, began time.Time) {
	run := Run{Began: began, Counts: counts, Trust: &change.Trust{}}
	if !began.IsZero() {
		run.Changes.add(point{began.UnixMicro(), began.UnixMicro()})
	}
	r.Ran(run)
}

// Failed notes why the layer doesn't advance, and reports whether the error is a new one.
func (r *Recorder) Failed(err error) (isNew bool) {
	r.update(func(s *Status) {
		isNew = s.Problem != err.Error()
		// A layer that can't be opened can't tell what waits for it, so it is late from then on.
		s.Problem, s.Stopped = err.Error(), errors.As(err, new(change.Stop))
		if s.Waiting.IsZero() {
			s.Waiting = r.Now()
		}
	})
	return isNew
}

// Excuse ends the layer's problem, when another table of its group has one instead.
func (r *Recorder) Excuse() {
	r.update(func(s *Status) { s.Problem, s.Stopped, s.Awaits = "", false, Wait{} })
}

// Remove forgets all that is recorded.
func (r *Recorder) Remove() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = Status{Format: format, Table: r.table, Layer: r.layer}
	runs := runsPath(r.dataDir, r.table, r.layer)
	for _, path := range []string{statusPath(r.dataDir, r.table, r.layer), runs, runs + olderRuns, historyPath(r.dataDir, r.table, r.layer)} {
		_ = os.Remove(path) // it seldom exists
	}
}

func (r *Recorder) update(alter func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.status
	alter(&r.status)
	if !reflect.DeepEqual(r.status, before) {
		r.warn(writeJSON(statusPath(r.dataDir, r.table, r.layer), r.status))
	}
}

func (r *Recorder) warn(err error) {
	if err != nil && !r.warned {
		r.warned = true
		slog.Warn("lakegate lag will be out of date", "table", r.table, "error", err)
	}
}
