package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/sqlquote"
)

// Finding says what other engines have done to a table since lakegate's last commit. The zero value is nothing.
type Finding struct {
	// Rewritten is set if rows have moved to other files.
	Rewritten bool
	// Altered is set if the rows may not be those that lakegate left: an engine inserted or deleted some,
	// or has removed the snapshots or files that could show that it didn't.
	Altered bool
	// RolledBack is set if a rewrite failed its audit and was undone.
	RolledBack bool
}

// Probe audits the rewrites that other engines have made since lakegate's last commit to one of its own tables.
// Call it after Open and Reload, before building on the view. If there are none, it does no I/O.
//
// A bad rewrite is rolled back if it is the table's latest snapshot. If it isn't, the error is ErrAudit, and the table must stop.
func Probe(ctx context.Context, t *commit.Table) (Finding, error) {
	if !t.Owned() {
		return Finding{}, nil
	}
	return probeBackTo(ctx, t, snapshot.Ours)
}

// probeLatest is Probe for another program's table, whose latest commits may be rewrites that nobody has audited.
func probeLatest(ctx context.Context, t *commit.Table) error {
	_, err := probeBackTo(ctx, t, func(s *table.Snapshot) bool { return !snapshot.Rewrites(s) || commit.Audited(s) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil // compaction reports the file, if it has to read it
	}
	return err
}

func probeBackTo(ctx context.Context, t *commit.Table, trusted func(*table.Snapshot) bool) (finding Finding, err error) {
	view := t.View()
	metadata := view.State.Metadata
	var foreign []*table.Snapshot
	for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(view.ID)) {
		if trusted(s) {
			break
		}
		foreign = append(foreign, s)
	}
	for _, s := range slices.Backward(foreign) {
		if !snapshot.Rewrites(s) {
			finding.Altered = true
			continue
		}
		found, err := probeSnapshot(ctx, view, s)
		if errors.Is(err, ErrAudit) {
			err = rollBack(ctx, t, s, found.compared, err)
			finding.RolledBack = err == nil
			return finding, err
		}
		if err != nil {
			return finding, err
		}
		finding.Rewritten, finding.Altered = true, finding.Altered || !found.compared
	}
	return finding, nil
}

// HasUnauditedRewrites reports, without I/O, whether CheckRewrites may have anything to read.
func HasUnauditedRewrites(view *snapshot.View) bool {
	return slices.ContainsFunc(sinceOwnCommit(view), unaudited)
}

func unaudited(s *table.Snapshot) bool { return snapshot.Rewrites(s) && !commit.Audited(s) }

// sinceOwnCommit returns the snapshots after lakegate's last commit to its own table, newest first.
// Before that commit it has probed all the others.
func sinceOwnCommit(view *snapshot.View) (snapshots []*table.Snapshot) {
	metadata := view.State.Metadata
	for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(view.ID)) {
		if snapshot.Ours(s) {
			break
		}
		snapshots = append(snapshots, s)
	}
	return snapshots
}

// rewritesToCheck returns other engines' rewrites after the snapshot since, newest first. If that is 0, they are those
// after the last change of rows, and the older ones of which the view still has a file.
func rewritesToCheck(view *snapshot.View, since int64) (rewrites []*table.Snapshot) {
	hasFiles := map[int64]bool{}
	for _, file := range slices.Concat(view.Files, view.DeleteFiles) {
		hasFiles[file.Entry.SnapshotID()] = true
	}
	latest := true
	for _, s := range sinceOwnCommit(view) {
		if s.SnapshotID == since {
			break
		}
		latest = latest && snapshot.Rewrites(s)
		if unaudited(s) && (since != 0 || latest || hasFiles[s.SnapshotID]) {
			rewrites = append(rewrites, s)
		}
	}
	return rewrites
}

// CheckRewrites audits the rewrites that other engines have made to any table, and changes nothing. It goes from the
// view back to the snapshot since, which is known to be sound, or is 0 if none is. A bad one is ErrAudit.
func CheckRewrites(ctx context.Context, view *snapshot.View, since int64) error {
	for _, s := range rewritesToCheck(view, since) {
		found, err := probeSnapshot(ctx, view, s)
		switch {
		case errors.Is(err, ErrAudit) && found.compared:
			return fmt.Errorf("%w. To give it up, with any later commit, run in Trino: %s", errExternalRewrite(view.Name, s, err), rollbackStatement(view.Name, s))
		case errors.Is(err, ErrAudit):
			return fmt.Errorf("%w. %s", errExternalRewrite(view.Name, s, err), adviceWithoutParent)
		case errors.Is(err, errors.ErrUnsupported):
			// If the table still has such a file, its reader names it.
		case err != nil:
			return err
		}
	}
	return nil
}

