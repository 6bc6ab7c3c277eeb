package publish

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakegate/exporters/delta"
	"lakegate/exporters/preflight"
	"lakegate/exporters/status"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// tracker follows one run of an export, for its status and its progress bar.
type tracker struct {
	table    string
	recorder *status.Recorder
	watch    func(string, status.Progress)
	view     *snapshot.View
	// cut is the one that was sent, if any. named is set for an export of named cuts.
	cut   *cut.Cut
	named bool

	done       chan struct{}
	heartbeats sync.WaitGroup

	mu       sync.Mutex
	progress status.Progress
}

func (e *Exporter) kind() string { return cmp.Or(e.config.Format, FormatDelta) }

func (e *Exporter) recorder(source Source, table string) *status.Recorder {
	return status.Open(source.DataDir, table, e.statusLocation(table))
}

// statusLocation keeps a named cut that is refused at a live copy's folder out of that copy's status.
func (e *Exporter) statusLocation(table string) string {
	if e.config.Cut != "" {
		return e.destination.url(table) + " (cut " + e.config.Cut + ")"
	}
	return e.destination.url(table)
}

func (e *Exporter) startTracker(source Source, table string) *tracker {
	t := &tracker{table: table, recorder: e.recorder(source, table), watch: e.OnProgress, named: e.config.Cut != "", done: make(chan struct{})}
	t.progress.Started = time.Now()
	heartbeat := func() {
		t.mu.Lock()
		progress := t.progress
		t.mu.Unlock()
		progress.Updated = time.Now()
		t.recorder.Update(func(x *status.Export) { x.Kind, x.Named, x.Progress = e.kind(), t.named, &progress })
	}
	heartbeat()
	t.heartbeats.Go(func() {
		for {
			select {
			case <-t.done:
				return
			case <-time.After(status.Heartbeat):
				heartbeat()
			}
		}
	})
	return t
}

// log writes a step to the log, unless a progress bar is shown.
func (t *tracker) log(message string, args ...any) {
	if t.watch == nil {
		slog.Info(message, args...)
	}
}

func (t *tracker) step(alter func(*status.Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	alter(&t.progress)
	if t.watch != nil {
		t.watch(t.table, t.progress)
	}
}

func (t *tracker) expect(files int, bytes int64) {
	t.step(func(p *status.Progress) { *p = status.Progress{Started: p.Started, Files: files, Bytes: bytes} })
}

// send counts the upload of a file, whose size is now known.
func (t *tracker) send(ctx context.Context, estimate, size int64, upload func(context.Context) error) error {
	t.step(func(p *status.Progress) { p.Bytes += size - estimate })
	var reported atomic.Int64
	err := upload(delta.WithProgress(ctx, func(bytes int64) {
		reported.Add(bytes)
		t.step(func(p *status.Progress) { p.BytesDone += bytes })
	}))
	if err == nil {
		t.step(func(p *status.Progress) { p.FilesDone, p.BytesDone = p.FilesDone+1, p.BytesDone+size-reported.Load() })
	}
	return err
}

func (t *tracker) pinned(view *snapshot.View) {
	t.view = view
	t.recorder.Update(t.noteWaiting)
}

func (t *tracker) noteWaiting(x *status.Export) {
	if t.view != nil {
		x.Source = t.view.Name.String()
		if x.Waiting.IsZero() && !t.named {
			x.Waiting = t.oldestChange(x)
		}
	}
}

// oldestChange is when the source took the first change that the copy lacks, and zero if there is none.
// A first export counts from its own start, or a table that has long been quiet would look late.
func (t *tracker) oldestChange(x *status.Export) (oldest time.Time) {
	if x.Checked.IsZero() {
		return t.progress.Started
	}
	for id := t.view.ID; id != x.SourceSnapshot; {
		s := t.view.State.Metadata.SnapshotByID(id)
		if s == nil {
			// The history has expired, so this is the earliest that it can have been.
			return x.Checked
		}
		if s.Summary == nil || s.Summary.Operation != table.OpReplace {
			oldest = latest(time.UnixMilli(s.TimestampMs), x.Checked)
		}
		id = 0
		if s.ParentSnapshotID != nil {
			id = *s.ParentSnapshotID
		}
	}
	return oldest
}

func (t *tracker) stop() {
	close(t.done)
	t.heartbeats.Wait()
}

// abandon ends a run that has no outcome.
func (t *tracker) abandon() {
	t.stop()
	unused := false
	t.recorder.Update(func(x *status.Export) { x.Progress, unused = nil, x.Version < 0 && x.Every == 0 })
	if unused {
		t.recorder.Forget()
	}
}

func (t *tracker) finish(ctx context.Context, result Result, err error) {
	t.stop()
	mistyped := false
	t.recorder.Update(func(x *status.Export) {
		// A mistyped command must not leave an export behind that seems to fail for ever.
		x.Loading, x.Retired = waitsForSource(err), errors.Is(err, lake.ErrRetired)
		mistyped = x.Version < 0 && x.Every == 0 && (x.Loading || errors.Is(err, lake.ErrNoTable) || errors.As(err, new(status.Stop)))
		x.Progress, x.Problem, x.Stopped = nil, "", false
		t.noteWaiting(x)
		switch {
		case err == nil:
			t.notePublished(x, result)
		case ctx.Err() == nil && !x.Loading:
			x.Problem, x.Stopped = err.Error(), isPermanent(err)
		}
	})
	if mistyped {
		t.recorder.Forget()
	}
}

func (t *tracker) notePublished(x *status.Export, result Result) {
	started := t.progress.Started
	x.Version, x.Rows, x.SourceSnapshot = result.Version, result.Rows, result.SourceSnapshot
	if t.view != nil { // A member that hasn't changed isn't read.
		if s := t.view.State.Metadata.SnapshotByID(t.view.ID); s != nil {
			x.SourceCommitted = time.UnixMilli(s.TimestampMs)
		}
	}
	if result.Committed {
		x.Published, x.Took, x.OldestCommitted = time.Now(), time.Since(started), cmp.Or(x.Waiting, started)
		x.FilesSent, x.BytesSent, x.TotalBytesSent = result.FilesSent, result.BytesSent, x.TotalBytesSent+result.BytesSent
	}
	noteChecked(x, t.cut, started)
}

// noteChecked says that the copy lacked nothing at a time, unless it is at a cut that newer ones have passed.
func noteChecked(x *status.Export, c *cut.Cut, at time.Time) {
	x.Checked, x.Waiting, x.Problem, x.Stopped, x.Loading = at, time.Time{}, "", false, false
	if c == nil {
		return
	}
	x.Cut = c.Name
	if c.Behind != "" {
		x.Checked, x.Waiting, x.Problem = c.Made, c.Made, "it stays at the cut "+c.Name+", because "+c.Behind
	}
}

// waitsForSource reports whether a failure passes once the bridge has come further.
func waitsForSource(err error) bool {
	return errors.Is(err, preflight.ErrLoading) || errors.Is(err, cut.ErrNone) || errors.Is(err, cut.ErrNotMember)
}

func isPermanent(err error) bool {
	return errors.As(err, new(status.Stop)) || errors.Is(err, lake.ErrDamaged) || errors.Is(err, compact.ErrAudit) ||
		errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
