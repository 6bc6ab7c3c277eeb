package latest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/silver"
	"lakegate/catalogs/connect"
	"lakegate/catalogs/lake/commit"
	"lakegate/catalogs/lake/snapshot"
	"lakegate/catalogs/sqlquote"
)

// merge has Trino commit the rows, and then commits the checkpoint.
func (t *Table) merge(ctx context.Context, q query) error {
	statement, err := q.merge(t.trino.Config.Table(t.name))
	if err != nil {
		return err
	}
	// Trino merges into whatever is current, and that must be what was checked.
	if stale, err := t.Stale(ctx); err != nil || stale {
		return cmp.Or(err, fmt.Errorf("%s: %w", t.name, commit.ErrChanged))
	}
	before, checkpoint := t.table.View(), t.table.Checkpoint()
	written, err := t.trino.Exec(ctx, t.label(q.after)+statement)
	if err == nil {
		err = t.table.Reload(ctx)
	}
	if err != nil {
		return err
	}
	if t.table.Checkpoint() != checkpoint {
		return fmt.Errorf("%s: %w", t.name, commit.ErrFenced)
	}
	// Even a MERGE of lakegate's own won't do beside this one: if it has fewer events, it brings back rows that were deleted since.
	if !alone(before, t.table.View(), written) {
		return fmt.Errorf("%s: %w", t.name, commit.ErrChanged)
	}
	if t.stored.Rows, err = silver.LiveRows(ctx, t.table.View()); err != nil {
		return err
	}
	text, err := t.stored.encode(q.log)
	if err != nil {
		return err
	}
	return t.table.Commit(ctx, commit.Change{Checkpoint: text, Strict: true})
}

// alone reports whether a statement that wrote so many rows is all that lies between two views of a table.
func alone(before, after *snapshot.View, written int64) bool {
	if written == 0 {
		return slices.Equal(paths(before), paths(after))
	}
	metadata := after.State.Metadata
	tip := metadata.CurrentSnapshot()
	for s := range commit.Ancestry(metadata, tip) {
		if s != tip && (queryID(s) == "" || queryID(s) != queryID(tip)) {
			return s.SnapshotID == before.ID
		}
	}
	return false
}

func paths(view *snapshot.View) (sorted []string) {
	for _, file := range slices.Concat(view.Files, view.DeleteFiles) {
		sorted = append(sorted, file.Path)
	}
	slices.Sort(sorted)
	return sorted
}

// queryID names the statement that wrote a snapshot, if Trino did.
func queryID(s *table.Snapshot) string {
	if s.Summary == nil {
		return ""
	}
	return s.Summary.Properties["trino_query_id"]
}

// label begins the text of each MERGE from one checkpoint.
func (t *Table) label(after int64) string {
	return fmt.Sprintf("/* lakegate merges %s after %d */ ", t.table.View().UUID, after)
}

// foreign gives the snapshots since the last checkpoint, the latest first.
func (t *Table) foreign() (snapshots []*table.Snapshot) {
	metadata := t.table.View().State.Metadata
	for s := range commit.Ancestry(metadata, metadata.CurrentSnapshot()) {
		if commit.Ours(s) {
			break
		}
		snapshots = append(snapshots, s)
	}
	return snapshots
}

// onlyOurMerges asks Trino, which remembers its recent queries, who wrote the snapshots since the last checkpoint.
func (t *Table) onlyOurMerges(ctx context.Context) (bool, error) {
	snapshots := t.foreign()
	if len(snapshots) == 0 {
		return false, nil
	}
	oldest := snapshots[len(snapshots)-1]
	if oldest.ParentSnapshotID == nil || t.table.View().State.Metadata.SnapshotByID(*oldest.ParentSnapshotID) == nil {
		return false, nil // what came before it has expired
	}
	ids := list(snapshots, func(_ int, s *table.Snapshot) string { return sqlquote.Literal(queryID(s)) })
	var ours int
	err := t.trino.Row(ctx, fmt.Sprintf("SELECT count(*) FROM system.runtime.queries WHERE query_id IN (%s) AND starts_with(query, %s)", ids, sqlquote.Literal(t.label(t.stored.Seq))), &ours)
	if connect.TrinoErrorName(err) == "PERMISSION_DENIED" {
		return false, nil
	}
	return ours == len(snapshots), err
}
