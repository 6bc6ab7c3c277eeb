package snapshot

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
)

// File is a data file or a delete file. Views that derive from one another share the same *File.
type File struct {
	Path string
	// Rows includes the rows that are deleted.
	Rows, Size int64
	// Sequence is the data sequence number, or 0 until the file is committed.
	Sequence int64
	// Partition is equal for files of one partition under one spec.
	Partition string
	// Data has the file's statistics, and Entry its line in a manifest, if it is committed.
	Data  iceberg.DataFile
	Entry iceberg.ManifestEntry

	unpartitioned bool
	content       []byte // all its bytes, if this process wrote it and it is small
	mu            sync.Mutex
	positions     map[string]*roaring64.Bitmap // a position delete file's content, once read
	targets       map[string]int64             // how many positions it has for each data file, once known
}

// NewFile describes a file that is written but not yet committed.
func NewFile(data iceberg.DataFile) *File {
	values := data.Partition()
	var partition strings.Builder
	fmt.Fprint(&partition, data.SpecID())
	for _, id := range slices.Sorted(maps.Keys(values)) {
		if values[id] != nil {
			fmt.Fprintf(&partition, " %d=%q", id, fmt.Sprint(values[id]))
		}
	}
	return &File{
		Path: data.FilePath(), Rows: data.Count(), Size: data.FileSizeBytes(),
		Partition: partition.String(), Data: data, unpartitioned: len(values) == 0,
	}
}

// Committed describes the file of a manifest's entry. Its writer may give its bytes, or for a position delete file
// what it holds, which are then never fetched.
func Committed(entry iceberg.ManifestEntry, content []byte, positions map[string]*roaring64.Bitmap) *File {
	file := NewFile(entry.DataFile())
	file.Entry, file.Sequence, file.content, file.positions = entry, max(entry.SequenceNum(), 0), content, positions
	return file
}

// Recall gives a position delete file the content that View.Positions has once returned for it, so that it isn't fetched.
func (f *File) Recall(positions map[string]*roaring64.Bitmap) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.positions = positions
}

// Held is how many of the file's bytes are kept in memory.
func (f *File) Held() int { return len(f.content) }

// LongBounds returns the least and greatest value of an int or long column, if the manifest has them.
func (f *File) LongBounds(fieldID int) (lower, upper int64, ok bool) {
	lower, hasLower := decodeLong(f.Data.LowerBoundValues()[fieldID])
	upper, hasUpper := decodeLong(f.Data.UpperBoundValues()[fieldID])
	return lower, upper, hasLower && hasUpper
}

func decodeLong(bound []byte) (int64, bool) {
	switch len(bound) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(bound))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(bound)), true
	}
	return 0, false
}

// SameMetrics reports whether two listings of a file give it the same bounds and counts.
func (f *File) SameMetrics(other *File) bool {
	a, b := f.Data, other.Data
	return a == b || maps.Equal(a.ValueCounts(), b.ValueCounts()) &&
		maps.Equal(a.NullValueCounts(), b.NullValueCounts()) && maps.Equal(a.NaNValueCounts(), b.NaNValueCounts()) &&
		maps.EqualFunc(a.LowerBoundValues(), b.LowerBoundValues(), bytes.Equal) && maps.EqualFunc(a.UpperBoundValues(), b.UpperBoundValues(), bytes.Equal)
}

// HoldsPositions reports whether this is a file of position deletes.
func (f *File) HoldsPositions() bool { return f.Data.ContentType() == iceberg.EntryContentPosDeletes }

// AppliesTo reports whether this delete file is in scope for a data file, by Iceberg's rules.
func (f *File) AppliesTo(data *File) bool {
	if target := f.vectorOf(); target != "" && target != data.Path {
		return false
	}
	if f.HoldsPositions() {
		return f.Sequence >= data.Sequence && f.Partition == data.Partition
	}
	return f.Sequence > data.Sequence && (f.unpartitioned || f.Partition == data.Partition)
}
