package bases

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"math/bits"
	"os"

	"github.com/bits-and-blooms/bitset"

	"lakegate/internal/formatversion"
)

// An Outcome says whether a base could be used.
type Outcome string

const (
	Used Outcome = "used"
	// Unknown is also the answer for a damaged base, and for another user's.
	Unknown      Outcome = "unknown"
	OtherColumns Outcome = "other_columns"
	// Busy means that other repeats hold the memory for bases.
	Busy Outcome = "busy"
)

// NoRow is the position of a row that the base doesn't have.
const NoRow = -1

const maxTrailerBytes = 4 << 10

var errDamaged = errors.New("the file is damaged")

// A Base finds rows in the result that a client holds. Each of its rows is found once. It is for one goroutine.
type Base struct {
	store   *Store
	id      string
	trailer trailer
	hashes  []byte
	taken   *bitset.BitSet
	// next follows the row last found, and is where the next is most likely to be.
	next int
	// slots is a hash table of positions, and duplicates leads from a position to the next with the same hash.
	// Both count from 1. They are built at the first row that isn't at next.
	slots, duplicates []uint32
}

// Load reads a base into memory. It is nil unless the outcome is Used, and the caller then closes it.
func (s *Store) Load(id string, owner Owner) (*Base, Outcome) {
	b := &Base{store: s, id: id}
	outcome, err := b.load(owner)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("gateway: can't read a result's row hashes, so its repeat is a full read", "base", id, "error", err)
	}
	if outcome != Used {
		return nil, outcome
	}
	s.touch(id)
	return b, Used
}

func (b *Base) load(owner Owner) (Outcome, error) {
	file, err := b.store.open(b.id)
	if err != nil {
		return Unknown, err
	}
	defer file.Close()
	b.trailer, err = readTrailer(file)
	switch {
	case err != nil || b.trailer.User != owner.User:
		return Unknown, err
	case b.trailer.Shape != owner.Shape:
		return OtherColumns, nil
	case !b.store.openRows.TryAcquire(int64(b.Rows())):
		return Busy, nil
	}
	b.hashes, b.taken = make([]byte, b.Rows()*hashBytes), bitset.New(uint(b.Rows()))
	_, err = io.ReadFull(file, b.hashes)
	if err == nil && crc32.ChecksumIEEE(b.hashes) != b.trailer.CRC {
		err = errDamaged
	}
	if err != nil {
		b.Close()
		return Unknown, err
	}
	return Used, nil
}

func readTrailer(file *os.File) (t trailer, err error) {
	info, err := file.Stat()
	if err != nil {
		return t, err
	}
	tail := make([]byte, min(info.Size(), maxTrailerBytes))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return t, err
	}
	end := len(tail) - 4
	if end < 0 || int(binary.LittleEndian.Uint32(tail[end:])) > end {
		return t, errDamaged
	}
	start := end - int(binary.LittleEndian.Uint32(tail[end:]))
	if err := json.Unmarshal(tail[start:end], &t); err != nil {
		return t, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err := formatversion.Check("the file", t.Format, format); err != nil {
		return t, err
	}
	if t.Rows < 0 || t.Rows > maxRows || int64(t.Rows*hashBytes+len(tail)-start) != info.Size() {
		return t, errDamaged
	}
	return t, nil
}

// Close gives the base's memory back to other queries.
func (b *Base) Close() { b.store.openRows.Release(int64(b.Rows())) }

// Rows is the number of the base's rows.
func (b *Base) Rows() int { return b.trailer.Rows }

// PageBytes is what a full read of the base cost.
func (b *Base) PageBytes() int64 { return b.trailer.PageBytes }

// Hash is that of the row at a position.
func (b *Base) Hash(position int) Hash { return Hash(b.hashes[position*hashBytes:]) }

// Take returns the position of an equal row that has not been taken, or NoRow.
func (b *Base) Take(hash Hash) int {
	position := b.next
	if position == b.Rows() || b.Hash(position) != hash || b.taken.Test(uint(position)) {
		position = b.find(hash)
	}
	if position != NoRow {
		b.taken.Set(uint(position))
		b.next = position + 1
	}
	return position
}

func (b *Base) find(hash Hash) int {
	if b.slots == nil {
		b.index()
	}
	slot := b.slot(hash)
	for *slot != 0 {
		position := int(*slot) - 1
		if !b.taken.Test(uint(position)) {
			return position
		}
		if b.duplicates[position] == 0 {
			break // the slot stays filled, since other hashes may lie beyond it
		}
		*slot = b.duplicates[position]
	}
	return NoRow
}

func (b *Base) index() {
	b.slots, b.duplicates = make([]uint32, 1<<bits.Len(uint(b.Rows()*4/3))), make([]uint32, b.Rows())
	for position := b.Rows() - 1; position >= 0; position-- {
		slot := b.slot(b.Hash(position))
		b.duplicates[position], *slot = *slot, uint32(position+1)
	}
}

// slot returns the slot that has the hash, or the empty one where it belongs.
func (b *Base) slot(hash Hash) *uint32 {
	for i := binary.LittleEndian.Uint64(hash[:]); ; i++ {
		slot := &b.slots[i&uint64(len(b.slots)-1)]
		if *slot == 0 || b.Hash(int(*slot)-1) == hash {
			return slot
		}
	}
}
