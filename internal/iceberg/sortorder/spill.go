package sortorder

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/s2"

	"lakegate/internal/diskspace"
)

// ErrNoRoom means that a sort couldn't keep its rows on disk.
var ErrNoRoom = errors.New("there is no room to sort the rows")

// blockBytes of a section are compressed and checksummed together.
const blockBytes = 64 << 10

// TempFile makes a file that has no name, so that it is gone once it is closed or the process is killed.
func TempFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "lakegate-sort-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// spill is a file of sections, each of them sorted.
type spill struct {
	limits   Limits
	file     *os.File
	size     int64
	checked  int64 // the size up to which the disk is known to have room
	sections []*io.SectionReader
	widest   int
}

// add writes a section.
func (s *spill) add(records func(visit func(record) error) error) (err error) {
	if s.file == nil {
		if s.file, err = TempFile(s.limits.Dir); err != nil {
			return err
		}
	}
	start, w := s.size, s2.NewWriter(s, s2.WriterBlockSize(blockBytes), s2.WriterConcurrency(1))
	err = records(func(r record) error {
		s.widest = max(s.widest, len(r))
		_, err := w.Write(r)
		return err
	})
	err = cmp.Or(err, w.Close())
	s.sections = append(s.sections, io.NewSectionReader(s.file, start, s.size-start))
	return err
}

func (s *spill) Write(data []byte) (int, error) {
	const checkBytes = 32 << 20
	end := s.size + int64(len(data))
	if end > s.limits.Disk {
		return 0, fmt.Errorf("%w: they take more than %s on disk", ErrNoRoom, humanize.IBytes(uint64(s.limits.Disk)))
	}
	if end > s.checked {
		if err := diskspace.CheckCache(cmp.Or(s.limits.Dir, os.TempDir()), checkBytes); err != nil {
			return 0, fmt.Errorf("%w: %w", ErrNoRoom, err)
		}
		s.checked = end + checkBytes
	}
	n, err := s.file.Write(data)
	s.size += int64(n)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return n, nil
}

// drain visits all records in order. If memory can't hold a block and a record of each section, it merges some beforehand.
func (s *spill) drain(ctx context.Context, visit func(record) error) error {
	most := max(2, int(s.limits.Memory)/(2*blockBytes+s.widest))
	for len(s.sections) > most {
		count := min(most, len(s.sections)-most+1)
		first := s.sections[:count]
		s.sections = s.sections[count:]
		if err := cmp.Or(s.add(func(visit func(record) error) error { return merge(first, visit) }), ctx.Err()); err != nil {
			return err
		}
	}
	return merge(s.sections, visit)
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}

func merge(sections []*io.SectionReader, visit func(record) error) error {
	var open cursors
	for _, section := range sections {
		c := &cursor{reader: s2.NewReader(section, s2.ReaderMaxBlockSize(blockBytes))}
		if found, err := c.next(); err != nil {
			return err
		} else if found {
			heap.Push(&open, c)
		}
	}
	for len(open) > 0 {
		if err := visit(open[0].record); err != nil {
			return err
		}
		switch found, err := open[0].next(); {
		case err != nil:
			return err
		case found:
			heap.Fix(&open, 0)
		default:
			heap.Pop(&open)
		}
	}
	return nil
}

// cursor reads a section.
type cursor struct {
	reader *s2.Reader
	record record
	key    []byte
}

func (c *cursor) next() (found bool, err error) {
	c.record = slices.Grow(c.record[:0], headerBytes)[:headerBytes]
	_, err = io.ReadFull(c.reader, c.record)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		size := c.record.size()
		c.record = slices.Grow(c.record, size-headerBytes)[:size]
		_, err = io.ReadFull(c.reader, c.record[headerBytes:])
	}
	if err != nil {
		return false, fmt.Errorf("reading a sort's rows back from the local disk: %w", err)
	}
	c.key = c.record.key()
	return true, nil
}

// cursors is a heap, by their records' keys.
type cursors []*cursor

func (h *cursors) Len() int           { return len(*h) }
func (h *cursors) Less(i, j int) bool { return bytes.Compare((*h)[i].key, (*h)[j].key) < 0 }
func (h *cursors) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)         { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
