package bronze

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"lakegate/bridge/change"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/snapshot"
)

// Another engine may edit bronze, compact it and expire its snapshots before lakegate looks. The table's earlier metadata
// files still describe those snapshots, but only the last 20 are kept.

// backToOwn returns the current snapshot and its ancestors, expired or not, back to lakegate's last or as far as they are known.
func (w *Writer) backToOwn(ctx context.Context) (lineage []*table.Snapshot, err error) {
	view := w.table.View()
	next := &view.ID
	follow := func(metadata table.Metadata) {
		for s := range snapshot.Ancestry(metadata, metadata.SnapshotByID(*next)) {
			lineage, next = append(lineage, s), s.ParentSnapshotID
			if snapshot.Ours(s) {
				next = nil
				return
			}
		}
	}
	follow(view.State.Metadata)
	if next == nil || lineage == nil {
		return lineage, nil
	}
	for _, entry := range slices.Backward(slices.Collect(view.State.Metadata.PreviousFiles())) {
		text, err := lake.ReadFile(ctx, w.lake.Store, entry.MetadataFile)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if earlier, err := lake.ParseMetadata(text); err == nil { // A damaged one is as good as a missing one.
			follow(earlier)
		}
		if next == nil {
			break
		}
	}
	return lineage, nil
}

// renewOwn follows a Check. It gives a table whose last snapshot of lakegate's has expired a new one, before the metadata files
// that show it to be sound are gone too. If they are gone already, the table becomes unconfirmed.
func (w *Writer) renewOwn(ctx context.Context) error {
	if w.schema == nil || w.table.LastOwn() != nil || w.stored.Evidence.Hold != nil || w.stored.Retired.Purged {
		return nil
	}
	lineage, err := w.backToOwn(ctx)
	if err != nil || len(lineage) == 0 {
		return err
	}
	oldest, next := lineage[len(lineage)-1], w.stored.Checkpoint
	followsOwn := strconv.FormatInt(oldest.SequenceNumber-1, 10) == w.table.View().Properties[snapshot.SequenceKey]
	if !snapshot.Ours(oldest) && !followsOwn {
		var options change.Options
		options.Inherit(w.schema, true)
		t, err := change.NewTable(options, w.schema, next)
		if err != nil {
			return err
		}
		t.DoubtSince(0, change.CauseEdit, "another engine has made and expired snapshots of bronze that lakegate never saw, and may have edited it")
		next.Evidence = t.Checkpoint(nil).Evidence
	}
	if err := w.Write(ctx, &change.Batch{Schema: w.schema, Checkpoint: next}, &change.Counts{}); err != nil {
		return err
	}
	return w.Commit(ctx)
}
