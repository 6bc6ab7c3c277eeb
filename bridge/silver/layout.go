package silver

import (
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
)

// Row is the source's values and then those of a Layout's own columns.
type Row struct{ Values, Own []change.Value }

// Layout says which rows a table holds for a key. One of them is current while the key is live.
type Layout interface {
	// Own are the columns beside the source's.
	Own() []change.Column
	// Current tells from its own columns whether a stored row is its key's current one.
	Current(own []change.Value) bool
	// Versioned reports whether Apply looks at a change's Steps, and the table keeps the values of dropped columns.
	Versioned() bool
	// Needs reports whether Apply must see the current row of a key that was live.
	Needs(c *change.Change) bool
	// Apply writes the rows that replace the key's current one, or reports that the current one stays. The rows that it
	// writes need not outlive the call.
	Apply(c *change.Change, old *Row, write func(row Row, current bool)) (stays bool)
}

// Versioning is a Layout that is Versioned.
type Versioning interface {
	Layout
	// Began returns the Seq of the event that began a version, given its own columns.
	Began(own []change.Value) int64
	// SetEnd sets the time at which a version ended. Null makes it current.
	SetEnd(own []change.Value, when change.Value)
}

// Live is the layout of silver itself: each live key's latest row, with the __seq of its event in bronze.
type Live struct{}

var liveColumns = []change.Column{
	columnar.Own("__op", change.String),
	columnar.Own("__seq", change.Long),
	columnar.Own("__source_ts", change.Timestamptz),
}

// Own implements Layout.
func (Live) Own() []change.Column { return liveColumns }

// Current implements Layout.
func (Live) Current([]change.Value) bool { return true }

// Versioned implements Layout.
func (Live) Versioned() bool { return false }

// Needs implements Layout.
func (Live) Needs(c *change.Change) bool { return c.Now.Live && change.HasUnavailable(c.Row) }

// Apply implements Layout.
func (Live) Apply(c *change.Change, old *Row, write func(Row, bool)) bool {
	if !c.Now.Live {
		return false
	}
	values := c.Row
	if old != nil {
		values = change.Complete(values, old.Values)
	}
	write(Row{values, []change.Value{change.StringValue(string(c.Last.Shown(c.Op))), change.LongValue(c.Last.Seq), c.Last.SourceTime()}}, true)
	return false
}
