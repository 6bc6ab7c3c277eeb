package publish

import (
	"fmt"
	"log/slog"
	"time"

	"lakegate/exporters/cutrecord"
	"lakegate/internal/iceberg/cut"
)

// CutResult is a cut whose tables have been sent, and their versions recorded.
type CutResult struct {
	Group      string    `json:"group"`
	Cut        string    `json:"cut"`
	SourceTime time.Time `json:"source_time,omitzero"`
	Complete   bool      `json:"complete"`
	Doubts     string    `json:"doubts,omitempty"`
	// Behind says why newer cuts were passed over.
	Behind string `json:"behind,omitempty"`

	// These describe the record. Committed is false if it had this cut already, or a later one.
	Location  string `json:"location"`
	Version   int64  `json:"version"`
	Committed bool   `json:"committed"`
	SQL       string `json:"sql"`

	Tables []Result `json:"-"`
}

func (e *Exporter) newCutResult(c *cut.Cut) CutResult {
	return CutResult{
		Group: c.Group, Cut: c.Name, SourceTime: c.Time, Complete: c.Complete(), Doubts: c.Why(), Behind: c.Behind,
		Location: e.destination.url(cutrecord.Folder), SQL: e.registerSQL(cutrecord.Folder),
	}
}

func (r CutResult) String() string {
	name := r.Cut
	if !r.SourceTime.IsZero() {
		name += " (the source at " + r.SourceTime.UTC().Format(time.RFC3339) + ")"
	}
	text := fmt.Sprintf("group %s: recorded the cut %s in %s", r.Group, name, r.Location)
	if !r.Committed {
		text = fmt.Sprintf("group %s: no change; %s has the cut %s, or a later one", r.Group, r.Location, name)
	}
	if !r.Complete {
		text += "\n  It is incomplete: " + r.Doubts
	}
	if r.Behind != "" {
		text += "\n  It is not the newest, because " + r.Behind
	}
	return text
}

func (r CutResult) log() {
	for _, table := range r.Tables {
		table.log()
	}
	if !r.Committed {
		return
	}
	slog.Info("recorded a cut", "group", r.Group, "cut", r.Cut, "complete", r.Complete, "in", r.Location)
	if r.Version == 0 {
		slog.Info("register the record of cuts in Unity Catalog", "sql", r.SQL)
	}
}
