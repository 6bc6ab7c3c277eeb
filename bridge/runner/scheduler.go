package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/bridge/runner/lanes"
)

// defaultSLA ranks a table without an SLA in its lane's queue.
const defaultSLA = 5 * time.Minute

// scheduler has a worker pool for each layer of each lane. The pools bound how many tables are written at once,
// and with that the memory. It is safe for concurrent use.
type scheduler struct {
	gate lanes.PriorityGate

	mu        sync.Mutex
	workersOf func(lanes.Lane) int
	pools     map[poolKey]*lanes.Pool
}

type poolKey struct {
	lane  lanes.Lane
	layer progress.Layer
}

func newScheduler(workersOf func(lanes.Lane) int) *scheduler {
	return &scheduler{workersOf: workersOf, pools: map[poolKey]*lanes.Pool{}}
}

// resize gives each pool its new number of workers. A run that is under way keeps its own.
func (s *scheduler) resize(workersOf func(lanes.Lane) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, pool := range s.pools {
		pool.Grow(workersOf(key.lane) - s.workersOf(key.lane))
	}
	s.workersOf = workersOf
}

// slot returns a layer's access to its pool. A dedicated table gets a pool of its own. When ctx ends, so does a yield.
func (s *scheduler) slot(ctx context.Context, t *bridge.Table, layer progress.Layer) slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := poolKey{t.Lane, layer}
	if s.pools[key] == nil || t.Lane == lanes.Dedicated {
		s.pools[key] = lanes.NewPool(s.workersOf(t.Lane))
	}
	return slot{pool: s.pools[key], gate: &s.gate, sla: cmp.Or(t.SLA, defaultSLA), hot: t.Lane == lanes.Hot, ctx: ctx}
}

// slot is how one layer of one table gets a worker.
type slot struct {
	pool *lanes.Pool
	gate *lanes.PriorityGate
	sla  time.Duration
	hot  bool
	// ctx is the follower's. It is kept because the writers call yield without one.
	ctx context.Context
}

// run calls work, which is due now, once a worker is free. The Run that work gets has its times set.
func (s slot) run(ctx context.Context, work func(progress.Run) error) error {
	due := time.Now()
	if err := s.pool.Acquire(ctx, due.Add(s.sla)); err != nil {
		return err
	}
	defer s.pool.Release()
	s.throttle()
	if s.hot {
		release := s.gate.Hold()
		defer release()
	}
	return work(progress.Run{Due: due, Began: time.Now()})
}

// runIfFree calls work only if a worker has nothing else to do.
func (s slot) runIfFree(work func()) {
	if s.pool.TryAcquire() {
		defer s.pool.Release()
		work()
	}
}

// throttle pauses while the hot lane runs, for at most a second. It keeps the worker.
func (s slot) throttle() {
	if !s.hot {
		s.gate.Wait()
	}
}

// yield lets the waiting tables run first, in the middle of a run.
func (s slot) yield() { s.pool.Yield(s.ctx, time.Now().Add(s.sla)) }

func (s slot) hooks() bridge.Hooks { return bridge.Hooks{Yield: s.yield, Throttle: s.throttle} }
