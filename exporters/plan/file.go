package plan

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/smallfiles"
)

// KeptFile is a file that the copy has, and the rows of it that are dead in the pinned snapshot.
type KeptFile struct {
	Add  *delta.Add
	Rows int64
	Dead *roaring64.Bitmap
	// Loose are the rows whose source file has gone, or was never named. Each has either moved or died.
	Loose *roaring64.Bitmap
	// Outdated is set if the file is unordered, or is older than the drop or exclusion of a column. Its rows are then sent again
	// when the source rewrites them, even those that had no value in that column.
	Outdated bool

	// unordered is set if the table has a sort order, and the file isn't in it.
	unordered bool
	// foreign is set if another writer made the file. All its rows are loose, and its size and order are that writer's choice.
	foreign bool
	sources []*Source
}

// match works out which rows of a file are dead or loose. It returns nil if the file can't be made to show its sources.
func match(add *delta.Add, unmatched map[string]*Source) *KeptFile {
	file := &KeptFile{Add: add, Dead: roaring64.New(), Loose: roaring64.New(), foreign: !delta.IsOwnDataFile(add.Path)}
	for _, segment := range segmentsOf(add) {
		switch s := unmatched[segment.Source]; {
		case s == nil:
			file.Loose.AddRange(uint64(file.Rows), uint64(file.Rows+segment.Rows))
		case segment.markDead(file.Dead, s.Deleted, uint64(file.Rows)):
			file.sources = append(file.sources, s)
		default:
			return nil
		}
		file.Rows += segment.Rows
	}
	if file.Rows <= 0 || add.Name() == "" {
		return nil
	}
	return file
}

func (k *KeptFile) liveRows() int64  { return k.Rows - int64(k.Dead.GetCardinality()) }
func (k *KeptFile) liveBytes() int64 { return smallfiles.LiveSize(k.Add.Size, k.liveRows(), k.Rows) }

// current reports whether the file's deletion vector already lists exactly the dead rows.
func (k *KeptFile) current() bool {
	if k.Add.Vector == nil {
		return k.Dead.IsEmpty()
	}
	return k.Add.Tags[VectorTag] == delta.PositionsDigest(k.Add.Vector.ID(), k.Dead)
}

// NewFile is a file to send. It has either Sources or a Pool.
type NewFile struct {
	Sources []*Source
	// Whole is set for one source that keeps every row at its position. The deleted ones go into a deletion vector.
	Whole bool

	// Pool gives the file its next Rows. A pool's files follow each other in the plan.
	Pool *Pool
	Rows int64
}

// Pool is rows from several source files, to be put in the table's order, if it has one, and cut into files.
type Pool struct {
	Parts []*Part
	Rows  int64

	number int
	bytes  int64
}

// RowsFrom is how many rows the file takes from one of its sources.
func (n NewFile) RowsFrom(s *Source) int64 {
	if n.Whole {
		return s.Rows
	}
	return s.LiveRows()
}

// Dead is the file's rows that need a deletion vector.
func (n NewFile) Dead() *roaring64.Bitmap {
	if n.Whole {
		return n.Sources[0].Deleted
	}
	return roaring64.New()
}

// Bytes estimates the file's size. It is exact for a source that is copied as it is.
func (n NewFile) Bytes() (size int64) {
	if n.Pool != nil {
		return smallfiles.LiveSize(n.Pool.bytes, n.Rows, n.Pool.Rows)
	}
	for _, s := range n.Sources {
		size += smallfiles.LiveSize(s.Size, n.RowsFrom(s), s.Rows)
	}
	return size
}

func (n NewFile) String() string {
	var first *Source
	count := len(n.Sources)
	if n.Pool != nil {
		first, count = n.Pool.Parts[0].Source, len(n.Pool.Parts)
	} else {
		first = n.Sources[0]
	}
	if count == 1 {
		return first.Path
	}
	return fmt.Sprintf("%s and %d more", first.Path, count-1)
}
