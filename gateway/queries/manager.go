// Package queries takes each result from Trino at LAN speed into the spool, and keeps it until it expires.
// Both APIs submit and read through it.
package queries

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"lakegate/gateway/access"
	"lakegate/gateway/audit"
	"lakegate/gateway/bases"
	"lakegate/gateway/clusters"
	"lakegate/gateway/encode"
	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
	"lakegate/gateway/trino"
	"lakegate/internal/backoff"
	"lakegate/internal/diskspace"
	"lakegate/internal/settings"
)

// ReadTokenPrefix begins the token that opens one query's result and nothing else.
const ReadTokenPrefix = "lgq_"

// Options are a Manager's dependencies and settings.
type Options struct {
	Spool    *spool.Spool
	Bases    *bases.Store
	Clusters *clusters.Pool
	Queue    *limits.Queue
	Audit    *audit.Log
	// Observe is told of each record that goes to Audit.
	Observe func(audit.Record)
	NewID   func() string
	// TTL is how long a query is kept after its last use.
	TTL time.Duration
	// PageBytes is the most of Trino's JSON that goes into one page.
	PageBytes settings.Bytes
}

// A Manager holds the gateway's queries.
type Manager struct {
	Options
	fullWarning rate.Sometimes

	mu    sync.Mutex
	byID  map[string]*Query
	byKey map[userKey]*Query
	// usedKeys are the idempotency keys of deleted writes, with the time until which a late copy of the request is refused.
	usedKeys        map[userKey]time.Time
	memoryByAccount map[string]int
	memory          int
	draining        bool
}

type userKey struct{ user, key string }

// Open returns a manager with the results that an earlier process left in the spool.
func Open(options Options) (*Manager, error) {
	m := &Manager{Options: options, byID: map[string]*Query{}, byKey: map[userKey]*Query{}, usedKeys: map[userKey]time.Time{}, memoryByAccount: map[string]int{}}
	m.fullWarning.Interval = time.Minute
	return m, m.restore()
}

func (m *Manager) newQuery(spec Spec, status Status) *Query {
	folder := m.Spool.Folder(spec.ID, spec.Caller.Account, spec.Caller.Limits.SpoolBytes)
	return &Query{
		Spec: spec, folder: folder, differences: folder.Beside("difference-"), held: folder.Scratch("held-"), ttl: m.TTL,
		cancel: func(error) {}, done: make(chan struct{}), status: status, changed: make(chan struct{}), used: time.Now(), requested: -1,
	}
}

// Submit starts a query, or returns the one that has the request's idempotency key.
func (m *Manager) Submit(ctx context.Context, request Request) (*Query, error) {
	if q, err := m.ByIdempotencyKey(request); q != nil || err != nil {
		return q, err
	}
	kind, prepared := sqltext.Classify(request.SQL, trino.List(request.Header, trino.HeaderPrepared))
	record := audit.Record{
		Time: time.Now().UTC(), User: request.Caller.User, Account: request.Caller.Account, Address: request.Address,
		API: string(request.API), SQL: sqltext.Truncate(request.SQL, audit.MaxSQL), Prepared: sqltext.Truncate(prepared, audit.MaxSQL),
	}
	q, err := m.admit(ctx, request, kind, record)
	if err != nil {
		refusal := fault.From(err)
		record.Outcome, record.Error = audit.Refused, string(refusal.Code)
		record.SQL, record.Prepared = sqltext.Truncate(request.SQL, audit.MaxRefusedSQL), sqltext.Truncate(prepared, audit.MaxRefusedSQL)
		m.record(record)
		return nil, refusal
	}
	return q, nil
}

func (m *Manager) record(record audit.Record) {
	m.Audit.Write(record)
	m.Observe(record)
}

// checkAudit refuses a query whose record might not be kept.
func (m *Manager) checkAudit() error {
	err := m.Audit.Ready()
	if diskspace.IsFull(err) {
		return m.spoolFull(&spool.FullError{Disk: true})
	} else if err != nil {
		return fault.New(fault.Unavailable, "the gateway can't write its audit log, and runs nothing until it can: its own log has the cause")
	}
	return nil
}

