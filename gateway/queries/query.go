package queries

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"lakegate/gateway/audit"
	"lakegate/gateway/fault"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
)

// deliveredTTL is how long a result is kept after a stock client has read it to its end.
const deliveredTTL = 5 * time.Minute

// A Query is one statement and its result.
type Query struct {
	Spec
	// Beside the pages in folder lie their differences and, while the query runs, the rows that a reorderer holds.
	folder, differences, held *spool.Folder

	ttl    time.Duration
	cancel context.CancelCauseFunc
	// done is closed once the query has ended and nothing writes to its folder any more.
	done chan struct{}
	// memory is its estimated size in memory. Manager.mu guards it and hidden.
	memory int
	hidden bool

	mu      sync.Mutex
	status  Status
	changed chan struct{}
	used    time.Time
	// requested is the highest page that the client has asked for, or -1.
	requested int
	delivered bool
	// auditRecord is the record so far. It is dropped at the query's end.
	auditRecord audit.Record
}

// Status returns the query's current status.
func (q *Query) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.status
}

// update changes the query under its lock and wakes every Wait.
func (q *Query) update(change func(*Status)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change(&q.status)
	close(q.changed)
	q.changed = make(chan struct{})
}

// Wait returns the status once ready accepts it, the query has ended, the time is up, or ctx ends.
// ready runs under the query's lock.
func (q *Query) Wait(ctx context.Context, atMost time.Duration, ready func(*Status) bool) Status {
	ctx, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	for {
		q.mu.Lock()
		status, changed := q.status, q.changed
		stop := status.State.Ended() || ready(&status)
		q.mu.Unlock()
		if stop || ctx.Err() != nil {
			return status
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Expires returns when the query is deleted unless it is used again.
func (q *Query) Expires() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.delivered && q.API == TrinoAPI {
		return q.used.Add(min(q.ttl, deliveredTTL))
	}
	return q.used.Add(q.ttl)
}

// Touch counts as a use, which postpones the expiry.
func (q *Query) Touch() {
	q.mu.Lock()
	q.used = time.Now()
	q.mu.Unlock()
	q.folder.SetExpiry(q.Expires())
}

// MarkRequested notes that a stock client wants a page, and so has all the earlier ones.
func (q *Query) MarkRequested(page int) {
	q.update(func(s *Status) { q.requested = max(q.requested, min(page, len(s.Pages))) })
}

func (q *Query) lastRequested() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.requested
}

// MarkDelivered notes that the client has been sent the end of the result.
func (q *Query) MarkDelivered() {
	q.update(func(s *Status) { q.delivered = s.State.Ended() })
	q.Touch()
}

// evictable reports whether the result is kept only in case a stock client asks for a page again.
func (q *Query) evictable() (lastUse time.Time, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.used, q.delivered && q.API == TrinoAPI
}

// inUse reports whether the query runs, or its client seems to be in the middle of reading it.
func (q *Query) inUse() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.status.State.Ended() || (!q.delivered && time.Since(q.used) < 10*time.Second)
}

// Open opens a page that the status lists.
func (q *Query) Open(page int) (*os.File, error) {
	file, err := q.folder.Open(page)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Gone, "page %d is no longer in the gateway's spool: run the query again", page)
	}
	return file, err
}

// OpenDifference opens a difference that the status lists. It may have made room for pages since.
func (q *Query) OpenDifference(page int) (*os.File, error) {
	file, err := q.differences.Open(page)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Gone, "the difference of page %d is no longer in the gateway's spool: fetch the page", page)
	}
	return file, err
}

var errCancelled = fault.New(fault.Cancelled, "the query was cancelled")

// Cancel stops the query and frees its pages. A write that has finished stays finished, since it can't be undone.
func (q *Query) Cancel() {
	q.cancel(errCancelled)
	<-q.done
	if q.Kind == sqltext.Read {
		q.update(func(s *Status) {
			if s.State == Finished {
				s.State, s.Error, s.Pages = Cancelled, errCancelled, nil
			}
		})
		q.folder.DropPages()
	}
	q.MarkDelivered()
}
