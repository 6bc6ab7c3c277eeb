// Package status keeps, in the data folder, how each export is doing. It is for people and monitors alone:
// an export never reads it to decide what to send.
package status

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

const format = 1

// Heartbeat is how often a running export stores its progress.
const Heartbeat = 2 * time.Second

// abandonedAfter is the silence after which a run counts as killed.
const abandonedAfter = 30 * Heartbeat

// Export is what is known of one table's export to one destination.
type Export struct {
	Format int `json:"format"`
	// Table is the name that the export was given, and Source the Iceberg table that it stands for.
	Table  string `json:"table"`
	Source string `json:"source,omitempty"`
	// Location holds no secret.
	Location string `json:"location"`
	// Kind is "delta" or "autoloader".
	Kind string `json:"kind"`
	// Named is set for an export of named cuts, which never falls behind. Read has it only while it runs, waits or fails.
	Named bool `json:"named,omitempty"`
	// Cut is the last one that was recorded, for a member of a group.
	Cut string `json:"cut,omitempty"`

	// Version is the copy's Delta version, or the __seq of its last event. It is -1 until there is one.
	Version         int64     `json:"version"`
	SourceSnapshot  int64     `json:"source_snapshot,string"`
	SourceCommitted time.Time `json:"source_committed,omitzero"`
	Rows            int64     `json:"rows"`
	// Checked is when the source was last seen to hold nothing that the copy lacks now.
	Checked time.Time `json:"checked,omitzero"`

	// These describe the last run that published something. OldestCommitted is when the source took the
	// earliest of the changes that it brought.
	Published       time.Time     `json:"published,omitzero"`
	OldestCommitted time.Time     `json:"oldest_committed,omitzero"`
	Took            time.Duration `json:"took_ns"`
	FilesSent       int           `json:"files_sent"`
	BytesSent       int64         `json:"bytes_sent"`
	TotalBytesSent  int64         `json:"total_bytes_sent"`

	// Waiting is when the source took the oldest change that is known not to be in the copy.
	Waiting time.Time `json:"waiting,omitzero"`
	// Progress is nil unless a run is under way.
	Progress *Progress `json:"progress,omitempty"`
	// Loading is set while the export waits for the rest of the source's rows, or for a cut, which is no Problem.
	Loading bool `json:"loading,omitempty"`
	// Retired is set while the source is a retired table. Read leaves such an export out.
	Retired bool `json:"retired,omitempty"`
	// Problem says why the last run failed. Stopped is set if it needs a person.
	Problem string `json:"problem,omitempty"`
	Stopped bool   `json:"stopped,omitempty"`
	// Every and NextRun are zero for an export that no schedule runs.
	Every   time.Duration `json:"every_ns,omitempty"`
	NextRun time.Time     `json:"next_run,omitzero"`
}

// Progress is how far a run has come. Bytes is an estimate until every file has been built.
type Progress struct {
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`
	Files     int       `json:"files"`
	FilesDone int       `json:"files_done"`
	Bytes     int64     `json:"bytes"`
	BytesDone int64     `json:"bytes_done"`
}

func folder(dataDir string) string { return filepath.Join(dataDir, "exports") }

// Read returns the status of every export, by table and location. A file that can't be read is in
// the error, and hides no other.
func Read(dataDir string) ([]Export, error) {
	entries, err := os.ReadDir(folder(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var exports []Export
	problems := []error{err}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		switch export, err := read(filepath.Join(folder(dataDir), entry.Name())); {
		case err == nil && (export.Retired || export.settled()):
		case err == nil:
			exports = append(exports, export.asOf(time.Now()))
		case !errors.Is(err, fs.ErrNotExist):
			problems = append(problems, err)
		}
	}
	slices.SortFunc(exports, func(a, b Export) int {
		return cmp.Or(strings.Compare(a.Table, b.Table), strings.Compare(a.Location, b.Location))
	})
	return exports, errors.Join(problems...)
}

// Retire forgets the scheduled exports that have left the config, which would otherwise look late for ever.
func Retire(dataDir string, scheduledLocations []string) {
	exports, _ := Read(dataDir) // a file that can't be read stays, for its reader to report
	for _, export := range exports {
		if export.Every != 0 && !slices.Contains(scheduledLocations, export.Location) {
			Open(dataDir, export.Table, export.Location).Forget()
		}
	}
}

func (e Export) settled() bool { return e.Named && e.Progress == nil && e.Problem == "" && !e.Loading }

// asOf keeps a killed run from looking as if it went on.
func (e Export) asOf(now time.Time) Export {
	if e.Progress != nil && now.Sub(e.Progress.Updated) > abandonedAfter {
		e.Progress, e.Problem = nil, "the last run ended before it was done; the next one resumes it"
	}
	return e
}

func read(path string) (export Export, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return export, err
	}
	// A newer format may not decode, so its number counts first.
	err = json.Unmarshal(text, &export)
	err = cmp.Or(formatversion.Check("it", export.Format, format), err)
	if err != nil {
		return Export{}, fmt.Errorf("the export status %s: %w", path, err)
	}
	return export, nil
}

// Recorder keeps one Export on disk. It is safe for concurrent use, and a nil one records nothing.
// A failure to store stops no export.
type Recorder struct {
	path, table, location string

	mu     sync.Mutex
	warned bool
}

// Open returns the recorder of one table at one destination, or nil if there is no data folder.
func Open(dataDir, table, location string) *Recorder {
	if dataDir == "" {
		return nil
	}
	return &Recorder{path: Path(dataDir, location), table: table, location: location}
}

// Path is the file with the status of the export to a location.
func Path(dataDir, location string) string {
	id := sha256.Sum256([]byte(location))
	return filepath.Join(folder(dataDir), fmt.Sprintf("%x.json", id[:12]))
}

// Update alters the stored status. It reads that each time, since a command may export beside a schedule.
func (r *Recorder) Update(alter func(*Export)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	export, err := read(r.path)
	if !errors.Is(err, formatversion.ErrNewer) {
		if err != nil {
			export.Version = -1
		}
		export.Format, export.Table, export.Location = format, r.table, r.location
		alter(&export)
		err = r.store(export)
	}
	if err != nil && !r.warned {
		r.warned = true
		slog.Warn("lakegate lag will be out of date about this export", "table", r.table, "error", err)
	}
}

// Forget removes the stored status.
func (r *Recorder) Forget() {
	if r != nil {
		_ = os.Remove(r.path) // it is only out of date if it stays
	}
}

func (r *Recorder) store(export Export) error {
	text, err := json.Marshal(export)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o755); err != nil {
		return err
	}
	return atomicfile.Replace(r.path, text, 0o644)
}
