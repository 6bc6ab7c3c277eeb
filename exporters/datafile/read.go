package datafile

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// A batch has at most batchRows, and fewer if they would take more than about batchBytes.
const (
	batchRows  = 4096
	batchBytes = 16 << 20
)

func openParquet(content *io.SectionReader, options ...file.ReadOption) (*pqarrow.FileReader, error) {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true
	reader, err := file.NewParquetReader(content, append(options, file.WithReadProps(properties))...)
	if err != nil {
		return nil, err
	}
	rows := int64(batchRows)
	for i := range reader.NumRowGroups() {
		group := reader.MetaData().RowGroup(i)
		rows = min(rows, 1+batchBytes*group.NumRows()/max(group.TotalByteSize(), 1))
	}
	return pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: rows}, memory.DefaultAllocator)
}

// Read visits a file's rows, in the given leaf columns or else all. A batch is valid until visit returns.
func Read(ctx context.Context, content *io.SectionReader, columns []int, visit func(arrow.RecordBatch) error) (err error) {
	defer recoverInto(&err)
	reader, err := openParquet(content)
	if err != nil {
		return err
	}
	return readBatches(ctx, reader, columns, visit)
}

func readBatches(ctx context.Context, reader *pqarrow.FileReader, columns []int, visit func(arrow.RecordBatch) error) error {
	batches, err := reader.GetRecordReader(ctx, columns, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	var rows int64
	for ctx.Err() == nil && batches.Next() {
		rows += batches.RecordBatch().NumRows()
		if err := visit(batches.RecordBatch()); err != nil {
			return err
		}
	}
	if err := cmp.Or(ctx.Err(), batches.Err()); err != nil {
		return err
	}
	if promised := reader.ParquetReader().NumRows(); rows != promised {
		return fmt.Errorf("it gives %d of its %d rows", rows, promised)
	}
	return nil
}

// recoverInto is deferred around Parquet's coders, which panic on some damaged input, and on a full disk.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
