package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/bridge/source"
	"lakegate/bridge/tracka"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/textfmt"
)

// throttleRows is how many rows are read between calls of Options.Throttle.
const throttleRows = 4096

// side is one of the copies that a run compares.
type side struct {
	name  string
	layer progress.Layer
	// fixed is a snapshot of silver that stands for the whole run. Otherwise each pin takes the latest.
	fixed   *snapshot.View
	scratch bool
	extents map[string]*extent
}

// own reports whether the copy is a layer of the table, and not an older snapshot of one.
func (s *side) own() bool { return s.fixed == nil || s.scratch }

// reader visits a pinned copy's live rows, arranged as the layout says. A row is valid only during the call.
type reader interface {
	scan(ctx context.Context, wanted span, visit func(row []change.Value) error) error
	lookUp(ctx context.Context, keys [][]change.Value, visit func(row []change.Value) error) error
}

// pin is a copy at one commit.
type pin struct {
	reader
	// track is what feeds the copy, at the same commit or a later one. The copy has its events through seq.
	track track
	seq   int64
}

// moment is the copies, and then the source, each at one commit. So the source has every change that any copy has.
type moment struct {
	// pins are by copy, and nil for one that isn't read.
	pins   []*pin
	snap   *source.Snapshot
	trackA *tracka.Pinned
	closed bool
}

// unavailable is why a copy can't be compared now.
type unavailable string

func (u unavailable) Error() string { return string(u) }

// pin takes a moment of the wanted copies. One that is unavailable is left out of the rest of the run.
func (r *run) pin(ctx context.Context, wanted copySet) (_ *moment, err error) {
	m := &moment{pins: make([]*pin, len(r.sides))}
	defer func() {
		if err != nil {
			r.release(ctx, m)
		}
	}()
	var checkpoints []change.Checkpoint
	for i := range (wanted & r.active()).all {
		pinCopy := r.pinSilver
		if r.sides[i].layer == progress.TrackA {
			pinCopy = r.pinTrackA
		}
		p, err := pinCopy(ctx, m, i)
		if errors.As(err, new(unavailable)) {
			r.copy(i).Reason = err.Error()
			continue
		} else if err != nil {
			return nil, err
		}
		m.pins[i], checkpoints = p, append(checkpoints, p.track.checkpoint)
		r.stream.learn(p.track.checkpoint)
	}
	if m.snap, err = SnapshotAfter(ctx, r.db, r.Wait, checkpoints...); err != nil {
		return nil, err
	}
	s := &r.state.Result.Source
	s.LastPosition, s.LastTime = m.snap.Position, m.snap.Clock.UTC()
	if s.Time.IsZero() {
		s.Position, s.Time = s.LastPosition, s.LastTime
	}
	return m, nil
}

// release ends a moment's transactions. Its positions stay readable.
func (r *run) release(ctx context.Context, m *moment) {
	if m.closed {
		return
	}
	m.closed = true
	if m.trackA != nil {
		m.trackA.Close(ctx)
	}
	if m.snap != nil {
		r.state.Result.Source.BytesRead += m.snap.Usage().Bytes
		m.snap.Close()
	}
}

// SnapshotAfter takes a snapshot of the source that has every change that the checkpoints have. It waits for a standby to catch up.
func SnapshotAfter(ctx context.Context, db *source.DB, wait time.Duration, checkpoints ...change.Checkpoint) (*source.Snapshot, error) {
	var newest []change.Point
	for _, c := range checkpoints {
		newest = slices.AppendSeq(newest, maps.Values(c.Evidence.Newest))
	}
	deadline, delays := time.Now().Add(wait), backoff.Backoff{First: firstPoll, Longest: longestPoll}
	for {
		snap, err := db.Snapshot(ctx)
		if err != nil || !slices.ContainsFunc(newest, snap.Behind) {
			return snap, err
		}
		snap.Close()
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the standby %s is still behind the copies after %s, at %s: check its replication, or wait longer with --wait",
				db, textfmt.Span(wait), snap.Position)
		}
		if err := delays.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *run) notePosition(i int, at Position) {
	c := r.copy(i)
	if !r.state.Pinned.has(i) {
		c.Position = at
	}
	c.LastPosition, r.state.Pinned = at, r.state.Pinned|only(i)
}

func (r *run) pinTrackA(ctx context.Context, m *moment, i int) (*pin, error) {
	w, err := r.bridge.OpenTrackA(ctx, r.table)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if m.trackA, err = w.Pin(ctx); err != nil {
		return nil, err
	}
	if m.trackA == nil {
		return nil, unavailable("Track A has no such table yet")
	}
	stored := track{layer: progress.TrackA, checkpoint: m.trackA.Checkpoint, schema: m.trackA.Stored}
	if _, backfilling := stored.checkpoint.Cursors[bridge.BackfillCursor]; backfilling || w.Inactive() {
		return nil, unavailable("Track A is still catching up with bronze")
	}
	reader := &trackAReader{r.layout, m.trackA}
	if len(reader.projection(r.layout.sel.Key).stored) != len(m.trackA.Schema.Key) || len(m.trackA.Schema.Key) != len(r.layout.key) {
		return nil, unavailable("Track A has another key than bronze")
	}
	at := Position{Seq: stored.checkpoint.Seq, Offsets: map[string]map[int32]int64{}}
	for topic, cursor := range stored.checkpoint.Cursors {
		at.Offsets[topic] = cursor.Next
	}
	r.notePosition(i, at)
	return &pin{reader, stored, at.Seq}, nil
}

// pinSilver reads silver before bronze, so that bronze can't seem to be behind it.
func (r *run) pinSilver(ctx context.Context, _ *moment, i int) (p *pin, err error) {
	s, name := r.sides[i], r.bridge.Config.SilverName(r.table.Name)
	view := s.fixed
	if view == nil {
		view, err = r.bridge.View(ctx, name)
	}
	if errors.Is(err, lake.ErrNoTable) {
		return nil, unavailable(fmt.Sprintf("there is no %s yet", name))
	} else if err != nil {
		return nil, err
	}
	w, err := r.bridge.OpenBronze(ctx, r.table)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	stored := track{layer: progress.Bronze, log: w.Log()}
	stored.schema, stored.checkpoint = w.Stored()
	checkpoint, ok := SilverCheckpoint(view)
	if stored.log == nil || len(view.Files) > 0 && !ok || ok && (checkpoint.Bronze != stored.log.UUID() || checkpoint.Seq > stored.log.Seq) {
		return nil, unavailable(fmt.Sprintf("snapshot %d of %s was not built from the current bronze", view.ID, name))
	}
	if !stored.log.Continues(checkpoint.Seq) {
		return nil, unavailable(fmt.Sprintf("snapshot %d of %s lacks events that bronze has trimmed, so the keys in flight are unknown", view.ID, name))
	}
	reader := &silverReader{r.layout, view, s.extents, r.Throttle}
	if len(view.Files) > 0 && len(reader.projection(r.layout.sel.Key).stored) != len(r.layout.key) {
		return nil, unavailable(fmt.Sprintf("%s lacks a column of the key", name))
	}
	at := Position{Seq: checkpoint.Seq}
	if !s.scratch {
		at.Snapshot, r.copy(i).View = view.ID, view
	}
	r.notePosition(i, at)
	return &pin{reader, stored, at.Seq}, nil
}
