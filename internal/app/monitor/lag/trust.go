package lag

import (
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/textfmt"
)

// Doubt is one reason for which a table is unconfirmed, with its remedy.
type Doubt struct {
	Cause change.Cause `json:"cause"`
	// Detail says what happened. It can name columns and keys.
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// Trust says why a table may not equal its source. Unconfirmed is empty, not null, if there is no doubt.
type Trust struct {
	Loading     bool    `json:"loading"`
	Unconfirmed []Doubt `json:"unconfirmed"`
}

// Explain merges the trust status of a table's layers, and adds the remedies. A doubt that several layers have is listed once.
func Explain(table string, trusts ...change.Trust) Trust {
	joined := Trust{Unconfirmed: []Doubt{}}
	for _, trust := range trusts {
		joined.Loading = joined.Loading || trust.Loading
		for _, d := range trust.Doubts {
			if doubt := (Doubt{d.Cause, d.Detail, remedy(d.Cause, table)}); !slices.Contains(joined.Unconfirmed, doubt) {
				joined.Unconfirmed = append(joined.Unconfirmed, doubt)
			}
		}
	}
	return joined
}

// Has reports whether the table is unconfirmed for a cause.
func (s Trust) Has(cause change.Cause) bool {
	return slices.ContainsFunc(s.Unconfirmed, func(d Doubt) bool { return d.Cause == cause })
}

// Brief is a phrase such as "unconfirmed (gap, snapshot)", which names no column or key. It is empty if all is well.
func (s Trust) Brief() string {
	var causes, words []string
	for _, d := range s.Unconfirmed {
		causes = append(causes, string(d.Cause))
	}
	slices.Sort(causes)
	if len(causes) > 0 {
		words = append(words, fmt.Sprintf("%s (%s)", Unconfirmed, strings.Join(slices.Compact(causes), ", ")))
	}
	if s.Loading {
		words = append(words, Loading)
	}
	return strings.Join(words, " and ")
}

func remedy(cause change.Cause, table string) string {
	table = textfmt.ShellWord(table)
	if cause == change.CauseQuarantine {
		return fmt.Sprintf("See `lakegate quarantine list %s`, and replay or discard each record.", table)
	}
	const snapshot = "Have Debezium take a new snapshot of the table."
	repair, accept := fmt.Sprintf("Run `lakegate repair %s`, which needs access to the source. Or else: ", table), "lakegate accept "+table
	afresh := fmt.Sprintf("%s%s If that is an incremental one of every row, run `%s --delete-unnamed` once it is complete. "+
		"If you know that no change was lost, run `%[3]s` instead.", repair, snapshot, accept)
	switch cause {
	case change.CauseSnapshot:
		return fmt.Sprintf("%sIf the snapshot covered the whole table, the source no longer has those rows: run `%s --delete-unnamed`. "+
			"If it was filtered, run `%[2]s`. If it was cut short, take a new one.", repair, accept)
	case change.CauseEdit:
		return fmt.Sprintf("Run `lakegate reset %s`, so that silver shows what bronze holds now. Then run `lakegate repair %[1]s`, "+
			"or check its rows yourself, and `%[2]s`.", table, accept)
	case change.CauseGap:
		return afresh
	case change.CausePosition:
		return "Check that the connector reads the right database. " + afresh
	}
	return fmt.Sprintf("%s%s If you know that its rows are right, run `%s` instead.", repair, snapshot, accept)
}

func unaskedRemedy(table string) string {
	return fmt.Sprintf("The bridge compares it with the source, and repairs it. To do that now, run `lakegate repair %s`.", textfmt.ShellWord(table))
}

// addTrust gives a row the trust status and the schema changes that its layers last reported.
func (r *row) addTrust(t *Table) {
	var trusts []change.Trust
	for _, layer := range progress.Layers {
		trusts = append(trusts, r.of[layer].Trust)
		if proof := r.of[layer].Trust.Proof; proof != nil && (t.Proven == nil || proof.At.After(*t.Proven)) {
			t.Proven, t.ProvenPosition, t.Uncompared = &proof.At, proof.Position, proof.Uncompared
		}
	}
	t.Trust = Explain(t.Table, trusts...)
	if t.Loading {
		t.worsen(Loading)
	}
	if len(t.Unconfirmed) > 0 {
		t.worsen(Unconfirmed)
	}
	// Each track logs the same changes at times of its own, so only one is shown.
	for _, layer := range []progress.Layer{progress.Bronze, progress.Silver, progress.TrackA} {
		if len(t.SchemaChanges) == 0 {
			t.SchemaChanges = append(t.SchemaChanges, r.of[layer].SchemaChanges...)
		}
	}
}
