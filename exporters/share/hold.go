package share

import (
	"maps"
	"time"
)

// A client asks for one table at a time, and its requests don't say which of them belong together. So a token that names
// no version is held on one cut while it reads.

type holder struct{ account, credential string }

func holderOf(r Recipient) holder { return holder{r.Account, r.Credential} }

// A hold is the cut that a token is reading.
type hold struct {
	number      int64
	since, used time.Time
	// round has the tables that it has queried since it last asked for one a second time.
	round map[*table]bool
}

// holdFor returns the hold under which a token's query of a table would run. A token moves to the newest cut after a
// silence, or when it begins another round.
func (g *group) holdFor(to Recipient, t *table, now time.Time) *hold {
	h := g.holds[holderOf(to)]
	if h == nil || g.silent(h, now) || h.round[t] && now.Sub(h.since) >= g.share.Every {
		return &hold{number: g.served.Load(), since: now, round: map[*table]bool{}}
	}
	return h
}

func (g *group) silent(h *hold, now time.Time) bool { return now.Sub(h.used) > g.share.Hold }

func (g *group) dropSilentHolds(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.holds, func(_ holder, h *hold) bool { return g.silent(h, now) })
}

// touch counts a download as a part of the token's read.
func (g *group) touch(to Recipient) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.holds[holderOf(to)]; h != nil {
		h.used = time.Now()
	}
}

// list returns a table's version of a number, or for 0 the one that the token's next query would get. The cut stays long
// enough for the token to ask for it by its number.
func (g *group) list(to Recipient, t *table, number int64) (listing, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if number == 0 {
		number = g.holdFor(to, t, time.Now()).number
	}
	l, err := g.listLocked(to, t, number)
	if err != nil {
		return l, err
	}
	return l, g.keep(l.Number, time.Now().Add(g.share.Hold))
}

// lease is list for a query. The whole cut stays while the URLs work, since the token's other tables are yet to be asked for.
func (g *group) lease(to Recipient, t *table, number int64) (listing, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var h *hold
	if number == 0 {
		h = g.holdFor(to, t, time.Now())
		number = h.number
	}
	l, err := g.listLocked(to, t, number)
	if err != nil {
		return l, err
	}
	if h != nil {
		if h.round[t] {
			clear(h.round)
		}
		h.round[t], h.used, g.holds[holderOf(to)] = true, time.Now(), h
	}
	return l, g.keep(l.Number, l.expires.Add(g.share.Hold))
}

// listLocked ends a hold on a cut that can't be served. The token is told to start again, and never moved unawares.
func (g *group) listLocked(to Recipient, t *table, number int64) (listing, error) {
	served := g.served.Load()
	if number == served {
		return t.list(0)
	}
	l, err := t.list(number)
	if h := g.holds[holderOf(to)]; err != nil && h != nil && h.number == number {
		delete(g.holds, holderOf(to))
	}
	return l, err
}

func (g *group) keep(number int64, until time.Time) error {
	for _, t := range g.tables {
		if err := t.keep(number, until); err != nil {
			return err
		}
	}
	return nil
}
