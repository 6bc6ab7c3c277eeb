package rowindex

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/bits-and-blooms/bitset"
)

// limits bound a Finder's memory, apart from a bit or two for each row.
type limits struct {
	// blockRows have their links in one record. joinRows of the source are in one hash table.
	blockRows, joinRows int64
	// bufferBytes of each of a join's three lists are held before they go to disk.
	bufferBytes int
}

var defaultLimits = limits{blockRows: 1 << 20, joinRows: 1 << 19, bufferBytes: 16 << 20}

const (
	listedBytes = len(hash{}) + locationBytes
	// The filter has filterBits for each row of the source, and maxFilterBits in all.
	filterBits, maxFilterBits = 16, 1 << 28
)

// A joiner pairs the rows that have no link by their hashes. It is a hash join, partitioned on disk if it is large.
type joiner struct {
	*Finder
	// sources and copies hold a hash and a location for each row, by partition. The sources' are numbered by block.
	sources, copies *buckets
	// pairs holds an offset and a location in the copy for each pair, by block.
	pairs *buckets
	// filter has a bit set for each hash of the source. It spares the join most of the copy's rows that died long ago.
	filter *bitset.BitSet
}

func (f *Finder) join(ctx context.Context) error {
	var rows int64
	for _, b := range f.blocks {
		if b.first == 0 {
			rows += int64(b.part.Positions.GetCardinality())
		}
	}
	if rows == 0 {
		return nil
	}
	hashed, err := f.hashedTargets(ctx, rows)
	if err != nil || len(hashed) == 0 {
		return err
	}
	partitions, buffer := int(1+rows/f.limits.joinRows), f.limits.bufferBytes
	j := &joiner{
		Finder: f, filter: bitset.New(uint(min(rows*filterBits, maxFilterBits))),
		sources: newBuckets(partitions, buffer), copies: newBuckets(partitions, buffer), pairs: newBuckets(len(f.blocks), buffer),
	}
	defer func() { _ = errors.Join(j.sources.close(), j.copies.close(), j.pairs.close()) }() // nothing of them is kept
	if err := j.listSources(ctx); err != nil {
		return err
	}
	for _, number := range hashed {
		if err := errors.Join(ctx.Err(), j.listCopy(number)); err != nil {
			return err
		}
	}
	for partition := range partitions {
		if err := errors.Join(ctx.Err(), j.match(partition)); err != nil {
			return err
		}
	}
	for number := range f.blocks {
		if err := errors.Join(ctx.Err(), j.link(number)); err != nil {
			return err
		}
	}
	return nil
}

func (j *joiner) bit(h hash) uint { return uint(binary.LittleEndian.Uint32(h[4:])) % j.filter.Len() }

func list(into *buckets, h hash, at location) error {
	var listed [listedBytes]byte
	return into.add(int(binary.LittleEndian.Uint32(h[:]))%into.count(), at.append(append(listed[:0], h[:]...)))
}

func (j *joiner) listSources(ctx context.Context) error {
	for number, b := range j.blocks {
		if b.first > 0 || b.part.Positions.IsEmpty() {
			continue
		}
		for batch, err := range b.part.Read(ctx, j.view) {
			if err == nil {
				batch.RecordBatch, err = j.layout.Convert(batch.RecordBatch)
			}
			if err != nil {
				return err
			}
			hashRows(batch.RecordBatch, func(i int, h hash) {
				position, size := batch.Positions[i], j.limits.blockRows
				j.filter.Set(j.bit(h))
				if err == nil {
					err = list(j.sources, h, location{uint32(int64(number) + position/size), uint32(position % size)})
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *joiner) listCopy(number uint32) error {
	t := j.targets[number-1]
	return j.records.Read(hashesID(t.Add.Path), func(body io.Reader) error {
		var e entry
		for row := range uint32(t.Rows) {
			_, err := io.ReadFull(body, e[:])
			if err == nil && t.free.Test(uint(row)) && j.filter.Test(j.bit(e.hash())) {
				err = list(j.copies, e.hash(), location{number, row})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// match pairs equal rows one to one, so a row that the source has twice needs two in the copy.
func (j *joiner) match(partition int) error {
	type waiting struct {
		location
		// twin is the index of the previous row with its hash, plus one.
		twin int
	}
	var rows []waiting
	last := map[hash]int{}
	err := j.sources.each(partition, listedBytes, func(listed []byte) error {
		h := hash(listed)
		rows = append(rows, waiting{decodeLocation(listed[len(h):]), last[h]})
		last[h] = len(rows)
		return nil
	})
	if err != nil {
		return err
	}
	var pair []byte
	return j.copies.each(partition, listedBytes, func(listed []byte) error {
		h := hash(listed)
		at := last[h]
		if at == 0 {
			return nil
		}
		row := rows[at-1]
		last[h] = row.twin
		pair = append(binary.LittleEndian.AppendUint32(pair[:0], row.row), listed[len(h):]...)
		return j.pairs.add(int(row.file), pair)
	})
}

// link takes a block's pairs out of both sides, and stores them.
func (j *joiner) link(number int) error {
	if j.pairs.empty(number) {
		return nil
	}
	b, paired := j.blocks[number], bitset.New(0)
	links, err := j.readLinks(b)
	if err != nil {
		return err
	}
	links = slices.Grow(links, int(b.rows)-len(links))[:b.rows]
	err = j.pairs.each(number, 4+locationBytes, func(pair []byte) error {
		offset, to := binary.LittleEndian.Uint32(pair), decodeLocation(pair[4:])
		if j.pair(b, to) {
			links[offset] = to
			paired.Set(uint(offset))
		}
		return nil
	})
	if err != nil {
		return err
	}
	positions := roaring64.New()
	for offset := range paired.EachSet() {
		positions.Add(b.position(int64(offset)))
	}
	b.part.Positions.AndNot(positions)
	j.writeLinks(b, links)
	return nil
}
