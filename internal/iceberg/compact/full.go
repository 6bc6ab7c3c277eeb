package compact

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

const (
	// maxCommitAttempts bounds how often Full retries its commit on top of the table's other writers.
	maxCommitAttempts = 100
	// maxPlans bounds how often it plans again because they have rewritten the files that it chose.
	maxPlans = 3
	// fullJobFiles is how many full files a job of Full writes at most.
	fullJobFiles = 8
)

var errRewriteConflict = fmt.Errorf("%w: the same files were rewritten meanwhile", commit.ErrChanged)

// Report says what Full or OnTrino did.
type Report struct {
	Table     string `json:"table"`
	Committed bool   `json:"committed"`
	// RowsAudited is how many rows were rewritten and read back.
	RowsAudited int64 `json:"rows_audited"`
	Before      Shape `json:"before"`
	After       Shape `json:"after"`
}

// String is the report for a person.
func (r Report) String() string {
	if !r.Committed {
		return fmt.Sprintf("%s: nothing to compact (data files: %d)", r.Table, r.Before.DataFiles)
	}
	return fmt.Sprintf("%s: published snapshot %d\n  data files    %d -> %d\n  delete files  %d -> %d\n  bytes         %d -> %d\n  rows audited  %d",
		r.Table, r.After.Snapshot, r.Before.DataFiles, r.After.DataFiles, r.Before.DeleteFiles, r.After.DeleteFiles, r.Before.Bytes, r.After.Bytes, r.RowsAudited)
}

// Shape is what a snapshot consists of.
type Shape struct {
	Snapshot    int64 `json:"snapshot,string"`
	DataFiles   int   `json:"data_files"`
	DeleteFiles int   `json:"delete_files"`
	Bytes       int64 `json:"bytes"`
}

func shapeOf(view *snapshot.View) Shape {
	shape := Shape{Snapshot: view.ID, DataFiles: len(view.Files), DeleteFiles: len(view.DeleteFiles)}
	for _, file := range slices.Concat(view.Files, view.DeleteFiles) {
		shape.Bytes += file.Size
	}
	return shape
}

// Full compacts any table in one commit, beside its other writers. Within each partition it merges the small files
// and rewrites those that have deleted rows, so that no delete file is left but for rows deleted meanwhile.
// A sorted table of lakegate's is sorted anew, into as few runs as may be. If there is nothing to do, it commits nothing.
func Full(ctx context.Context, opened *lake.Lake, name lake.Name) (Report, error) {
	return compactWith(ctx, opened, name, runAll)
}

// runner writes and audits the jobs' new files. If it fails, it leaves none.
type runner func(context.Context, *commit.Table, []*job) error

func compactWith(ctx context.Context, opened *lake.Lake, name lake.Name, run runner) (Report, error) {
	t, report, err := begin(ctx, opened, name)
	if err != nil {
		return report, err
	}
	first := t.View()
	err = compactAll(ctx, t, run, &report, func(*snapshot.File) bool { return true })
	// The table's owner may be compacting its newest files all the time. Those that have survived so far are likely to stay.
	for attempt := 1; errors.Is(err, errRewriteConflict) && attempt < maxPlans; attempt++ {
		survivors := map[string]bool{}
		for _, file := range first.Files {
			survivors[file.Path] = true
		}
		err = compactAll(ctx, t, run, &report, func(file *snapshot.File) bool { return survivors[file.Path] })
	}
	report.After = shapeOf(t.View())
	return report, err
}

// begin opens a table to compact, after auditing what other engines have done to it.
func begin(ctx context.Context, opened *lake.Lake, name lake.Name) (*commit.Table, Report, error) {
	t, err := commit.OpenAny(ctx, opened, name)
	switch {
	case err != nil:
	case t.Owned():
		_, err = Probe(ctx, t)
	default:
		err = probeLatest(ctx, t)
	}
	if err != nil {
		return nil, Report{}, err
	}
	return t, Report{Table: name.String(), Before: shapeOf(t.View())}, nil
}

func compactAll(ctx context.Context, t *commit.Table, run runner, report *Report, eligible func(*snapshot.File) bool) error {
	jobs, err := planFull(ctx, t, eligible)
	if err != nil || len(jobs) == 0 && !needsCommit(t.View()) {
		return err
	}
	if err := run(ctx, t, jobs); err != nil {
		return err
	}
	added, err := commitOnLatest(ctx, t, jobs)
	if err != nil {
		return err
	}
	report.Committed = true
	for _, file := range added {
		report.RowsAudited += file.Rows
	}
	return nil
}

