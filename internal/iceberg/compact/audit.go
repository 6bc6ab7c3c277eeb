package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/snapshot"
)

// statsCheck compares the statistics that a manifest gives for a file with those of its rows.
type statsCheck func(*bounds.Tally, *snapshot.File) error

// auditFiles reads a rewrite's new files back and compares their rows with want. The first failure of check is returned
// separately, as badStats, since wrong rows are the more useful cause to report.
func auditFiles(ctx context.Context, view *snapshot.View, files []*snapshot.File, want rowsum.Sum, order rewrite.Order,
	observe func(arrow.RecordBatch), check statsCheck) (badStats, err error) {
	err = rewrite.Audit(want, func(visit func(arrow.RecordBatch) error) error {
		for _, file := range files {
			tally := bounds.NewTally(view.Schema)
			if err := rewrite.Read(ctx, view, file).Observe(tally.Add).Observe(observe)(visit); err != nil {
				return err
			}
			badStats = cmp.Or(badStats, check(tally, file))
		}
		return nil
	}, order)
	return asAuditFailure(badStats), asAuditFailure(err)
}

func ignore(arrow.RecordBatch) {}

// checkStats reads files whose rows are known to be right, and checks only their statistics.
func checkStats(ctx context.Context, view *snapshot.View, files []*snapshot.File, check statsCheck) error {
	for _, file := range files {
		tally := bounds.NewTally(view.Schema)
		_, err := rewrite.Checksum(rewrite.Read(ctx, view, file).Observe(tally.Add))
		if err == nil {
			err = check(tally, file)
		}
		if err != nil {
			return asAuditFailure(err)
		}
	}
	return nil
}

// checkManifests checks the partition summaries and position delete bounds that a snapshot has added. Readers skip files by
// them.
func checkManifests(ctx context.Context, view *snapshot.View) error {
	for _, manifest := range view.Manifests {
		if manifest.SnapshotID() != view.ID {
			continue
		}
		if err := bounds.CheckSummaries(view.State.Metadata, manifest); err != nil {
			return asAuditFailure(err)
		}
		for _, file := range manifest.Files {
			if !file.HoldsPositions() || file.Entry.SnapshotID() != view.ID {
				continue
			}
			positions, err := view.Positions(ctx, file)
			if err == nil {
				err = bounds.CheckPositions(file, positions)
			}
			if err != nil {
				return asAuditFailure(err)
			}
		}
	}
	return nil
}

// withChangedMetrics returns the files whose bounds or counts differ from those in an earlier listing.
func withChangedMetrics(earlier, files []*snapshot.File) []*snapshot.File {
	byPath := make(map[string]*snapshot.File, len(earlier))
	for _, file := range earlier {
		byPath[file.Path] = file
	}
	return slices.DeleteFunc(slices.Clone(files), func(file *snapshot.File) bool {
		return byPath[file.Path] == nil || byPath[file.Path].SameMetrics(file)
	})
}

// asAuditFailure turns damage, wrong rows and wrong statistics into ErrAudit: they are the fault of the rewrite that wrote
// the files.
func asAuditFailure(err error) error {
	if errors.Is(err, lake.ErrDamaged) || errors.Is(err, bounds.ErrWrong) || errors.As(err, new(rewrite.Mismatch)) {
		return fmt.Errorf("%w: %v", ErrAudit, err)
	}
	return err
}

func unpublished(view *snapshot.View, err error) error {
	if errors.Is(err, ErrAudit) {
		return fmt.Errorf("%s: %w. Nothing was published, and the table is as it was. Check the store's health, then try again", view.Name, err)
	}
	return err
}

// difference sorts files by which of two lists has them. A file that is listed twice counts twice.
type difference struct {
	removed, added, kept []*snapshot.File
}

func compare(before, after []*snapshot.File) (d difference) {
	type identity struct {
		path, partition      string
		sequence, rows, size int64
	}
	identify := func(f *snapshot.File) identity { return identity{f.Path, f.Partition, f.Sequence, f.Rows, f.Size} }
	unmatched := make(map[identity]int, len(before))
	for _, file := range before {
		unmatched[identify(file)]++
	}
	for _, file := range after {
		if unmatched[identify(file)] > 0 {
			unmatched[identify(file)]--
			d.kept = append(d.kept, file)
		} else {
			d.added = append(d.added, file)
		}
	}
	for _, file := range before {
		if unmatched[identify(file)] > 0 {
			unmatched[identify(file)]--
			d.removed = append(d.removed, file)
		}
	}
	return d
}

// sameDeletes checks that the data files which two snapshots share have the same rows deleted.
func sameDeletes(ctx context.Context, before, after *snapshot.View, kept []*snapshot.File) error {
	deletes := compare(before.DeleteFiles, after.DeleteFiles)
	byRemoved, err := affectedBy(ctx, before, deletes.removed)
	if err != nil {
		return err
	}
	byAdded, err := affectedBy(ctx, after, deletes.added)
	if err != nil {
		return asAuditFailure(err)
	}
	// If the new delete files hide the same rows as those that they replace, the ones that stay needn't be read.
	removed, added := before.WithDeletes(deletes.removed), after.WithDeletes(deletes.added)
	byPosition := !slices.ContainsFunc(slices.Concat(deletes.removed, deletes.added), func(f *snapshot.File) bool { return !f.HoldsPositions() })
	for _, file := range kept {
		if !byRemoved(file) && !byAdded(file) || byPosition && sameDeletesOf(ctx, removed, added, file) == nil {
			continue
		}
		if err := sameDeletesOf(ctx, before, after, file); err != nil {
			return err
		}
	}
	return nil
}

func sameDeletesOf(ctx context.Context, before, after *snapshot.View, file *snapshot.File) error {
	want, err := before.Deleted(ctx, file)
	if err != nil {
		return err
	}
	got, err := after.Deleted(ctx, file)
	if err != nil {
		return asAuditFailure(err)
	}
	if !got.Equals(want) {
		return fmt.Errorf("%w: it changes which rows of %s are deleted (%d before, %d after)", ErrAudit, file.Path, want.GetCardinality(), got.GetCardinality())
	}
	return nil
}

// affectedBy tells which data files some delete files may hide rows of.
func affectedBy(ctx context.Context, view *snapshot.View, deleteFiles []*snapshot.File) (func(*snapshot.File) bool, error) {
	named := map[string]bool{}
	var byValue []*snapshot.File
	for _, deletes := range deleteFiles {
		if !deletes.HoldsPositions() {
			byValue = append(byValue, deletes)
			continue
		}
		positions, err := view.Positions(ctx, deletes)
		if err != nil {
			return nil, err
		}
		for path := range positions {
			named[path] = true
		}
	}
	return func(file *snapshot.File) bool {
		return named[file.Path] || slices.ContainsFunc(byValue, func(deletes *snapshot.File) bool { return deletes.AppliesTo(file) })
	}, nil
}
