package keyindex

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"lakegate/internal/pebblelog"
)

// Location is where a key's row was found.
type Location struct {
	Key  string
	File uint64
	Row  int64
}

// locationBytes follow the key in an encoded Location.
const locationBytes = 16

// Locations sorts locations by key. Those of a large rewrite then reach the index in one pass, where in the order of their
// rows each would cost a block of it. What was added stays in memory until Spill. It belongs to one goroutine.
type Locations struct {
	store *Store
	held  []string
	size  int
	// dir has the spilled runs. The next Open removes it, if Close didn't.
	dir  string
	runs []string
}

// NewLocations returns an empty set, which the caller closes.
func (x *Index) NewLocations() *Locations { return &Locations{store: x.store} }

// Add notes a location. A key may have several.
func (l *Locations) Add(at Location) {
	const overhead = 24
	var suffix [locationBytes]byte
	binary.BigEndian.PutUint64(suffix[:], at.File)
	binary.BigEndian.PutUint64(suffix[8:], uint64(at.Row))
	l.held, l.size = append(l.held, at.Key+string(suffix[:])), l.size+len(at.Key)+locationBytes+overhead
}

func decodeLocation(b []byte) Location {
	end := len(b) - locationBytes
	return Location{string(b[:end]), binary.BigEndian.Uint64(b[end:]), int64(binary.BigEndian.Uint64(b[end+8:]))}
}

// Pending is roughly the bytes in memory.
func (l *Locations) Pending() int { return l.size }

// sorted yields what is in memory, and frees it.
func (l *Locations) sorted(yield func(key, value []byte) bool) {
	held := l.held
	l.held, l.size = nil, 0
	slices.Sort(held)
	var key []byte
	for _, text := range slices.Compact(held) {
		key = append(key[:0], text...)
		if !yield(key, nil) {
			return
		}
	}
}

// Spill moves what is in memory to the index's disk.
func (l *Locations) Spill() (err error) {
	if err := l.store.checkSpace(l.size); err != nil {
		return explain(err)
	}
	if l.dir == "" {
		if l.dir, err = os.MkdirTemp(l.store.bulkDir, ""); err != nil {
			return explain(err)
		}
	}
	path := filepath.Join(l.dir, strconv.Itoa(len(l.runs))+".sst")
	l.runs = append(l.runs, path)
	return explain(l.store.writeFile(path, l.store.unfiltered, l.sorted))
}

// Drain visits the locations in order of key.
func (l *Locations) Drain(visit func(Location) error) error {
	if l.runs == nil {
		for encoded := range l.sorted {
			if err := visit(decodeLocation(encoded)); err != nil {
				return err
			}
		}
		return nil
	}
	if l.size > 0 {
		if err := l.Spill(); err != nil {
			return err
		}
	}
	it, err := l.merge()
	if err != nil {
		return explain(err)
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = visit(decodeLocation(it.Key()))
	}
	return errors.Join(err, explain(it.Close()))
}

func (l *Locations) merge() (*pebble.Iterator, error) {
	var files [][]sstable.ReadableFile
	for _, path := range l.runs {
		file, err := vfs.Default.Open(path)
		if err != nil {
			for _, opened := range files {
				err = errors.Join(err, opened[0].Close())
			}
			return nil, err
		}
		files = append(files, []sstable.ReadableFile{file})
	}
	options := &pebble.Options{Logger: pebblelog.Logger{}}
	options.EnsureDefaults()
	return pebble.NewExternalIter(options, nil, files)
}

// Close removes what was spilled.
func (l *Locations) Close() error { return os.RemoveAll(l.dir) }
