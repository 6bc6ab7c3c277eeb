package queries

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"lakegate/gateway/access"
	"lakegate/gateway/fault"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
)

// A stored result also takes memory, which is estimated as its manifest's size plus baseMemory.
const (
	baseMemory       = 1 << 10
	maxAccountMemory = 32 << 20
	maxMemory        = 128 << 20
)

// usedKeyTTL is how long a deleted write's idempotency key is refused. A stalled link can deliver
// the original request long after its retry has been answered.
const usedKeyTTL = 30 * time.Minute

// Delete cancels a query and deletes its result. The query stays listed until its room is free, so that evict waits for that.
func (m *Manager) Delete(q *Query) {
	m.mu.Lock()
	m.hide(q)
	m.mu.Unlock()
	q.cancel(errCancelled)
	<-q.done
	err := q.folder.Remove()
	m.mu.Lock()
	present := m.byID[q.ID] == q
	if present {
		delete(m.byID, q.ID)
		m.memoryByAccount[q.Caller.Account] -= q.memory
		m.memory -= q.memory
	}
	m.mu.Unlock()
	if err != nil && present {
		slog.Error("gateway: can't delete a result from the spool", "error", err)
	}
}

// hide makes a query unreachable for clients, so that no later Touch can revive it. The caller holds m.mu.
func (m *Manager) hide(q *Query) {
	q.hidden = true
	if key := (userKey{q.Caller.User, q.Key}); m.byKey[key] == q {
		delete(m.byKey, key)
		if q.Kind != sqltext.Read {
			m.usedKeys[key] = time.Now().Add(usedKeyTTL)
		}
	}
}

// isLive reports whether a query, which may be nil, is neither deleted nor expired. It hides an expired one. The caller holds m.mu.
func (m *Manager) isLive(q *Query) bool {
	if q != nil && !time.Now().Before(q.Expires()) {
		m.hide(q)
	}
	return q != nil && !q.hidden
}

func (m *Manager) chargeMemory(q *Query, manifestBytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	q.memory = baseMemory + manifestBytes
	m.memoryByAccount[q.Caller.Account] += q.memory
	m.memory += q.memory
}

// RemoveExpired deletes expired queries, running ones included, and writes buffered audit records, until ctx ends.
func (m *Manager) RemoveExpired(ctx context.Context) {
	ticker := time.NewTicker(min(m.TTL/4, 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			m.mu.Lock()
			maps.DeleteFunc(m.usedKeys, func(_ userKey, until time.Time) bool { return now.After(until) })
			m.mu.Unlock()
			for _, q := range m.all() {
				if m.live(q.ID) == nil {
					m.Delete(q)
				}
			}
			m.Bases.RemoveExpired(now)
			_ = m.Audit.Ready() // a failure is reported to the next query
		}
	}
}

// makeRoom evicts until one more query fits, or returns a spool_full error.
func (m *Manager) makeRoom(caller access.Caller) error {
	for {
		err := m.checkRoom(caller)
		full, ok := errors.AsType[*spool.FullError](err)
		if !ok {
			return err
		}
		if !m.evict(caller.Account, full) {
			return m.spoolFull(full)
		}
	}
}

// spoolFull makes the client's error for a full spool. Unless a token's own quota is the cause, it also logs a warning.
func (m *Manager) spoolFull(full *spool.FullError) *fault.Error {
	if !full.Account {
		m.fullWarning.Do(func() {
			slog.Warn("gateway: queries fail because the spool is full: raise gateway.spool.max_bytes, or free its disk",
				"disk_full", full.Disk, "used_bytes", m.Spool.Used(), "max_bytes", int64(m.Spool.Max()))
		})
	}
	return &fault.Error{Code: fault.SpoolFull, Message: full.Error(), Retryable: !full.TooLarge}
}

func (m *Manager) checkRoom(caller access.Caller) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if own := m.memoryByAccount[caller.Account] > maxAccountMemory; own || m.memory > maxMemory {
		return &spool.FullError{Account: own, Quota: caller.Limits.SpoolBytes}
	}
	return m.Spool.CheckRoom(caller.Account, caller.Limits.SpoolBytes)
}

// evict frees some of what stock clients have already read: the least recently used of their fully delivered
// results, or else the pages before the one that each has requested. It never removes what a client has yet to read.
// Next go a result's differences, whose client then fetches the pages, and on a full disk the bases.
func (m *Manager) evict(account string, full *spool.FullError) (freed bool) {
	type delivered struct {
		query   *Query
		lastUse time.Time
	}
	var finished []delivered
	candidates := slices.DeleteFunc(m.all(), func(q *Query) bool { return full.Account && q.Caller.Account != account })
	for _, q := range candidates {
		if lastUse, ok := q.evictable(); ok {
			finished = append(finished, delivered{q, lastUse})
		}
	}
	if len(finished) > 0 {
		slices.SortFunc(finished, func(a, b delivered) int { return a.lastUse.Compare(b.lastUse) })
		for _, oldest := range finished[:1+len(finished)/10] {
			m.Delete(oldest.query)
		}
		return true
	}
	for _, q := range candidates {
		if q.API == TrinoAPI {
			freed = q.folder.DropBefore(q.lastRequested()) || freed
		}
	}
	for _, q := range candidates {
		freed = freed || q.differences.DropBefore(math.MaxInt)
	}
	return freed || (full.Disk && m.Bases.Evict())
}
