package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"lakegate/internal/iceberg/lake"
)

// Report tells what a backup, a restore or a check has done.
type Report struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	URL    string    `json:"url"`
	Tables int       `json:"tables"`
	// Bytes is the size of the whole backup.
	Bytes       int64 `json:"bytes"`
	CopiedFiles int64 `json:"copied_files"`
	CopiedBytes int64 `json:"copied_bytes"`
	// Removed are the old backups that were pruned.
	Removed []string `json:"removed,omitempty"`
	// Notes are sentences for the operator.
	Notes []string `json:"notes,omitempty"`
}

func newReport(r *Repository, m *Manifest, copied *tally) *Report {
	return &Report{ID: m.ID, Time: m.Time, URL: r.root, Tables: len(m.Tables), Bytes: m.Bytes(), CopiedFiles: copied.files.Load(), CopiedBytes: copied.bytes.Load()}
}

// Summary describes a backup without anything having been done to it.
func (r *Repository) Summary(m *Manifest) *Report { return newReport(r, m, &tally{}) }

// maxNamed bounds the damaged files that Check names.
const maxNamed = 100

// Check reads every file of a backup, and compares it with its checksum. It writes nothing.
func (r *Repository) Check(ctx context.Context, m *Manifest) error {
	var mu sync.Mutex
	var damage []string
	note := func(err error) error {
		if !errors.Is(err, lake.ErrDamaged) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		damage = append(damage, err.Error())
		if len(damage) >= maxNamed {
			return lake.ErrDamaged
		}
		return nil
	}
	check := func(ctx context.Context, files []File, pathOf func(File) string) error {
		return inParallel(ctx, parallelFiles, files, func(ctx context.Context, _ int, f File) error {
			_, err := fetch(ctx, io.Discard, r.Store, pathOf(f), f)
			return note(err)
		})
	}
	err := inParallel(ctx, parallelTables, m.Tables, func(ctx context.Context, _ int, t Table) error {
		found, err := r.record(ctx, t)
		if err != nil {
			return note(err)
		}
		return check(ctx, found.Files, func(f File) string { return r.filePath(t.UUID, f.Path) })
	})
	if err == nil {
		err = check(ctx, m.Gateway, r.gatewayPath)
	}
	if len(damage) == 0 {
		return err
	}
	slices.Sort(damage)
	problems := []error{fmt.Errorf("the backup %s can't be restored", m.ID)}
	for _, text := range damage {
		problems = append(problems, errors.New(text))
	}
	return errors.Join(append(problems, errors.New("delete these files and make a new backup, which copies them again if the lake has them"))...)
}
