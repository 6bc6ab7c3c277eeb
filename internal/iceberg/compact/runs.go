package compact

import (
	"maps"
	"slices"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
)

// A sorted table consists of runs, each of them sorted and cut into files by range, and of a tail of unsorted files.
// A narrow range of values touches one or two files of each run, so runs needn't be merged for queries to skip files.
// They merge in size tiers only to keep the files few and large.
const (
	// The tail is sorted once it is one tailRatio-th of the table.
	tailRatio = 256
	// A job takes no further run once it has runFiles full files, maxRunBytes or maxRunRows. That bounds its time and its spill.
	runFiles, maxRunBytes, maxRunRows = 16, 2 << 30, 64_000_000
	// leastPieceRows keeps the footers of a wide table's files from outweighing their rows.
	leastPieceRows = 256
	// A run is cut anew once it has coarseRatio times too few files, as when most of the table has been deleted.
	coarseRatio = 4
	// inlinePieces bounds the files of a job that the owner runs between two commits.
	inlinePieces = 16
	// maxHalvings bounds how far jobs shrink for lack of room.
	maxHalvings = 5
)

// sorting plans the rewrites of one view of a sorted table.
type sorting struct {
	order sortorder.Order
	sizes
	// total is the size of the table's live rows.
	total int64
	// halvings makes the jobs smaller.
	halvings int
	// partitions has the runs, lightest last. Each unsorted file is one.
	partitions map[string][]weightedFile
}

// orderOf returns the order in which lakegate keeps a table, if there is one.
func orderOf(view *snapshot.View) (order sortorder.Order, sorted bool) {
	order = sortorder.Of(view.State.Metadata, view.Schema)
	return order, order.ID != 0
}

// newSorting takes the files, and how many rows of each are dead.
func newSorting(view *snapshot.View, order sortorder.Order, files []*snapshot.File, dead map[string]int64) *sorting {
	s := &sorting{order: order, sizes: sizesOf(view), partitions: map[string][]weightedFile{}}
	runs := map[string]weightedFile{}
	for _, file := range files {
		name, sorted := commit.RunOf(file, order)
		if !sorted {
			name = file.Path
		}
		run, live := runs[name], max(0, file.Rows-dead[file.Path])
		size := smallfiles.LiveSize(file.Size, live, file.Rows)
		runs[name] = weightedFile{File: file, weight: run.weight + size, rows: run.rows + live, run: append(run.run, file)}
		s.total += size
	}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		run := runs[name]
		s.partitions[run.Partition] = append(s.partitions[run.Partition], run)
	}
	for _, runs := range s.partitions {
		slices.SortStableFunc(runs, heaviestFirst)
	}
	s.inline = min(s.inline, inlinePieces*sortorder.LeastPiece(s.total, s.full))
	return s
}

func (s *sorting) sorted(run weightedFile) bool {
	_, sorted := commit.RunOf(run.File, s.order)
	return sorted
}

// pieces is how many files the runs make when they are merged.
func (s *sorting) pieces(runs ...weightedFile) int {
	var bytes, rows int64
	for _, run := range runs {
		bytes, rows = bytes+run.weight, rows+run.rows
	}
	return min(sortorder.Pieces(bytes, s.total, s.full), int(max(1, rows/leastPieceRows)))
}

func (s *sorting) coarse(run weightedFile) bool { return len(run.run)*coarseRatio <= s.pieces(run) }

func (s *sorting) jobLimit() int64 { return s.fullJob() >> s.halvings }

func (s *sorting) fullJob() int64 { return min(runFiles*s.full, maxRunBytes) }

// load is how much of jobLimit a run takes.
func (s *sorting) load(run weightedFile) int64 {
	return max(run.weight, s.floor, run.rows*s.fullJob()/maxRunRows)
}

// finished runs are too large to be merged.
func (s *sorting) finished(run weightedFile) bool { return s.load(run) >= s.jobLimit()/2 }

// split divides runs among as few jobs as the limits allow.
func (s *sorting) split(runs []weightedFile) [][]weightedFile {
	return smallfiles.Group(runs, s.load, smallfiles.Policy{TargetSize: s.jobLimit(), MaxFiles: maxJobFiles})
}

func (s *sorting) newJob(view *snapshot.View, runs []weightedFile, spillDir string) *job {
	return &job{base: view, sources: filesOf(runs), sort: &sortStep{order: s.order, pieces: s.pieces(runs...), dir: spillDir}}
}

// due returns the groups of runs to merge, the most urgent first, but none with a busy file.
func (s *sorting) due(busy map[string]bool, outdated func(*snapshot.File) bool) (groups [][]weightedFile) {
	for _, runs := range s.partitions {
		runs = slices.DeleteFunc(slices.Clone(runs), func(run weightedFile) bool { return busy[run.Path] })
		var tail int64
		for _, run := range runs {
			if !s.sorted(run) {
				tail += run.weight
			}
		}
		longTail := tail > max(s.total/tailRatio, sortorder.LeastPiece(s.total, s.full)) || tail*2 > s.total
		var urgent, others []weightedFile
		for _, run := range runs {
			size, rows := run.stored()
			switch {
			case !s.sorted(run) && longTail, s.coarse(run), size > s.inline && (rows-run.rows)*deadRowRatio >= rows, slices.ContainsFunc(run.run, outdated):
				urgent = append(urgent, run)
			case !s.finished(run):
				others = append(others, run)
			}
		}
		groups = slices.Concat(groups, s.split(urgent), s.tiers(others))
	}
	return groups
}

// tiers returns the size tiers that have enough runs, or that fill a job.
func (s *sorting) tiers(runs []weightedFile) (groups [][]weightedFile) {
	slices.Reverse(runs)
	for _, group := range smallfiles.Group(runs, s.load, smallfiles.Policy{TargetSize: s.jobLimit(), MaxFiles: maxJobFiles, Ratio: tierRatio}) {
		var load int64
		for _, run := range group {
			load += s.load(run)
		}
		if len(group) >= minMergeFiles || load >= s.jobLimit() {
			slices.Reverse(group)
			groups = append(groups, group)
		}
	}
	return groups
}

// all returns the groups that leave the table with no dead row, and in as few runs as the limits allow.
func (s *sorting) all(eligible func(*snapshot.File) bool) (groups [][]weightedFile) {
	tidy := func(run weightedFile) bool {
		_, rows := run.stored()
		return s.sorted(run) && !s.coarse(run) && rows == run.rows
	}
	for _, runs := range s.partitions {
		runs = slices.DeleteFunc(slices.Clone(runs), func(run weightedFile) bool { return !eligible(run.File) || tidy(run) && s.finished(run) })
		for _, group := range s.split(runs) {
			if len(group) > 1 || !tidy(group[0]) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}
