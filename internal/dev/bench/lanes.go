package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lakegate/internal/backoff"
	"lakegate/internal/dev/link"
	"lakegate/internal/dev/site"
	"lakegate/internal/dev/stack"
)

const (
	fleetTables, fleetRows = 300, 1000
	hotRows, loadRows      = 100_000, 2_000_000
	hotInterval            = 2 * time.Second
	// The hot table is watched in windows of these lengths.
	aloneWindow, crowdedWindow = 10 * time.Second, 20 * time.Second
	idleTime                   = 20 * time.Second
)

func init() {
	register("lanes-hot", func(ctx context.Context, r *Run) error {
		return r.onSite(func(s *site.Site) error { return benchLanes(ctx, r, s) })
	})
}

func benchLanes(ctx context.Context, r *Run, s *site.Site) error {
	endpoint, err := url.Parse(s.Stack.S3.Endpoint)
	if err != nil {
		return err
	}
	store, err := link.Open(endpoint.Host, link.Shape{})
	if err != nil {
		return err
	}
	defer store.Close()
	p, err := newLaneFixture(ctx, r, s)
	if err != nil {
		return err
	}
	defer p.close()
	// Only lakegate's own requests go through the relay, which counts them.
	relayed := *s.Stack
	relayed.Env = withEntry(s.Stack.Env, "LAKEGATE_S3_ENDPOINT", "http://"+store.Addr())
	s.Stack = &relayed

	alone, err := p.watchOnly(ctx, "hot table alone", lone(p.hot))
	if err != nil {
		return err
	}
	process, err := p.start(s.Prefix + `\.IFSAPP\..*`)
	if err != nil {
		return err
	}
	var loaded []float64
	var whole Trial
	err = whole.Time(func() (err error) {
		if loaded, err = p.watchUnderLoad(ctx, process); err != nil {
			return err
		}
		return p.awaitAll(ctx)
	}, process.PID())
	if err != nil {
		return err
	}
	// The targets are held against all changes, since the median of the windows would leave out the worst one.
	r.Figure("alone, all windows: median delay", percentile(alone, 0.5), "s", Target{})
	r.Figure("alone, all windows: 99th percentile", percentile(alone, 0.99), "s", Target{})
	r.Ratio("that against its commit interval", percentile(alone, 0.99), hotInterval.Seconds(), AtMost(2))
	r.Figure("among the fleet, all windows: median delay", percentile(loaded, 0.5), "s", Target{})
	r.Figure("among the fleet, all windows: 99th percentile", percentile(loaded, 0.99), "s", Target{})
	r.Ratio("that against the table alone", percentile(loaded, 0.99), percentile(alone, 0.99), AtMost(1.5))
	r.Figure("peak memory with all those tables", whole.PeakBytes/1e6, "MB", AtMost(2000))
	return errors.Join(p.measureIdle(ctx, process, store), p.checkRows(ctx))
}

// watchOnly runs a bridge that has some hot tables and no other.
func (p *laneFixture) watchOnly(ctx context.Context, name string, u unit) ([]float64, error) {
	if err := p.site.Configure(u.config()); err != nil {
		return nil, err
	}
	process, err := p.site.Start("--only", "bridge")
	if err != nil {
		return nil, err
	}
	defer p.site.Kill()
	w := &hotWatch{laneFixture: p, watched: u, pid: process.PID(), length: aloneWindow}
	err = w.during(ctx, func(ctx context.Context) error {
		if err := backoff.Sleep(ctx, 2*hotInterval); err != nil { // the warm-up
			return err
		}
		return w.measure(ctx, func() bool { return true })
	})
	if err != nil {
		return nil, err
	}
	return w.report(name)
}

// watchUnderLoad keeps every table of the fleet changing, and goes on for as long as the initial load does.
// Its warm-up is the hot table's first commit and no more, since the other tables cost most at its start.
func (p *laneFixture) watchUnderLoad(ctx context.Context, process *stack.Process) ([]float64, error) {
	w := &hotWatch{laneFixture: p, watched: lone(p.hot), pid: process.PID(), length: crowdedWindow}
	var fleet []unit
	for _, s := range p.fleet {
		fleet = append(fleet, lone(s))
	}
	err := w.during(ctx, func(ctx context.Context) error {
		load, ctx := errgroup.WithContext(ctx)
		busy, rest := context.WithCancel(ctx)
		defer rest()
		var loaded atomic.Bool
		load.Go(func() error { return p.change(busy, fleet, 2*time.Second/fleetTables, nil) })
		load.Go(func() error {
			defer loaded.Store(true)
			return p.await(ctx, p.load)
		})
		load.Go(func() error {
			defer rest()
			return w.measure(ctx, loaded.Load)
		})
		return load.Wait()
	})
	if err != nil {
		return nil, err
	}
	return w.report(fmt.Sprintf("with %d busy tables and an initial load", len(p.fleet)))
}

func (p *laneFixture) measureIdle(ctx context.Context, process *stack.Process, store *link.Link) error {
	if err := backoff.Sleep(ctx, 15*time.Second); err != nil { // the maintenance after the last commits
		return err
	}
	before, began := store.Counts(), time.Now()
	var trial Trial
	if err := trial.Time(func() error { return backoff.Sleep(ctx, idleTime) }, process.PID()); err != nil {
		return err
	}
	written := 0
	err := filepath.WalkDir(filepath.Join(p.site.Dir, "data"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "pulse.json") { // one file for the whole bridge
			return err
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(began) {
			slog.Info("written while idle", "file", path)
			written++
		}
		return nil
	})
	after := store.Counts()
	p.run.Figure("idle: bytes to and from the object store", float64(after.ToServer+after.ToClient-before.ToServer-before.ToClient), "", AtMost(0))
	p.run.Figure("idle: tables' files written in the data folder", float64(written), "", AtMost(0))
	p.run.Figure("idle: CPU of the whole bridge", 100*trial.CPUSeconds/trial.Seconds, "% of a core", Target{})
	return err
}
