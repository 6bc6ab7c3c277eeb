package rowindex

import (
	"fmt"
	"os"
	"slices"

	"lakegate/exporters/datafile"
)

// buckets are numbered lists of entries. Once they hold limit bytes together, they move them to a scratch file.
type buckets struct {
	held      [][]byte
	heldBytes int
	limit     int

	file      *os.File
	fileBytes int64
	spilled   [][]extent
}

type extent struct{ start, length int64 }

func newBuckets(count, limit int) *buckets {
	return &buckets{held: make([][]byte, count), spilled: make([][]extent, count), limit: limit}
}

func (b *buckets) count() int { return len(b.held) }

func (b *buckets) empty(bucket int) bool { return len(b.held[bucket])+len(b.spilled[bucket]) == 0 }

func (b *buckets) add(bucket int, entry []byte) error {
	b.held[bucket] = append(b.held[bucket], entry...)
	b.heldBytes += len(entry)
	if b.heldBytes < b.limit {
		return nil
	}
	return b.spill()
}

func (b *buckets) spill() (err error) {
	if b.file == nil {
		if b.file, err = datafile.NewScratch(); err != nil {
			return err
		}
	}
	for bucket, data := range b.held {
		if len(data) == 0 {
			continue
		}
		if _, err := b.file.Write(data); err != nil {
			return fmt.Errorf("%w; set TMPDIR to a folder with more room", err)
		}
		b.spilled[bucket] = append(b.spilled[bucket], extent{b.fileBytes, int64(len(data))})
		b.held[bucket], b.fileBytes = nil, b.fileBytes+int64(len(data))
	}
	b.heldBytes = 0
	return nil
}

// each visits a bucket's entries, which all have one size, in the order in which they were added.
func (b *buckets) each(bucket, size int, visit func(entry []byte) error) error {
	visitAll := func(data []byte) error {
		for entry := range slices.Chunk(data, size) {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	}
	var data []byte
	for _, e := range b.spilled[bucket] {
		data = slices.Grow(data[:0], int(e.length))[:e.length]
		if _, err := b.file.ReadAt(data, e.start); err != nil {
			return err
		}
		if err := visitAll(data); err != nil {
			return err
		}
	}
	return visitAll(b.held[bucket])
}

func (b *buckets) close() error {
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}
