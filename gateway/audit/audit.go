// Package audit writes one line of JSON for each query, into one file a day.
package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"lakegate/internal/diskspace"
)

const (
	format = 1
	// MaxSQL is the most bytes of a statement that are recorded.
	MaxSQL = 64 << 10
	// MaxRefusedSQL is less, since refusals cost their sender nothing and could fill the disk.
	MaxRefusedSQL = 1 << 10
	// Refused is the outcome of what never ran.
	Refused = "refused"
	// maxWaiting bounds the records in memory while the file takes none.
	maxWaiting = 10_000

	// A file is rotated when it reaches the log's size divided by parts.
	parts    = 16
	partName = time.DateOnly + ".150405.000000000.jsonl"
)

var logFileName = regexp.MustCompile(`^\d{4}-\d\d-\d\d(\.\d{6}\.\d{9})?\.jsonl$`)

// A Record says who ran what, and what came of it.
type Record struct {
	Format  int       `json:"format"`
	Time    time.Time `json:"time"`
	ID      string    `json:"id,omitempty"`
	User    string    `json:"user"`
	Account string    `json:"account"`
	Address string    `json:"address"`
	API     string    `json:"api"`
	SQL     string    `json:"sql"`
	// Prepared is the statement that an EXECUTE ran.
	Prepared     string  `json:"prepared,omitempty"`
	Cluster      string  `json:"cluster,omitempty"`
	TrinoQueryID string  `json:"trino_query_id,omitempty"`
	Rows         int64   `json:"rows"`
	Bytes        int64   `json:"bytes"`
	Seconds      float64 `json:"seconds"`
	// Base says of a repeated query whether its base was used. SavedBytes is what its differences spare of Bytes.
	Base       string `json:"base,omitempty"`
	SavedBytes int64  `json:"saved_bytes,omitempty"`
	// Outcome is finished, failed, cancelled or refused.
	Outcome string `json:"outcome"`
	// Error is a code. Messages are left out, since they can quote values.
	Error string `json:"error,omitempty"`
}

// A Log is a directory of daily files.
type Log struct {
	dir      string
	days     int
	maxBytes int64

	mu      sync.Mutex
	today   string
	waiting []entry
}

type entry struct {
	id   string
	line []byte
}

// Open returns a log that keeps its files for the given number of days, or while they fit in maxBytes unless that is 0.
// Several logs may share a directory.
func Open(dir string, days int, maxBytes int64) (*Log, error) {
	return &Log{dir: dir, days: days, maxBytes: cmp.Or(maxBytes, math.MaxInt64)}, os.MkdirAll(dir, 0o700)
}

// Write appends a record. One that the file can't take waits in memory, and the gateway's own log has it without the statement.
func (l *Log) Write(record Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line, err := encode(record)
	if err == nil {
		l.waiting = append(l.waiting, entry{record.ID, line})
		err = l.flush()
	}
	if err == nil {
		return
	}
	slog.Error("gateway: can't write an audit record yet", "error", err, "id", record.ID, "user", record.User, "account", record.Account,
		"address", record.Address, "api", record.API, "trino_query_id", record.TrinoQueryID, "rows", record.Rows, "bytes", record.Bytes, "outcome", record.Outcome)
	l.amend(record.ID, line)
	// While records wait nothing new runs, so only refusals can go on coming.
	if len(l.waiting) > maxWaiting && record.Outcome == Refused {
		l.waiting = l.waiting[:len(l.waiting)-1]
	}
}

// Ready writes the records that are buffered. Nothing that needs a record may begin while it fails.
func (l *Log) Ready() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.flush(); err != nil {
		return err
	}
	return diskspace.Check(l.dir, 0)
}

func encode(record Record) ([]byte, error) {
	record.Format = format
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(record)
	return line.Bytes(), err
}

func (l *Log) flush() error {
	for ; len(l.waiting) > 0; l.waiting = l.waiting[1:] {
		if err := l.append(l.waiting[0].line); err != nil {
			return err
		}
		l.dropPending(l.waiting[0].id)
	}
	l.waiting = nil
	return nil
}

// appendWhole leaves no part of a line behind. Its lock keeps another log's line from being cut off with that part.
func appendWhole(path string, line []byte) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	written, err := file.Write(line)
	if err != nil && written > 0 {
		err = errors.Join(err, file.Truncate(info.Size()))
	}
	return info.Size() + int64(written), err
}

func fileName(day time.Time) string { return day.UTC().Format(time.DateOnly) + ".jsonl" }

func (l *Log) append(line []byte) error {
	now := time.Now()
	if name := fileName(now); name != l.today {
		l.today = name
		l.prune()
	}
	path := filepath.Join(l.dir, l.today)
	size, err := appendWhole(path, line)
	if err != nil || size < l.maxBytes/parts {
		return err
	}
	// The part's name sorts after the day's earlier parts, and before the file that the day goes on in.
	if err := os.Rename(path, filepath.Join(l.dir, now.UTC().Format(partName))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("gateway: can't close a full audit file", "error", err)
	}
	l.prune()
	return nil
}

// prune deletes the files that are too old, and then the oldest until there is room for one more part.
func (l *Log) prune() {
	entries, err := os.ReadDir(l.dir)
	oldest := time.Now().UTC().AddDate(0, 0, -l.days).Format(time.DateOnly)
	room := l.maxBytes - l.maxBytes/parts
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		info, gone := entry.Info()
		if gone != nil || !logFileName.MatchString(name) || name == l.today {
			continue
		}
		room -= info.Size()
		if name >= oldest && room >= 0 {
			continue
		}
		if name >= oldest {
			slog.Warn("gateway: deleting an audit file before its time, since the log has reached gateway.audit_bytes", "file", name)
		}
		err = errors.Join(err, os.Remove(filepath.Join(l.dir, name)))
	}
	if err != nil {
		slog.Warn("gateway: can't delete old audit files", "error", err)
	}
}
