package share

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	"lakegate/exporters/preflight"
	"lakegate/internal/iceberg/cut"
)

// firstWait is how long a request waits for a table's first advance after a start.
const firstWait = 20 * time.Second

// A listing is a version with its pieces, which stay until expires.
type listing struct {
	*version
	pieces  []*piece
	expires time.Time
}

// await waits briefly for the first advance after a start, so that a restarted server doesn't serve old rows needlessly.
func (t *table) await(ctx context.Context) {
	select {
	case <-t.tried:
	case <-ctx.Done():
	case <-time.After(firstWait):
	}
}

// list returns the version of a number, or the current one for 0.
func (t *table) list(number int64) (listing, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.listLocked(number)
}

func (t *table) listLocked(number int64) (listing, error) {
	l := listing{version: t.current(), expires: time.Now().Add(t.share.URLLifetime)}
	if errors.Is(t.problem, errCutGone) {
		return l, Errorf(http.StatusNotFound, "the cut %s, which %s shows, has expired or doesn't exist: tell the provider", t.share.Cut, t)
	}
	if t.dropped {
		return l, Errorf(http.StatusNotFound, "the table behind %s doesn't exist: tell the provider", t)
	}
	if number != 0 {
		l.version = t.numbered(number)
		if l.version == nil || l.trimmed() || t.stale(l.version, l.expires) {
			return l, Errorf(http.StatusBadRequest, "version %d of %s is no longer served: start the read again", number, t)
		}
	}
	if l.version == nil && t.problem == nil {
		return l, Errorf(http.StatusServiceUnavailable, "%s is being prepared: try again", t)
	}
	intact := l.version != nil && !t.stale(l.version, l.expires)
	if intact {
		l.pieces, intact = t.intact(l.version)
	}
	if !intact && t.loading() {
		return l, Errorf(http.StatusServiceUnavailable, "%s is still loading at the provider: try again later", t)
	}
	if !intact && errors.Is(t.problem, cut.ErrIncomplete) {
		return l, Errorf(http.StatusServiceUnavailable, "the provider has no complete cut of %s: its log has the cause", t)
	}
	if !intact {
		return l, Errorf(http.StatusServiceUnavailable, "%s can't be served at present: the provider's log has the cause", t)
	}
	return l, nil
}

// stale reports whether a URL could outlive its file. A source file may go when the grace has passed since the table last had it.
func (t *table) stale(v *version, expires time.Time) bool {
	return expires.After(v.Checked.Add(t.share.grace))
}

// lease is list for a caller that is about to sign URLs. The lease is on disk before any of them is sent.
func (t *table) lease(number int64) (listing, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, err := t.listLocked(number)
	if err != nil {
		return l, err
	}
	return l, t.extend(l.version, l.expires)
}

// keep saves a version from eviction, if the table has it.
func (t *table) keep(number int64, until time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if v := t.numbered(number); v != nil {
		return t.extend(v, until)
	}
	return nil
}

func (t *table) extend(v *version, until time.Time) error {
	v.leased = slices.MaxFunc([]time.Time{v.leased, until}, time.Time.Compare)
	return os.Chtimes(t.versionPath(v), time.Time{}, v.leased)
}

// loading reports whether the table waits for its first rows, or for those of its group.
func (t *table) loading() bool {
	return errors.Is(t.problem, preflight.ErrLoading) || errors.Is(t.problem, errNoCutYet)
}
