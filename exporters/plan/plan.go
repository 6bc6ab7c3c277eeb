// Package plan works out which files a Delta copy lacks, which need another deletion vector, and which must go.
package plan

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/snapshot"
)

// Limits shape the copy's files.
type Limits struct {
	// SmallFile is the size, in live bytes, below which a source file is merged with others.
	SmallFile int64
	// A merged file ends at MergedBytes or MergedSources. The latter bounds the size of its tags.
	MergedBytes   int64
	MergedSources int
	// MaxSmallFiles is how many small files the copy may have before some are merged.
	MaxSmallFiles int
	// Once there are JoinFiles small files, some are joined instead, unless they consist of more than JoinPieces sent files.
	// Each of those stays a row group, and many small ones are slow to read.
	JoinFiles, JoinPieces int
	// No file of a sorted run is cut smaller than RangeBytes, or than RangeRows. A run takes about RunBytes at most.
	RangeBytes, RangeRows, RunBytes int64
}

const joinPieces = 128

// DefaultLimits are those of every export.
var DefaultLimits = Limits{
	SmallFile: 8 << 20, MergedBytes: 64 << 20, MergedSources: 2000, MaxSmallFiles: 16, JoinFiles: 8, JoinPieces: joinPieces,
	RangeBytes: 32 << 10, RangeRows: 256, RunBytes: 1 << 30,
}

// Plan is the difference between the files of a copy and those of a snapshot. It never looks at the
// source's history, so it is right after any expiry, rollback or rewrite.
type Plan struct {
	Limits
	// Vectors says whether the copy may have deletion vectors.
	Vectors bool
	// Moves is nil if the rows of a source file that was rewritten are to be sent again.
	Moves Moves
	// Order is a digest of the table's sort order, or "" if it has none. InOrder tells the source files that were written in it.
	// Only with Moves are new rows sorted, since that parts them from their source files.
	Order   string
	InOrder func(*snapshot.File) bool
	// Dropped is how many columns the copy has dropped so far.
	Dropped int
	// Schema is that of a new file.
	Schema *arrow.Schema

	Send []NewFile
	// UpdateVectors holds the files that stay, and get another deletion vector.
	UpdateVectors []*KeptFile
	Remove        []*delta.Add

	// Moved is set if the copy keeps rows that its log alone can't trace to the snapshot.
	Moved bool

	kept       []*KeptFile
	tableBytes int64
}

// Moves follows rows from one source file to another, so that a rewrite of the source sends nothing.
type Moves interface {
	// Find pairs rows of the parts with equal loose rows of the files, one to one, and takes each pair out of both.
	Find(ctx context.Context, files []*KeptFile, parts []*Part) error
	// Release gives the parts back the rows that Find paired with those of some files.
	Release(ctx context.Context, files []*KeptFile) error
}

// Empty reports whether the copy's files already show the snapshot.
func (p *Plan) Empty() bool { return len(p.Send)+len(p.UpdateVectors)+len(p.Remove) == 0 }

// Bytes estimates the size of the files to send.
func (p *Plan) Bytes() (size int64) {
	for _, file := range p.Send {
		size += file.Bytes()
	}
	return size
}

// Rows is how many the copy will show.
func (p *Plan) Rows() (rows int64) {
	for _, file := range p.kept {
		rows += file.liveRows()
	}
	for _, file := range p.Send {
		rows += file.Rows
		for _, s := range file.Sources {
			rows += s.LiveRows()
		}
	}
	return rows
}

// Compare fills in the plan. A file of the copy that is unusable isn't kept.
func (p *Plan) Compare(ctx context.Context, files map[string]*delta.Add, sources []*Source, unusable func(path string) bool) error {
	unmatched := map[string]*Source{}
	for _, s := range sources {
		unmatched[s.id] = s
		p.tableBytes += s.liveBytes()
	}
	var kept []*KeptFile
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := match(files[path], unmatched)
		if unusable(path) || file == nil {
			p.Remove = append(p.Remove, files[path])
			continue
		}
		if !file.foreign {
			file.unordered = p.Order != "" && file.Add.Tags[orderTag] != p.Order
			file.Outdated = file.unordered || p.Dropped > 0 && file.Add.Tags[droppedTag] != strconv.Itoa(p.Dropped)
		}
		kept = append(kept, file)
		for _, s := range file.sources {
			delete(unmatched, s.id)
		}
	}
	var missing []*Part
	for _, s := range sources {
		if unmatched[s.id] != nil {
			missing = append(missing, wholeOf(s))
		}
	}
	if err := p.findMoved(ctx, kept, missing); err != nil {
		return err
	}
	kept, replaced := p.choose(kept, slices.ContainsFunc(missing, (*Part).hasRows))
	if p.Moves != nil {
		if err := p.Moves.Release(ctx, replaced); err != nil {
			return err
		}
	}
	for _, file := range replaced {
		p.Remove = append(p.Remove, file.Add)
		for _, s := range file.sources {
			missing = append(missing, wholeOf(s))
		}
	}
	p.kept, p.UpdateVectors = kept, slices.DeleteFunc(slices.Clone(kept), (*KeptFile).current)
	slices.SortStableFunc(missing, func(a, b *Part) int { return snapshot.ByAge(a.File, b.File) })
	p.pack(slices.DeleteFunc(missing, func(part *Part) bool { return !part.hasRows() }))
	return nil
}

// findMoved settles the files' loose rows: those that no source has are dead.
func (p *Plan) findMoved(ctx context.Context, kept []*KeptFile, missing []*Part) error {
	if p.Moves != nil {
		sought := newPool(0, missing).Rows
		if err := p.Moves.Find(ctx, kept, missing); err != nil {
			return err
		}
		p.Moved = newPool(0, missing).Rows < sought
	}
	for _, file := range kept {
		if !file.Loose.IsEmpty() {
			file.Dead.Or(file.Loose)
		}
	}
	return nil
}
