package compact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"sync"

	"lakegate/internal/iceberg/sortorder"
)

const (
	// bucketRows are put in order at once, in memory.
	bucketRows = 1 << 18
	// bufferBytes of each bucket's pairs wait in memory.
	bufferBytes = 32 << 10
	// blockRows are read at once. A checksum follows them.
	blockRows = 256

	placeBytes, pairBytes = 4, 8
	blockBytes            = blockRows*placeBytes + crc32.Size
)

var errPermutation = errors.New("a sort's record of where rows went is damaged: check the local disk")

// permutation says where a sort has put each row. It stays in memory if it has one bucket. Otherwise each bucket has a
// region of a temporary file, which first gathers pairs of a row's old and new numbers, and then holds the new numbers
// in the order of the old. The file closes when the permutation is collected.
type permutation struct {
	rows, added int64
	places      []uint32
	file        *os.File
	buckets     []bucket

	mu sync.Mutex
	// block is the one that was last read, and number its number.
	block  []byte
	number int64
}

type bucket struct {
	pairs    []byte
	written  int64
	checksum uint32
}

func newPermutation(rows int64, dir string) (p *permutation, err error) {
	p = &permutation{rows: rows, number: -1}
	switch {
	case rows > math.MaxUint32:
		err = fmt.Errorf("%w: sorting a file of %d rows", errors.ErrUnsupported, rows)
	case rows <= bucketRows:
		p.places = make([]uint32, rows)
	default:
		p.buckets, p.block = make([]bucket, (rows+bucketRows-1)/bucketRows), make([]byte, blockBytes)
		p.file, err = sortorder.TempFile(dir)
	}
	return p, err
}

func regionOf(bucket int64) int64 { return bucket * bucketRows * pairBytes }

// add takes the old numbers of the next rows.
func (p *permutation) add(origins []int64) error {
	for _, origin := range origins {
		place := uint32(p.added)
		p.added++
		if p.file == nil {
			p.places[origin] = place
			continue
		}
		b := &p.buckets[origin/bucketRows]
		b.pairs = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b.pairs, uint32(origin%bucketRows)), place)
		if len(b.pairs) < bufferBytes {
			continue
		}
		if err := p.write(b.pairs, regionOf(origin/bucketRows)+b.written); err != nil {
			return err
		}
		b.written, b.checksum, b.pairs = b.written+int64(len(b.pairs)), crc32.Update(b.checksum, crc32.IEEETable, b.pairs), b.pairs[:0]
	}
	return nil
}

func (p *permutation) write(data []byte, offset int64) error {
	if _, err := p.file.WriteAt(data, offset); err != nil {
		return fmt.Errorf("%w: %w", sortorder.ErrNoRoom, err)
	}
	return nil
}

// finish follows the last add.
func (p *permutation) finish() error {
	for i, b := range p.buckets {
		pairs, places := make([]byte, b.written), make([]byte, bucketRows*placeBytes)
		if _, err := p.file.ReadAt(pairs, regionOf(int64(i))); err != nil || crc32.ChecksumIEEE(pairs) != b.checksum {
			return errors.Join(errPermutation, err)
		}
		for pair := range slices.Chunk(append(pairs, b.pairs...), pairBytes) {
			copy(places[binary.LittleEndian.Uint32(pair)*placeBytes:], pair[placeBytes:])
		}
		var blocks []byte
		for block := range slices.Chunk(places, blockRows*placeBytes) {
			blocks = binary.LittleEndian.AppendUint32(append(blocks, block...), crc32.ChecksumIEEE(block))
		}
		if err := p.write(blocks, regionOf(int64(i))); err != nil {
			return err
		}
	}
	p.buckets = nil
	return nil
}

// placeOf returns a row's new number.
func (p *permutation) placeOf(row int64) (int64, error) {
	switch {
	case row >= p.rows:
		return row, nil
	case p.file == nil:
		return int64(p.places[row]), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.number != row/blockRows {
		p.number = -1
		_, err := p.file.ReadAt(p.block, regionOf(row/bucketRows)+row%bucketRows/blockRows*blockBytes)
		if end := blockRows * placeBytes; err != nil || crc32.ChecksumIEEE(p.block[:end]) != binary.LittleEndian.Uint32(p.block[end:]) {
			return 0, errors.Join(errPermutation, err)
		}
		p.number = row / blockRows
	}
	return int64(binary.LittleEndian.Uint32(p.block[row%blockRows*placeBytes:])), nil
}
