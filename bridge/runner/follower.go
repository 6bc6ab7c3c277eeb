package runner

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"lakegate/bridge"
	"lakegate/bridge/autorepair"
	"lakegate/bridge/kafka"
	"lakegate/bridge/layers"
	"lakegate/bridge/progress"
	"lakegate/bridge/txlog"
	"lakegate/internal/backoff"
)

var tableLayers = []progress.Layer{progress.TrackA, progress.Bronze, progress.Silver, progress.History}

// recorded has, for each layer, the tables that had a status there when the config came into force. It never changes.
type recorded map[progress.Layer][]string

func recordedLayers(dataDir string) recorded {
	r := recorded{}
	for _, layer := range tableLayers {
		r[layer] = progress.Recorded(dataDir, layer)
	}
	return r
}

func (r recorded) has(t *bridge.Table, layer progress.Layer) bool {
	return slices.Contains(r[layer], t.Name)
}

// dependencies are what all followers share. Each is safe for concurrent use.
type dependencies struct {
	bridge       *bridge.Bridge
	cluster      *kafka.Cluster
	topics       *topics
	offsets      *offsets
	scheduler    *scheduler
	catalog      *catalogPoller
	repairs      *autorepair.Scheduler
	recorded     recorded
	groups       groups
	transactions *txlog.Logs
}

// follower is the goroutines that move one topic into its table.
type follower struct {
	partitions int
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

func startFollower(ctx context.Context, deps dependencies, topic string, partitions int) *follower {
	ctx, cancel := context.WithCancel(ctx)
	f := &follower{partitions: partitions, cancel: cancel}
	f.goroutines.Go(func() {
		// The group is the one that the topic's name tells. It waits to hear what the topic feeds.
		g := deps.groups[deps.bridge.Config.GroupOfTopic(topic)]
		feedsNothing := func() {}
		if g != nil {
			feedsNothing = func() { g.settle(topic, nil) }
			defer g.unsettle(topic)
		}
		t := discoverTable(ctx, deps, topic, feedsNothing)
		if t == nil {
			return
		}
		retired := slices.Contains(progress.Retired(deps.bridge.DataDir), t.Name)
		for ; ctx.Err() == nil; retired = !retired {
			if retired || t.Group == "" {
				feedsNothing()
			}
			if retired {
				deps.offsets.forget(topic)
				deps.repairs.Unfollow(t.Name)
				stayRetired(ctx, deps.bridge, t)
			} else {
				runTable(ctx, deps, topic, t)
			}
		}
	})
	return f
}

// stop returns when every goroutine has ended.
func (f *follower) stop() {
	f.cancel()
	f.goroutines.Wait()
}

// runTable returns when ctx ends, or the table is found to be retired.
func runTable(ctx context.Context, deps dependencies, topic string, t *bridge.Table) {
	slog.Info("following", "topic", topic, "table", t.Name, "lane", t.Lane, "tracks", t.Tracks, "interval", t.Interval)
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	m := newMember(deps.bridge.DataDir, t, topic, leave)
	for _, recorder := range m.recorders {
		recorder.SetPlacement(progress.Placement{
			Topic: topic, Lane: string(t.Lane), Engine: string(t.Engine), SLA: t.SLA, Interval: t.Interval, Tracks: t.Tracks, History: t.History,
		})
	}
	origin, _ := deps.topics.sourceOf(topic)
	deps.repairs.Follow(autorepair.Followed{Table: t, Topic: topic, Origin: origin, Recorders: slices.Collect(maps.Values(m.recorders))})
	// Both tracks are registered before either starts, so that the consumer group never gets the offsets of only one.
	for _, layer := range t.Sinks() {
		deps.offsets.set(topic, layer, nil)
	}
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	leaveLayers(ctx, &goroutines, deps.bridge, t, deps.recorded)
	if !t.Has(progress.Bronze) {
		goroutines.Go(func() { pollRetirement(ctx, deps.bridge, m) })
	}
	if t.Group != "" {
		deps.groups[t.Group].follow(ctx, m)
	} else {
		startRun(ctx, deps, []*member{m}).goroutines.Wait()
	}
}

// leaveLayers deactivates the layers that the config no longer gives the table, and removes their status.
func leaveLayers(ctx context.Context, goroutines *sync.WaitGroup, b *bridge.Bridge, t *bridge.Table, recorded recorded) {
	unused := layers.Unused(b, t)
	for _, layer := range tableLayers {
		switch known := recorded.has(t, layer); {
		case slices.Contains(unused, layer) && known:
			goroutines.Go(func() { deactivate(ctx, b, t, layer) })
		case slices.Contains(unused, layer):
			goroutines.Go(func() { deactivateQuietly(ctx, b, t, layer) })
		case !t.Has(layer) && known:
			slog.Warn("the table has left a layer, which gets no more events", "table", t.Name, "layer", layer)
			progress.NewRecorder(b.DataDir, t.Name, layer).Remove()
		}
	}
}

// deactivate is for a layer that the table is known to have had. Until it succeeds, its error is the table's problem.
func deactivate(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer) {
	recorder := progress.NewRecorder(b.DataDir, t.Name, layer)
	retryForever(ctx, recorder, func(ctx context.Context) error {
		if err := layers.Deactivate(ctx, b, t, layer); err != nil || layer != progress.Silver {
			return err
		}
		return b.DropOnReadView(ctx, t)
	})
	if ctx.Err() == nil {
		recorder.Remove()
	}
}

// deactivateQuietly is for a layer that the table probably never had, so an outage of its server isn't reported.
func deactivateQuietly(ctx context.Context, b *bridge.Bridge, t *bridge.Table, layer progress.Layer) {
	delays := backoff.Backoff{First: firstRetryDelay, Longest: stoppedRetryDelay}
	for layers.Deactivate(ctx, b, t, layer) != nil {
		if backoff.Sleep(ctx, delays.Next()) != nil {
			return
		}
	}
}
