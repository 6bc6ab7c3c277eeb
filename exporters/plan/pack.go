package plan

import (
	"slices"

	"lakegate/internal/iceberg/smallfiles"
)

// A range file is one part in rangeShare of its table, and a run of Limits.RunBytes has at least runFiles of them.
const rangeShare, runFiles = 1024, 64

// RangeSize is the size of the files into which a sorted table's new rows are cut.
func (l Limits) RangeSize(tableBytes int64) int64 {
	return max(1, l.RangeBytes, min(tableBytes/rangeShare, l.RunBytes/runFiles))
}

// pack puts one large file first, whose upload keeps the link busy while the next are prepared. The merged files come
// next, since the source's compaction deletes small files first.
func (p *Plan) pack(parts []*Part) {
	var large, merged []NewFile
	var small, pooled []*Part
	// Most of a sorted table is sent in the source's own files. A lesser part is sorted anew, or each export would add as many
	// overlapping runs as the source has.
	bulk := 2*newPool(0, parts).bytes >= p.tableBytes
	for _, part := range parts {
		// With its deleted rows, such a file would be given up again by every export.
		tooDead := p.tooDead(part.Rows, part.LiveRows(), part.liveBytes())
		switch whole := part.rows() == part.LiveRows(); {
		case !whole || p.sorts() && (!bulk || !p.standsAlone(part.Source)):
			pooled = append(pooled, part)
		case !p.standsAlone(part.Source):
			small = append(small, part)
		case tooDead && p.Moves != nil:
			pooled = append(pooled, part)
		default:
			large = append(large, NewFile{Sources: []*Source{part.Source}, Whole: p.Vectors && !tooDead || part.Deleted.IsEmpty()})
		}
	}
	// A small export makes one file, since each costs the log something at every later one.
	if len(pooled) > 0 && newPool(0, small).bytes < p.SmallFile {
		small, pooled = nil, append(pooled, small...)
	}
	var sources []*Source
	for _, part := range small {
		sources = append(sources, part.Source)
	}
	for _, group := range smallfiles.Group(sources, (*Source).liveBytes, smallfiles.Policy{TargetSize: p.MergedBytes, MaxFiles: p.MergedSources}) {
		merged = append(merged, NewFile{Sources: group})
	}
	for number, group := range smallfiles.Group(pooled, (*Part).bytes, smallfiles.Policy{TargetSize: p.RunBytes}) {
		merged = append(merged, p.cut(newPool(number, group))...)
	}
	lead := min(1, len(large))
	p.Send = slices.Concat(large[:lead], merged, large[lead:])
}

func (p *Plan) sorts() bool { return p.Order != "" && p.Moves != nil }

// standsAlone reports whether a source file is worth sending as it is.
func (p *Plan) standsAlone(s *Source) bool {
	return s.liveBytes() >= p.SmallFile || p.Order != "" && p.InOrder(s.File) && 2*s.liveBytes() >= p.RangeSize(p.tableBytes)
}

func newPool(number int, parts []*Part) *Pool {
	pool := &Pool{Parts: parts, number: number}
	for _, part := range parts {
		pool.Rows, pool.bytes = pool.Rows+part.rows(), pool.bytes+part.bytes()
	}
	return pool
}

// cut gives a pool's files equal numbers of rows.
func (p *Plan) cut(pool *Pool) (files []NewFile) {
	count := 1 + pool.bytes/p.MergedBytes
	if p.Order != "" {
		size := p.RangeSize(p.tableBytes)
		count = max(count, min((pool.bytes+size/2)/size, pool.Rows/max(p.RangeRows, 1)))
	}
	count = min(count, pool.Rows)
	for i := range count {
		files = append(files, NewFile{Pool: pool, Rows: pool.Rows*(i+1)/count - pool.Rows*i/count})
	}
	return files
}
