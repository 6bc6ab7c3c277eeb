// Package bases remembers the results that clients hold, so that a repeated query can refer to their rows.
// It keeps a hash of each row and never a value. All of it is a cache: whatever is lost costs a full read.
package bases

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakegate/internal/diskspace"
	"lakegate/internal/settings"
)

const (
	// maxRows is the largest result that is remembered.
	maxRows = 10_000_000
	// maxOpenRows bounds the memory of all open bases together. A row takes up to 32 bytes.
	maxOpenRows = 30_000_000
	// unusedTTL lets a monthly job find its base.
	unusedTTL = 35 * 24 * time.Hour
	// leastBytes is what the smallest base counts as, which bounds their number.
	leastBytes = 32 << 10

	draftSuffix = ".new"
)

var errNoRoom = errors.New("the result's hashes don't fit")

// A Store is a directory with one file for each base, named by its query's id. One gateway has it to itself.
type Store struct {
	dir      string
	max      int64
	openRows *semaphore.Weighted

	mu sync.Mutex
	// total counts the drafts too.
	total int64
	kept  map[string]entry
}

type entry struct {
	bytes int64
	used  time.Time
}

// Open creates or reopens a store. With a size of 0 it remembers nothing.
func Open(dir string, maxBytes settings.Bytes) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the folder for repeated queries: %w", err)
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, max: int64(maxBytes), openRows: semaphore.NewWeighted(maxOpenRows), kept: map[string]entry{}}
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(file.Name(), draftSuffix) {
			s.removeFile(file.Name())
			continue
		}
		found := entry{max(info.Size(), leastBytes), info.ModTime()}
		s.kept[file.Name()] = found
		s.total += found.bytes
	}
	s.makeRoom(0)
	return s, nil
}

// Used is the size that the bases count as.
func (s *Store) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

// RemoveExpired deletes the bases that nobody has used for long.
func (s *Store) RemoveExpired(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, found := range s.kept {
		if now.Sub(found.used) > unusedTTL {
			s.remove(id)
		}
	}
}

// Evict deletes the least recently used base, and reports whether there was one.
func (s *Store) Evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evict()
}

func (s *Store) evict() bool {
	var oldest string
	var used time.Time
	for id, found := range s.kept {
		if oldest == "" || found.used.Before(used) {
			oldest, used = id, found.used
		}
	}
	s.remove(oldest)
	return oldest != ""
}

func (s *Store) makeRoom(bytes int64) bool {
	for s.total+bytes > s.max {
		if !s.evict() {
			return false
		}
	}
	return true
}

func (s *Store) reserve(bytes int64) error {
	if err := diskspace.CheckCache(s.dir, bytes); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.makeRoom(bytes) {
		return errNoRoom
	}
	s.total += bytes
	return nil
}

func (s *Store) release(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total -= bytes
}

// add lists a base whose bytes are reserved, and deletes the one that it makes obsolete.
func (s *Store) add(id string, bytes int64, obsolete string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept[id] = entry{bytes, time.Now()}
	s.remove(obsolete)
}

// open takes any text as an id, since only a listed one becomes a path.
func (s *Store) open(id string) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, listed := s.kept[id]; !listed {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(s.dir, id))
}

func (s *Store) touch(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, listed := s.kept[id]; listed {
		s.kept[id] = entry{found.bytes, time.Now()}
		_ = os.Chtimes(filepath.Join(s.dir, id), time.Time{}, time.Now()) // otherwise a restart goes by the earlier use
	}
}

func (s *Store) remove(id string) {
	if found, listed := s.kept[id]; listed {
		delete(s.kept, id)
		s.total -= found.bytes
		s.removeFile(id)
	}
}

func (s *Store) removeFile(name string) {
	err := os.Remove(filepath.Join(s.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Error("gateway: can't delete a result's row hashes", "error", err)
	}
}
