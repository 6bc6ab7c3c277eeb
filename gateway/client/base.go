package client

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"sort"

	"lakegate/gateway/difference"
	"lakegate/gateway/encode"
	"lakegate/gateway/pages"
	"lakegate/internal/formatversion"
)

const (
	// maxDecodedBytes bounds the cached pages in memory.
	maxDecodedBytes = 512 << 20
	// maxContentsBytes is ample for the pages of a result that fits the cache.
	maxContentsBytes = 64 << 20
)

var (
	errDamaged   = errors.New("the cached result is damaged")
	errScattered = errors.New("a page's rows lie all over a cached result that is too large for memory")
)

// A base is a cached result that differences refer to.
type base struct {
	contents
	file   *os.File
	size   int64
	format encode.Format

	decoded      map[int]*encode.Rows
	decodedBytes int
	// needed marks the decoded pages that the page being made refers to.
	needed map[int]bool
}

func openBase(path string, format encode.Format) (*base, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &base{file: file, format: format, decoded: map[int]*encode.Rows{}, needed: map[int]bool{}}
	if err := b.readContents(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return b, nil
}

func (b *base) readContents() error {
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	b.size = info.Size()
	tail, err := b.read(b.size-4, 4)
	if err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if length > maxContentsBytes {
		return errDamaged
	}
	text, err := b.read(b.size-4-length, length)
	if err != nil {
		return err
	}
	if json.Unmarshal(text, &b.contents) != nil || !queryID.MatchString(b.ID) {
		return errDamaged
	}
	return formatversion.Check("the cached result", b.Format, cacheFormat)
}

func (b *base) read(offset, length int64) ([]byte, error) {
	if offset < 0 || length < 0 || length > b.size-offset {
		return nil, errDamaged
	}
	data := make([]byte, length)
	_, err := b.file.ReadAt(data, offset)
	return data, err
}

// apply returns the page that a difference stands for, if its values prove to be the listed ones.
func (b *base) apply(ctx context.Context, page pages.Page, encoded []byte) ([]byte, error) {
	d, err := difference.Decode(encoded)
	if err != nil {
		return nil, err
	}
	fresh := &encode.Rows{}
	if len(d.NewRows) > 0 {
		if fresh, err = encode.ReadRows(ctx, b.format, d.NewRows); err != nil {
			return nil, err
		}
	}
	parts, err := b.slices(ctx, d.Runs, fresh, int(page.Rows))
	if err != nil {
		return nil, err
	}
	data, checksum, err := encode.Splice(parts)
	if err == nil && checksum != page.Checksum {
		err = errDamaged
	}
	return data, err
}

func (b *base) slices(ctx context.Context, runs []difference.Run, fresh *encode.Rows, rows int) (parts []encode.Slice, err error) {
	reused, before := 0, 0
	for _, run := range runs {
		reused, before = reused+run.Length, before+run.Fresh
	}
	if reused == 0 || before > fresh.Len || reused+fresh.Len != rows {
		return nil, errors.New("a difference doesn't add up to its page")
	}
	clear(b.needed)
	taken := 0
	for _, run := range append(runs, difference.Run{Fresh: fresh.Len - before}) {
		if run.Fresh > 0 {
			parts = append(parts, encode.Slice{Rows: fresh, Start: taken, End: taken + run.Fresh})
			taken += run.Fresh
		}
		for start, end := run.Start, run.Start+run.Length; start < end; {
			part, err := b.slice(ctx, start, end)
			if err != nil {
				return nil, err
			}
			parts, start = append(parts, part), start+part.End-part.Start
		}
	}
	return parts, nil
}

// slice returns the rows from start to before end, as far as they lie in one cached page.
func (b *base) slice(ctx context.Context, start, end int) (encode.Slice, error) {
	n := sort.Search(len(b.Pages), func(n int) bool { return b.Pages[n].FirstRow > start }) - 1
	if n < 0 {
		return encode.Slice{}, errDamaged
	}
	rows, err := b.page(ctx, n)
	if err != nil {
		return encode.Slice{}, err
	}
	first := b.Pages[n].FirstRow
	if start < first || start-first >= rows.Len {
		return encode.Slice{}, errDamaged
	}
	return encode.Slice{Rows: rows, Start: start - first, End: min(end-first, rows.Len)}, nil
}

func (b *base) page(ctx context.Context, n int) (*encode.Rows, error) {
	b.needed[n] = true
	if rows := b.decoded[n]; rows != nil {
		return rows, nil
	}
	if b.decodedBytes > maxDecodedBytes {
		b.dropUnneeded()
	}
	if b.decodedBytes > maxDecodedBytes {
		return nil, errScattered
	}
	data, err := b.read(b.Pages[n].Offset, b.Pages[n].Bytes)
	if err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(data) != b.Pages[n].CRC {
		return nil, errDamaged
	}
	rows, err := encode.ReadRows(ctx, b.format, data)
	if err == nil {
		b.decoded[n], b.decodedBytes = rows, b.decodedBytes+rows.Bytes
	}
	return rows, err
}

func (b *base) dropUnneeded() {
	maps.DeleteFunc(b.decoded, func(n int, rows *encode.Rows) bool {
		if !b.needed[n] {
			b.decodedBytes -= rows.Bytes
		}
		return !b.needed[n]
	})
}
