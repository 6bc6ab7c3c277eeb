package share

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"lakegate/internal/atomicfile"
)

// A client asks for one table at a time, and its requests don't say which of them belong together. So a token that names
// no version is held on one cut while it reads.

// holdsFile keeps a group's holds, in the folder of its first table. A restart that forgot them would take the middle of
// a token's round for its beginning, and then move that token in the middle of every round.
const holdsFile = "holds.json"

// A holder is a digest of a token.
type holder string

func holderOf(r Recipient) holder {
	return holder(fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q", r.Account, r.Credential))))
}

// A hold is the cut that a token is reading.
type hold struct {
	Number int64     `json:"number"`
	Since  time.Time `json:"since"`
	Used   time.Time `json:"used"`
	// Round has the ids of the tables that it has queried since it last began a round, in order. A retry is there twice.
	Round []string `json:"round"`

	// aside is set if the token's last query named a version. Its downloads are then no sign that it still reads this cut.
	aside bool
}

// beginsRound reports whether a token asks for a table again, other than to retry its last query once.
func (h *hold) beginsRound(t *table) bool {
	at := slices.Index(h.Round, t.id)
	return at == 0 || at > 0 && at != len(h.Round)-1
}

// holdFor returns the hold under which a token's query of a table would run. A token moves to the newest cut after a
// silence, or when it begins another round.
func (g *group) holdFor(to Recipient, t *table, now time.Time) *hold {
	h := g.holds[holderOf(to)]
	if h == nil || g.silent(h, now) || h.beginsRound(t) && now.Sub(h.Since) >= g.share.Every {
		return &hold{Number: g.served.Load(), Since: now}
	}
	return h
}

func (g *group) silent(h *hold, now time.Time) bool { return now.Sub(h.Used) > g.share.Hold }

func (g *group) dropSilentHolds(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := len(g.holds)
	maps.DeleteFunc(g.holds, func(_ holder, h *hold) bool { return g.silent(h, now) })
	if len(g.holds) < before {
		g.storeHolds()
	}
}

// storeHolds only logs a failure, so that a full disk stops no reader.
func (g *group) storeHolds() {
	data, err := json.Marshal(g.holds)
	if err == nil {
		err = atomicfile.Replace(filepath.Join(g.tables[0].dir, holdsFile), data, 0o600)
	}
	if err != nil {
		slog.Warn("share: can't store which cut each token is reading, so a restart may move them", "share", g.share.name, "error", err)
	}
}

// inheritHolds stores the holds of the group that g replaces, which may have had another first table, for restoreHolds.
func (g *group) inheritHolds(earlier *group) {
	if earlier == nil {
		return
	}
	earlier.mu.Lock()
	defer earlier.mu.Unlock()
	g.holds = earlier.holds
	g.storeHolds()
	g.holds = map[holder]*hold{}
}

// restoreHolds doesn't count the time without a server as a token's silence.
func (g *group) restoreHolds(now time.Time) error {
	var stored map[holder]hold
	if readJSON(filepath.Join(g.tables[0].dir, holdsFile), &stored) != nil {
		return nil // as for any other file of the cache
	}
	for to, h := range stored {
		if now.Sub(h.Used) < g.share.URLLifetime+g.share.Hold && slices.ContainsFunc(g.tables, func(t *table) bool { return t.numbered(h.Number) != nil }) {
			h.Used, g.holds[to] = now, &h
			if err := g.keep(h.Number, now.Add(g.share.Hold)); err != nil {
				return err
			}
		}
	}
	return nil
}

// touch counts a download as a part of the token's read.
func (g *group) touch(to Recipient) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.holds[holderOf(to)]; h != nil && !h.aside {
		h.Used = time.Now()
	}
}

// setAside lets a hold end although the token goes on reading, by version. Or it would be told the held version for hours.
func (g *group) setAside(to Recipient) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h := g.holds[holderOf(to)]; h != nil {
		h.aside = true
	}
}

// list returns a table's version of a number, or for 0 the one that the token's next query would get. The cut stays long
// enough for the token to ask for it by its number.
func (g *group) list(to Recipient, t *table, number int64) (listing, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if number == 0 {
		number = g.holdFor(to, t, time.Now()).Number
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
		number = h.Number
	}
	l, err := g.listLocked(to, t, number)
	if err != nil {
		return l, err
	}
	if h != nil {
		if h.beginsRound(t) {
			h.Round = nil
		}
		h.Round, h.Used, h.aside, g.holds[holderOf(to)] = append(h.Round, t.id), time.Now(), false, h
		g.storeHolds()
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
	if h := g.holds[holderOf(to)]; err != nil && h != nil && h.Number == number {
		delete(g.holds, holderOf(to))
		g.storeHolds()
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
