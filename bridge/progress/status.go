// Package progress is what the pipeline records about itself, in the data folder. It makes no report of it.
//
// A Recorder keeps three small files for each layer of a table: its status, its last runs, and a day of delays.
// The bridge adds a Heartbeat, which shows that it is alive and what waits in Kafka. A delay counts from T0,
// the change's commit time at the source, until the change is visible in the layer.
package progress

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lakegate/bridge/change"
	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

const format = 1

// Layer is one of the copies that a table is written to.
type Layer string

// The layers. Source stands for a topic, or for Kafka, when a problem keeps its table from starting.
const (
	Source  Layer = "source"
	TrackA  Layer = "track-a"
	Bronze  Layer = "bronze"
	Silver  Layer = "silver"
	History Layer = "history"
	Gold    Layer = "gold"
	Export  Layer = "export"
)

// Layers are those that have a status, from the source onwards.
var Layers = []Layer{Source, TrackA, Bronze, Silver, History, Gold}

// Derived reports whether the layer is built from bronze.
func (l Layer) Derived() bool { return l == Silver || l == History }

// Placement is where a table runs, and what is expected of it.
type Placement struct {
	Topic    string        `json:"topic"`
	Lane     string        `json:"lane"`
	Engine   string        `json:"engine"`
	SLA      time.Duration `json:"sla_ns"`
	Interval time.Duration `json:"interval_ns"`
	Tracks   []string      `json:"tracks"`
	History  bool          `json:"history"`
}

// has reports whether a table with this placement has the layer. An on-read table's silver is its view.
func (p *Placement) has(layer Layer) bool {
	silver := slices.Contains(p.Tracks, "b")
	switch layer {
	case TrackA:
		return slices.Contains(p.Tracks, "a")
	case Bronze:
		return slices.Contains(p.Tracks, "b") || slices.Contains(p.Tracks, "bronze")
	case Silver:
		return silver
	case History:
		return silver && p.History
	}
	return true
}

// Status is what is known of one layer of one table.
type Status struct {
	Format int    `json:"format"`
	Table  string `json:"table"`
	Layer  Layer  `json:"layer"`
	change.Counts
	// Committed is the time of the last commit that held a change, and Delay that of the change which had waited longest.
	Committed time.Time     `json:"committed,omitzero"`
	Delay     time.Duration `json:"delay_ns"`
	// Waiting is the time of the oldest change that is known and not yet committed.
	Waiting time.Time `json:"waiting,omitzero"`
	// Problem says why the layer doesn't advance. Stopped is set if it needs a person.
	Problem string `json:"problem,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	// Awaits is the table, this or another of its group, that lacks the rest of a source transaction.
	Awaits Wait `json:"awaits,omitzero"`

	// Placement is nil for a table that no bridge has followed. Placed is when it last changed.
	Placement *Placement `json:"placement,omitempty"`
	Placed    time.Time  `json:"placed,omitzero"`
	// Delays are those of changes, and Jobs the queue waits and run times of runs.
	Delays Percentiles `json:"delays,omitzero"`
	Jobs   Percentiles `json:"jobs,omitzero"`
	// Load and Skew describe the last commit, and Through is the last __seq in it.
	Load    Load   `json:"load,omitempty"`
	Skew    Skew   `json:"skew,omitzero"`
	Through int64  `json:"through,omitempty"`
	Totals  Totals `json:"totals,omitzero"`
	// Rebuilding is when the rebuild that the last commit was part of became due.
	Rebuilding time.Time `json:"rebuilding,omitzero"`
	// Reached is the layer's offsets in its topic after that commit.
	Reached *Position `json:"reached,omitempty"`
	// Starting is when a bridge started the layer, until its first run has ended.
	Starting time.Time `json:"starting,omitzero"`
	// Trust and SchemaChanges are the last that a run reported.
	Trust         change.Trust          `json:"standing,omitzero"`
	SchemaChanges []change.SchemaChange `json:"schema_changes,omitempty"`
}

// Totals count a layer's runs since the data folder was made.
type Totals struct {
	Runs         int64   `json:"runs"`
	Failed       int64   `json:"failed_runs"`
	QueueSeconds float64 `json:"queue_seconds"`
	RunSeconds   float64 `json:"run_seconds"`
}

func statusPath(dataDir, table string, layer Layer) string {
	return filepath.Join(dataDir, "status", url.QueryEscape(table)+"."+string(layer)+".json")
}

// readJSON decodes a file that has the field `format`, to which found points.
// Callers ignore a damaged file, which the next commit replaces, but not formatversion.ErrNewer.
func readJSON(path string, into any, found *int) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, into)
	if newer := formatversion.Check(path, *found, format); newer != nil {
		return newer
	}
	return err
}

// writeJSON replaces a file, so that a reader sees the old or the new.
func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	err = atomicfile.Replace(path, text, 0o644)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Replace(path, text, 0o644)
}

// create opens a file, and makes it and its folder if need be.
func create(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|os.O_CREATE, 0o644)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			return os.OpenFile(path, flag|os.O_CREATE, 0o644)
		}
	}
	return file, err
}

// ReadStatuses returns the status of each layer of each table, except the layers that a table no longer has.
func ReadStatuses(dataDir string) (map[string]map[Layer]Status, error) {
	folder := filepath.Join(dataDir, "status")
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tables := map[string]map[Layer]Status{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		var status Status
		switch err := readJSON(filepath.Join(folder, entry.Name()), &status, &status.Format); {
		case errors.Is(err, formatversion.ErrNewer), errors.Is(err, fs.ErrPermission):
			return nil, err
		case err != nil || status.Table == "":
		case tables[status.Table] == nil:
			tables[status.Table] = map[Layer]Status{status.Layer: status}
		default:
			tables[status.Table][status.Layer] = status
		}
	}
	for _, of := range tables {
		placement := LatestPlacement(of)
		for layer := range of {
			if placement != nil && !placement.has(layer) {
				delete(of, layer)
			}
		}
	}
	return tables, nil
}

// LatestPlacement is the newest that any layer has, or nil.
func LatestPlacement(of map[Layer]Status) *Placement {
	var newest Status
	for _, status := range of {
		if status.Placed.After(newest.Placed) {
			newest = status
		}
	}
	return newest.Placement
}

// Recorded names the tables that have a status of one layer, as far as the statuses can be read.
func Recorded(dataDir string, layer Layer) (names []string) {
	tables, _ := ReadStatuses(dataDir) // the lag report shows such an error
	for name, of := range tables {
		if _, ok := of[layer]; ok {
			names = append(names, name)
		}
	}
	return names
}
