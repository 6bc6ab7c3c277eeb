package share

import (
	"slices"
	"strings"

	"lakegate/exporters/datafile"
	"lakegate/exporters/plan"
	"lakegate/internal/iceberg/bounds"
	"lakegate/internal/iceberg/smallfiles"
	"lakegate/internal/iceberg/sortorder"
)

// sizes are in bytes of source files, less the part that is deleted.
type sizes struct {
	// Files below small are merged, into pieces that end once they reach merged.
	small, merged int64
}

var defaultSizes = sizes{small: plan.DefaultLimits.SmallFile, merged: plan.DefaultLimits.MergedBytes}

func liveBytes(sources ...datafile.Live) (total int64) {
	for _, s := range sources {
		total += smallfiles.LiveSize(s.File.Size, s.Rows, s.File.Rows)
	}
	return total
}

// planPieces covers every live row exactly once: with pieces whose sources haven't changed, and with groups of sources
// that each become a new piece. A small piece is merged again with the next small files, so small ones don't pile up.
func planPieces(sources []datafile.Live, reusable []*piece, limits sizes, order sortorder.Order) (kept []string, groups [][]datafile.Live) {
	if len(order.Columns) > 0 {
		// A client fetches whole pieces, so those of a sorted table must stay as narrow as its files.
		limits.merged = min(limits.merged, plan.DefaultLimits.RangeSize(liveBytes(sources...)))
		limits.small = min(limits.small, limits.merged/2)
	}
	sources = slices.DeleteFunc(sources, func(s datafile.Live) bool { return s.Rows == 0 })
	open := uncovered{}
	for _, s := range sources {
		open[s.Digest] = append(open[s.Digest], s)
	}
	var smallPieces []string
	var theirSources, small []datafile.Live
	for _, p := range reusable {
		if slices.Contains(smallPieces, p.ID) || slices.Contains(kept, p.ID) {
			continue
		}
		switch taken := open.take(p.Sources); {
		case taken == nil:
		case liveBytes(taken...) < limits.small:
			smallPieces, theirSources = append(smallPieces, p.ID), append(theirSources, taken...)
		default:
			kept = append(kept, p.ID)
		}
	}
	for _, s := range sources {
		switch taken := open.take([]string{s.Digest}); {
		case taken == nil:
		case liveBytes(s) < limits.small:
			small = append(small, s)
		default:
			groups = append(groups, taken)
		}
	}
	if len(small) == 0 {
		return append(kept, smallPieces...), groups
	}
	return kept, append(groups, merge(append(theirSources, small...), limits.merged, order)...)
}

// uncovered holds sources by digest. A table may list a file twice, and then has its rows twice.
type uncovered map[string][]datafile.Live

// take removes and returns the sources of all the digests, or of none.
func (u uncovered) take(digests []string) (taken []datafile.Live) {
	wanted := map[string]int{}
	for _, digest := range digests {
		wanted[digest]++
		if wanted[digest] > len(u[digest]) {
			return nil
		}
	}
	for _, digest := range digests {
		taken, u[digest] = append(taken, u[digest][0]), u[digest][1:]
	}
	return taken
}

// merge keeps a partition's files together, and neighbours in the table's order, so that the pieces' bounds stay narrow.
func merge(sources []datafile.Live, target int64, order sortorder.Order) [][]datafile.Live {
	if len(order.Columns) > 0 {
		byLower := bounds.ByLower(order.Columns[0].Field)
		slices.SortStableFunc(sources, func(a, b datafile.Live) int { return byLower(a.File, b.File) })
	}
	slices.SortStableFunc(sources, func(a, b datafile.Live) int { return strings.Compare(a.File.Partition, b.File.Partition) })
	return smallfiles.Group(sources, func(s datafile.Live) int64 { return liveBytes(s) }, smallfiles.Policy{TargetSize: target})
}
