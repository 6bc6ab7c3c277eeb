//go:build integration

package books

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lakegate/internal/backoff"
	"lakegate/internal/dev/site"
)

// A reader is one way to read the books while they change.
type reader struct {
	name string
	// pause is the time between two reads.
	pause time.Duration
	// read returns rows for statesOf. It may fail, as while lakegate is down.
	read func(context.Context) (site.Rows, error)
	// loads says that it shows a first snapshot as it arrives, so its reads count only once one has been right.
	loads bool

	mu sync.Mutex
	// first and last are the numbers of the states that the latest right read may be of.
	first, last          int
	reads, states, fails int
	failure              error
	wrong                []error
}

// watch checks every read until ctx ends.
func (r *reader) watch(ctx context.Context, l *ledger) {
	for {
		r.readOnce(ctx, l)
		if backoff.Sleep(ctx, r.pause) != nil {
			return
		}
	}
}

func (r *reader) readOnce(ctx context.Context, l *ledger) {
	rows, readErr := r.read(ctx)
	states, err := statesOf(rows)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := errors.Join(readErr, err); err != nil {
		if ctx.Err() == nil {
			r.fails, r.failure = r.fails+1, err
		}
		return
	}
	for _, s := range states {
		first, last, err := l.find(s, r.first)
		if err != nil && r.loads && r.states == 0 {
			continue
		}
		r.reads++
		if err != nil {
			r.wrong = append(r.wrong, err)
			continue
		}
		if r.states == 0 || first > r.first {
			r.states++
		}
		r.first, r.last = first, last
	}
}

// reached returns nil once the reader has read a state, or a later one.
func (r *reader) reached(number int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states == 0 || r.last < number {
		return errors.Join(fmt.Errorf("%s is at state %d, not yet at %d", r.name, r.last, number), r.failure)
	}
	return nil
}

// found returns the first wrong read of a kind, or of any kind for nil.
func (r *reader) found(kind error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.wrong, func(err error) bool { return kind == nil || errors.Is(err, kind) })
	if i < 0 {
		return nil
	}
	return fmt.Errorf("%s: %d of %d reads are wrong; one is %w", r.name, len(r.wrong), r.reads, r.wrong[i])
}

func (r *reader) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	line := fmt.Sprintf("%-34s %4d reads of %3d states, %d wrong", r.name, r.reads, r.states, len(r.wrong))
	if r.fails > 0 {
		line += fmt.Sprintf("; %d failed, the last with %.150q", r.fails, r.failure)
	}
	return line
}
