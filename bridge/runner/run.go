package runner

import (
	"context"
	"sync"
	"sync/atomic"

	"lakegate/bridge/datadir"
	"lakegate/bridge/progress"
)

// tableRun is the goroutines of the layers of a lone table, or of a group's members.
type tableRun struct {
	dependencies
	members []*member
	// end stops them all.
	end        context.CancelFunc
	goroutines sync.WaitGroup
	// cutter is nil for a lone table.
	cutter *cutter
}

// startRun gives each track a consumer, and each silver and history a builder. The members that have a topic come first.
func startRun(ctx context.Context, deps dependencies, members []*member) *tableRun {
	ctx, end := context.WithCancel(ctx)
	r := &tableRun{dependencies: deps, members: members, end: end}
	if group := members[0].table.Group; group != "" {
		r.cutter = newCutter(deps.bridge, group)
	}
	feeds := r.startBuilders(ctx)
	r.startConsumer(ctx, progress.Bronze, feeds)
	r.startConsumer(ctx, progress.TrackA, nil)
	return r
}

func (r *tableRun) startBuilders(ctx context.Context) map[*member][]*feed {
	b, feeds := r.bridge, map[*member][]*feed{}
	var starts []func()
	for _, m := range r.members {
		t := m.table
		reset, rebuilt := datadir.Resetting(b.DataDir, t.Name), afterAll(len(t.Derived()), func() { datadir.FinishReset(b.DataDir, t.Name) })
		for _, layer := range t.Derived() {
			bl := &builder{
				bridge: b, catalog: r.catalog, table: t, layer: layer, feed: newFeed(),
				recorder: m.recorders[layer], slot: r.scheduler.slot(ctx, t, layer), reset: reset, rebuilt: rebuilt,
			}
			if r.cutter != nil {
				r.cutter.add(bl)
			}
			feeds[m] = append(feeds[m], bl.feed)
			starts = append(starts, func() { runLayer(ctx, bl.recorder, r.untilRetired(m, checkOnRetry(b, t, bl.run))) })
		}
	}
	for _, start := range starts {
		r.goroutines.Go(start)
	}
	return feeds
}

// startConsumer starts none if no member has a topic on the track.
func (r *tableRun) startConsumer(ctx context.Context, layer progress.Layer, feeds map[*member][]*feed) {
	first := r.members[0].table
	c := &consumer{dependencies: r.dependencies, layer: layer, group: first.Group, slot: r.scheduler.slot(ctx, first, layer)}
	if layer == progress.Bronze && r.cutter != nil {
		c.cutter, c.passing = r.cutter, progress.NewPassing(r.bridge.DataDir, c.group)
	}
	for _, m := range r.members {
		if !m.table.Has(layer) || m.topic == "" && layer == progress.TrackA {
			continue
		}
		in := &input{
			member: m, layer: layer, recorder: m.recorders[layer], feeds: feeds[m],
			pause: datadir.PauseOf(r.bridge.DataDir, m.table.Name, string(layer)), fill: func(context.Context) error { return nil },
		}
		if layer == progress.TrackA {
			in.fill = backfill{
				bridge: r.bridge, cluster: r.cluster, topic: m.topic, table: m.table, recorder: in.recorder, slot: c.slot,
				hadBronze: r.recorded.has(m.table, progress.Bronze),
			}.run
		}
		c.inputs = append(c.inputs, in)
	}
	if len(c.inputs) > 0 && c.inputs[0].topic != "" {
		r.goroutines.Go(func() { runLayer(ctx, c, r.untilRetired(c.inputs[0].member, c.runPastGaps)) })
	}
}

// afterAll returns a function, safe for concurrent use, whose nth call runs done.
func afterAll(n int, done func()) func() {
	var calls atomic.Int64
	return func() {
		if calls.Add(1) == int64(n) {
			done()
		}
	}
}
