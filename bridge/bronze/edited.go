package bronze

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/textfmt"
)

// Nothing is committed on top of another program's edit: the writer checks when it opens, and its commits are Guarded.
// Snapshots expire only in commits, so the last sound one stays for as long as the table is stopped.

// ErrEdited means that another program has changed bronze's rows or columns, or has rolled it back.
var ErrEdited = errors.New("another program has changed bronze")

// Check returns a Stop that wraps ErrEdited unless the table is as lakegate left it, but for compactions.
// It reads no data file.
func (w *Writer) Check(ctx context.Context) error {
	if w.table == nil || w.stored.Retired.Purged {
		return nil
	}
	edit, err := w.findEdit(ctx)
	if err != nil || edit == "" {
		return err
	}
	var otherwise string
	if w.table.RolledBack() {
		otherwise = fmt.Sprintf(". If the rollback was meant, run `lakegate reset %s`: the later events are then read from Kafka again", w.name.Table)
	}
	return w.errEdited(edit, otherwise)
}

func (w *Writer) errEdited(edit, otherwise string) error {
	remedy := fmt.Sprintf("Nothing is lost yet. Run `lakegate revert %s`, which returns bronze to lakegate's last commit. Don't expire its snapshots before that", w.name.Table)
	if w.table.LastOwn() == nil {
		remedy = adviceWithoutSnapshot
	}
	return change.Stopf("%s: %w: %s.\n%s%s", w.name, ErrEdited, edit, remedy, otherwise)
}

const adviceWithoutSnapshot = "The snapshot of lakegate's last commit has been expired. Restore the lake from a backup; " +
	"or drop the table's bronze, silver and history, and load it again"

// findEdit describes what another program has done, or returns "".
func (w *Writer) findEdit(ctx context.Context) (string, error) {
	if w.table.RolledBack() {
		return fmt.Sprintf("it was rolled back to __seq %d", w.stored.Seq), nil
	}
	return w.findChange(ctx)
}

// findChange is findEdit for all but a rollback.
func (w *Writer) findChange(ctx context.Context) (string, error) {
	metadata := w.table.View().State.Metadata
	lineage, err := w.backToOwn(ctx)
	if err != nil {
		return "", err
	}
	var oldest, edit *table.Snapshot
	for _, oldest = range lineage {
		if !snapshot.Ours(oldest) && !snapshot.Rewrites(oldest) && changesFiles(oldest) {
			edit = oldest
		}
	}
	if edit != nil {
		return fmt.Sprintf("snapshot %d added or deleted rows at %s", edit.SnapshotID, time.UnixMilli(edit.TimestampMs).UTC().Format(time.RFC3339)), nil
	}
	since := oldest
	if w.table.RolledBack() { // which leaves the columns as lakegate's last commit has made them
		since = w.table.LastOwn()
	}
	if column := commit.ChangedColumn(metadata, since); column != "" {
		return fmt.Sprintf("its column %s was dropped, renamed or given another type", column), nil
	}
	if oldest == nil || snapshot.Ours(oldest) && metadata.SnapshotByID(oldest.SnapshotID) != nil || w.schema == nil {
		return "", nil
	}
	return w.findMiscount(ctx)
}

// changesFiles is false for the snapshot of a statement that matched no row.
func changesFiles(s *table.Snapshot) bool {
	if s.Summary == nil || s.ParentSnapshotID == nil || s.Summary.Properties["total-records"] == "" {
		return true
	}
	for counter, count := range s.Summary.Properties {
		verb, _, _ := strings.Cut(counter, "-")
		if (verb == "added" || verb == "deleted" || verb == "removed") && count != "0" {
			return true
		}
	}
	return false
}

// findMiscount is for a table in which another engine has expired lakegate's last snapshot.
func (w *Writer) findMiscount(ctx context.Context) (string, error) {
	rows, err := w.table.View().LiveRows(ctx)
	if err != nil {
		return "", err
	}
	if want := w.Log().RowCount(); rows != want {
		return fmt.Sprintf("it has %s, and lakegate left %d", textfmt.Count(rows, "row"), want), nil
	}
	return "", nil
}

// Revert undoes what Check has found, and describes that. It returns "" if there is nothing to undo.
// The writer can't be used afterwards.
func (w *Writer) Revert(ctx context.Context) (edit string, err error) {
	if w.table == nil || w.stored.Retired.Purged {
		return "", nil
	}
	if edit, err = w.findEdit(ctx); err != nil || edit == "" {
		return "", err
	}
	last := w.table.LastOwn()
	if last == nil {
		return "", change.Stopf("%s can't be reverted, though %s.\n%s", w.name, edit, adviceWithoutSnapshot)
	}
	return edit, w.table.Revert(ctx, last)
}

// AcceptRollback lets the log go on from where another program has rolled it back to, and reports whether one has.
func (w *Writer) AcceptRollback(ctx context.Context) (bool, error) {
	if w.table == nil || !w.table.RolledBack() {
		return false, nil
	}
	edit, err := w.findChange(ctx)
	if err != nil {
		return false, err
	}
	if edit != "" {
		return false, w.errEdited("it was rolled back, and "+edit, "")
	}
	if _, err := compact.Probe(ctx, w.table); err != nil {
		return false, err
	}
	return true, w.table.Commit(ctx, commit.Change{Strict: true})
}
