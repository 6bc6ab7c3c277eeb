package change

import (
	"fmt"
	"time"
)

// Cause is a category of reasons why a table's events may be incomplete.
type Cause string

// The causes.
const (
	// CauseSnapshot is a full snapshot that omitted some live rows, or was interrupted.
	CauseSnapshot Cause = "snapshot"
	// CauseColumn is a change of columns that may have altered rows without an event.
	CauseColumn Cause = "column"
	// CauseGap is records that Kafka dropped, or may have dropped, before they were read.
	CauseGap Cause = "gap"
	// CausePlaceholder is a value that Debezium left out, and that no earlier event had.
	CausePlaceholder Cause = "placeholder"
	// CauseQuarantine is a record that waits in the quarantine.
	CauseQuarantine Cause = "quarantine"
	// CausePosition is a source that went back in its log.
	CausePosition Cause = "position"
	// CauseEdit is commits of another program to bronze that lakegate never saw.
	CauseEdit Cause = "edit"
)

// Causes lists them all.
var Causes = []Cause{CauseSnapshot, CauseColumn, CauseGap, CausePlaceholder, CauseQuarantine, CausePosition, CauseEdit}

// Repairable reports whether a comparison with the source can end such a doubt. It reads silver, which shows an edit of
// bronze only once it has been rebuilt.
func (c Cause) Repairable() bool { return c != CauseQuarantine && c != CauseEdit }

// Doubt is one reason for which a table is unconfirmed.
type Doubt struct {
	Cause Cause `json:"cause"`
	// Detail says what happened, in a clause that names the columns, rows or offsets.
	Detail string `json:"detail"`
	// Seq is the first event after it: rows that were written before that may be wrong.
	Seq int64 `json:"seq"`
}

// Trust says whether a layer of a table can be taken to equal its source. The zero Trust says that it can.
type Trust struct {
	// Loading is set while the snapshot that fills the table, or a bulk load, is under way.
	Loading bool `json:"loading,omitempty"`
	// Doubts make the table unconfirmed.
	Doubts []Doubt `json:"doubts,omitempty"`
	// Proof is of the last comparison in which the table equalled its source, or nil.
	Proof *Proof `json:"proof,omitempty"`
	// Repairs counts those that the table has ever had.
	Repairs int64 `json:"repairs,omitempty"`
}

// SchemaChange is one entry in a table's log of changes to its columns.
type SchemaChange struct {
	// Seq is the first event after the change, and At when lakegate made it.
	Seq    int64     `json:"seq"`
	At     time.Time `json:"at"`
	Column string    `json:"column"`
	// What is "added", "dropped", "renamed from OLD" or "changed from TYPE to TYPE".
	What string `json:"what"`
}

func (c SchemaChange) String() string { return fmt.Sprintf("column %s was %s", c.Column, c.What) }
