package txlog

import (
	"context"
	"sync"
	"time"

	"lakegate/internal/backoff"
)

const (
	// idleTime is how long a topic is followed after the last question.
	idleTime = 10 * time.Minute
	// checkInterval is how often a follower looks for new partitions.
	checkInterval = 10 * time.Second
	// mergeInterval spaces the listings that a topic with several partitions needs.
	mergeInterval = 25 * time.Millisecond
)

// tail is what one following of the topic has found. Recent.mu guards it.
type tail struct {
	// ready is closed once the follower has reached the topic's end, or has failed.
	ready  chan struct{}
	err    error
	failed time.Time

	topic  string
	looked generations[string, verdict]
	ends   generations[string, *End]
	// ends has every END that was sent after from. Its newer half began at turned, and the last new one was sent at newest.
	from, turned, newest time.Time
}

// follow returns the tail, and starts a follower if there is none.
func (r *Recent) follow() *tail {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = time.Now()
	if t := r.tail; t != nil && (t.err == nil || r.asked.Sub(t.failed) < retryTime) {
		return t
	}
	t := &tail{ready: make(chan struct{}), from: r.asked.Add(-5 * skew)}
	t.turned, r.tail = t.from, t
	r.logs.followers.Go(func() {
		ready := sync.OnceFunc(func() { close(t.ready) })
		defer ready()
		err := r.fill(r.logs.closed, t, ready)
		r.mu.Lock()
		defer r.mu.Unlock()
		t.err, t.failed = classify(t.topic, err), time.Now()
	})
	return t
}

// fill caches ENDs until it fails, or nobody asks any more.
func (r *Recent) fill(ctx context.Context, t *tail, ready func()) (err error) {
	if t.topic, _, err = r.logs.TopicOf(ctx, r.dataTopic); err != nil {
		return err
	}
	reader, err := r.logs.open(ctx, t.topic, start{since: t.from, thorough: true, repeats: true})
	if err != nil {
		return err
	}
	defer reader.Close()
	for err == nil && !r.retire() {
		err = r.fillUntil(ctx, t, reader, time.Now().Add(checkInterval), ready)
	}
	return err
}

func (r *Recent) fillUntil(ctx context.Context, t *tail, reader *Reader, until time.Time, ready func()) error {
	partitions, err := r.logs.cluster.Partitions(ctx, t.topic)
	if err == nil {
		err = reader.records.SetStopOffsets(ctx)
	}
	for err == nil && time.Now().Before(until) {
		if err := r.drain(ctx, t, reader); err != nil {
			return err
		}
		ready()
		_, err = reader.records.Wait(ctx, time.Until(until))
		// Partitions are merged only up to their listed ends.
		if err == nil && partitions > 1 && backoff.Sleep(ctx, mergeInterval) == nil {
			err = reader.records.SetStopOffsets(ctx)
		}
	}
	return err
}

func (r *Recent) drain(ctx context.Context, t *tail, reader *Reader) error {
	for {
		end, err := reader.fetched(ctx)
		if end == nil {
			return err
		}
		r.mu.Lock()
		t.add(end, r.limit)
		r.mu.Unlock()
	}
}

func (t *tail) add(end *End, limit int) {
	if len(end.Tables) == 0 && end.Restarted.IsZero() {
		return // no table has an event to ask about
	}
	if _, cached := t.ends.get(end.ID); cached && end.repeat {
		return
	}
	if t.ends.newer == nil && end.Sent.Before(t.from) { // Connect's clock is behind ours
		t.turned = end.Sent
	}
	if t.ends.put(end.ID, end, 1+len(end.Tables)/4, limit) {
		t.from, t.turned = t.turned, end.Sent
	}
	if !end.repeat && !end.Again {
		t.newest = end.Sent
	}
}

// retire gives up the tail if nobody has asked for a long time.
func (r *Recent) retire() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.asked) < idleTime {
		return false
	}
	r.tail = nil
	return true
}
