// Package lag makes the lag report: each table's delay after T0, its state, and whether it is late.
//
// It reads the files of package progress, so it works when the bridge doesn't.
package lag

import (
	"fmt"
	"time"

	"lakegate/bridge/change"
	"lakegate/bridge/progress"
)

// Report is what `lakegate lag --json` prints, and /api/v1/lag serves. No list in it is null.
type Report struct {
	// Running is false unless every bridge that was asked is running.
	Running bool      `json:"bridge_running"`
	Tables  []Table   `json:"tables"`
	At      time.Time `json:"generated_at"`
	Sample  string    `json:"sample"`
	Lanes   []Lane    `json:"lanes"`
	Groups  []Group   `json:"groups"`
	// Bridges is empty where no bridge has ever run.
	Bridges    []Bridge             `json:"bridges"`
	Connectors []progress.Connector `json:"connectors"`
	Exports    []Export             `json:"exports"`
	// Retired names the tables that have been retired, which are not among Tables.
	Retired []string `json:"retired"`
	// Breaches say why a check fails, and Notes what else a reader should know.
	Breaches []string `json:"breaches"`
	Notes    []string `json:"notes"`
	History  *Span    `json:"history,omitempty"`
}

// Table is one row of the report. A delay is null for a layer that has had no change yet.
type Table struct {
	Table string `json:"table"`
	// State is the worst of States that holds for a layer.
	State    string    `json:"state"`
	TrackA   *float64  `json:"track_a_after_t0_seconds"`
	Bronze   *float64  `json:"bronze_after_t0_seconds"`
	Silver   *float64  `json:"silver_after_t0_seconds"`
	History  *float64  `json:"history_after_t0_seconds"`
	Export   *float64  `json:"export_after_t0_seconds"`
	Problems []Problem `json:"problems"`
	// Counts are for each layer, since the data folder was made.
	Counts map[progress.Layer]change.Counts `json:"counts"`

	// Trust is the last known, also while the bridge is down. It and Starting hold whatever the State is.
	Trust
	Starting bool `json:"starting"`
	// Proven is when a comparison last showed the table equal to its source, or null for never. ProvenPosition is the source's then.
	Proven         *time.Time `json:"proven_at"`
	ProvenPosition string     `json:"proven_position,omitempty"`
	// Uncompared are the columns that the comparison had to leave out.
	Uncompared []string `json:"uncompared_columns,omitempty"`
	// Check is null unless a bridge compares the table by itself.
	Check *Check `json:"check"`
	// SchemaChanges are the latest, oldest first.
	SchemaChanges []change.SchemaChange `json:"schema_changes"`

	// Group is empty for a table that advances by itself. Awaits are the tables that must send the rest of a source transaction first.
	Group  string `json:"group,omitempty"`
	Awaits []Hold `json:"awaits,omitempty"`

	// Late is the verdict on its delays, and Reason says why.
	Late   bool     `json:"late"`
	Reason string   `json:"reason,omitempty"`
	SLA    *float64 `json:"sla_seconds"`
	// Lane is empty for a table that was only ingested, "gold" for a model, and "watched" for one that another pipeline writes.
	Lane string `json:"lane"`
	// Job is the wall time of the table's own run, and LaneJob that of its lane. Neither is a delay after T0.
	Job     *float64 `json:"job_seconds"`
	LaneJob *float64 `json:"lane_job_seconds"`
	Engine  string   `json:"engine,omitempty"`
	Topic   string   `json:"topic,omitempty"`
	Tracks  []string `json:"tracks,omitempty"`
	// Bridge names the replica that follows the table.
	Bridge string                    `json:"bridge,omitempty"`
	Skew   *progress.Skew            `json:"clock_skew,omitempty"`
	Layers map[progress.Layer]*Stage `json:"layers"`
}

// Problem says why a layer doesn't advance.
type Problem struct {
	Layer   progress.Layer `json:"layer"`
	Stopped bool           `json:"stopped"`
	Message string         `json:"message"`
}

// Stage is one layer of one table.
type Stage struct {
	// Delay is the sampled one, or the age of a change that still waits, if that is more.
	// Source, Queue and Work add up to it, unless the layer isn't the bridge's: then they are null.
	Delay  *float64      `json:"after_t0_seconds"`
	Source *float64      `json:"source_seconds"`
	Queue  *float64      `json:"queue_seconds"`
	Work   *float64      `json:"work_seconds"`
	Late   bool          `json:"late"`
	Load   progress.Load `json:"load,omitempty"`
	// Waiting is the age of the oldest change that the layer lacks, or 0. Backlog is their number, or null if it isn't known.
	Waiting float64 `json:"backlog_seconds"`
	Backlog *int64  `json:"backlog_records"`
	// Job is the sampled run's wall time, and JobQueue its wait for a worker.
	Job       *float64        `json:"job_seconds"`
	JobQueue  *float64        `json:"job_queue_seconds"`
	Committed time.Time       `json:"committed_at,omitzero"`
	Totals    progress.Totals `json:"totals"`
	// History has the longest delay in each cell of the report's span, or null where there was no change.
	History []*float64 `json:"history,omitempty"`
}

// Lane sums up the tables that share workers.
type Lane struct {
	Lane   string `json:"lane"`
	Tables int    `json:"tables"`
	Late   int    `json:"late"`
	// Job is how long a round of the lane takes: the longest that one of its tables took from being due to being done.
	Job *float64 `json:"job_seconds"`
}

// The states of a bridge.
const (
	Running = "running"
	// Hung is a process that holds the data folder, but has stopped writing its heartbeat.
	Hung = "hung"
	Down = "down"
	// Unreachable is a bridge on another machine that gave no report.
	Unreachable = "unreachable"
)

// Bridge is one replica.
type Bridge struct {
	Name  string    `json:"name"`
	URL   string    `json:"url,omitempty"`
	State string    `json:"state"`
	Seen  time.Time `json:"seen_at,omitzero"`
	Error string    `json:"error,omitempty"`
}

// Text formats a delay for people.
func Text(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < 48*time.Hour:
		return d.Truncate(time.Second).String()
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
