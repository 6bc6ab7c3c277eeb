package gold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/trinomerge/staging"
	"lakegate/catalogs/connect"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/cut"
	"lakegate/internal/iceberg/lake"
)

// maxSnapshots is few, since each snapshot of a model's table is a whole copy.
const maxSnapshots = 5

// State is what a round did with a model.
type State string

// The states. A busy model is being built by another round or replica, or needs one that is.
// A waiting one reads a table that is loading or whose group has no cut yet, or a model that waits.
const (
	Built     State = "built"
	Unchanged State = "unchanged"
	Busy      State = "busy"
	Waiting   State = "waiting"
	Failed    State = "failed"
)

// ErrLoading is why a model waits.
var ErrLoading = errors.New("is loading, and nothing is built from it until its snapshot has ended")

// Outcome tells of one model in one round. If it has failed or waits, Err says why, and its table or view is as it was.
type Outcome struct {
	Model *Model
	State State
	// Rows is set for a table that was built.
	Rows int64
	Took time.Duration
	Err  error
}

// Options steer a round. The functions may be called for several models at once.
type Options struct {
	// Force builds tables whose inputs haven't changed.
	Force bool
	// SkipBusy leaves a table to another replica that has begun to build it.
	SkipBusy bool
	// Building is called when a table's build begins, and Done when a model's outcome is known.
	Building func(*Model)
	Done     func(Outcome)
}

// Builder builds models. It holds only caches: what a table was made of is stored with it. Rounds may overlap.
type Builder struct {
	// TrackA may be set before the first round. Without it, Track A's tables are taken for any other catalog's.
	TrackA TrackA
	// GroupOf may be set before the first round. Without it no table is in a group.
	GroupOf func(lake.Name) (cut.Group, bool)

	config   Config
	trino    *staging.Trino
	slots    chan struct{}
	pinAfter time.Duration

	mu      sync.Mutex
	sources map[lake.Name]*source
	models  map[lake.Name]*modelCache
	groups  map[string]*group
	// claimed has the models of the families that a round has yet to bring to its cut.
	claimed map[lake.Name]bool
}

// modelCache is what is remembered of a model between rounds. It belongs to the round that holds its lock.
type modelCache struct {
	sync.Mutex
	// read is what Trino said that the planned query reads.
	planned           string
	read              []relation
	probed            int64
	nextOrphanRemoval time.Time
}

// Open connects to Trino.
func Open(ctx context.Context, config Config, cluster connect.TrinoConfig, opened *lake.Lake) (*Builder, error) {
	brief := *opened
	brief.Retention.Snapshots = min(opened.Retention.OrDefaults().Snapshots, maxSnapshots)
	trino, err := staging.Open(ctx, cluster, &brief)
	if err != nil {
		return nil, err
	}
	return &Builder{
		config: config, trino: trino, slots: make(chan struct{}, cmp.Or(config.Workers, defaultWorkers)), pinAfter: pinAfter,
		sources: map[lake.Name]*source{}, models: map[lake.Name]*modelCache{}, groups: map[string]*group{}, claimed: map[lake.Name]bool{},
		GroupOf: func(lake.Name) (cut.Group, bool) { return cut.Group{}, false },
	}, nil
}

// Close must follow the end of all rounds.
func (k *Builder) Close() { k.trino.Close() }

func (k *Builder) source(name lake.Name) *source {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sources[name] == nil {
		k.sources[name] = &source{lake: k.trino.Lake, name: name}
	}
	return k.sources[name]
}

func (k *Builder) cacheOf(name lake.Name) *modelCache {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.models[name] == nil {
		k.models[name] = &modelCache{}
	}
	return k.models[name]
}

// Round brings models from Read or Pick up to date, each after those that it reads, and returns the outcomes in their order.
func (k *Builder) Round(ctx context.Context, models []*Model, o Options) []Outcome {
	if o.Building == nil {
		o.Building = func(*Model) {}
	}
	outcomes, runs := make([]Outcome, len(models)), map[*Model]func() Outcome{}
	families := k.families(models)
	for _, m := range models {
		runs[m] = sync.OnceValue(func() Outcome {
			outcome := k.run(ctx, m, families[m], runs, o)
			families[m].finish(ctx, m.Name)
			if o.Done != nil {
				o.Done(outcome)
			}
			return outcome
		})
	}
	var running sync.WaitGroup
	for i, m := range models {
		running.Go(func() { outcomes[i] = runs[m]() })
	}
	running.Wait()
	return outcomes
}

func (k *Builder) run(ctx context.Context, m *Model, f *family, runs map[*Model]func() Outcome, o Options) Outcome {
	failed := func(err error) Outcome {
		outcome := Outcome{Model: m, State: Failed, Err: fmt.Errorf("%s: %w", m.File, err)}
		if errors.Is(err, ErrLoading) || errors.Is(err, cut.ErrNone) {
			outcome.State = Waiting
		}
		return outcome
	}
	if m.problem != nil {
		return failed(change.Stop{Cause: m.problem})
	}
	if f != nil && f.busy {
		return Outcome{Model: m, State: Busy}
	}
	for _, need := range m.needs {
		switch outcome := runs[need](); outcome.State {
		case Failed:
			return failed(fmt.Errorf("it waits for %s, which has failed", need.Name))
		case Waiting:
			return failed(fmt.Errorf("it waits for %s: %w", need.Name, outcome.Err))
		case Busy:
			return Outcome{Model: m, State: Busy}
		}
	}
	cache := k.cacheOf(m.Name)
	if !cache.TryLock() {
		return Outcome{Model: m, State: Busy}
	}
	defer cache.Unlock()
	k.slots <- struct{}{}
	defer func() { <-k.slots }()

	began, timeout := time.Now(), cmp.Or(k.config.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	state, rows, err := k.update(limited, m, f, cache, o)
	switch {
	case err == nil:
		return Outcome{Model: m, State: state, Rows: rows, Took: time.Since(began)}
	case errors.Is(err, commit.ErrForeign):
		return failed(change.Stopf("%s exists, and isn't one of lakegate's models, so it is left alone: drop it, or rename the file", m.Name))
	case limited.Err() != nil && ctx.Err() == nil:
		return failed(fmt.Errorf("it took longer than %s: raise gold.timeout", timeout))
	}
	return failed(err)
}

func (k *Builder) update(ctx context.Context, m *Model, f *family, cache *modelCache, o Options) (state State, rows int64, err error) {
	if m.View {
		f = nil // A view outlasts any cut.
	}
	if f != nil {
		if m, err = m.inlined(k.trino.Config.LakeCatalog(), func(view *Model) bool { return f.models[view.Name] != nil }); err != nil {
			return Failed, 0, err
		}
	}
	in, err := k.find(ctx, m, f, cache)
	switch {
	case err != nil:
		return Failed, 0, err
	case m.View:
		state, err = k.updateView(ctx, in)
		return state, 0, err
	}
	return k.updateTable(ctx, in, cache, o)
}
