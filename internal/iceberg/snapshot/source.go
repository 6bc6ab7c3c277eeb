package snapshot

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"lakegate/internal/iceberg/lake"
)

const (
	// tailBytes are fetched first: a whole small file, or nearly any footer.
	tailBytes = 512 << 10
	// gapBytes between two column chunks cost less to fetch than a second request.
	gapBytes = 256 << 10
	// maxFetchBytes bounds a footer, and the selected columns of a row group.
	maxFetchBytes = 1 << 30
)

// source holds a file's footer and one row group in memory. The Parquet decoder reads only from there,
// so a failure to fetch is never mistaken for damage.
type source struct {
	store lake.Store
	file  *File
	// first, if set, is fetched instead of tailBytes.
	first int64
	tail  span
	group []span
}

type span struct {
	start, end int64
	data       []byte
}

func (s *source) ReadAt(into []byte, offset int64) (int, error) {
	for _, held := range append(s.group, s.tail) {
		if offset >= held.start && offset+int64(len(into)) <= held.end {
			return copy(into, held.data[offset-held.start:]), nil
		}
	}
	return 0, fmt.Errorf("bytes %d to %d belong to no column", offset, offset+int64(len(into)))
}

func (s *source) fetchFooter(ctx context.Context) error {
	const trailer = 8 // the footer's length, then PAR1
	if s.file.content != nil {
		s.tail = span{end: s.file.Size, data: s.file.content}
		return nil
	}
	s.tail = span{start: max(0, s.file.Size-cmp.Or(s.first, tailBytes)), end: s.file.Size}
	if err := s.fetch(ctx, &s.tail); err != nil {
		return err
	}
	end := s.tail.data[max(0, len(s.tail.data)-trailer):]
	if len(end) < trailer || string(end[4:]) != "PAR1" {
		return errors.New("it doesn't end as an unencrypted Parquet file does")
	}
	if start := s.file.Size - trailer - int64(binary.LittleEndian.Uint32(end)); start < s.tail.start {
		s.tail.start = start
		return s.fetch(ctx, &s.tail)
	}
	return nil
}

func (s *source) fetchGroup(ctx context.Context, group *metadata.RowGroupMetaData, leaves []int) error {
	var chunks []span
	for _, leaf := range leaves {
		chunk, err := group.ColumnChunk(leaf)
		if err != nil {
			return err
		}
		start := chunk.DataPageOffset()
		if dictionary := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && dictionary > 0 {
			start = min(start, dictionary)
		}
		if start < s.tail.start {
			chunks = append(chunks, span{start: start, end: start + chunk.TotalCompressedSize()})
		}
	}
	slices.SortFunc(chunks, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	s.group = nil
	for _, chunk := range chunks {
		if last := len(s.group) - 1; last >= 0 && chunk.start <= s.group[last].end+gapBytes {
			s.group[last].end = max(s.group[last].end, chunk.end)
		} else {
			s.group = append(s.group, chunk)
		}
	}
	for i := range s.group {
		if err := s.fetch(ctx, &s.group[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) fetch(ctx context.Context, wanted *span) error {
	length := wanted.end - wanted.start
	if wanted.start < 0 || length < 0 || wanted.end > s.file.Size {
		return errors.New("its footer points outside the file")
	}
	if length > maxFetchBytes {
		return fmt.Errorf("%w: %s has a row group of more than 1 GiB: rewrite it with smaller ones", errors.ErrUnsupported, s.file.Path)
	}
	body, err := s.store.Get(ctx, s.file.Path, wanted.start, length)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	wanted.data = make([]byte, length)
	_, err = io.ReadFull(body, wanted.data)
	if !errors.Is(err, lake.ErrUnavailable) && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return errors.New("it is shorter than the table says")
	}
	return err
}
