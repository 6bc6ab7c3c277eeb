package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/compare"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
	"lakegate/bridge/tracka"
	"lakegate/internal/backoff"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	firstRetryDelay = 200 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
)

// Table is a table that the bridge loads.
type Table struct {
	// Wait is how long CompareTracks waits for a common offset. Limit is the most keys that it lists.
	Wait  time.Duration
	Limit int
	// MaxInFlight is how many keys in flight it holds in memory.
	MaxInFlight int

	bridge *bridge.Bridge
	table  *bridge.Table
	silver lake.Name
	// layers are the Iceberg tables that it has, silver first: none if it is on Track A alone. key names its key's columns.
	layers []lake.Name
	key    []string
}

// FindTable takes a short name, or that of a silver table. It returns nil for a table that the bridge didn't load.
func FindTable(ctx context.Context, b *bridge.Bridge, name string) (*Table, error) {
	if full, err := lake.ParseName(strings.ToLower(name)); err == nil {
		short, layer, ours := b.Config.Locate(full)
		if !ours || layer != progress.Silver {
			return nil, nil
		}
		name = short
	}
	table, err := b.TableNamed(name)
	if err != nil {
		return nil, nil // none of our tables can have that name
	}
	t := &Table{Wait: 2*table.Interval + 30*time.Second, Limit: 100, MaxInFlight: maxInFlight, bridge: b, table: table, silver: b.Config.SilverName(table.Name)}
	if !table.Has(progress.Bronze) {
		return t.inTrackA(ctx)
	}
	opened, err := b.Lake(ctx)
	if err != nil {
		return nil, err
	}
	log, err := b.ReadLog(ctx, table)
	if errors.Is(err, commit.ErrForeign) || err == nil && log == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	t.key = log.Schema.Key
	for _, layer := range []lake.Name{t.silver, b.Config.HistoryName(table.Name), log.Name()} {
		// A table that can't be loaded is listed too, so that the check of its files reports why.
		if _, err := opened.Catalog.Load(ctx, layer, lake.State{}); !errors.Is(err, lake.ErrNoTable) {
			t.layers = append(t.layers, layer)
		}
	}
	return t, nil
}

// inTrackA returns the table if Track A has it, and otherwise nil.
func (t *Table) inTrackA(ctx context.Context) (*Table, error) {
	w, err := t.bridge.OpenTrackA(ctx, t.table)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	schema, _ := w.Stored()
	if schema == nil {
		return nil, nil
	}
	t.key = schema.Key
	return t, nil
}

func (t *Table) storesSilver() bool { return t.table.On("b") && t.table.Lane != lanes.OnRead }

// HasTrackA reports whether the table is written to both Track A and bronze.
func (t *Table) HasTrackA() bool { return t.table.Has(progress.TrackA) && t.table.Has(progress.Bronze) }

// WrittenRows is how many live rows lakegate left in a snapshot of silver or history, if that is known.
func (t *Table) WrittenRows(view *snapshot.View) (rows int64, known bool) {
	checkpoint, ok := compare.SilverCheckpoint(view)
	return checkpoint.Rows, ok && !t.ahead(view)
}

// ahead reports whether a snapshot may have later events than its checkpoint says: Trino's MERGE commits its rows
// before lakegate commits the checkpoint.
func (t *Table) ahead(view *snapshot.View) bool {
	at := view.State.Metadata.SnapshotByID(view.ID)
	return view.Name == t.silver && t.table.OnTrino() && (at == nil || !snapshot.Ours(at))
}

// CompareTracks compares Track A with a snapshot of silver, or with the latest if that is nil.
func (t *Table) CompareTracks(ctx context.Context, silver *snapshot.View) (result Result, err error) {
	var pinned *tracka.Pinned
	unpin := func() {
		if pinned != nil {
			pinned.Close(ctx)
		}
		pinned = nil
	}
	defer unpin()
	began, logged := time.Now(), ""
	delays := backoff.Backoff{First: firstRetryDelay, Longest: maxRetryDelay}
	for {
		if pinned == nil {
			if pinned, err = t.pinTrackA(ctx); err != nil {
				return result, err
			}
		}
		result, err = t.tryCompare(ctx, pinned, silver)
		if !errors.Is(err, errNotYet) {
			return result, err
		}
		// Bronze catches up with a pinned Track A, but might never with one that is pinned anew each time.
		behind := errors.Is(err, errBronzeBehind)
		if !behind {
			unpin()
		}
		if time.Since(began) >= t.Wait || silver != nil && !behind {
			result.Verdict, result.Reason = Unknown, err.Error()
			return result, nil
		}
		if time.Since(began) > time.Second && err.Error() != logged {
			logged = err.Error()
			slog.Info("waiting", "table", t.table.Name, "at_most", t.Wait, "because", logged)
		}
		if err := backoff.Sleep(ctx, min(delays.Next(), t.Wait-time.Since(began))); err != nil {
			return result, err
		}
	}
}

func (t *Table) pinTrackA(ctx context.Context) (*tracka.Pinned, error) {
	w, err := t.bridge.OpenTrackA(ctx, t.table)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return w.Pin(ctx)
}

// tryCompare reads silver before bronze, so that bronze can't seem to be behind it.
func (t *Table) tryCompare(ctx context.Context, a *tracka.Pinned, silver *snapshot.View) (result Result, err error) {
	if a == nil {
		return result, fmt.Errorf("%w: Track A has no such table", errNotYet)
	}
	if silver == nil && t.storesSilver() {
		silver, err = t.bridge.View(ctx, t.silver)
		if errors.Is(err, lake.ErrNoTable) {
			return result, fmt.Errorf("%w: there is no %s", errNotYet, t.silver)
		} else if err != nil {
			return result, err
		}
	}
	w, err := t.bridge.OpenBronze(ctx, t.table)
	if err != nil {
		return result, err
	}
	defer w.Close()
	if w.Log() == nil {
		return result, errBronzeBehind
	}
	s := sides{trackA: a, log: w.Log().Current(), maxInFlight: t.MaxInFlight}
	_, s.logCheckpoint = w.Stored()
	source, backfilling := a.Checkpoint.Cursors[bridge.BackfillCursor]
	s.backfilling = backfilling
	if backfilling && source.ID != s.log.View().Lineage() {
		return result, fmt.Errorf("%w: Track A was being filled from another bronze", errNotYet)
	}
	compareWith := func(silver *snapshot.View) (Result, error) {
		checkpoint, ok := compare.SilverCheckpoint(silver)
		if !ok || checkpoint.Bronze != s.log.UUID() || checkpoint.Seq > s.log.Seq {
			return Result{}, fmt.Errorf("%w: snapshot %d of %s was not built from the current bronze", errNotYet, silver.ID, t.silver)
		}
		s.silver, s.seq, s.ahead = silver, checkpoint.Seq, t.ahead(silver)
		return s.compare(ctx, t.Limit)
	}
	if silver != nil {
		return compareWith(silver)
	}
	// Building a scratch silver is costly, so this first checks that the comparison can succeed.
	s.seq = s.log.Seq
	if _, err := s.inFlight(ctx, 0); err != nil {
		return result, err
	}
	err = layers.WithScratchSilver(ctx, s.log, t.silver, func(view *snapshot.View) (err error) {
		result, err = compareWith(view)
		return err
	})
	result.Snapshot = 0 // the lake has no such snapshot
	return result, err
}