func (m *Manager) admit(ctx context.Context, request Request, kind sqltext.Kind, record audit.Record) (*Query, error) {
	caller := request.Caller
	if err := authorize(request, kind); err != nil {
		return nil, err
	}
	route, err := m.Clusters.Route(caller.Group, request.Header)
	if err == nil {
		err = route.Check(ctx)
	}
	if err == nil {
		err = m.makeRoom(caller)
	}
	if err == nil {
		err = m.checkAudit()
	}
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if q, err := m.byIdempotencyKey(request); q != nil || err != nil {
		return q, err
	}
	if m.draining {
		return nil, fault.New(fault.Unavailable, "the gateway is stopping: try again")
	}
	ticket, err := m.Queue.Join(caller.Account, caller.Limits)
	if err != nil {
		return nil, err
	}
	q := m.newQuery(Spec{
		ID: m.NewID(), Caller: caller, API: request.API, Format: request.Format, Kind: kind, Bound: request.Bound != "",
		Key: request.Key, Fingerprint: request.Fingerprint, ReadToken: ReadTokenPrefix + rand.Text(),
		Segments: slices.Contains(trino.List(request.Header, trino.HeaderEncoding), string(encode.Segment)),
	}, Status{State: Queued})
	select {
	case <-ticket.Granted:
		q.status.State = Running
	default:
	}
	var lifetime context.Context
	lifetime, q.cancel = context.WithCancelCause(context.Background())
	record.ID = q.ID
	q.auditRecord = record
	m.register(q)
	go (&run{manager: m, query: q, request: request, route: route, ticket: ticket, record: record}).run(lifetime)
	return q, nil
}

func (m *Manager) register(q *Query) {
	m.byID[q.ID] = q
	if q.Key != "" {
		m.byKey[userKey{q.Caller.User, q.Key}] = q
	}
}

// ByIdempotencyKey returns the query that the request's idempotency key has already started here, or nil.
func (m *Manager) ByIdempotencyKey(request Request) (*Query, error) {
	m.mu.Lock()
	q, err := m.byIdempotencyKey(request)
	m.mu.Unlock()
	if q != nil {
		q.Touch()
	}
	return q, err
}

func (m *Manager) byIdempotencyKey(request Request) (*Query, error) {
	key := userKey{request.Caller.User, request.Key}
	q := m.byKey[key]
	if !m.isLive(q) {
		q = nil
	}
	if _, used := m.usedKeys[key]; used {
		return nil, fault.New(fault.Conflict, "the statement with this Idempotency-Key was taken already, and its result deleted: it is not run again")
	}
	if q != nil && q.Fingerprint != request.Fingerprint {
		return nil, fault.New(fault.Conflict, "this Idempotency-Key was used for another request: give each query its own")
	}
	return q, nil
}

// Another user's query gets the same answer as none, so that its existence stays private.
var errNoQuery = fault.New(fault.NotFound, "no such query: it has expired or been deleted, or it is another user's")

func (m *Manager) live(id string) *Query {
	m.mu.Lock()
	defer m.mu.Unlock()
	if q := m.byID[id]; m.isLive(q) {
		return q
	}
	return nil
}

// Get returns one of the caller's queries, which counts as a use of it.
func (m *Manager) Get(caller access.Caller, api API, id string) (*Query, error) {
	q := m.live(id)
	if q == nil || q.API != api || !caller.Owns(q.Caller) {
		return nil, errNoQuery
	}
	q.Touch()
	return q, nil
}

// Find is Get for a stock client, which may know its query by Trino's id.
func (m *Manager) Find(caller access.Caller, id string) (*Query, error) {
	for _, q := range m.all() {
		if status := q.Status(); q.API == TrinoAPI && (status.TrinoID == id || status.FirstTrinoID == id) {
			return m.Get(caller, TrinoAPI, q.ID)
		}
	}
	return m.Get(caller, TrinoAPI, id)
}

// ByReadToken returns the creator of the query that a read token opens.
func (m *Manager) ByReadToken(id, readToken string) (access.Caller, error) {
	q := m.live(id)
	if q == nil || subtle.ConstantTimeCompare([]byte(readToken), []byte(q.ReadToken)) != 1 {
		return access.Caller{}, errNoQuery
	}
	return q.Caller, nil
}

func (m *Manager) all() []*Query {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.byID))
}

// Drain refuses new queries, and waits until none is in use or ctx ends. Then it interrupts those that still run.
func (m *Manager) Drain(ctx context.Context) {
	m.mu.Lock()
	m.draining = true
	m.mu.Unlock()
	for slices.ContainsFunc(m.all(), (*Query).inUse) {
		if backoff.Sleep(ctx, 50*time.Millisecond) != nil {
			break
		}
	}
	remaining := m.all()
	for _, q := range remaining {
		q.cancel(errInterrupted)
	}
	for _, q := range remaining {
		<-q.done
	}
	_ = m.Audit.Ready() // an unwritten record is in the process's log, and a query's is also pending on disk
}

// Draining reports whether Drain has been called.
func (m *Manager) Draining() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.draining
}

var errInterrupted = fault.New(fault.Interrupted, "the gateway stopped before the query had ended")
