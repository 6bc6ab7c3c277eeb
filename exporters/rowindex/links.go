package rowindex

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/bits-and-blooms/bitset"

	"lakegate/exporters/checked"
	"lakegate/exporters/plan"
)

// location is a row of a numbered file or block. The file 0 is none.
type location struct{ file, row uint32 }

const locationBytes = 8

func (l location) append(to []byte) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(to, l.file), l.row)
}

func decodeLocation(data []byte) location {
	return location{binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])}
}

// block is as many rows of a source file as have their links in memory at once.
type block struct {
	part        *plan.Part
	first, rows int64
	// paired has the numbers of the targets with which its rows are paired.
	paired bitset.BitSet
}

func (b *block) id() string { return fmt.Sprintf("links1-%s-%d-%d", b.part.ID(), b.first, b.rows) }

func (b *block) position(offset int64) uint64 { return uint64(b.first + offset) }

// offsets yields those of a file's positions that lie in the block, counted from its start.
func (b *block) offsets(positions *roaring64.Bitmap) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		each := positions.Iterator()
		each.AdvanceIfNeeded(b.position(0))
		for each.HasNext() {
			offset := int64(each.Next()) - b.first
			if offset >= b.rows || !yield(offset) {
				return
			}
		}
	}
}

// readLinks returns nil if a block has none. A link to a file that isn't a target is left out.
func (f *Finder) readLinks(b *block) ([]location, error) {
	header, found := f.records.Find(b.id())
	if !found {
		return nil, nil
	}
	data := make([]byte, b.rows*locationBytes)
	err := f.records.Read(b.id(), func(body io.Reader) error {
		_, err := io.ReadFull(body, data)
		return err
	})
	if err != nil {
		return nil, err
	}
	numbers := []uint32{0}
	for _, name := range header.Files {
		numbers = append(numbers, f.numbers[name])
	}
	links := make([]location, b.rows)
	for i := range links {
		if stored := decodeLocation(data[i*locationBytes:]); int(stored.file) < len(numbers) {
			links[i] = location{numbers[stored.file], stored.row}
		}
	}
	return links, nil
}

// writeLinks numbers the files as the record's header lists them.
func (f *Finder) writeLinks(b *block, links []location) {
	var header checked.Header
	numbers, data := make([]uint32, len(f.targets)+1), make([]byte, 0, len(links)*locationBytes)
	for _, to := range links {
		if to.file > 0 && numbers[to.file] == 0 {
			header.Files = append(header.Files, f.targets[to.file-1].Add.Path)
			numbers[to.file] = uint32(len(header.Files))
		}
		data = location{numbers[to.file], to.row}.append(data)
	}
	draft := f.records.Begin(b.id())
	draft.Append(data)
	draft.Commit(header)
}
