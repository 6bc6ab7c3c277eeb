package queries

import (
	"bufio"
	"bytes"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"lakegate/gateway/bases"
	"lakegate/gateway/spool"
)

const (
	// heldBytes is how much of a query's held rows stays in memory. The rest waits in the spool, in sorted parts.
	heldBytes = 16 << 20
	// maxParts bounds the files that are merged at once.
	maxParts = 256
	// A held row is its position and its length, as two uint32, and then its text.
	heldHeader = 8
)

// heldRows sorts rows by their positions in the base.
type heldRows struct {
	base  *bases.Base
	spill *spool.Folder
	limit int

	rows, sorted []byte
	// keys have a row's position in their upper half, and its offset in rows in the lower.
	keys  []uint64
	parts int
}

// add emits all rows if there is no room for more. That costs the difference some runs, and nothing else.
func (h *heldRows) add(next row, emit func(row) error) error {
	h.keys = append(h.keys, uint64(next.position)<<32|uint64(len(h.rows)))
	h.rows = binary.LittleEndian.AppendUint32(h.rows, uint32(next.position))
	h.rows = append(binary.LittleEndian.AppendUint32(h.rows, uint32(len(next.text))), next.text...)
	if len(h.rows) < h.limit {
		return nil
	}
	if h.parts == maxParts {
		return h.flush(emit)
	}
	if err := h.spill.Put(h.parts, h.sort(), optionalShare); err != nil {
		return errors.Join(unlessFull(err), h.flush(emit))
	}
	h.rows, h.keys = h.rows[:0], h.keys[:0]
	h.parts++
	return nil
}

func (h *heldRows) at(key uint64) []byte {
	held := h.rows[uint32(key):]
	return held[:heldHeader+binary.LittleEndian.Uint32(held[4:])]
}

func (h *heldRows) sort() []byte {
	slices.Sort(h.keys)
	h.sorted = slices.Grow(h.sorted[:0], len(h.rows))
	for _, key := range h.keys {
		h.sorted = append(h.sorted, h.at(key)...)
	}
	return h.sorted
}

func (h *heldRows) row(position int, text []byte) row {
	return row{text, h.base.Hash(position), position}
}

// flush emits the rows in order, and then holds none.
func (h *heldRows) flush(emit func(row) error) error {
	defer func() { h.rows, h.keys, h.parts = h.rows[:0], h.keys[:0], 0 }()
	if h.parts > 0 {
		return h.merge(emit)
	}
	slices.Sort(h.keys)
	for _, key := range h.keys {
		if err := emit(h.row(int(key>>32), h.at(key)[heldHeader:])); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) merge(emit func(row) error) error {
	defer h.spill.DropPages()
	parts := partHeap{{from: bytes.NewReader(h.sort())}}
	for n := range h.parts {
		file, err := h.spill.Open(n)
		if err != nil {
			return err
		}
		defer file.Close()
		parts = append(parts, &part{from: bufio.NewReaderSize(file, 64<<10)})
	}
	// No part has read a row yet, so each comes to the top once with nothing to emit.
	for _, p := range parts {
		p.position = bases.NoRow
	}
	for len(parts) > 0 {
		top := parts[0]
		if top.position != bases.NoRow {
			if err := emit(h.row(top.position, top.text)); err != nil {
				return err
			}
		}
		more, err := top.advance()
		if err != nil {
			return fmt.Errorf("reading rows back from the spool: %w", err)
		}
		if more {
			heap.Fix(&parts, 0)
		} else {
			heap.Pop(&parts)
		}
	}
	return nil
}

// A part is sorted rows, of which one has been read.
type part struct {
	from     io.Reader
	header   [heldHeader]byte
	position int
	text     []byte
}

func (p *part) advance() (more bool, err error) {
	if _, err := io.ReadFull(p.from, p.header[:]); errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	length := int(binary.LittleEndian.Uint32(p.header[4:]))
	p.position, p.text = int(binary.LittleEndian.Uint32(p.header[:])), slices.Grow(p.text[:0], length)[:length]
	_, err = io.ReadFull(p.from, p.text)
	return true, err
}

type partHeap []*part

func (h partHeap) Len() int           { return len(h) }
func (h partHeap) Less(i, j int) bool { return h[i].position < h[j].position }
func (h partHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *partHeap) Push(p any)        { *h = append(*h, p.(*part)) }

func (h *partHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// unlessFull drops the error of a full spool.
func unlessFull(err error) error {
	if _, full := errors.AsType[*spool.FullError](err); full {
		return nil
	}
	return err
}
