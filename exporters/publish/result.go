package publish

import (
	"fmt"
	"log/slog"

	"lakegate/exporters/changefeed"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/textfmt"
)

// Result is what one export did.
type Result struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	// Cut is set for a member of a group.
	Cut string `json:"cut,omitempty"`
	// Version is the Delta version that shows SourceSnapshot. Committed is false if the copy had it already.
	Version        int64 `json:"version"`
	Committed      bool  `json:"committed"`
	SourceSnapshot int64 `json:"source_snapshot,string"`
	Rows           int64 `json:"rows"`
	FilesSent      int   `json:"files_sent"`
	VectorsSent    int   `json:"vectors_sent"`
	FilesRemoved   int   `json:"files_removed"`
	// BytesSent leaves out the log, and whatever an interrupted export had delivered.
	BytesSent int64 `json:"bytes_sent"`
	// Changes counts the rows in the version's change files, if it has any.
	Changes *changefeed.Counts `json:"changes,omitempty"`
	// SQL registers a Delta copy in Unity Catalog.
	SQL string `json:"sql,omitempty"`

	pinned pin
	// ofEvents is set for files of events. Version is then the __seq of the last, which is also their number.
	ofEvents bool
}

func (r Result) String() string {
	switch {
	case r.ofEvents && !r.Committed:
		return fmt.Sprintf("%s: no change; %s has %s", r.Table, r.Location, textfmt.Count(r.Rows, "event"))
	case r.ofEvents:
		return fmt.Sprintf("%s: %s has %s; sent %s in %s", r.Table, r.Location, textfmt.Count(r.Rows, "event"), textfmt.Count(r.FilesSent, "file"), textfmt.Count(r.BytesSent, "byte"))
	case !r.Committed:
		return fmt.Sprintf("%s: no change; %s is at version %d, with %s", r.Table, r.Location, r.Version, textfmt.Count(r.Rows, "row"))
	}
	return fmt.Sprintf("%s: published version %d of %s, with %s; sent %s and %s in %s", r.Table, r.Version, r.Location,
		textfmt.Count(r.Rows, "row"), textfmt.Count(r.FilesSent, "file"), textfmt.Count(r.VectorsSent, "deletion vector"), textfmt.Count(r.BytesSent, "byte"))
}

func (r Result) log() {
	if !r.Committed {
		return
	}
	slog.Info("exported", "table", r.Table, "to", r.Location, "version", r.Version, "rows", r.Rows, "bytes_sent", r.BytesSent)
	if r.Version == 0 {
		slog.Info("register the new copy in Unity Catalog", "table", r.Table, "sql", r.SQL)
	}
}

// pin tells two states of a source apart. A schema changes without a new snapshot.
type pin struct {
	uuid     string
	snapshot int64
	schema   int
}

func pinOf(view *snapshot.View) pin { return pin{view.UUID, view.ID, view.Schema.ID} }
