package lanes

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Pool is the workers of one layer in one lane. A free worker goes to the table whose deadline is nearest.
// It is safe for concurrent use.
type Pool struct {
	mu    sync.Mutex
	free  int
	queue []*waiter
}

type waiter struct {
	deadline time.Time
	served   chan struct{}
}

// NewPool makes a pool with the given number of workers.
func NewPool(workers int) *Pool { return &Pool{free: workers} }

// Acquire waits for a worker. Unless it fails, Release must follow.
func (p *Pool) Acquire(ctx context.Context, deadline time.Time) error {
	p.mu.Lock()
	if p.free > 0 {
		p.free--
		p.mu.Unlock()
		return nil
	}
	w := &waiter{deadline, make(chan struct{})}
	at := len(p.queue)
	for at > 0 && p.queue[at-1].deadline.After(deadline) {
		at--
	}
	p.queue = slices.Insert(p.queue, at, w)
	p.mu.Unlock()

	select {
	case <-w.served:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.queue, w); at >= 0 {
		p.queue = slices.Delete(p.queue, at, at+1)
	} else {
		p.handOver()
	}
	return ctx.Err()
}

// Yield releases the caller's worker, and waits for one again. If ctx ends first, it returns at once and overdraws the
// pool by one, so that the caller can stop. Either way, Release must follow.
func (p *Pool) Yield(ctx context.Context, deadline time.Time) {
	p.Release()
	if p.Acquire(ctx, deadline) == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free--
}

// TryAcquire takes a worker if one is free. If it does, Release must follow.
func (p *Pool) TryAcquire() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free <= 0 {
		return false
	}
	p.free--
	return true
}

// Release gives a worker back.
func (p *Pool) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handOver()
}

// Grow adds workers. If more is negative, it takes some away as they are released.
func (p *Pool) Grow(more int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free += min(more, 0)
	for range more {
		p.handOver()
	}
}

func (p *Pool) handOver() {
	if len(p.queue) == 0 || p.free < 0 {
		p.free++
		return
	}
	close(p.queue[0].served)
	p.queue = slices.Delete(p.queue, 0, 1)
}

// Busy reports whether Acquire would wait.
func (p *Pool) Busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free <= 0
}
