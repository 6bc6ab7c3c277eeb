package atomicfile

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A temporary file's name is hidden, and has a suffix that no reader of its folder looks for.
const tempPrefix, tempSuffix = ".lakegate-", ".new"

// abandonedAfter is the age at which a temporary file counts as a killed writer's. If that writer is only slow, its write
// fails whole.
const abandonedAfter = 10 * time.Minute

// lastCleanup has, by folder, the time.Time at which this process last ran removeAbandoned there.
var lastCleanup sync.Map

// CreateTemp makes a file that is to be renamed within its folder. If its writer is killed, a later call removes it.
func CreateTemp(dir string, mode fs.FileMode) (*os.File, error) {
	if last, cleaned := lastCleanup.Load(dir); !cleaned || time.Since(last.(time.Time)) > abandonedAfter {
		lastCleanup.Store(dir, time.Now())
		removeAbandoned(dir)
	}
	return os.OpenFile(filepath.Join(dir, tempPrefix+rand.Text()+tempSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// removeAbandoned removes old temporary files. A failure harms no write, and is tried again later.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) || !strings.HasSuffix(entry.Name(), tempSuffix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
