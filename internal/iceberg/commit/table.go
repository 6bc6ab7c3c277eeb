// Package commit writes Iceberg tables, exactly once.
//
//	t, err := commit.Open(ctx, opened, name)
//	resumeFrom(t.Checkpoint())
//	w := t.NewWriter(ctx, nil)
//	defer w.Abort()
//	location, err := w.Write(batch)
//	files, err := w.Close()
//	err = t.Commit(ctx, commit.Change{Files: files, Checkpoint: next})
//
// The checkpoint is the writer's offset in its source. It commits atomically with the rows, and a commit is refused unless
// the table still has the checkpoint that its writer last saw.
package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/formatversion"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// After any of these, nothing was committed and the Table is as it was.
var (
	// ErrFenced means that another writer has moved the checkpoint. Stop, or Reload and resume from the new one.
	ErrFenced = errors.New("another writer has committed to the table")
	// ErrChanged means that another engine has changed what the commit was planned on. Reload and plan again.
	ErrChanged = errors.New("another engine has changed the table")
	// ErrForeign means that lakegate didn't create the table.
	ErrForeign = errors.New("lakegate didn't create this table")
)

const (
	format = 1

	formatKey = "lakegate.format"
	// auditedKey is in the summary of lakegate's rewrites of other programs' tables.
	auditedKey = "lakegate.audited"
	// detachedKey is in the summary of a snapshot that was never on the main branch.
	detachedKey = "lakegate.detached"
)

// Table is a table open for writing. Its one owner calls Commit, Reload and Rollback, never two at once.
// View, Uncommitted and the writers are safe to use beside those.
type Table struct {
	// Sortable is set by an owner that keeps the table in its sort order. Any other refuses a table that has one.
	Sortable bool

	lake       *lake.Lake
	view       atomic.Pointer[snapshot.View]
	checkpoint string
	// commitSeed is drawn anew whenever the view changes. It makes a repeated commit recognisable.
	commitSeed uint64
	// anyOwner is set by OpenAny: the table may be another program's.
	anyOwner    bool
	uncommitted sync.Map // by path, the pendingFile of each written file
}

// Create makes an empty table, or returns lake.ErrTableExists. The table numbers the schema's fields itself.
func Create(ctx context.Context, opened *lake.Lake, name lake.Name, schema *iceberg.Schema, properties iceberg.Properties) (*Table, error) {
	all := iceberg.Properties{
		table.ParquetCompressionKey:               "zstd",
		table.MetadataDeleteAfterCommitEnabledKey: "true",
		table.MetadataPreviousVersionsMaxKey:      "20",
	}
	maps.Copy(all, properties)
	all[formatKey] = strconv.Itoa(format)
	state, err := opened.Catalog.Create(ctx, name, schema, all)
	if err != nil {
		return nil, err
	}
	t := &Table{lake: opened}
	t.adopt(snapshot.Blank(opened.Store, name).In(state), "")
	return t, nil
}

// Open opens a table that lakegate created. For any other it returns ErrForeign.
func Open(ctx context.Context, opened *lake.Lake, name lake.Name) (*Table, error) {
	return open(ctx, &Table{lake: opened}, name)
}

// OpenAny opens any table, to rewrite its files. Another program's table gets no checkpoint, and keeps all its snapshots.
func OpenAny(ctx context.Context, opened *lake.Lake, name lake.Name) (*Table, error) {
	return open(ctx, &Table{lake: opened, anyOwner: true}, name)
}

func open(ctx context.Context, t *Table, name lake.Name) (*Table, error) {
	t.view.Store(snapshot.Blank(t.lake.Store, name))
	if err := t.Reload(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// View is the table as of the last Commit or Reload.
func (t *Table) View() *snapshot.View { return t.view.Load() }

// Checkpoint is the one that belongs to the View, or "" if none was ever committed.
func (t *Table) Checkpoint() string { return t.checkpoint }

// Lake is the lake that holds the table.
func (t *Table) Lake() *lake.Lake { return t.lake }

// Owned reports whether lakegate created the table.
func (t *Table) Owned() bool { return t.View().Properties[formatKey] != "" }

// Owns reports whether lakegate created the table that has this metadata.
func Owns(metadata table.Metadata) bool { return metadata.Properties()[formatKey] != "" }

// Uncommitted returns the paths of the files that this Table's writers have begun, and that are neither committed nor given up.
func (t *Table) Uncommitted() []string {
	var paths []string
	for path := range t.uncommitted.Range {
		paths = append(paths, path.(string))
	}
	return paths
}

// Reload adopts the table's current state, whoever wrote it. The caller must then resume from Checkpoint. If nothing has
// changed, it costs one query.
func (t *Table) Reload(ctx context.Context) error {
	view := t.View()
	state, err := t.lake.Catalog.Load(ctx, view.Name, view.State)
	if err != nil {
		return err
	}
	checkpoint, err := t.checkWritable(state.Metadata, state.Metadata.CurrentSnapshot())
	if err != nil {
		return err
	}
	if view, err = view.Current(ctx, state); err != nil {
		return err
	}
	t.adopt(view, checkpoint)
	return nil
}

func (t *Table) adopt(view *snapshot.View, checkpoint string) {
	t.view.Store(view)
	t.checkpoint, t.commitSeed = checkpoint, rand.Uint64()
}

// checkWritable checks that the table may be written, and returns its checkpoint as of a snapshot.
func (t *Table) checkWritable(metadata table.Metadata, at *table.Snapshot) (string, error) {
	name, properties := t.View().Name, metadata.Properties()
	if err := formatversion.Check(name.String(), properties.GetInt(formatKey, format), format); err != nil {
		return "", err
	}
	switch {
	case properties[formatKey] == "" && !t.anyOwner:
		return "", fmt.Errorf("%s: %w, and won't write to it: drop or rename it, or choose other namespaces", name, ErrForeign)
	case metadata.Version() > 2:
		return "", fmt.Errorf("%s: %w: it has Iceberg format %d, and lakegate writes 1 and 2", name, errors.ErrUnsupported, metadata.Version())
	}
	checkpoint, found := snapshot.CheckpointAt(metadata, at)
	if !found {
		return "", fmt.Errorf("%s was rolled back to a snapshot whose checkpoint is lost: return it to its latest snapshot, or drop it", name)
	}
	return checkpoint, nil
}

// Audited reports whether a snapshot is lakegate's rewrite of another program's table.
func Audited(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Properties[auditedKey] != ""
}

// Rollback makes an earlier snapshot current, or returns ErrChanged if the table has moved on from the View.
func (t *Table) Rollback(ctx context.Context, id int64) error {
	view := t.View()
	if err := Rollback(ctx, t.lake, view.Name, view.State, id); err != nil {
		return err
	}
	return t.Reload(ctx)
}

// Rollback makes an earlier snapshot of any table current, or returns ErrChanged if the table has left the given state.
func Rollback(ctx context.Context, opened *lake.Lake, name lake.Name, from lake.State, id int64) error {
	_, err := opened.Catalog.Commit(ctx, name, from, []table.Update{moveMain(from.Metadata, id)})
	if errors.Is(err, lake.ErrConflict) {
		return fmt.Errorf("%s: %w", name, ErrChanged)
	}
	return err
}

// moveMain keeps the branch's own retention settings.
func moveMain(metadata table.Metadata, id int64) table.Update {
	var main table.SnapshotRef
	for name, ref := range metadata.Refs() {
		if name == table.MainBranch {
			main = ref
		}
	}
	return table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep))
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
