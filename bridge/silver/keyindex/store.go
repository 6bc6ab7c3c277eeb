// Package keyindex remembers, on local disk, what the rules know of each key and where its current row lies.
//
// It is a cache. A table's entries change atomically with a checkpoint that says which commit they describe, so after a
// crash the index may be behind its table, but is never wrong about it.
package keyindex

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"lakegate/bridge/change"
	"lakegate/internal/diskspace"
	"lakegate/internal/pebblelog"
)

// The memory that all tables share.
const (
	cacheBytes    = 128 << 20
	memtableBytes = 32 << 20
)

// The shape of the tree. Scattered changes overlap every file of the level below them, so the top level is kept small:
// each process ends with a flush, and must not pay for it by rewriting the whole index.
const (
	topLevelBytes = 4 << 20
	// flushScore makes a compaction due after four flushes that overlap.
	flushScore, stallScore = 8, 24
	// maxOpenFiles stay open, so that lookups in an index of a billion keys don't open each file again.
	maxOpenFiles = 4096
)

// ErrBusy means that another process has the store open.
var ErrBusy = errors.New("another lakegate is using the key index")

// Store holds the indexes of all tables. It is safe for concurrent use.
type Store struct {
	db   *pebble.DB
	lock *pebble.Lock
	// bulkDir holds the files that are about to be ingested.
	bulkDir string
	// filtered files are for the upper levels, and unfiltered ones for the last.
	filtered, unfiltered sstable.WriterOptions
	disk                 retryingFS
	// stalled counts the writes that wait for room, and whose callers have given up.
	stalled atomic.Int32
}

// Open opens the store in dir. One that is damaged is thrown away; any other failure leaves it as it is.
func Open(dir string) (*Store, error) {
	if err := errors.Join(diskspace.Check(dir, 0), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("opening the key index: %w", err)
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("opening the key index: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, ErrBusy)
	}
	s := &Store{lock: lock}
	s.disk.FS = vfs.Default
	err = s.open(dir)
	if damaged(err) {
		slog.Warn("the key index is damaged, and will be built again", "folder", dir, "error", err.Error())
		err = empty(dir)
		if err == nil {
			err = s.open(dir)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the key index in %s, which is a cache and may be deleted: %w", dir, err), lock.Close())
	}
	return s, nil
}

var errMarked = errors.New("a read has found damage")

// damaged distinguishes corrupt or missing files from a failed system call, which Pebble may also report as corruption.
func damaged(err error) bool {
	if refusal, refused := errors.AsType[syscall.Errno](err); refused {
		return refusal == syscall.ENOENT
	}
	return errors.Is(err, errMarked) || pebble.IsCorruptionError(err)
}

func (s *Store) open(dir string) (err error) {
	marker := filepath.Join(dir, "DAMAGED")
	if reason, err := os.ReadFile(marker); err == nil {
		return fmt.Errorf("%w: %s", errMarked, reason)
	}
	options := &pebble.Options{
		FS: &s.disk, Lock: s.lock, Logger: pebblelog.Logger{}, CacheSize: cacheBytes, MemTableSize: memtableBytes, FormatMajorVersion: pebble.FormatTableFormatV6,
		LBaseMaxBytes: topLevelBytes, L0CompactionThreshold: flushScore, L0StopWritesThreshold: stallScore, MaxOpenFiles: openFiles(),
		EventListener: &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
			_ = os.WriteFile(marker, []byte(info.Details.Error()), 0o600) // the read that found it fails in any case
		}},
	}
	options.EventListener.BackgroundError = func(err error) {
		if !diskspace.IsFull(err) { // Pebble tries again several times a second, and the tables report it
			pebblelog.Logger{}.Errorf("%v", err)
		}
	}
	// Lookups don't use the filters of the last level, which holds most of the keys.
	options.Levels[0].FilterPolicy, options.Levels[len(options.Levels)-1].FilterPolicy = bloom.FilterPolicy(10), pebble.NoFilterPolicy
	s.bulkDir = filepath.Join(dir, "bulk")
	if err := errors.Join(os.RemoveAll(s.bulkDir), os.Mkdir(s.bulkDir, 0o700)); err != nil {
		return err
	}
	options.EnsureDefaults()
	s.db, err = pebble.Open(dir, options)
	if err == nil {
		s.filtered = options.MakeWriterOptions(0, s.db.TableFormat())
		s.unfiltered = options.MakeWriterOptions(len(options.Levels)-1, s.db.TableFormat())
	}
	return err
}

// openFiles leaves most of the process's descriptors to its other parts.
func openFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur/4, maxOpenFiles))
}

func empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "LOCK" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Close must follow the last use of every Index.
func (s *Store) Close() error {
	return s.await(func() error { return errors.Join(s.db.Close(), s.lock.Close()) })
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case diskspace.IsFull(err):
		return fmt.Errorf("the key index: %w. Nothing is lost, and the table goes on by itself once there is room", err)
	case pebble.IsCorruptionError(err):
		return change.Stopf("the key index is damaged: %w.\nNothing was lost. Check the disk and start lakegate again, which builds a new index", err)
	}
	return fmt.Errorf("the key index: %w", err)
}
