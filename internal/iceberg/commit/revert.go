package commit

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// A rollback moves the main branch and leaves the table's properties. So their copy of the checkpoint still tells how far
// lakegate had come.

// RolledBack reports whether another engine has returned the table to an earlier checkpoint. The owner's next commit ends that.
func (t *Table) RolledBack() bool {
	latest := t.View().Properties[snapshot.CheckpointKey]
	return latest != "" && latest != t.checkpoint
}

// LastOwn returns the snapshot of lakegate's last commit, on the main branch or not. It is nil if that has expired.
func (t *Table) LastOwn() (last *table.Snapshot) {
	view := t.View()
	metadata := view.State.Metadata
	latest := func(s *table.Snapshot) bool {
		return snapshot.Ours(s) && s.Summary.Properties[snapshot.CheckpointKey] == view.Properties[snapshot.CheckpointKey]
	}
	for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(view.ID)) {
		if latest(s) {
			return s
		}
	}
	for _, s := range metadata.Snapshots() {
		if latest(&s) && (last == nil || s.SequenceNumber > last.SequenceNumber) {
			last = &s
		}
	}
	return last
}

// Revert makes one of lakegate's snapshots current, with the columns that it had. It expires nothing.
func (t *Table) Revert(ctx context.Context, to *table.Snapshot) error {
	view := t.View()
	updates := []table.Update{moveMain(view.State.Metadata, to.SnapshotID)}
	if to.SchemaID != nil && *to.SchemaID != view.Schema.ID {
		updates = append(updates, table.NewSetCurrentSchemaUpdate(*to.SchemaID))
	}
	return t.update(ctx, updates...)
}

// update changes only metadata. It returns ErrChanged if the table has moved on from the View.
func (t *Table) update(ctx context.Context, updates ...table.Update) error {
	view := t.View()
	_, err := t.lake.Catalog.Commit(ctx, view.Name, view.State, updates)
	if errors.Is(err, lake.ErrConflict) {
		return fmt.Errorf("%s: %w", view.Name, ErrChanged)
	} else if err != nil {
		return err
	}
	return t.Reload(ctx)
}

// SchemaAt returns the columns that a snapshot was committed with, or else the table's.
func SchemaAt(metadata table.Metadata, s *table.Snapshot) *iceberg.Schema {
	for _, schema := range metadata.Schemas() {
		if s != nil && s.SchemaID != nil && schema.ID == *s.SchemaID {
			return schema
		}
	}
	return metadata.CurrentSchema()
}

// ChangedColumn names a column of a snapshot that has since been dropped, renamed or given another type, or returns "".
func ChangedColumn(metadata table.Metadata, since *table.Snapshot) string {
	schema := metadata.CurrentSchema()
	for _, was := range SchemaAt(metadata, since).Fields() {
		if now, found := schema.FindFieldByID(was.ID); !found || now.Name != was.Name || !now.Type.Equals(was.Type) {
			return was.Name
		}
	}
	return ""
}

// onlyOursSince reports whether the current snapshot follows from the given one by lakegate's commits alone.
func onlyOursSince(metadata table.Metadata, id int64) bool {
	current := metadata.CurrentSnapshot()
	for s := range snapshot.Ancestry(metadata, current) {
		if s.SnapshotID == id || !snapshot.Ours(s) {
			return s.SnapshotID == id
		}
	}
	return current != nil || id == 0
}
