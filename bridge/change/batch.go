package change

import "time"

// Checkpoint is a writer's progress. It commits atomically with the rows.
type Checkpoint struct {
	// Seq is the sequence number of the last event.
	Seq     int64             `json:"seq"`
	Cursors map[string]Cursor `json:"cursors,omitempty"`
	// AfterDelete lists the partitions whose last record was a delete, if the user chose the table's key. A tombstone may
	// lack that key, and is then valid only right after its delete.
	AfterDelete []int32 `json:"after_delete,omitempty"`
	// PendingMove is the latest key change whose create may be yet to come.
	PendingMove *Move    `json:"departed,omitempty"`
	Evidence    Evidence `json:"evidence,omitzero"`
	// Whole is nil until a step has committed.
	Whole *Whole `json:"whole,omitempty"`
	// Retired is set on a table that takes no more events.
	Retired Retirement `json:"retired,omitzero"`
}

// Retirement says when an operator ended a table, and whether its rows were deleted too.
type Retirement struct {
	At     time.Time `json:"at"`
	Purged bool      `json:"purged,omitempty"`
}

// Streamed counts the events since the last load that came from records. Tracks with the same offsets agree on it.
func (c *Checkpoint) Streamed() int64 { return c.Seq - c.Evidence.Direct }

// Batch is a run of consecutive events of one table, ready for a writer.
type Batch struct {
	// Schema fits every event. An event that predates a column has fewer values.
	Schema *Schema
	Events []Event
	Bad    []Bad
	// Released are the ids of quarantined records that are among the events now.
	Released []string
	// Rounded counts the values that lost digits on their way into the events.
	Rounded int64
	// Checkpoint is where reading resumes after the batch.
	Checkpoint Checkpoint
}
