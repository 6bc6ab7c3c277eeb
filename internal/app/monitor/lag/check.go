package lag

import (
	"cmp"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
)

// Check is how the comparisons that a bridge makes of a table by itself are going.
type Check struct {
	Every   float64   `json:"every_seconds"`
	Next    time.Time `json:"next_at,omitzero"`
	Ended   time.Time `json:"ended_at,omitzero"`
	Running bool      `json:"running"`
	// Unproven is the time since the table's last proof, or since it joined the schedule if that is less.
	Unproven float64 `json:"unproven_seconds"`
	// Repaired counts the rows of all repairs, whoever asked for them.
	Repaired int64 `json:"repaired_rows"`
	// Problem says why the last attempt failed. It can name columns and keys.
	Problem string `json:"problem,omitempty"`
}

// addCheck gives a row what the bridge has learned from the source. It comes after addTrust.
func (r *row) addCheck(t *Table, c progress.Check) {
	proven := *cmp.Or(t.Proven, &time.Time{})
	for i, d := range t.Unconfirmed {
		outlastsProof := d.Cause == change.CauseColumn && len(t.Uncompared) > 0
		if c.Repairs && c.Unreadable == "" && c.Catalog.Cause == "" && c.Rows.Cause == "" && d.Cause.Repairable() && !outlastsProof {
			t.Unconfirmed[i].Remedy = unaskedRemedy(t.Table)
		}
	}
	if proven.After(c.Rows.At) {
		c.Rows = progress.Finding{}
	}
	for _, f := range []progress.Finding{c.Catalog, c.Rows} {
		if f.Cause != "" {
			t.Unconfirmed = append(t.Unconfirmed, Doubt{f.Cause, f.Detail, f.Remedy})
			t.worsen(Unconfirmed)
		}
	}
	if c.Every == 0 {
		return
	}
	t.Check = &Check{
		Every: c.Every.Seconds(), Next: c.Next, Ended: c.Ended, Running: c.Running && r.Running, Problem: cmp.Or(c.Unreadable, c.Problem),
		Unproven: progress.Seconds(max(r.Now.Sub(slices.MaxFunc([]time.Time{proven, c.Since}, time.Time.Compare)), 0)),
	}
	for _, status := range r.of {
		t.Check.Repaired = max(t.Check.Repaired, status.Trust.Repairs)
	}
}

// Provable reports whether the row is one of the bridge's tables, and not a model, another pipeline's table or a problem.
func (t *Table) Provable() bool {
	return t.Layers[progress.Bronze] != nil || t.Layers[progress.TrackA] != nil
}
