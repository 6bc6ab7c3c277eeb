package datafile

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"lakegate/catalogs/lake/rowsum"
	"lakegate/exporters/layout"
)

// portableCodecs are those that Spark reads with no further library.
var portableCodecs = []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd}

// Adopt takes a source file's own bytes as the draft of its rows. It returns nil if they can't serve as they are.
// The rows aren't read until the audit, so that the file can be on its way meanwhile.
func Adopt(ctx context.Context, schema *arrow.Schema, content *io.SectionReader, rows Rows) *Draft {
	if !fits(content, schema) || mayHoldNaN(ctx, content, schema) {
		return nil
	}
	return &Draft{Content: content, want: func() (sum rowsum.Sum, err error) {
		err = rows.each(func(batch arrow.RecordBatch) error {
			sum.Add(batch)
			return nil
		})
		return sum, err
	}}
}

// fits reports whether a source file can serve as a Delta file as it is. It must have exactly the table's columns:
// a dropped one would come back to life under a later column of its name. Nested types have too many spellings.
func fits(content *io.SectionReader, want *arrow.Schema) bool {
	defer func() { _ = recover() }() // a damaged footer doesn't fit, and the scan of the source will name it
	reader, err := openParquet(content)
	if err != nil {
		return false
	}
	got, err := reader.Schema()
	return err == nil && slices.EqualFunc(got.Fields(), want.Fields(), sameColumn) && portable(reader.ParquetReader().MetaData())
}

func sameColumn(got, want arrow.Field) bool {
	gotID, _ := got.Metadata.GetValue(layout.ParquetFieldID)
	wantID, _ := want.Metadata.GetValue(layout.ParquetFieldID)
	return got.Name == want.Name && gotID == wantID && !arrow.IsNested(want.Type.ID()) && arrow.TypeEqual(got.Type, want.Type)
}

func portable(footer *metadata.FileMetaData) bool {
	for group := range footer.NumRowGroups() {
		for column := range footer.NumColumns() {
			chunk, err := footer.RowGroup(group).ColumnChunk(column)
			if err != nil || !slices.Contains(portableCodecs, chunk.Compression()) || slices.Contains(chunk.Encodings(), parquet.Encodings.ByteStreamSplit) {
				return false
			}
		}
	}
	return true
}

var errNaN = errors.New("the file holds a NaN")

// mayHoldNaN reads a flat file's floating-point columns. Parquet's bounds leave NaN out, while to Spark it is the
// largest number, so a filter would skip rows that match.
func mayHoldNaN(ctx context.Context, content *io.SectionReader, schema *arrow.Schema) bool {
	var floats []int
	for i, field := range schema.Fields() {
		if arrow.IsFloating(field.Type.ID()) {
			floats = append(floats, i)
		}
	}
	return floats != nil && Read(ctx, content, floats, func(batch arrow.RecordBatch) error {
		if slices.ContainsFunc(batch.Columns(), hasNaN) {
			return errNaN
		}
		return nil
	}) != nil
}

func hasNaN(column arrow.Array) bool {
	if singles, ok := column.(*array.Float32); ok {
		return slices.ContainsFunc(singles.Float32Values(), func(v float32) bool { return math.IsNaN(float64(v)) })
	}
	return slices.ContainsFunc(column.(*array.Float64).Float64Values(), math.IsNaN)
}
