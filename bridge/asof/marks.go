package asof

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"lakegate/internal/atomicfile"
	"lakegate/internal/formatversion"
)

const marksFormat = 1

// marks has, by the name of each of a group's schedules, the time up to which its cuts have been made.
type marks struct {
	Format int                  `json:"format"`
	Done   map[string]time.Time `json:"done"`
}

func (s *scheduler) marksPath() string { return groupPath(s.bridge, s.group, ".schedule.json") }

// readMarks takes a damaged file for a missing one. Each schedule then goes on after its newest cut.
func (s *scheduler) readMarks() (marks, error) {
	text, err := os.ReadFile(s.marksPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return marks{}, err
	}
	var m marks
	if json.Unmarshal(text, &m) != nil {
		m.Done = nil
	}
	return m, formatversion.Check(s.marksPath(), m.Format, marksFormat)
}

func (s *scheduler) writeMarks(m marks) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.marksPath()), 0o755); err != nil {
		return err
	}
	return atomicfile.Replace(s.marksPath(), text, 0o644)
}
