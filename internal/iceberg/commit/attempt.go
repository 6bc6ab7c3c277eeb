package commit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// attempt is one try at turning a change into a snapshot.
type attempt struct {
	table      *Table
	base       *snapshot.View
	id         int64
	change     Change
	checkpoint string
	detached   bool // the snapshot stays off the main branch

	schema         *iceberg.Schema
	reorder        []table.Update // what the schema makes of the table's sort order
	added, removed []*snapshot.File
	deleteFiles    []*snapshot.File
	positions      map[string]map[string]*roaring64.Bitmap // what the deleteFiles hold, by their path
	held           int                                     // how many bytes of data files the next view keeps in memory, at most
	unpartitioned  bool
	manifests      []*snapshot.Manifest
	written        map[string][]byte // the manifests and their list
}

// stage stores all that the snapshot needs, and returns its view and the updates that would publish it.
func (a *attempt) stage(ctx context.Context) (*snapshot.View, []table.Update, error) {
	a.schema, a.written, a.unpartitioned = a.base.Schema, map[string][]byte{}, neverPartitioned(a.base.State.Metadata)
	a.positions = map[string]map[string]*roaring64.Bitmap{}
	defer func() { a.table.Abandon(a.deleteFiles) }() // They live only as long as this attempt.
	if a.change.Schema != nil {
		// The metadata takes over the schema that it is given, and sets its id.
		a.schema = iceberg.NewSchemaWithIdentifiers(a.schemaID(), a.change.Schema.IdentifierFieldIDs, a.change.Schema.Fields()...)
		var err error
		if a.reorder, err = carryOrder(a.base, a.schema); err != nil {
			return nil, nil, err
		}
	}
	if err := a.resolve(ctx); err != nil {
		return nil, nil, err
	}
	next := a.snapshot()
	if err := a.encodeManifests(next); err != nil {
		return nil, nil, fmt.Errorf("%s: encoding the manifests: %w", a.base.Name, err)
	}
	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(8)
	for path, content := range a.written {
		uploads.Go(func() error { return lake.WriteFile(uploadCtx, a.table.lake.Store, path, content) })
	}
	if a.change.Audit == nil && a.unpartitioned {
		return a.base.Of(a.id, a.manifests), a.updates(next), uploads.Wait()
	}
	if a.change.Audit == nil {
		staged, err := a.base.At(ctx, a.base.State, next, a.written)
		return staged, a.updates(next), cmp.Or(uploads.Wait(), err)
	}
	if err := uploads.Wait(); err != nil {
		return nil, nil, err
	}
	staged, err := a.base.At(ctx, a.base.State, next, nil)
	if err != nil {
		return nil, nil, err
	}
	return staged, a.updates(next), a.change.Audit(ctx, staged)
}

func (a *attempt) schemaID() int {
	id := 0
	for _, schema := range a.base.State.Metadata.Schemas() {
		if schema.Equals(a.change.Schema) {
			return schema.ID
		}
		id = max(id, schema.ID+1)
	}
	return id
}

// resolve works out which files come and go, and writes the position deletes.
func (a *attempt) resolve(ctx context.Context) error {
	all := slices.Concat(a.base.Files, a.base.DeleteFiles)
	live := make(map[string]*snapshot.File, len(all))
	for _, file := range all {
		live[file.Path] = file
		a.held += file.Held()
	}
	for _, file := range slices.Concat(a.change.Replaces, a.change.Removes) {
		if live[file.Path] == nil {
			return fmt.Errorf("%s: %w: it no longer has %s", a.base.Name, ErrChanged, file.Path)
		}
		a.removed = append(a.removed, live[file.Path])
		delete(live, file.Path)
	}
	if a.change.ReplaceAll {
		a.removed = all
		clear(live)
	}
	lastID := max(a.base.State.Metadata.LastColumnID(), a.schema.HighestFieldID())
	for _, file := range a.change.Files {
		if live[file.Path] != nil {
			return fmt.Errorf("%s: %w: it already has %s", a.base.Name, ErrChanged, file.Path)
		}
		for id := range file.Data.ValueCounts() {
			if id > lastID {
				return fmt.Errorf("%s: %s has field %d, which the table doesn't know: commit its schema with it", a.base.Name, file.Path, id)
			}
		}
		if err := a.table.checkStillStored(ctx, file); err != nil {
			return err
		}
		live[file.Path] = file
	}
	err := a.writeDeletes(ctx, live)
	a.added = slices.Concat(a.change.Files, a.deleteFiles)
	return err
}

func (a *attempt) snapshot() *table.Snapshot {
	metadata := a.base.State.Metadata
	next := &table.Snapshot{
		SnapshotID: a.id, SchemaID: &a.schema.ID, Summary: a.summary(),
		// Another writer's clock may be ahead, and Iceberg refuses time that runs backwards.
		TimestampMs: max(time.Now().UnixMilli(), metadata.LastUpdatedMillis()),
	}
	if metadata.Version() > 1 {
		next.SequenceNumber = metadata.LastSequenceNumber() + 1
	}
	if parent := a.base.ID; parent != 0 {
		next.ParentSnapshotID = &parent
	}
	return next
}

func (a *attempt) updates(next *table.Snapshot) []table.Update {
	if a.detached {
		return a.detachedUpdates(next)
	}
	metadata := a.base.State.Metadata
	var updates []table.Update
	if a.schema.ID != a.base.Schema.ID {
		updates = append(updates, table.NewAddSchemaUpdate(a.schema), table.NewSetCurrentSchemaUpdate(a.schema.ID))
		updates = append(updates, a.reorder...)
	}
	updates = append(updates, table.NewAddSnapshotUpdate(next), moveMain(metadata, a.id))
	set, unset := iceberg.Properties{}, []string(nil)
	maps.Copy(set, a.change.Properties)
	for key, value := range a.change.Properties {
		if value == "" {
			unset = append(unset, key)
			delete(set, key)
		}
	}
	// A compaction from outside leaves this copy alone, so that a rollback before it still shows.
	if a.table.Owned() && (!a.table.anyOwner || a.change.Checkpoint != "") {
		set[snapshot.CheckpointKey], set[snapshot.SequenceKey] = a.checkpoint, strconv.FormatInt(next.SequenceNumber, 10)
	}
	updates = append(updates, a.table.expiry(metadata, 1)...)
	if a.change.Amend != nil {
		updates = append(updates, a.change.Amend(metadata, a.id)...)
	}
	return append(updates, table.NewSetPropertiesUpdate(set), table.NewRemovePropertiesUpdate(unset))
}

// discard removes the files of an attempt that will certainly not be published. Orphan removal gets any that it misses.
func (a *attempt) discard(ctx context.Context) {
	paths := slices.Collect(maps.Keys(a.written))
	for _, file := range a.deleteFiles {
		paths = append(paths, file.Path)
	}
	a.table.remove(ctx, paths)
}

func (t *Table) remove(ctx context.Context, paths []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for _, path := range paths {
		_ = t.lake.Store.Remove(ctx, path)
		t.uncommitted.Delete(path)
	}
}

// Discard removes written files that were never offered to Commit. For any others, use Abandon.
func (t *Table) Discard(ctx context.Context, files []*snapshot.File) {
	var paths []string
	for _, file := range files {
		if _, ok := t.uncommitted.Load(file.Path); ok {
			paths = append(paths, file.Path)
		}
	}
	t.remove(ctx, paths)
}
