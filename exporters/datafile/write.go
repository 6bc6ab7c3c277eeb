package datafile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"

	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/parquettime"
)

// A row group ends at rowGroupBytes of pages or rowGroupInput of decoded rows, which bounds what a writer holds in
// memory. The first alone would not: it leaves out dictionaries and open pages, of which a wide table has many.
const (
	rowGroupBytes = 16 << 20
	rowGroupInput = 48 << 20
)

// dictionaryBytes gives up a column's dictionary early. One of mostly distinct values, such as keys and times,
// takes more bytes and more time than the values alone.
const dictionaryBytes = 64 << 10

// Write puts rows into scratch as one file, over whatever that holds. The same rows give the same bytes.
func Write(ctx context.Context, schema *arrow.Schema, scratch Scratch, rows rewrite.Rows) (*Draft, error) {
	var want rowsum.Sum
	// The next batch is decoded while this one is encoded.
	batches := make(chan arrow.RecordBatch, 1)
	group, writing := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(batches)
		want, err = rewrite.Copy(rows, func(batch arrow.RecordBatch) error {
			select {
			case batches <- batch:
				return nil
			case <-writing.Done():
				return writing.Err()
			}
		})
		return err
	})
	draft := &Draft{want: func() (rowsum.Sum, error) { return want, nil }}
	group.Go(func() (err error) {
		draft.Content, err = encode(ctx, schema, scratch, batches)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return draft, nil
}

func encode(ctx context.Context, schema *arrow.Schema, scratch Scratch, batches <-chan arrow.RecordBatch) (_ *io.SectionReader, err error) {
	defer recoverInto(&err)
	position := io.NewOffsetWriter(scratch, 0)
	out := bufio.NewWriterSize(position, 1<<20)
	first := <-batches
	properties, err := writerProperties(schema, first)
	if err != nil {
		return nil, err
	}
	writer, err := pqarrow.NewFileWriter(schema, out, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(parquettime.MarkGregorian(writer), writeGroups(writer, first, batches), writer.Close(), out.Flush()); err != nil {
		return nil, err
	}
	size, err := position.Seek(0, io.SeekCurrent)
	if err == nil {
		err = sortFooter(ctx, writer, scratch, size)
	}
	return io.NewSectionReader(scratch, 0, size), err
}

func writeGroups(writer *pqarrow.FileWriter, first arrow.RecordBatch, rest <-chan arrow.RecordBatch) error {
	var held int64
	for batch := first; batch != nil; batch = <-rest {
		if writer.RowGroupTotalBytesWritten() >= rowGroupBytes || held >= rowGroupInput {
			held = 0
			if err := writer.NewBufferedRowGroupChecked(); err != nil {
				return err
			}
		}
		for _, column := range batch.Columns() {
			held += int64(column.Data().SizeInBytes())
		}
		if err := writer.WriteBuffered(batch); err != nil {
			return err
		}
	}
	return nil
}

// writerProperties asks for the encodings that every reader knows, and for no bounds on a column that may hold a NaN.
// The first rows, if there are any, tell which columns are worth a dictionary.
func writerProperties(schema *arrow.Schema, first arrow.RecordBatch) (*parquet.WriterProperties, error) {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1), parquet.WithMaxRowGroupLength(1 << 20),
		parquet.WithDictionaryPageSizeLimit(dictionaryBytes), parquet.WithStoreDecimalAsInteger(true),
	}
	for i := 0; first != nil && i < schema.NumFields(); i++ {
		if rowsum.MostlyDistinct(first.Column(i)) {
			options = append(options, parquet.WithDictionaryFor(schema.Field(i).Name, false))
		}
	}
	leaves, err := pqarrow.ToParquet(schema, nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	for _, leaf := range leaves.Columns() {
		if kind := leaf.PhysicalType(); kind == parquet.Types.Float || kind == parquet.Types.Double {
			options = append(options, parquet.WithStatsFor(leaf.Path(), false))
		}
	}
	return parquet.NewWriterProperties(options...), nil
}

// sortFooter makes the same rows give the same bytes, on which resuming an upload depends.
// Arrow lists a column's page encodings in the random order of a Go map.
func sortFooter(ctx context.Context, writer *pqarrow.FileWriter, scratch io.WriterAt, size int64) error {
	footer, err := writer.FileMetadata()
	if err != nil {
		return err
	}
	for _, group := range footer.RowGroups {
		for _, column := range group.Columns {
			pages := column.MetaData.EncodingStats
			sort.Slice(pages, func(i, j int) bool {
				return cmp.Or(cmp.Compare(pages[j].PageType, pages[i].PageType), cmp.Compare(pages[j].Encoding, pages[i].Encoding)) < 0
			})
		}
	}
	data, err := footer.Serialize(ctx)
	if err != nil {
		return err
	}
	_, err = scratch.WriteAt(data, size-trailerBytes-int64(len(data)))
	return err
}