// needsCommit reports whether a commit is useful even if it rewrites no data file. Any commit corrects a wrong partition
// summary.
func needsCommit(view *snapshot.View) bool {
	return len(view.DeleteFiles) > 0 || bounds.CheckSummaries(view.State.Metadata, view.Manifests...) != nil
}

func planFull(ctx context.Context, t *commit.Table, eligible func(*snapshot.File) bool) (jobs []*job, err error) {
	view := t.View()
	if order, sorted := orderOf(view); sorted && t.Owned() && view.Properties[orderKey] == "" {
		return planFullSorted(ctx, view, order, eligible)
	}
	files, full := view.Files, sizesOf(view).full
	if column := view.Properties[orderKey]; column != "" {
		if files, err = new(sorter).sort(view, column); err != nil {
			return nil, err
		}
	}
	candidates, hasDeletes, seen := map[string][]*snapshot.File{}, map[string]bool{}, map[string]bool{}
	policy := smallfiles.Policy{TargetSize: fullJobFiles * full}
	finish := func(partition string) {
		for _, group := range smallfiles.Group(candidates[partition], func(file *snapshot.File) int64 { return file.Size }, policy) {
			if len(group) > 1 || hasDeletes[group[0].Path] {
				jobs = append(jobs, &job{base: view, sources: group})
			}
		}
		delete(candidates, partition)
	}
	for _, file := range files {
		if seen[file.Path] {
			return nil, fmt.Errorf("%s lists %s twice, so its rows appear twice: remove one entry with the engine that added it", view.Name, file.Path)
		}
		seen[file.Path] = true
		deleted, err := view.Deleted(ctx, file)
		if err != nil {
			return nil, err
		}
		hasDeletes[file.Path] = !deleted.IsEmpty()
		if eligible(file) && (file.Size < full/2 || hasDeletes[file.Path]) {
			candidates[file.Partition] = append(candidates[file.Partition], file)
		} else if t.Owned() {
			// In lakegate's own tables only neighbours merge, which keeps bronze in order.
			finish(file.Partition)
		}
	}
	for partition := range candidates {
		finish(partition)
	}
	return jobs, nil
}

func planFullSorted(ctx context.Context, view *snapshot.View, order sortorder.Order, eligible func(*snapshot.File) bool) (jobs []*job, err error) {
	dead := map[string]int64{}
	for _, file := range view.Files {
		deleted, err := view.Deleted(ctx, file)
		if err != nil {
			return nil, err
		}
		dead[file.Path] = int64(deleted.GetCardinality())
	}
	s := newSorting(view, order, view.Files, dead)
	for _, runs := range s.all(eligible) {
		jobs = append(jobs, s.newJob(view, runs, ""))
	}
	return jobs, nil
}

func runAll(ctx context.Context, t *commit.Table, jobs []*job) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for _, j := range jobs {
		group.Go(func() error { return j.run(groupCtx, t) })
	}
	err := group.Wait()
	if err != nil {
		for _, j := range jobs {
			t.Discard(ctx, j.added)
		}
	}
	return err
}

// commitOnLatest publishes the jobs on the table's latest snapshot, whatever has been committed while they ran.
func commitOnLatest(ctx context.Context, t *commit.Table, jobs []*job) (added []*snapshot.File, err error) {
	for range maxCommitAttempts {
		if err := t.Reload(ctx); err != nil {
			return nil, err
		}
		if _, err := Probe(ctx, t); err != nil {
			return nil, err
		}
		p, err := prepare(ctx, t, jobs)
		if err != nil {
			return nil, err
		}
		if len(p.removed) == 0 && (len(jobs) > 0 || !needsCommit(p.view)) {
			return nil, fmt.Errorf("%s: %w. Nothing was published; try again if it still needs compacting", p.view.Name, errRewriteConflict)
		}
		err = p.commit(ctx, t, p.view.DeleteFiles, nil)
		if !errors.Is(err, commit.ErrChanged) && !errors.Is(err, commit.ErrFenced) {
			return p.added, err
		}
	}
	return nil, fmt.Errorf("%s: %w before each of %d attempts. Nothing was published; try again when it is quieter", t.View().Name, commit.ErrChanged, maxCommitAttempts)
}
