package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"lakegate/bridge/bronze"
)

// feed passes bronze's latest state from its consumer to one builder. It never blocks the consumer.
type feed struct {
	changed chan struct{}
	// caughtUp is closed, by markCaughtUp, when bronze first reaches the end of its topic.
	caughtUp     chan struct{}
	markCaughtUp func()
	// loading is set while the builder applies a bulk load. Bronze's compaction waits for that, or the two would add up in memory.
	loading atomic.Bool

	mu  sync.Mutex
	log *bronze.Log
	// oldest is the source time of the first change that hasn't been taken.
	oldest time.Time
}

func newFeed() *feed {
	caughtUp := make(chan struct{})
	return &feed{changed: make(chan struct{}, 1), caughtUp: caughtUp, markCaughtUp: sync.OnceFunc(func() { close(caughtUp) })}
}

// put replaces the log, and wakes the builder unless the log has only been compacted.
func (f *feed) put(log *bronze.Log, oldest time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	same := sameEvents(f.log, log)
	f.log = log
	if f.oldest.IsZero() {
		f.oldest = oldest
	}
	if !same {
		f.wake()
	}
}

// sameEvents reports whether two states of a bronze, which may be nil, differ only in their files.
func sameEvents(a, b *bronze.Log) bool {
	return a == b || a != nil && b != nil && a.Seq == b.Seq && a.Schema == b.Schema && a.Evidence.Revision == b.Evidence.Revision
}

// wake ends the builder's wait, or its next one.
func (f *feed) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// take returns the latest log, or nil if there has been none, and the source time of the first change since the last call.
func (f *feed) take() (log *bronze.Log, oldest time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	oldest, f.oldest = f.oldest, time.Time{}
	select {
	case <-f.changed:
	default:
	}
	return f.log, oldest
}

// wait reports whether the log has changed before the timeout.
func (f *feed) wait(ctx context.Context, timeout time.Duration) (bool, error) {
	select {
	case <-f.changed:
		return true, nil
	case <-time.After(timeout):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
