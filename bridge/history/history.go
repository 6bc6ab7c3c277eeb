// Package history lays out a table that holds every version of every row. Package silver writes it.
package history

import (
	"slices"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
)

// Versions is a silver.Versioning. A version is closed by deleting its row and writing it again with __valid_to.
type Versions struct{}

var own = []change.Column{
	columnar.Own("__op", change.String),
	columnar.Own("__seq", change.Long),
	columnar.Own("__valid_from", change.Timestamptz),
	columnar.Own("__valid_to", change.Timestamptz),
}

// The indexes of own.
const (
	seq     = 1
	validTo = 3
)

// Own implements silver.Layout.
func (Versions) Own() []change.Column { return own }

// Current implements silver.Layout.
func (Versions) Current(own []change.Value) bool { return own[validTo].Kind == change.Null }

// Versioned implements silver.Layout.
func (Versions) Versioned() bool { return true }

// Began implements silver.Versioning.
func (Versions) Began(own []change.Value) int64 { return own[seq].N }

// SetEnd implements silver.Versioning.
func (Versions) SetEnd(own []change.Value, when change.Value) { own[validTo] = when }

// Needs implements silver.Layout.
func (Versions) Needs(*change.Change) bool { return true }

// Apply implements silver.Layout.
func (Versions) Apply(c *change.Change, old *silver.Row, write func(silver.Row, bool)) bool {
	open := old
	for _, step := range c.Steps {
		e, values := step.Event, step.Row
		if step.Op.Writes() && old != nil {
			values = change.Complete(values, old.Values)
		}
		if step.Op.Writes() && open != nil && slices.EqualFunc(values, open.Values, change.Value.Equal) {
			continue
		}
		when := change.Value{Kind: change.Timestamptz, N: e.When()}
		if open != nil {
			open.Own[validTo] = when
			write(*open, false)
		}
		open = nil
		if step.Op.Writes() {
			open = &silver.Row{Values: values, Own: []change.Value{change.StringValue(string(e.Shown(step.Op))), change.LongValue(e.Seq), when, {}}}
		}
	}
	if open != nil && open != old {
		write(*open, true)
	}
	return open != nil && open == old
}
