package compact

import (
	"cmp"
	"context"
	"slices"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/snapshot"
)

// Compaction is size-tiered: minMergeFiles files merge once none is more than tierRatio times the size of the newer ones
// together. So a row is copied a few times in all, and a table has a few files for each doubling of its size.
const (
	minMergeFiles = 4
	tierRatio     = 2
	// minOrderedMergeFiles applies instead at the end of an ordered table: a log, which is written more than it is read.
	minOrderedMergeFiles = 10
	// maxJobFiles bounds a job. A larger backlog takes several.
	maxJobFiles = 1000
	// A large file is rewritten once one row in deadRowRatio is dead.
	deadRowRatio = 3
	// inlineRows bounds a job that the owner runs between two commits.
	inlineRows = 50_000
	// A delete file of under minDeletes weighs as if it had that many, and one of over maxDeletes is left alone.
	minDeletes, maxDeletes = 500, 4_000_000
)

// sizes follow from the table's file size. At the default of 128 MiB they are 8 KiB, 4 MiB, 32 MiB and 128 MiB.
type sizes struct {
	floor  int64 // a smaller file weighs this much
	inline int64 // a larger job runs in the background
	small  int64 // a larger file is never merged
	full   int64
}

func sizesOf(view *snapshot.View) sizes {
	full := commit.FileBytes(view)
	return sizes{floor: full / 16384, inline: full / 32, small: full / 4, full: full}
}

// weightedFile is a file and how much of it is live: bytes for a data file, positions for a delete file.
type weightedFile struct {
	*snapshot.File
	weight, rows int64
	// run is set in a sorted table, where the weight and the rows are those of a whole run. File is one of it.
	run []*snapshot.File
}

// stored counts the dead rows too.
func (w weightedFile) stored() (size, rows int64) {
	for _, file := range filesOf([]weightedFile{w}) {
		size, rows = size+file.Size, rows+file.Rows
	}
	return size, rows
}

func filesOf(run []weightedFile) (files []*snapshot.File) {
	for _, file := range run {
		if file.run == nil {
			files = append(files, file.File)
		}
		files = append(files, file.run...)
	}
	return files
}

func heaviestFirst(a, b weightedFile) int { return cmp.Compare(b.weight, a.weight) }

// tiers returns the size tiers that have at least count files. The files come newest or lightest last, and so do the
// files of each tier.
func tiers(files []weightedFile, count int, limit int64) (runs [][]weightedFile) {
	files = slices.Clone(files)
	slices.Reverse(files)
	policy := smallfiles.Policy{TargetSize: limit, MaxFiles: maxJobFiles, Ratio: tierRatio}
	for _, run := range smallfiles.Group(files, func(file weightedFile) int64 { return file.weight }, policy) {
		if len(run) >= count {
			slices.Reverse(run)
			runs = append(runs, run)
		}
	}
	return runs
}

// eachTarget visits how many positions each position delete file holds for each data file.
func eachTarget(ctx context.Context, view *snapshot.View, visit func(deletes *snapshot.File, path string, count int64)) error {
	for _, deletes := range view.DeleteFiles {
		if !deletes.HoldsPositions() {
			continue
		}
		targets, err := view.Targets(ctx, deletes)
		if err != nil {
			return err
		}
		for path, count := range targets {
			visit(deletes, path, count)
		}
	}
	return nil
}

// HoldsDroppedColumn is a Maintainer's Outdated for the files that have values of a column which the table no longer has.
func HoldsDroppedColumn(view *snapshot.View, file *snapshot.File, _ int64) bool {
	for id := range file.Data.ColumnSizes() {
		if _, known := view.Schema.FindFieldByID(id); !known {
			return true
		}
	}
	return false
}

// planData returns the groups of an unsorted table's data files that are due for a rewrite, but none with a file to skip.
// If order is given, it has the view's files, and only neighbours in it are merged.
func planData(view *snapshot.View, order []*snapshot.File, dead map[string]int64, skip map[string]bool, outdated func(*snapshot.File) bool) (runs [][]weightedFile) {
	files, size, candidates := order, sizesOf(view), map[string][]weightedFile{}
	if order == nil {
		files = view.Files
	}
	finish := func(partition string, count int) {
		runs = append(runs, tiers(candidates[partition], count, size.full)...)
		delete(candidates, partition)
	}
	for _, file := range files {
		live := max(0, file.Rows-dead[file.Path])
		candidate := weightedFile{File: file, weight: max(size.floor, smallfiles.LiveSize(file.Size, live, file.Rows)), rows: live}
		due := file.Size > size.inline && dead[file.Path]*deadRowRatio >= file.Rows || outdated(file)
		if !skip[file.Path] && !due && file.Size < size.small {
			candidates[file.Partition] = append(candidates[file.Partition], candidate)
			continue
		}
		if !skip[file.Path] && due {
			runs = append(runs, []weightedFile{candidate})
		}
		if order != nil {
			finish(file.Partition, minMergeFiles)
		}
	}
	for partition, files := range candidates {
		count := minOrderedMergeFiles
		if order == nil {
			slices.SortStableFunc(files, heaviestFirst)
			count = minMergeFiles
		}
		finish(partition, count)
	}
	return runs
}

// inlineSuffix returns as much of a run's end as the owner can rewrite between two commits.
func inlineSuffix(run []weightedFile, size sizes) []weightedFile {
	var bytes, rows int64
	for i, file := range slices.Backward(run) {
		stored, _ := file.stored()
		bytes, rows = bytes+min(file.weight, stored), rows+file.rows
		if bytes > size.inline || rows > inlineRows {
			return run[i+1:]
		}
	}
	return run
}

// planDeletes returns the delete files to merge in a publication. If that has data files, and so commits anyway, fewer are
// enough, and files whose positions mostly concern removed data go too.
func planDeletes(ctx context.Context, p *publication) ([]*snapshot.File, error) {
	staying, live := map[string]bool{}, map[*snapshot.File]int64{}
	for _, file := range p.staying() {
		staying[file.Path] = true
	}
	err := eachTarget(ctx, p.view, func(deletes *snapshot.File, path string, count int64) {
		if staying[path] {
			live[deletes] += count
		}
	})
	if err != nil {
		return nil, err
	}
	count, anyway := minMergeFiles+1, len(p.removed) > 0
	if anyway {
		count = 2
	}
	var merged []*snapshot.File
	partitions := map[string][]weightedFile{}
	for _, deletes := range p.view.DeleteFiles {
		switch {
		case !deletes.HoldsPositions():
		case anyway && live[deletes]*2 <= deletes.Rows:
			merged = append(merged, deletes)
		case live[deletes] <= maxDeletes:
			partitions[deletes.Partition] = append(partitions[deletes.Partition], weightedFile{File: deletes, weight: max(live[deletes], minDeletes)})
		}
	}
	for _, files := range partitions {
		slices.SortStableFunc(files, heaviestFirst)
		for _, run := range tiers(files, count, 4*maxDeletes) {
			merged = append(merged, filesOf(run)...)
		}
	}
	slices.SortFunc(merged, snapshot.ByAge)
	return merged, nil
}
