package progress

import (
	"log/slog"
	"path/filepath"
	"time"
)

// passedInterval is how far a group's stream must have moved before that is written again.
const passedInterval = time.Second

// Passed says how far a group's bronze is proven to be whole. Unlike a cut, it moves on while the group is quiet.
type Passed struct {
	Format int `json:"format"`
	// Time is that of a source commit, on any table, up to which the members have every change.
	Time time.Time `json:"time"`
	// Seqs has the last event of each member at that point.
	Seqs map[string]int64 `json:"seqs"`
}

func passedPath(dataDir, group string) string {
	return filepath.Join(dataDir, "cuts", group+".passed.json")
}

// ReadPassed returns what was last recorded of a group, or the zero Passed.
func ReadPassed(dataDir, group string) Passed {
	var p Passed
	if readJSON(passedPath(dataDir, group), &p, &p.Format) != nil {
		return Passed{}
	}
	return p
}

// Passing records a group's Passed. It belongs to one goroutine.
type Passing struct {
	path    string
	written time.Time
	warned  bool
}

// NewPassing does no I/O.
func NewPassing(dataDir, group string) *Passing { return &Passing{path: passedPath(dataDir, group)} }

// Record must follow the commits that it describes. A failure only delays cuts as of a time, so it is logged, and stops nothing.
func (p *Passing) Record(at time.Time, seqs map[string]int64) {
	second := at.Truncate(passedInterval)
	if at.UnixMicro() <= 0 || second.Equal(p.written) {
		return
	}
	err := writeJSON(p.path, Passed{format, at.UTC(), seqs})
	if err == nil {
		p.written = second
	} else if !p.warned {
		slog.Warn("can't record how far a group is", "file", p.path, "error", err)
	}
	p.warned = err != nil
}
