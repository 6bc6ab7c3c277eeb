// Package trim gives bronze an end. It chooses a horizon that no reader of a table still needs, and has package bronze
// collapse the events up to it.
package trim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"lakegate/bridge"
	"lakegate/bridge/bronze"
	"lakegate/bridge/datadir"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

// ErrBusy means that another trim of the table is under way.
var ErrBusy = errors.New("it is being trimmed: try again when that has ended")

// Result tells what a trim did.
type Result struct {
	// Events is how many were collapsed. With none, nothing was committed.
	Events int64
	// Horizon is the table's now, and Left is how many events come after it.
	Horizon bronze.Horizon
	Left    int64
	// HeldBy names the reader that needs events which are old enough, if there is one.
	HeldBy string
}

// Table collapses the events that were received more than keep ago. It may run beside a bridge.
func Table(ctx context.Context, b *bridge.Bridge, t *bridge.Table, keep time.Duration) (Result, error) {
	return run(ctx, b, t, keep, func(*bronze.Log, int64) (bool, error) { return true, nil })
}

// run trims only if worthwhile agrees with the horizon that it finds.
func run(ctx context.Context, b *bridge.Bridge, t *bridge.Table, keep time.Duration, worthwhile func(*bronze.Log, int64) (bool, error)) (Result, error) {
	log, err := b.ReadLog(ctx, t)
	switch {
	case err != nil:
		return Result{}, err
	case log == nil:
		return Result{}, fmt.Errorf("%s has no bronze to trim", t.Name)
	}
	result := Result{Horizon: log.Horizon, Left: log.Seq - log.Horizon.Seq}
	through, err := choose(ctx, b, t, log, time.Now().Add(-keep), &result)
	if err != nil || through == log.Horizon.Seq {
		return result, err
	}
	if due, err := worthwhile(log, through); !due || err != nil {
		return result, err
	}
	if result.Horizon, err = apply(ctx, b, t, log, through); err != nil {
		return Result{}, fmt.Errorf("trimming %s: %w", t.Name, err)
	}
	result.Events, result.Left = through-log.Horizon.Seq, log.Seq-through
	return result, nil
}

func apply(ctx context.Context, b *bridge.Bridge, t *bridge.Table, log *bronze.Log, through int64) (bronze.Horizon, error) {
	dir := filepath.Join(b.DataDir, "trims", url.QueryEscape(t.Name))
	lock, err := lockFolder(dir)
	if err != nil {
		return bronze.Horizon{}, err
	}
	defer lock.Close()
	if log.Horizon.Seq == 0 {
		if err := addColumn(ctx, b, t); err != nil {
			return bronze.Horizon{}, err
		}
	}
	var trim *bronze.Trim
	err = withBronze(ctx, b, t, func(w *bronze.Writer) error {
		if now := w.Log(); now == nil || now.UUID() != log.UUID() || now.Horizon.Seq != log.Horizon.Seq || now.Seq < through {
			return errors.New("its bronze was trimmed, rolled back or dropped meanwhile: try again")
		}
		scratch := filepath.Join(dir, "scratch")
		if err := os.RemoveAll(scratch); err != nil { // what a killed trim has left
			return err
		}
		trim, err = w.Collapse(ctx, through, scratch, b.Limits.Silver.BatchBytes)
		return cmp.Or(err, os.RemoveAll(scratch))
	})
	if err != nil {
		return bronze.Horizon{}, err
	}
	if err := commit(ctx, b, t, func(w *bronze.Writer) error { return w.CommitTrim(ctx, trim) }); err != nil {
		return bronze.Horizon{}, err
	}
	return trim.Horizon, tidy(ctx, b, t)
}

// addColumn has an on-read view learn of the column before any row has a value in it.
func addColumn(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	err := commit(ctx, b, t, func(w *bronze.Writer) error { return w.AddStateColumn(ctx) })
	if err != nil || t.Lane != lanes.OnRead {
		return err
	}
	return layers.Propagate(ctx, b, t)
}

// tidy rewrites the files that the trim has thinned out, unless a running bridge will.
func tidy(ctx context.Context, b *bridge.Bridge, t *bridge.Table) error {
	if followed, err := layers.Followed(b, t); followed || err != nil {
		return err
	}
	return withBronze(ctx, b, t, func(w *bronze.Writer) error {
		layers.Maintain(ctx, w, t, true)
		return nil
	})
}

// commit has a running bridge let one commit to bronze go first.
func commit(ctx context.Context, b *bridge.Bridge, t *bridge.Table, work func(*bronze.Writer) error) error {
	if datadir.Running(b.DataDir) {
		pause, err := datadir.PauseOf(b.DataDir, t.Name, string(progress.Bronze)).Begin(ctx)
		if err != nil {
			return err
		}
		defer pause.Close()
	}
	return withBronze(ctx, b, t, work)
}

// withBronze first checks what other engines have done to the table.
func withBronze(ctx context.Context, b *bridge.Bridge, t *bridge.Table, work func(*bronze.Writer) error) error {
	return layers.WithBronze(ctx, b, t, func(w *bronze.Writer) error {
		if err := w.Probe(ctx); err != nil {
			return err
		}
		if w.Log() == nil {
			return errors.New("its bronze was dropped meanwhile")
		}
		return work(w)
	})
}

func lockFolder(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrBusy
	}
	return lock, err
}
