package publish

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/rowdiff"
	"lakegate/internal/textfmt"
)

// Comparison is what Compare found.
type Comparison struct {
	Table          string `json:"table"`
	Location       string `json:"location"`
	Version        int64  `json:"version"`
	SourceSnapshot int64  `json:"source_snapshot,string"`
	// NamedCut is the one that the version shows, if the copy is of named cuts.
	NamedCut string `json:"named_cut,omitempty"`
	// Compared is false if the rows could be compared with nothing, which Note then explains. The files were still checked.
	Compared bool   `json:"compared"`
	Note     string `json:"note,omitempty"`
	// Expired is set if the source snapshot is gone. Only a Link can then compare the rows.
	Expired bool `json:"source_snapshot_expired,omitempty"`
	Files   int  `json:"files"`
	Totals
	Link *Link `json:"link,omitempty"`
	// DownloadedFiles and DownloadedBytes count data files. The others were checked before, and have not changed.
	DownloadedFiles int   `json:"downloaded_files"`
	DownloadedBytes int64 `json:"downloaded_bytes"`

	Damaged []Damage `json:"damaged,omitempty"`
	// Differences has at most rowdiff.MaxDifferences. More is set if there are others.
	Differences []rowdiff.Difference `json:"differences,omitempty"`
	More        bool                 `json:"more,omitempty"`
	// Keyless is set if a difference names a whole row.
	Keyless bool `json:"keyless,omitempty"`
	// View is the source snapshot if that was compared, or else nil.
	View *snapshot.View `json:"-"`
}

// Totals are the counts and checksums of the rows that were compared, in the copy and in the lake.
type Totals struct {
	Rows           int64  `json:"rows"`
	SourceRows     int64  `json:"source_rows"`
	Checksum       string `json:"checksum,omitempty"`
	SourceChecksum string `json:"source_checksum,omitempty"`
}

// Link compares the copy with another snapshot than the one that it shows, without the keys that changed between the two.
type Link struct {
	Snapshot int64 `json:"snapshot,string"`
	// Compared is false for the Reason given.
	Compared    bool   `json:"compared"`
	Reason      string `json:"reason,omitempty"`
	ChangedKeys int    `json:"changed_keys"`
	// NewColumns were added after the export, so the copy lacks them.
	NewColumns []string `json:"new_columns,omitempty"`
	Totals
}

// Vacuous reports whether every key had changed, so that no row was left to compare.
func (l *Link) Vacuous() bool { return l.ChangedKeys > 0 && l.Rows+l.SourceRows == 0 }

// Damage is a file of the copy that is missing, or isn't what was sent.
type Damage struct {
	File    string `json:"file"`
	Problem string `json:"problem"`
}

// OK reports whether nothing was found wrong. See Compared for whether the rows were compared.
func (c Comparison) OK() bool { return len(c.Damaged)+len(c.Differences) == 0 }

// Linked reports whether the rows were compared with another snapshot too.
func (c Comparison) Linked() bool { return c.Link != nil && c.Link.Compared }

// Summary is a sentence on the copy and each snapshot that it was compared with.
func (c Comparison) Summary() string {
	var verdict string
	switch {
	case !c.Compared:
		verdict = "was not compared: " + c.Note
	case c.Expired:
		verdict = fmt.Sprintf("shows snapshot %d, which has expired; it %s", c.SourceSnapshot, c.linkText())
	case c.Link != nil && (c.Link.Snapshot != c.SourceSnapshot || !c.Link.Compared):
		verdict = fmt.Sprintf("has the rows of snapshot %d; it %s", c.SourceSnapshot, c.linkText())
	case len(c.Differences) == 0 && c.NamedCut != "":
		verdict = "has the rows of the cut " + c.NamedCut
	case len(c.Differences) == 0:
		verdict = fmt.Sprintf("has the rows of snapshot %d", c.SourceSnapshot)
	default:
		verdict = fmt.Sprintf("differs from snapshot %d, which has %s", c.SourceSnapshot, textfmt.Count(c.SourceRows, "row"))
	}
	return fmt.Sprintf("%s at version %d, with %s in %s, %s", c.Location, c.Version, textfmt.Count(c.Rows, "row"), textfmt.Count(c.Files, "file"), verdict)
}

func (c Comparison) linkText() string {
	changed := textfmt.Count(c.Link.ChangedKeys, "key")
	switch {
	case !c.Link.Compared:
		return fmt.Sprintf("was not compared with snapshot %d: %s", c.Link.Snapshot, c.Link.Reason)
	case len(c.Differences) > 0:
		return fmt.Sprintf("differs from snapshot %d, beyond the %s that changed between the two", c.Link.Snapshot, changed)
	}
	return fmt.Sprintf("equals snapshot %d but for %s that changed between the two", c.Link.Snapshot, changed)
}

func (c Comparison) String() string {
	lines := []string{c.Summary(), fmt.Sprintf("%s downloaded, of %s", textfmt.Count(c.DownloadedFiles, "file"), humanize.IBytes(uint64(c.DownloadedBytes)))}
	if c.Linked() && len(c.Link.NewColumns) > 0 {
		lines = append(lines, "it lacks the columns that were added since: "+strings.Join(c.Link.NewColumns, ", "))
	}
	for _, damage := range c.Damaged {
		lines = append(lines, damage.File+": "+damage.Problem)
	}
	for _, difference := range c.Differences {
		lines = append(lines, difference.Row+": "+difference.Kind)
	}
	if c.More {
		lines = append(lines, "and more")
	}
	if c.Compared && c.Note != "" {
		lines = append(lines, c.Note)
	}
	return strings.Join(lines, "\n  ")
}
