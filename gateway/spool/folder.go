package spool

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"lakegate/internal/atomicfile"
	"lakegate/internal/settings"
)

const manifestFile = "manifest.json"

// A Folder holds one result: its numbered pages and a manifest. The manifest's modification time is the
// result's expiry, so that postponing it rewrites nothing.
//
// Pages are not synced. They outlive the process; after a power cut Restore and their checksums show what was lost.
type Folder struct {
	spool   *Spool
	usage   *usage
	dir     string
	prefix  string
	account string
	quota   settings.Bytes
	beside  []*Folder

	mu    sync.Mutex
	sizes map[int]int64
}

// Folder returns the folder of a result. It appears on disk with the first SaveManifest.
func (s *Spool) Folder(id, account string, quota settings.Bytes) *Folder {
	return &Folder{spool: s, usage: &s.stored, dir: filepath.Join(s.dir, id), account: account, quota: quota, sizes: map[int]int64{}}
}

// Beside returns another series of numbered files in the same directory, whose names have a prefix.
// They are deleted with the pages. It must be called before the folder is in use.
func (f *Folder) Beside(prefix string) *Folder {
	other := &Folder{spool: f.spool, usage: f.usage, dir: f.dir, prefix: prefix, account: f.account, quota: f.quota, sizes: map[int]int64{}}
	f.beside = append(f.beside, other)
	return other
}

// Scratch is Beside for files that last only while a query runs, and can't be evicted. They must fit beside the pages,
// but no page is refused because of them. So the two together may exceed a quota for that time.
func (f *Folder) Scratch(prefix string) *Folder {
	other := f.Beside(prefix)
	other.usage = &f.spool.scratch
	return other
}

// Manifest reads a stored result's manifest and expiry.
func (s *Spool) Manifest(id string) ([]byte, time.Time, error) {
	path := filepath.Join(s.dir, id, manifestFile)
	info, err := os.Stat(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	data, err := os.ReadFile(path)
	return data, info.ModTime(), err
}

// SaveManifest replaces the manifest in one step. A durable one also survives a power cut.
func (f *Folder) SaveManifest(data []byte, expires time.Time, durable bool) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return asFullError(err)
	}
	draft := filepath.Join(f.dir, manifestFile+".new")
	err := os.WriteFile(draft, data, 0o600)
	if err == nil {
		err = os.Chtimes(draft, time.Time{}, expires)
	}
	if err == nil && durable {
		err = atomicfile.Sync(draft)
	}
	if err == nil {
		err = os.Rename(draft, filepath.Join(f.dir, manifestFile))
	}
	if err == nil && durable {
		err = errors.Join(atomicfile.Sync(f.dir), atomicfile.Sync(f.spool.dir))
	}
	return asFullError(err)
}

// SetExpiry records a new expiry. If that fails, a restart goes by the earlier one.
func (f *Folder) SetExpiry(expires time.Time) {
	_ = os.Chtimes(filepath.Join(f.dir, manifestFile), time.Time{}, expires)
}

func (f *Folder) path(page int) string { return filepath.Join(f.dir, f.prefix+strconv.Itoa(page)) }

// Put stores a page, or returns a *FullError if more than share of a quota would then be in use, or the disk's reserve.
func (f *Folder) Put(page int, data []byte, share float64) error {
	size := int64(len(data))
	if err := f.spool.reserve(f.usage, f.account, f.quota, size, share); err != nil {
		if limit := min(f.quota, f.spool.max); f.size()+size > int64(limit) {
			return &FullError{Account: limit == f.quota, Quota: limit, TooLarge: true}
		}
		return err
	}
	f.record(page, size)
	err := os.WriteFile(f.path(page), data, 0o600)
	if err != nil {
		f.drop(func(n int) bool { return n == page })
	}
	return asFullError(err)
}

func (f *Folder) size() (bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, size := range f.sizes {
		bytes += size
	}
	return bytes
}

func (f *Folder) record(page int, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sizes[page] = size
}

// Restore counts a page that an earlier process stored, and reports whether it is there with that size.
func (f *Folder) Restore(page int, size int64) bool {
	info, err := os.Stat(f.path(page))
	if err != nil {
		return false
	}
	f.spool.charge(f.usage, f.account, info.Size())
	f.record(page, info.Size())
	return info.Size() == size
}

// Open opens a page. It stays readable if the page is dropped meanwhile.
func (f *Folder) Open(page int) (*os.File, error) { return os.Open(f.path(page)) }

// DropBefore deletes the pages before the given one, and reports whether there were any.
func (f *Folder) DropBefore(page int) bool { return f.drop(func(n int) bool { return n < page }) }

// DropPages deletes every page, and the files beside them.
func (f *Folder) DropPages() {
	f.drop(func(int) bool { return true })
	for _, other := range f.beside {
		other.DropPages()
	}
}

func (f *Folder) drop(chosen func(page int) bool) (dropped bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for page, size := range f.sizes {
		if chosen(page) {
			_ = os.Remove(f.path(page)) // Remove tries again, and reports
			f.spool.charge(f.usage, f.account, -size)
			delete(f.sizes, page)
			dropped = true
		}
	}
	return dropped
}

// Remove deletes the result. The manifest goes first, so that a crash leaves no result with holes.
func (f *Folder) Remove() error {
	_ = os.Remove(filepath.Join(f.dir, manifestFile)) // RemoveAll reports
	f.DropPages()
	return os.RemoveAll(f.dir)
}
