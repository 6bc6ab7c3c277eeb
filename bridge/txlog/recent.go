package txlog

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// recentEnds bounds each half of a connector's cache. An END weighs 1, and 1 more for every four tables.
	recentEnds = 25_000
	// skew is how far the timestamps of two topics may disagree, as they do if brokers set them.
	skew = 2 * time.Second
	// retryTime is how long a failure, or an unavailable topic, is taken to last.
	retryTime = 2 * time.Second
)

// Status is what is known of a transaction's END.
type Status uint8

// The statuses.
const (
	// Pending means that the END hasn't come yet.
	Pending Status = iota
	Found
	// Missing means that it won't come: later transactions have ended.
	Missing
	// Unavailable means that there is no topic to ask.
	Unavailable
)

func (s Status) String() string { return [...]string{"pending", "found", "missing", "unavailable"}[s] }

// Recent answers questions about single transactions of one connector. It is safe for concurrent use.
//
// For as long as it is asked, a goroutine follows the topic's end, and caches the ENDs. Older ones are looked up by time.
type Recent struct {
	logs      *Logs
	dataTopic string
	limit     int

	mu sync.Mutex
	// tail is nil before the first question, and after a long time without one.
	tail  *tail
	asked time.Time
}

// Find looks for a transaction's END. sent is the Kafka timestamp of the latest of its events that the caller has.
// It never waits for an END to come, and does no I/O for a recent one.
func (r *Recent) Find(ctx context.Context, id string, sent time.Time) (*End, Status, error) {
	end, status, err := r.find(ctx, id, sent)
	if errors.Is(err, ErrUnavailable) {
		return nil, Unavailable, nil
	}
	return end, status, err
}

func (r *Recent) find(ctx context.Context, id string, sent time.Time) (*End, Status, error) {
	t := r.follow()
	select {
	case <-t.ready:
	case <-ctx.Done():
		return nil, Pending, ctx.Err()
	}
	v, sure, err := r.cached(t, id, sent)
	if sure || err != nil {
		return v.end, v.status, err
	}
	if v, err = r.logs.lookUp(ctx, t.topic, id, sent); err != nil {
		return nil, Pending, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.looked.put(id, v, 1, maxVerdicts)
	return v.end, v.status, nil
}

// cached answers from memory, and reports whether that is enough.
func (r *Recent) cached(t *tail, id string, sent time.Time) (v verdict, sure bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.err != nil {
		return verdict{}, false, t.err
	}
	if end, found := t.ends.get(id); found {
		return verdict{end: end, status: Found}, true, nil
	}
	passed := t.newest.After(sent.Add(skew))
	v, looked := t.looked.get(id)
	switch {
	case !looked || v.status != Pending && sent.After(v.sent):
		return verdict{}, !passed && sent.Add(-skew).After(t.from), nil
	case v.status != Pending:
		return v, true, nil
	}
	// What came after the lookup is in the cache. Only a lookup can tell whether later ENDs mean that this one is missing.
	return v, !passed || time.Since(v.at) < retryTime, nil
}
