package compact

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/snapshot"
)

// publication is the commit that swaps finished jobs and merged delete files into a view.
type publication struct {
	// removed and added are data files. Both are empty if only delete files are merged. Rows that were deleted while a job ran
	// are in added, and deleted there.
	removed, added []*snapshot.File
	jobs           map[string]*job // by the paths of their sources
	view           *snapshot.View
	deletes        map[string]*roaring64.Bitmap
}

// prepare collects the jobs that still fit the table, which may have changed since they began, and abandons the others.
// Deletes that came meanwhile are applied to the new files, so a rewrite finishes even on a table that never stops changing.
func prepare(ctx context.Context, t *commit.Table, jobs []*job) (*publication, error) {
	p := &publication{jobs: map[string]*job{}, view: t.View(), deletes: map[string]*roaring64.Bitmap{}}
	entries := entriesByPath(p.view)
	for _, j := range jobs {
		late, err := j.lateDeletes(ctx, p.view, entries)
		if err != nil {
			return nil, err
		}
		if late == nil {
			t.Abandon(j.added)
			continue
		}
		p.added = append(p.added, j.added...)
		for _, source := range j.sources {
			p.removed, p.jobs[source.Path] = append(p.removed, entries[source.Path]...), j
			for positions := late[source.Path].Iterator(); positions.HasNext(); {
				location, err := j.origins[source.Path].locate(j.added, positions.Next())
				if err != nil {
					j.outdated = true
					return nil, err
				}
				p.deletesOf(location.Path).Add(uint64(location.Position))
			}
		}
	}
	return p, nil
}

func entriesByPath(view *snapshot.View) map[string][]*snapshot.File {
	entries := map[string][]*snapshot.File{}
	for _, file := range view.Files {
		entries[file.Path] = append(entries[file.Path], file)
	}
	return entries
}

// lateDeletes returns the rows that were deleted after a job copied them, or nil if the job is out of date:
// a source has gone, a rollback has revived a row, or a deleted row can't be found among shuffled ones.
func (j *job) lateDeletes(ctx context.Context, view *snapshot.View, entries map[string][]*snapshot.File) (map[string]*roaring64.Bitmap, error) {
	late := map[string]*roaring64.Bitmap{}
	for _, source := range j.sources {
		if j.outdated || len(entries[source.Path]) != 1 || view.UUID != j.base.UUID {
			return nil, nil
		}
		deleted, err := view.Deleted(ctx, entries[source.Path][0])
		if err != nil {
			return nil, err
		}
		dead := j.origins[source.Path].dead
		if !roaring64.AndNot(dead, deleted).IsEmpty() || j.shuffled && !deleted.Equals(dead) {
			return nil, nil
		}
		late[source.Path] = roaring64.AndNot(deleted, dead)
	}
	return late, nil
}

func (p *publication) deletesOf(path string) *roaring64.Bitmap {
	if p.deletes[path] == nil {
		p.deletes[path] = roaring64.New()
	}
	return p.deletes[path]
}

// staying returns the data files that the publication leaves in place.
func (p *publication) staying() []*snapshot.File {
	return slices.DeleteFunc(slices.Clone(p.view.Files), func(file *snapshot.File) bool { return p.jobs[file.Path] != nil })
}

// mergeDeletes turns some delete files into position deletes for the data files that stay.
func (p *publication) mergeDeletes(ctx context.Context, deleteFiles []*snapshot.File) error {
	for _, file := range p.staying() {
		for _, deletes := range deleteFiles {
			if !deletes.AppliesTo(file) {
				continue
			}
			if !deletes.HoldsPositions() {
				all, err := p.view.Deleted(ctx, file)
				if err != nil {
					return err
				}
				p.deletes[file.Path] = all
				break
			}
			positions, err := p.view.Positions(ctx, deletes)
			if err != nil {
				return err
			}
			if found := positions[file.Path]; found != nil && !found.IsEmpty() {
				merged := p.deletesOf(file.Path)
				merged.Or(found)
				merged.RemoveRange(uint64(file.Rows), merged.Maximum()+1)
			}
		}
	}
	return nil
}

// commit publishes the jobs, and merges the given delete files into one for each partition.
func (p *publication) commit(ctx context.Context, t *commit.Table, merged []*snapshot.File, properties iceberg.Properties) error {
	if err := p.mergeDeletes(ctx, merged); err != nil {
		return err
	}
	err := t.Commit(ctx, commit.Change{
		Files: p.added, Deletes: p.deletes, Replaces: slices.Concat(p.removed, merged), Properties: properties, Strict: true, Audit: p.audit,
	})
	return unpublished(p.view, asAuditFailure(err))
}

// audit checks the staged snapshot's manifests and deletes. The jobs have audited their own files.
func (p *publication) audit(ctx context.Context, staged *snapshot.View) error {
	files := compare(p.view.Files, staged.Files)
	if !samePaths(files.removed, p.removed) || !samePaths(files.added, p.added) {
		return fmt.Errorf("%w: its manifests list other files than it wrote", ErrAudit)
	}
	if err := sameDeletes(ctx, p.view, staged, files.kept); err != nil {
		return err
	}
	partitions := map[string]string{}
	for _, source := range p.removed {
		if j := p.jobs[source.Path]; source.Path == j.sources[0].Path {
			for _, file := range j.added {
				partitions[file.Path] = source.Partition
			}
		}
	}
	for _, file := range files.added {
		if file.Partition != partitions[file.Path] {
			return fmt.Errorf("%w: %s is listed in another partition than its rows were", ErrAudit, file.Path)
		}
		deleted, err := staged.Deleted(ctx, file)
		if err != nil {
			return asAuditFailure(err)
		}
		if want := p.deletes[file.Path]; (want == nil && !deleted.IsEmpty()) || (want != nil && !deleted.Equals(want)) {
			return fmt.Errorf("%w: the wrong rows of %s are deleted", ErrAudit, file.Path)
		}
	}
	if changed := withChangedMetrics(slices.Concat(p.view.Files, p.view.DeleteFiles, p.added), slices.Concat(staged.Files, staged.DeleteFiles)); len(changed) > 0 {
		return fmt.Errorf("%w: its manifests change the bounds or counts of %s", ErrAudit, changed[0].Path)
	}
	if err := bounds.CheckSummaries(staged.State.Metadata, staged.Manifests...); err != nil {
		return asAuditFailure(err)
	}
	return checkManifests(ctx, staged)
}

func samePaths(a, b []*snapshot.File) bool {
	paths := func(files []*snapshot.File) (sorted []string) {
		for _, file := range files {
			sorted = append(sorted, file.Path)
		}
		slices.Sort(sorted)
		return sorted
	}
	return slices.Equal(paths(a), paths(b))
}
