// Package spool keeps results on disk, one folder each, and counts their bytes against quotas.
package spool

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"lakegate/internal/diskspace"
	"lakegate/internal/settings"
)

// Up to leastBytes, the spool may use disk space that caches must leave free, so that small queries still run
// when something else has filled the disk.
const leastBytes = 16 << 20

// A FullError says which quota a page doesn't fit in.
type FullError struct {
	// Account is true for the account's quota, and false for the whole spool's or the disk's.
	Account bool
	Quota   settings.Bytes
	// Disk is true if the quotas have room, and the disk has none beyond its reserve.
	Disk bool
	// TooLarge is true if the result would not fit even with nothing else there, so that trying again is no use.
	TooLarge bool
}

func (e *FullError) Error() string {
	switch {
	case e.Disk:
		return "the gateway's disk is full: delete results that have been read, try again later, or have the disk enlarged"
	case e.TooLarge && e.Account:
		return fmt.Sprintf("the result is larger than this token's %s of the gateway's spool: select less, or ask for a higher limit", e.Quota)
	case e.TooLarge:
		return fmt.Sprintf("the result is larger than the gateway's whole spool of %s: select less, or have gateway.spool.max_bytes raised", e.Quota)
	case e.Account:
		return fmt.Sprintf("this token's results would exceed its %s of the gateway's spool: delete results that have been read, select less, or ask for a higher limit", e.Quota)
	}
	return "the gateway's spool is full: try again later, select less, or have gateway.spool.max_bytes raised"
}

// A Spool is a directory that one gateway has to itself.
type Spool struct {
	dir  string
	lock *flock.Flock
	max  settings.Bytes

	mu              sync.Mutex
	stored, scratch usage
}

type usage struct {
	total    int64
	accounts map[string]int64
}

func (u *usage) add(account string, size int64) {
	if u.accounts == nil {
		u.accounts = map[string]int64{}
	}
	u.total += size
	u.accounts[account] += size
}

// Open creates or reopens a spool.
func Open(dir string, maxBytes settings.Bytes) (*Spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the spool: %w", err)
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the spool: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another gateway is using %s: give each its own data directory", dir)
	}
	return &Spool{dir: dir, lock: lock, max: maxBytes}, nil
}

// Close lets another gateway open the spool.
func (s *Spool) Close() error { return s.lock.Unlock() }

// Max is the size of the whole spool.
func (s *Spool) Max() settings.Bytes { return s.max }

// Used is the size of all pages, and of the files beside them.
func (s *Spool) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored.total + s.scratch.total
}

// CheckRoom returns a *FullError unless there is enough room left to be worth starting a query.
func (s *Spool) CheckRoom(account string, quota settings.Bytes) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fits(&s.stored, account, quota, int64(min(1<<20, quota/16, s.max/16)), 1)
}

func (s *Spool) fits(in *usage, account string, quota settings.Bytes, size int64, share float64) error {
	own, total := s.stored.accounts[account]+size, s.stored.total+size
	if in == &s.scratch {
		own, total = own+in.accounts[account], total+in.total
		size += in.total + size // the disk must have as much again, for the pages that scratch files become
	}
	if float64(own) > float64(quota)*share {
		return &FullError{Account: true, Quota: quota}
	}
	if float64(total) > float64(s.max)*share {
		return &FullError{Quota: s.max}
	}
	if math.IsInf(share, 1) {
		return nil
	}
	if total <= leastBytes {
		return asFullError(diskspace.Check(s.dir, size))
	}
	return asFullError(diskspace.CheckCache(s.dir, size))
}

func asFullError(err error) error {
	if diskspace.IsFull(err) {
		return &FullError{Disk: true}
	}
	return err
}

func (s *Spool) reserve(in *usage, account string, quota settings.Bytes, size int64, share float64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.fits(in, account, quota, size, share)
	if err == nil {
		in.add(account, size)
	}
	return err
}

func (s *Spool) charge(in *usage, account string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in.add(account, size)
}

// Stored lists the ids of the results on disk.
func (s *Spool) Stored() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "lost+found" {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Discard deletes a stored result that no Folder has been made for.
func (s *Spool) Discard(id string) error {
	if id == "" {
		return errors.New("a result needs an id")
	}
	return os.RemoveAll(filepath.Join(s.dir, id))
}