// probed tells whether a rewrite could be compared with its parent, and how many rows its new files have.
type probed struct {
	compared bool
	rows     int64
}

// probeSnapshot reads a rewrite's files, and compares them with its parent's if that can still be read.
func probeSnapshot(ctx context.Context, view *snapshot.View, s *table.Snapshot) (found probed, err error) {
	var parent *table.Snapshot
	if s.ParentSnapshotID != nil {
		parent = view.State.Metadata.SnapshotByID(*s.ParentSnapshotID)
	}
	after, err := view.At(ctx, view.State, s, nil)
	if err != nil {
		return probed{compared: parent != nil}, asAuditFailure(err)
	}
	added := slices.DeleteFunc(slices.Clone(after.Files), func(file *snapshot.File) bool { return file.Entry.SnapshotID() != s.SnapshotID })
	for _, file := range added {
		found.rows += file.Rows
	}
	if parent != nil {
		before, err := after.At(ctx, view.State, parent, nil)
		if err == nil {
			err = sameRows(ctx, before, after)
		}
		// The parent may be lost, or be what lakegate can't read, as before a rewrite from ORC into Parquet.
		found.compared = !errors.Is(err, lake.ErrDamaged) && !errors.Is(err, errors.ErrUnsupported)
		if found.compared {
			return found, err
		}
	}
	_, err = rewrite.Checksum(rewrite.Read(ctx, after, added...))
	return found, asAuditFailure(err)
}

// sameRows returns ErrAudit if after differs or is damaged, and lake.ErrDamaged only if before is.
func sameRows(ctx context.Context, before, after *snapshot.View) error {
	files := compare(before.Files, after.Files)
	want, err := rewrite.Checksum(rewrite.Read(ctx, before, files.removed...))
	if err != nil {
		return err
	}
	check := func(tally *bounds.Tally, file *snapshot.File) error {
		return cmp.Or(tally.CheckMetrics(file), tally.CheckPartition(after.State.Metadata, file))
	}
	badStats, err := auditFiles(ctx, after, files.added, want, rewrite.AnyOrder, ignore, check)
	if err != nil {
		return err
	}
	if err := cmp.Or(sameDeletes(ctx, before, after, files.kept), badStats); err != nil {
		return err
	}
	return cmp.Or(checkStats(ctx, after, withChangedMetrics(before.Files, files.kept), check), checkManifests(ctx, after))
}

func rollBack(ctx context.Context, t *commit.Table, bad *table.Snapshot, hasParent bool, cause error) error {
	view := t.View()
	cause = errExternalRewrite(view.Name, bad, cause)
	if !hasParent {
		return fmt.Errorf("%w. %s", cause, adviceWithoutParent)
	}
	if bad.SnapshotID != view.ID {
		return errBuiltOn(view.Name, bad, cause)
	}
	if err := t.Rollback(ctx, *bad.ParentSnapshotID); err != nil {
		return err
	}
	slog.Error("rolled back a bad rewrite", "table", view.Name.String(), "to", *bad.ParentSnapshotID, "cause", cause)
	return nil
}

const adviceWithoutParent = "The snapshot before it is gone: restore the table's files, or drop it and load it again"

func errExternalRewrite(name lake.Name, bad *table.Snapshot, cause error) error {
	return fmt.Errorf("%s: another engine wrote snapshot %d, and %w", name, bad.SnapshotID, cause)
}

func errBuiltOn(name lake.Name, bad *table.Snapshot, cause error) error {
	return fmt.Errorf("%w. Later commits build on it. To give those up too, run in Trino: %s", cause, rollbackStatement(name, bad))
}

func rollbackStatement(name lake.Name, bad *table.Snapshot) string {
	return fmt.Sprintf("CALL system.rollback_to_snapshot(%s, %s, %d)", sqlquote.Literal(name.Namespace), sqlquote.Literal(name.Table), *bad.ParentSnapshotID)
}
