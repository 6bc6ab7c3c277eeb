package lag

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lakegate/bridge/progress"
	"lakegate/internal/pattern"
	"lakegate/internal/settings"
)

// briefWait is how long a wait lasts before it is reported. Every step has a shorter one.
const briefWait = 3 * time.Second

// Group is tables that advance together.
type Group struct {
	Group  string   `json:"group"`
	Tables []string `json:"tables"`
	// Bridge names the replica that runs the group.
	Bridge string `json:"bridge,omitempty"`
	// HeldBy is empty while the group advances, or has nothing to do.
	HeldBy []Hold `json:"held_by"`
	// Latest is the newest cut, and Complete the newest without doubts. Each is null if there is none.
	Latest   *progress.Cut `json:"latest_cut"`
	Complete *progress.Cut `json:"complete_cut"`
	// Unmatched are the config's names and patterns that match no table.
	Unmatched []string `json:"unmatched"`
}

// Hold is a table that keeps a layer from advancing: its own, or its whole group's.
type Hold struct {
	Table   string         `json:"table"`
	Layer   progress.Layer `json:"layer"`
	Seconds float64        `json:"seconds"`
	// Reason quotes no value.
	Reason string `json:"reason"`
}

// awaited returns the tables that a table's tracks are waiting for, to send the rest of a source transaction.
func (r *row) awaited() (holds []Hold) {
	for _, layer := range progress.Layers {
		if w := r.of[layer].Awaits; w.Table != "" && r.Now.Sub(w.Since) >= briefWait {
			holds = append(holds, Hold{w.Table, layer, progress.Seconds(r.Now.Sub(w.Since)), w.Detail})
		}
	}
	return holds
}

// addGroups comes after the tables.
func (m *Report) addGroups(input *Input, statuses map[string]map[progress.Layer]progress.Status) error {
	groups, err := progress.ReadGroups(input.DataDir)
	for _, stored := range groups {
		g := Group{Group: stored.Name, Tables: append([]string{}, stored.Members...), HeldBy: []Hold{}, Latest: stored.Latest, Complete: stored.Complete}
		if len(stored.Members)+len(stored.Unread) > 0 {
			g.Bridge = input.Heartbeat.Bridge
		}
		known := slices.Concat(stored.Members, m.Retired)
		g.Unmatched = slices.DeleteFunc(append([]string{}, stored.Entries...), func(entry string) bool {
			return len(stored.Unread) > 0 || slices.ContainsFunc(known, func(name string) bool { return pattern.Match(entry, name) })
		})
		for i := range m.Tables {
			if t := &m.Tables[i]; slices.Contains(g.Tables, t.Table) {
				t.Group = g.Group
				g.addHoldsOf(t, statuses[t.Table], input.Now)
			}
		}
		if w := stored.Building; w.Table != "" && input.Now.Sub(w.Since) >= briefWait {
			g.add(Hold{w.Table, progress.Silver, progress.Seconds(input.Now.Sub(w.Since)), w.Table + " is still being built"})
		}
		if waited := input.Now.Sub(stored.UnreadSince); len(stored.Unread) > 0 && waited >= briefWait {
			topic := stored.Unread[0]
			g.add(Hold{"(topic " + topic + ")", progress.Source, progress.Seconds(waited), "the first row of " + topic + " has not been read"})
		}
		m.Groups = append(m.Groups, g)
	}
	for i := range m.Tables {
		m.explainDelay(&m.Tables[i])
	}
	return err
}

func (g *Group) addHoldsOf(t *Table, of map[progress.Layer]progress.Status, now time.Time) {
	for _, layer := range progress.Layers {
		status, reason := of[layer], ""
		switch {
		case status.Stopped:
			reason = " has stopped"
		case status.Problem != "":
			reason = " is failing"
		case status.Trust.Loading && !layer.Derived():
			reason = " is loading"
		default:
			continue
		}
		g.add(Hold{t.Table, layer, progress.Seconds(max(now.Sub(cmp.Or(status.Waiting, status.Committed, now)), 0)), t.Table + reason})
	}
	for _, hold := range t.Awaits {
		g.add(hold)
	}
}

// add keeps the first reason for each layer of a table.
func (g *Group) add(hold Hold) {
	if !slices.ContainsFunc(g.HeldBy, func(h Hold) bool { return h.Table == hold.Table && h.Layer == hold.Layer }) {
		g.HeldBy = append(g.HeldBy, hold)
	}
}

// explainDelay names the table that has made another late.
func (m *Report) explainDelay(t *Table) {
	at := slices.IndexFunc(m.Groups, func(g Group) bool { return g.Group == t.Group })
	switch {
	case !t.Late || len(t.Problems) > 0:
	case at >= 0 && len(m.Groups[at].HeldBy) > 0:
		t.Reason += fmt.Sprintf("; the group %s waits for %s", t.Group, m.Groups[at].HeldBy[0].Table)
	case len(t.Awaits) > 0:
		t.Reason += "; it waits for the rest of a source transaction"
	}
}

// supersedes prefers the replica that runs the group, and then the one that has made a cut last.
func (g *Group) supersedes(other *Group, alive map[string]bool) bool {
	runs := func(g *Group) bool { return g.Bridge != "" && alive[g.Bridge] }
	if runs(g) != runs(other) {
		return runs(g)
	}
	made := func(g *Group) time.Time { return cmp.Or(g.Latest, &progress.Cut{}).Made }
	return made(g).After(made(other)) || len(other.Tables) == 0 && len(g.Tables) > 0
}

// Typos has a sentence for each of the group's entries that matches no table.
func (m *Report) Typos(g Group) (sentences []string) {
	if len(g.Tables) == 0 && len(g.Unmatched) > 0 {
		return []string{"group " + g.Group + " has no table here: its names match none so far, or another bridge runs it."}
	}
	var others []string
	for _, t := range m.Tables {
		if t.Group == "" && t.Provable() {
			others = append(others, t.Table)
		}
	}
	for _, entry := range g.Unmatched {
		sentence := fmt.Sprintf("groups.%s.tables names %s, which matches no table so far", g.Group, entry)
		if len(others) > 0 {
			sentence += "; the nearest outside a group is " + settings.Nearest(entry, others)
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}
