package plan

import (
	"cmp"
	"slices"

	"lakegate/internal/iceberg/smallfiles"
)

// A query for a narrow range reads about one file of each sorted run.
const (
	// settledFiles is how many files make that so small a share of a run that it is never merged.
	settledFiles = 48
	// The other runs are merged once one file of each comes to more than one part in tailShare of the table, and to more than
	// tailRanges of the smallest range files.
	tailShare, tailRanges = 96, 4
)

// choose tells the files that stay from those whose live rows are sent again. Files are merged only when rows are sent anyway.
func (p *Plan) choose(files []*KeptFile, sending bool) (kept, replaced []*KeptFile) {
	for _, file := range files {
		if p.worthKeeping(file) {
			kept = append(kept, file)
		} else {
			replaced, sending = append(replaced, file), sending || file.liveRows() > 0
		}
	}
	merged := map[*KeptFile]bool{}
	if sending {
		for _, run := range p.runsToMerge(kept) {
			for _, file := range run {
				merged[file], replaced = true, append(replaced, file)
			}
		}
	}
	return slices.DeleteFunc(kept, func(file *KeptFile) bool { return merged[file] }), replaced
}

func (p *Plan) worthKeeping(file *KeptFile) bool {
	if !p.Vectors {
		return file.liveRows() == file.Rows && file.Add.Vector == nil
	}
	return !p.tooDead(file.Rows, file.liveRows(), file.liveBytes())
}

// tooDead gives up a file that is mostly dead once what lives in it is cheap to send again. Where rows are followed, the
// source's own rewrites replace no file, so one that is three quarters dead goes whatever its size.
func (p *Plan) tooDead(rows, live, liveBytes int64) bool {
	return 2*live < rows && liveBytes < p.SmallFile || p.Moves != nil && 4*live < rows
}

// run is files that are merged together or not at all: those of one sort, or in an unsorted table a single small file.
type run []*KeptFile

func (r run) liveBytes() (size int64) {
	for _, file := range r {
		size += file.liveBytes()
	}
	return size
}

// runsToMerge gives up the copy's smallest runs once it has too many, so that their rows are merged into the next that is sent.
// It takes a larger one only if that would at most double the result.
func (p *Plan) runsToMerge(kept []*KeptFile) []run {
	runs := p.smallRuns(kept)
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.liveBytes(), b.liveBytes()) })
	least := len(runs) - p.MaxSmallFiles + 2
	if p.sorts() && p.readsTooMuch(runs) {
		least = max(least, 2)
	}
	if len(runs) == 0 || least < 2 {
		return nil
	}
	return smallfiles.Group(runs, run.liveBytes, smallfiles.Policy{Ratio: 1, MinFiles: least})[0]
}

func (p *Plan) smallRuns(kept []*KeptFile) (runs []run) {
	numbers := map[string]int{}
	for _, file := range kept {
		id := file.Add.Tags[runTag]
		number, known := numbers[id]
		switch {
		case file.foreign:
		case !p.sorts() && (p.Order == "" || file.unordered) && file.liveBytes() < p.SmallFile:
			runs = append(runs, run{file})
		case !p.sorts() || file.unordered || id == "":
		case known:
			runs[number] = append(runs[number], file)
		default:
			numbers[id], runs = len(runs), append(runs, run{file})
		}
	}
	return slices.DeleteFunc(runs, func(r run) bool { return len(r) >= settledFiles })
}

func (p *Plan) readsTooMuch(runs []run) bool {
	var read int64
	for _, r := range runs {
		read += r.liveBytes() / int64(len(r))
	}
	return len(runs) > tailRanges && read > max(p.tableBytes/tailShare, tailRanges*p.RangeBytes)
}
