package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/cespare/xxhash/v2"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

const (
	// maxAttempts bounds how often a commit is retried on top of other engines' commits.
	maxAttempts = 10
	// reloadTimeout bounds the reload of the table after a commit whose outcome is unknown.
	reloadTimeout = 5 * time.Second
)

// Change is one commit. Every field may be left out.
type Change struct {
	// Schema, from Evolve, becomes the table's.
	Schema *iceberg.Schema
	// Files, from a Writer, are added.
	Files []*snapshot.File
	// Deletes hides rows, by the path of their data file: one of the View's, or one of Files.
	Deletes map[string]*roaring64.Bitmap
	// Removes are data files whose rows all go.
	Removes []*snapshot.File
	// ReplaceAll removes every file that the table has.
	ReplaceAll bool
	// Checkpoint replaces the table's, unless it is empty.
	Checkpoint string
	// Properties are set on the table. An empty value removes one.
	Properties iceberg.Properties
	// Amend, if set, takes effect in the same commit.
	Amend Amendment
	// Strict refuses the commit, with ErrChanged, unless the View is still the table's current snapshot and schema.
	// Otherwise it goes on top of another engine's inserts and deletes, but never on top of a rewrite, which must be probed first.
	Strict bool
	// Guarded is like Strict, but lets the commit go on top of lakegate's own compactions.
	Guarded bool

	// Replaces makes the commit a rewrite, which removes these data and delete files and alters no row.
	Replaces []*snapshot.File
	// Audit sees the new snapshot, read back from the store, before anyone else can. Its error cancels the commit.
	Audit func(ctx context.Context, staged *snapshot.View) error
}

// Commit applies the change as one snapshot, which becomes the View.
//
// After lake.ErrUnavailable the outcome is unknown. Either repeat the call with the same change, which commits
// it at most once, or Reload and resume from Checkpoint.
func (t *Table) Commit(ctx context.Context, change Change) error {
	base, id := t.View(), t.snapshotID(change)
	state := base.State
	for range maxAttempts {
		if state.Metadata.SnapshotByID(id) != nil {
			return t.adoptCommitted(ctx, state, id, change)
		}
		var err error
		if base, err = t.rebase(ctx, base, state, change); err != nil {
			return err
		}
		err = t.tryCommit(ctx, base, id, change)
		if !errors.Is(err, lake.ErrConflict) {
			return err
		}
		if state, err = t.lake.Catalog.Load(ctx, base.Name, state); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: %w, %d times in a row", base.Name, ErrChanged, maxAttempts)
}

// snapshotID is the same when a Table repeats a change, and different for any other commit.
// So whether a commit took effect can be read from the table itself.
func (t *Table) snapshotID(change Change) int64 {
	hash := xxhash.NewWithSeed(t.commitSeed)
	_, _ = fmt.Fprintf(hash, "%q %v %q %v", change.Checkpoint, change.ReplaceAll, change.Properties, change.Schema)
	for _, file := range slices.Concat(change.Files, change.Replaces, change.Removes) {
		_, _ = hash.WriteString(file.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(change.Deletes)) {
		if positions := change.Deletes[path]; positions != nil {
			_, _ = hash.WriteString(path)
			_, _ = positions.WriteTo(hash)
		}
	}
	return int64(hash.Sum64()>>1 | 1)
}

// rebase returns the view of the given state, if the change that was planned on base is still valid there.
func (t *Table) rebase(ctx context.Context, base *snapshot.View, state lake.State, change Change) (*snapshot.View, error) {
	metadata, current := state.Metadata, state.Metadata.CurrentSnapshot()
	moved := orZero(current).SnapshotID != base.ID
	if state.Location == base.State.Location && !moved {
		return base, nil
	}
	checkpoint, err := t.checkWritable(metadata, current)
	if err != nil {
		return nil, err
	}
	if checkpoint != t.checkpoint || metadata.TableUUID().String() != base.UUID {
		return nil, fmt.Errorf("%s: %w: check that only one lakegate loads it", base.Name, ErrFenced)
	}
	evolved := metadata.CurrentSchema().ID != base.Schema.ID || metadata.LastColumnID() != base.State.Metadata.LastColumnID()
	if change.Guarded && (evolved || !onlyOursSince(metadata, base.ID)) {
		return nil, fmt.Errorf("%s: %w", base.Name, ErrChanged)
	}
	if (change.Strict && (moved || evolved)) || (change.Schema != nil && evolved) || rewrittenSince(metadata, base.ID) {
		return nil, fmt.Errorf("%s: %w", base.Name, ErrChanged)
	}
	return base.Current(ctx, state)
}

func rewrittenSince(metadata table.Metadata, id int64) bool {
	for s := range snapshot.Ancestry(metadata, metadata.CurrentSnapshot()) {
		if s.SnapshotID == id {
			break
		}
		if snapshot.Rewrites(s) && !snapshot.Ours(s) {
			return true
		}
	}
	return false
}

func (t *Table) tryCommit(ctx context.Context, base *snapshot.View, id int64, change Change) error {
	if err := t.checkLayout(base); err != nil && len(change.Files) > 0 {
		return err
	}
	a := &attempt{table: t, base: base, id: id, change: change, checkpoint: cmp.Or(change.Checkpoint, t.checkpoint)}
	staged, updates, err := a.stage(ctx)
	if err != nil {
		a.discard(ctx)
		return err
	}
	state, err := t.lake.Catalog.Commit(ctx, base.Name, base.State, updates)
	switch {
	case err == nil:
		t.finishCommit(staged.In(state), change)
	case errors.Is(err, lake.ErrConflict):
		a.discard(ctx)
	default:
		// The attempt's files stay, since the commit may yet take effect. If it never does, they are removed as orphans.
		ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
		defer cancel()
		if state, loadErr := t.lake.Catalog.Load(ctx, base.Name, base.State); loadErr == nil && state.Metadata.SnapshotByID(id) != nil {
			return t.adoptCommitted(ctx, state, id, change)
		}
	}
	return err
}

// adoptCommitted finishes a commit that took effect although its reply was lost. The next commit checks whatever came after
// it.
func (t *Table) adoptCommitted(ctx context.Context, state lake.State, id int64, change Change) error {
	view, err := t.View().At(ctx, state, state.Metadata.SnapshotByID(id), nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", lake.ErrUnavailable, err)
	}
	if err == nil {
		t.finishCommit(view, change)
	}
	return err
}

func (t *Table) finishCommit(view *snapshot.View, change Change) {
	t.adopt(view, cmp.Or(change.Checkpoint, t.checkpoint))
	t.Abandon(change.Files)
}

// Abandon stops protecting written files from orphan removal. They stay if they turn out to be committed.
func (t *Table) Abandon(files []*snapshot.File) {
	for _, file := range files {
		t.uncommitted.Delete(file.Path)
	}
}
