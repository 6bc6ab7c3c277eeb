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
	folder *spool.Folder
	ttl    time.Duration
	cancel context.CancelCauseFunc
	// done is closed once the query has ended and nothing writes to its folder any more.
	done chan struct{}
	// weight is its share of the memory for kept results. It and hidden belong to Manager.mu.
	weight int
	hidden bool

	mu      sync.Mutex
	status  Status
	changed chan struct{}
	used    time.Time
	// asked is the highest page that the client has asked for, or -1.
	asked     int
	delivered bool
	// begun is the audit record so far. It is dropped at the query's end.
	begun audit.Record
}

// Status returns how the query stands.
func (q *Query) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.status
}

// update changes the query under its lock and wakes those who wait.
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
	if q.delivered && q.API == Stock {
		return q.used.Add(min(q.ttl, deliveredTTL))
	}
	return q.used.Add(q.ttl)
}

// Touch counts as a use.
func (q *Query) Touch() {
	q.mu.Lock()
	q.used = time.Now()
	q.mu.Unlock()
	q.folder.SetExpiry(q.Expires())
}

// Ask notes that a stock client wants a page, and so has all the earlier ones.
func (q *Query) Ask(page int) {
	q.update(func(s *Status) { q.asked = max(q.asked, min(page, len(s.Pages))) })
}

func (q *Query) lastAsked() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.asked
}

// Delivered notes that the client has been sent the end of the result.
func (q *Query) Delivered() {
	q.update(func(s *Status) { q.delivered = s.State.Ended() })
	q.Touch()
}

// spent reports whether the result is kept only in case a stock client asks for a page again.
func (q *Query) spent() (lastUse time.Time, spent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.used, q.delivered && q.API == Stock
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
	q.Delivered()
}
