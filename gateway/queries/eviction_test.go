package queries

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/gateway/access"
	"lakegate/gateway/audit"
	"lakegate/gateway/bases"
	"lakegate/gateway/fault"
	"lakegate/gateway/limits"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
)

// A spool holds six pages, of which an account may have four.
const (
	testPageBytes = 1 << 10
	testQuota     = 4 * testPageBytes
	testSpool     = 6 * testPageBytes
)

func openManager(t *testing.T, dir string) *Manager {
	store, err := spool.Open(dir+"/spool", testSpool)
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	log, err := audit.Open(dir+"/audit", 1, 0)
	require.NoError(t, err)
	remembered, err := bases.Open(t.TempDir(), 0)
	require.NoError(t, err)
	m, err := Open(Options{Spool: store, Bases: remembered, Audit: log, Observe: func(audit.Record) {}, TTL: time.Hour})
	require.NoError(t, err)
	return m
}

func user(name string) access.Caller {
	return access.Caller{Grant: access.Grant{User: name, Limits: limits.Set{SpoolBytes: testQuota}}, Account: name}
}

// addResult stores a finished query, as a run would have.
func addResult(t *testing.T, m *Manager, spec Spec, pages int) *Query {
	q := m.newQuery(spec, Status{State: Finished})
	for range pages {
		q.status.add(Page{Rows: 1, Bytes: testPageBytes})
	}
	size, err := q.save(q.status)
	require.NoError(t, err)
	for n := range pages {
		require.NoError(t, q.folder.Put(n, make([]byte, testPageBytes), 1))
	}
	close(q.done)
	m.register(q)
	m.chargeMemory(q, size)
	return q
}

func storedIDs(m *Manager) []string { return slices.Sorted(maps.Keys(m.byID)) }

func TestEvictionTakesTheLeastRecentlyUsedDeliveredResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := openManager(t, t.TempDir())
		var results []*Query
		for _, id := range []string{"first", "second", "third"} {
			results = append(results, addResult(t, m, Spec{ID: id, Caller: user("ana"), API: TrinoAPI}, 2-min(len(results), 1)))
			results[len(results)-1].MarkDelivered()
			time.Sleep(time.Second)
		}
		results[0].Touch()
		require.NoError(t, m.makeRoom(user("ana")))
		require.Equal(t, []string{"first", "third"}, storedIDs(m))
	})
}

func TestAnAccountsOwnQuotaEvictsOnlyItsOwnResults(t *testing.T) {
	m := openManager(t, t.TempDir())
	addResult(t, m, Spec{ID: "bobs", Caller: user("bob"), API: TrinoAPI}, 2).MarkDelivered()
	addResult(t, m, Spec{ID: "anas", Caller: user("ana"), API: PagedAPI}, 4).MarkDelivered()
	require.True(t, fault.Is(m.makeRoom(user("ana")), fault.SpoolFull))
	require.Equal(t, []string{"anas", "bobs"}, storedIDs(m))

	require.NoError(t, m.makeRoom(user("cy")), "the whole spool's limit evicts from any account")
	require.Equal(t, []string{"anas"}, storedIDs(m), "a paged result is kept until its client deletes it")
}

func TestEvictionNeverTakesAPageThatIsUnread(t *testing.T) {
	m := openManager(t, t.TempDir())
	q := addResult(t, m, Spec{ID: "q", Caller: user("ana"), API: TrinoAPI}, 4)
	q.MarkRequested(0)
	require.True(t, fault.Is(m.makeRoom(user("ana")), fault.SpoolFull))

	q.MarkRequested(2)
	require.NoError(t, m.makeRoom(user("ana")))
	_, err := q.Open(1)
	require.True(t, fault.Is(err, fault.Gone), err)
	page, err := q.Open(2)
	require.NoError(t, err, "the requested page may have to be sent again")
	require.NoError(t, page.Close())
}

func TestRepeatsTakeNoRoomFromPages(t *testing.T) {
	m, page := openManager(t, t.TempDir()), make([]byte, testPageBytes)
	other := addResult(t, m, Spec{ID: "other", Caller: user("ana"), API: PagedAPI}, 0)
	q := addResult(t, m, Spec{ID: "q", Caller: user("ana"), API: PagedAPI}, 0)
	require.NoError(t, other.differences.Put(0, page, optionalShare))
	require.NoError(t, q.held.Put(0, page, optionalShare))
	require.ErrorAs(t, q.held.Put(1, page, optionalShare), new(*spool.FullError))

	p := newPager(m, q, Request{})
	for ; p.index < testQuota/testPageBytes; p.index++ {
		require.NoError(t, p.put(t.Context(), page))
	}
	require.ErrorAs(t, p.put(t.Context(), page), new(*spool.FullError))
	_, err := other.OpenDifference(0)
	require.True(t, fault.Is(err, fault.Gone), err)
	m.Delete(q)
	require.Zero(t, m.Spool.Used())
}

func TestAResultExpiresAfterItsLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := openManager(t, t.TempDir())
		addResult(t, m, Spec{ID: "delivered", Caller: user("ana"), API: TrinoAPI}, 1).MarkDelivered()
		addResult(t, m, Spec{ID: "used", Caller: user("ana"), API: PagedAPI}, 1)
		addResult(t, m, Spec{ID: "unused", Caller: user("ana"), API: PagedAPI}, 1)
		runFor := func(d time.Duration) []string {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			m.RemoveExpired(ctx)
			return storedIDs(m)
		}
		require.Equal(t, []string{"unused", "used"}, runFor(deliveredTTL+time.Minute))
		_, err := m.Get(user("ana"), PagedAPI, "used")
		require.NoError(t, err)
		require.Equal(t, []string{"used"}, runFor(m.TTL-time.Minute))
		require.Empty(t, runFor(2*time.Minute))
		require.Zero(t, m.Spool.Used())
		require.Zero(t, m.memory)
	})
}

func TestADeletedWritesKeyIsRefusedAndAReadsIsFree(t *testing.T) {
	m := openManager(t, t.TempDir())
	for key, kind := range map[string]sqltext.Kind{"read": sqltext.Read, "write": sqltext.Write} {
		q := addResult(t, m, Spec{ID: key, Caller: user("ana"), API: PagedAPI, Kind: kind, Key: key}, 0)
		repeat := Request{Caller: user("ana"), Key: key}
		found, err := m.ByIdempotencyKey(repeat)
		require.NoError(t, err)
		require.Same(t, q, found)

		m.Delete(q)
		found, err = m.ByIdempotencyKey(repeat)
		require.Nil(t, found)
		require.Equal(t, kind == sqltext.Write, fault.Is(err, fault.Conflict), key)
	}
}

func TestARestartAcceptsMissingPagesOnlyIfTheyWereEvictable(t *testing.T) {
	dir := t.TempDir()
	m := openManager(t, dir)
	for _, api := range []API{TrinoAPI, PagedAPI} {
		addResult(t, m, Spec{ID: string(api), Caller: user("ana"), API: api}, 2).folder.DropBefore(1)
	}
	require.NoError(t, m.Spool.Close())

	m = openManager(t, dir)
	require.Equal(t, Finished, m.byID[string(TrinoAPI)].Status().State)
	require.Equal(t, fault.Interrupted, m.byID[string(PagedAPI)].Status().Error.Code)
	require.EqualValues(t, testPageBytes, m.Spool.Used())
}
