package share

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A point names a version by its number or by a time. The zero point names none.
type point struct {
	number *int64
	time   *time.Time
}

func (p point) given() bool { return p.number != nil || p.time != nil }

// history returns the versions from which the current one follows without a gap, oldest first. The caller holds the lock.
func (t *table) history() (chain []*version) {
	current := t.current()
	if current == nil || !t.share.ChangeFeed {
		return nil
	}
	wanted := current.Number
	for _, v := range slices.Backward(t.versions) {
		if v.Number != wanted {
			continue
		}
		if v.Feed == nil || t.group != nil && !t.group.wants(v.Cut) {
			break
		}
		chain, wanted = append(chain, v), v.Feed.Previous
		if v.Feed.Reshaped {
			break
		}
	}
	slices.Reverse(chain)
	return chain
}

// servedHistory is history for a request, which fails if the table isn't served. It is never empty.
func (t *table) servedHistory() ([]*version, error) {
	if _, err := t.listLocked(0); err != nil {
		return nil, err
	}
	chain := t.history()
	if len(chain) == 0 {
		return nil, Errorf(http.StatusServiceUnavailable, "the change feed of %s is being prepared: try again", t)
	}
	// What stays only for its URLs gets no new ones, or a client that always asks from one version would keep all of it for good.
	for now := time.Now(); t.outlived(chain, now); {
		chain = chain[1:]
	}
	return chain, nil
}

// upTo returns the versions at or before a point. One after the latest version is refused, since it may yet come to be.
func (t *table) upTo(chain []*version, end point) ([]*version, error) {
	if latest := chain[len(chain)-1].Number; end.number != nil && *end.number > latest {
		return nil, Errorf(http.StatusBadRequest, "%s has no version %d: its latest is %d", t, *end.number, latest)
	}
	return slices.DeleteFunc(slices.Clone(chain), func(v *version) bool {
		return end.number != nil && v.Number > *end.number || end.time != nil && v.Feed.Time > end.time.UnixMilli()
	}), nil
}

// versionAt finds the number of the version that time travel to a point reads.
func (t *table) versionAt(at point) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	chain, err := t.servedHistory()
	if err != nil {
		return 0, err
	}
	earlier, err := t.upTo(chain, at)
	if err != nil {
		return 0, err
	}
	if len(earlier) > 0 {
		if v := earlier[len(earlier)-1]; t.whole(v) && (at.number == nil || v.Number == *at.number) {
			return v.Number, nil
		}
	}
	oldest := chain[len(chain)-1]
	if at := slices.IndexFunc(chain, t.whole); at >= 0 {
		oldest = chain[at]
	}
	return 0, Errorf(http.StatusBadRequest, "%s doesn't keep that version: its oldest is %s", t, oldest.describe())
}

// whole reports whether all of a version's rows can still be served.
func (t *table) whole(v *version) bool {
	_, intact := t.intact(v)
	return intact && !t.stale(v, time.Now().Add(t.share.URLLifetime))
}

func (v *version) describe() string {
	return strconv.FormatInt(v.Number, 10) + ", of " + time.UnixMilli(v.Feed.Time).UTC().Format("2006-01-02T15:04:05.000Z")
}

// hasChanges reports whether a version's changes can still be served.
func (t *table) hasChanges(v *version) bool {
	if v.Feed.Previous == 0 {
		return t.whole(v)
	}
	_, intact := t.intactPieces(slices.Concat(v.Feed.Removed, v.Feed.Added))
	return intact
}

// from returns the versions at or after a point, or an error unless the changes of every one that there has been are kept.
func (t *table) from(chain []*version, start point) ([]*version, error) {
	first, latest := len(chain), chain[len(chain)-1]
	for first > 0 && t.hasChanges(chain[first-1]) {
		first--
	}
	// lostNumber and lostTime are the last of which nothing is known.
	lostNumber, lostTime := latest.Number, latest.Feed.Time
	if first < len(chain) {
		v := chain[first]
		lostNumber, lostTime = v.Feed.Previous, v.Feed.PreviousTime
		if lostNumber == 0 {
			lostNumber, lostTime = v.Number-1, v.Feed.Time-1
		}
	}
	if start.number != nil && *start.number <= lostNumber || start.time != nil && start.time.UnixMilli() <= lostTime {
		return nil, Errorf(http.StatusBadRequest, "%s keeps no changes from before version %d: start there if you have all before it. "+
			"Otherwise read version %d whole, and go on from the next", t, lostNumber+1, latest.Number)
	}
	at := slices.IndexFunc(chain, func(v *version) bool {
		return start.number != nil && v.Number >= *start.number || start.time != nil && v.Feed.Time >= start.time.UnixMilli()
	})
	if at < 0 {
		return nil, Errorf(http.StatusBadRequest, "%s has no version at or after that start: its latest is %s", t, latest.describe())
	}
	return chain[at:], nil
}

// firstSince finds the number of the first version at or after a point.
func (t *table) firstSince(start point) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	chain, err := t.servedHistory()
	if err == nil {
		chain, err = t.from(chain, start)
	}
	if err != nil {
		return 0, err
	}
	return chain[0].Number, nil
}

// A change is a piece with some of one version's changed rows.
type change struct {
	*piece
	version *version
	// removed is set for deletes and preimages.
	removed bool
}

// A changeRange is the changes of some versions, in order. Its listing is of the last of them, without pieces.
type changeRange struct {
	listing
	first   int64
	changes []change
}

// leaseChanges keeps the first version of a range until the URLs expire, and so all that follow it.
func (t *table) leaseChanges(start, end point) (r changeRange, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	chain, err := t.servedHistory()
	if err == nil {
		chain, err = t.from(chain, start)
	}
	if err == nil {
		chain, err = t.upTo(chain, end)
	}
	if err != nil {
		return r, err
	}
	if len(chain) == 0 {
		return r, Errorf(http.StatusBadRequest, "%s has no version between that start and end: give a later end", t)
	}
	r.first, r.listing = chain[0].Number, listing{version: chain[len(chain)-1], expires: time.Now().Add(t.share.URLLifetime)}
	for _, v := range chain {
		added := v.Feed.Added
		if v.Feed.Previous == 0 {
			added = v.Pieces
		}
		for i, id := range slices.Concat(v.Feed.Removed, added) {
			r.changes = append(r.changes, change{t.pieces[id], v, i < len(v.Feed.Removed)})
		}
	}
	return r, t.extend(chain[0], r.expires)
}
