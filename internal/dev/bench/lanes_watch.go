package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/backoff"
)

// A hotWatch times the hot table's changes by this process's clock alone: from before each is sent to Kafka
// until the catalog shows it in silver.
type hotWatch struct {
	*laneFixture
	watched unit
	// pid is the bridge's, and length a window's.
	pid    int
	length time.Duration

	windows  []hotWindow
	arrivals []arrival
}

// A hotWindow has what the bridge used between two times.
type hotWindow struct {
	Trial
	began, ended time.Time
}

type arrival struct {
	sentTransaction
	seen time.Time
}

// delays has one entry for each of the transaction's changes.
func (a arrival) delays() []float64 {
	return slices.Repeat([]float64{a.seen.Sub(a.at).Seconds()}, a.records)
}

// during changes the hot table for as long as work takes, and returns when silver has it all.
func (w *hotWatch) during(ctx context.Context, work func(context.Context) error) error {
	var outcome kgo.FirstErrPromise
	w.commit(ctx, w.watched, &outcome)
	if err := outcome.Err(); err != nil {
		return err
	}
	for _, s := range w.watched.streams {
		if err := w.await(ctx, s); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	busy, rest := context.WithCancel(ctx)
	defer rest()
	sent := make(chan sentTransaction, 1<<16)
	group.Go(func() error {
		defer rest()
		return work(ctx)
	})
	group.Go(func() error {
		defer close(sent)
		return w.change(busy, []unit{w.watched}, 50*time.Millisecond, sent)
	})
	group.Go(func() error { return w.receive(ctx, sent) })
	return group.Wait()
}

func (w *hotWatch) receive(ctx context.Context, sent <-chan sentTransaction) error {
	visible, seen := int64(0), time.Time{}
	for s := range sent {
		if visible < s.through {
			err := until(ctx, s.through, func() (_ int64, err error) {
				visible, err = w.visible(ctx, w.watched)
				return visible, err
			})
			seen = time.Now()
			if err != nil {
				return err
			}
		}
		w.arrivals = append(w.arrivals, arrival{s, seen})
	}
	return nil
}

// measure lets a window go by for each repeat, and then more until it is enough.
func (w *hotWatch) measure(ctx context.Context, enough func() bool) error {
	for began := time.Now(); len(w.windows) < w.run.Repeats || !enough(); {
		var t Trial
		if err := t.Time(func() error { return backoff.Sleep(ctx, w.length) }, w.pid); err != nil {
			return err
		}
		ended := time.Now()
		w.windows, began = append(w.windows, hotWindow{t, began, ended}), ended
	}
	return nil
}

// report adds a line whose time is each window's 99th percentile, and returns the delays of them all, in seconds.
func (w *hotWatch) report(name string) (all []float64, err error) {
	var trials []Trial
	for _, window := range w.windows {
		var delays []float64
		for _, a := range w.arrivals {
			if !a.at.Before(window.began) && a.at.Before(window.ended) {
				delays = append(delays, a.delays()...)
			}
		}
		if len(delays) == 0 {
			return nil, fmt.Errorf("%s: nothing was sent for %s", name, w.length)
		}
		window.Seconds = percentile(delays, 0.99)
		trials, all = append(trials, window.Trial), append(all, delays...)
	}
	w.run.summarize(fmt.Sprintf("%s: 99th percentile after T0, %d windows of %s", name, len(trials), w.length), trials)
	return all, nil
}

// p99During returns the 99th percentile of the hot table's delay while work runs, in seconds.
func (p *laneFixture) p99During(ctx context.Context, work func(context.Context) error) (float64, error) {
	w := &hotWatch{laneFixture: p, watched: lone(p.hot)}
	if err := w.during(ctx, work); err != nil {
		return 0, err
	}
	var delays []float64
	for _, a := range w.arrivals {
		delays = append(delays, a.delays()...)
	}
	if len(delays) == 0 {
		return 0, errors.New("nothing was sent to the hot table")
	}
	return percentile(delays, 0.99), nil
}

func percentile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1))]
}
