package encode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"

	"lakegate/gateway/trino"
)

// Rows are a page that has been taken apart, so that other pages can be made of it.
type Rows struct {
	texts       [][]byte
	batch       arrow.RecordBatch
	arrowSchema string
	// Len is their number, and Bytes about what they take in memory.
	Len, Bytes int
}

// ReadRows takes a Parquet or JSON page that has rows.
func ReadRows(ctx context.Context, format Format, page []byte) (*Rows, error) {
	if format == JSON {
		r := &Rows{Bytes: len(page)}
		err := EachRow(page, func(row []byte) error {
			r.texts, r.Len, r.Bytes = append(r.texts, row), r.Len+1, r.Bytes+24
			return nil
		})
		return r, err
	}
	table, arrowSchema, err := readStored(ctx, page)
	if err != nil {
		return nil, fmt.Errorf("reading a page: %w", err)
	}
	r := &Rows{arrowSchema: arrowSchema, Len: int(table.NumRows())}
	columns := make([]arrow.Array, table.NumCols())
	for i := range columns {
		if columns[i], err = join(table.Column(i).Data().Chunks()); err != nil {
			return nil, err
		}
		r.Bytes += int(columns[i].Data().SizeInBytes())
	}
	r.batch = array.NewRecordBatch(table.Schema(), columns, table.NumRows())
	return r, nil
}

// EachRow visits the rows of a JSON page.
func EachRow(page []byte, visit func(row []byte) error) error {
	var scanner trino.Scanner
	scanner.Reset(page)
	return scanner.Array(func(s *trino.Scanner) error {
		row, err := s.Raw()
		if err != nil {
			return err
		}
		return visit(row)
	})
}

func join(parts []arrow.Array) (arrow.Array, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	return array.Concatenate(parts, memory.DefaultAllocator)
}

// A Slice is the rows from Start to before End.
type Slice struct {
	Rows       *Rows
	Start, End int
}

// Splice makes a page of one or more slices, in the format that they were read from, and returns it with its Checksum.
func Splice(parts []Slice) (page []byte, checksum string, err error) {
	if parts[0].Rows.batch != nil {
		return spliceParquet(parts)
	}
	var joined jsonPages
	for _, part := range parts {
		for _, row := range part.Rows.texts[part.Start:part.End] {
			err = errors.Join(err, joined.Append(row))
		}
	}
	if err == nil {
		page, err = joined.Seal()
	}
	return page, bytesChecksum(page), err
}

func spliceParquet(parts []Slice) (_ []byte, checksum string, err error) {
	first := parts[0].Rows
	if slices.ContainsFunc(parts, func(part Slice) bool { return part.Rows.batch.NumCols() != first.batch.NumCols() }) {
		return nil, "", errors.New("the pages have different columns")
	}
	columns, pieces := make([]arrow.Array, first.batch.NumCols()), make([]arrow.Array, len(parts))
	for i := range columns {
		for n, part := range parts {
			pieces[n] = array.NewSlice(part.Rows.batch.Column(i), int64(part.Start), int64(part.End))
		}
		if columns[i], err = array.Concatenate(pieces, memory.DefaultAllocator); err != nil {
			return nil, "", err
		}
	}
	batch := array.NewRecordBatch(first.batch.Schema(), columns, -1)
	var page bytes.Buffer
	file, err := newParquetFile(&page, batch.Schema(), parquet.WithStats(false), parquet.WithDictionaryDefault(false), parquet.WithCompressionLevel(1))
	if err == nil && first.arrowSchema != "" {
		err = file.writer.AppendKeyValueMetadata(arrowSchemaKey, first.arrowSchema)
	}
	if err == nil {
		err = file.Write(batch)
	}
	if err == nil {
		err = file.Close()
	}
	return page.Bytes(), batchChecksum(batch), err
}
