package autoloader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"time"

	"lakegate/exporters/delta"
	"lakegate/exporters/status"
)

const (
	// ownerFile, at the top of a destination, names the one table whose events may go there.
	ownerFile = "_lakegate_autoloader.json"
	// ledgerDir is hidden from Spark by its underscore.
	ledgerDir = "_lakegate/"
	// ledgerRetention is far longer than an exporter takes from reading the ledger to adding to it.
	ledgerRetention = 24 * time.Hour
)

var (
	ledgerName    = regexp.MustCompile(`^_lakegate/(\d{19})\.(json|done)$`)
	eventFileName = regexp.MustCompile(`^events-(\d{19})-(\d{19})\.parquet$`)
)

func (r seqRange) fileName() string {
	return fmt.Sprintf("events-%019d-%019d.parquet", r.First, r.Last)
}
func (r seqRange) claimName() string { return fmt.Sprintf("%s%019d.json", ledgerDir, r.First) }
func (r seqRange) doneName() string  { return fmt.Sprintf("%s%019d.done", ledgerDir, r.First) }

// claimed is the content of a claim.
type claimed struct {
	seqRange
	// Offset is the source offset of the range's last event.
	Offset string `json:"place"`
	// Horizon is how far bronze had been trimmed.
	Horizon int64 `json:"horizon,omitempty"`
}

// ledger says which events a folder has been given. It doesn't go by the files, which Auto Loader may have cleaned away.
//
// A range is claimed before its file is written, under a name that only one exporter can create. Whoever then
// finds a claim that isn't marked done writes that very range, under the same name and only if it is absent.
// So after any crash or race each event is in one file, and no file ever changes.
type ledger struct {
	store   delta.Store
	entries []delta.Object
	// last is the newest claim, and zero if there is none.
	last claimed
	done bool
}

// InUse reports whether a table's folder has been given events.
func InUse(ctx context.Context, store delta.Store) (bool, error) {
	entries, err := store.List(ctx, ledgerDir)
	return len(entries) > 0, err
}

// Published returns the last event that a table's folder is known to have.
func Published(ctx context.Context, store delta.Store) (int64, error) {
	l, err := readLedger(ctx, store)
	if err != nil {
		return 0, err
	}
	return l.published(), nil
}

func readLedger(ctx context.Context, store delta.Store) (l *ledger, err error) {
	l = &ledger{store: store, done: true}
	if l.entries, err = store.List(ctx, ledgerDir); err != nil {
		return nil, err
	}
	var newest, newestDone int64
	for _, entry := range l.entries {
		if match := ledgerName.FindStringSubmatch(entry.Name); match != nil {
			first, _ := strconv.ParseInt(match[1], 10, 64)
			newest = max(newest, first)
			if match[2] == "done" {
				newestDone = max(newestDone, first)
			}
		}
	}
	if newest == 0 {
		return l, nil
	}
	name := seqRange{First: newest}.claimName()
	text, err := store.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, &l.last) != nil || l.last.First != newest || l.last.size() == 0 {
		return nil, status.Stopf("%s has been altered; restore it, or export to a new folder", name)
	}
	l.done = newestDone == newest
	return l, nil
}

// published is the last event that is known to be in a file.
func (l *ledger) published() int64 {
	if l.done {
		return l.last.Last
	}
	return l.last.First - 1
}

// claim takes the next range, or returns delta.ErrConflict. It reads the ledger first: old claims are pruned, so after a
// long pause the conflicting claim may be gone.
func (l *ledger) claim(ctx context.Context, r claimed) error {
	now, err := readLedger(ctx, l.store)
	if err != nil {
		return err
	}
	if now.last != l.last {
		return delta.ErrConflict
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	err = l.store.Create(ctx, r.claimName(), text)
	if errors.Is(err, fs.ErrExist) {
		return delta.ErrConflict
	} else if err == nil {
		l.last, l.done = r, false
	}
	return err
}

// writeClaimed writes the claimed file in one request, so that no reader ever lists a part of it.
func (l *ledger) writeClaimed(ctx context.Context, content []byte) error {
	if err := l.store.Create(ctx, l.last.fileName(), content); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	err := l.store.Replace(ctx, l.last.doneName(), []byte("done\n"))
	l.done = err == nil
	return err
}

func (l *ledger) prune(ctx context.Context) error {
	for _, entry := range l.entries {
		if ledgerName.MatchString(entry.Name) && entry.Name != l.last.claimName() && entry.Name != l.last.doneName() && time.Since(entry.Modified) > ledgerRetention {
			if err := l.store.Delete(ctx, entry.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
