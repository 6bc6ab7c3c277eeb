package commit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/parquettime"
)

const (
	// groupBytes ends a row group of wide rows early, so that fetching one row stays cheap.
	groupBytes = 16 << 20
	// A file of up to smallBytes stays in its writer's memory until it is compacted, while the table keeps under heldBytes
	// there.
	smallBytes, heldBytes = 24 << 10, 256 << 10
)

// parquetFile is a file being written. It uses only the encodings that every Iceberg reader has: plain and dictionary.
type parquetFile struct {
	path    string
	sink    sink
	encoder *pqarrow.FileWriter
	rows    int64
	// targets counts a position delete file's rows by data file.
	targets map[string]int64

	maxRows             int64
	heldRows, heldBytes int64 // of the open row group
}

// sink keeps the store's own error, which the encoder would report as text.
type sink struct {
	upload lake.Upload
	size   int64
	small  []byte // all that was written, unless that is more than smallBytes
	err    error
}

func (s *sink) Write(data []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.upload.Write(data)
		s.size += int64(n)
		if s.size <= smallBytes {
			s.small = append(s.small, data[:n]...)
		} else {
			s.small = nil
		}
	}
	return n, s.err
}

func (w *Writer) create(path string, first arrow.RecordBatch) (*parquetFile, error) {
	upload, err := w.table.lake.Store.Create(w.ctx, path)
	if err != nil {
		return nil, err
	}
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithCompressionLevel(w.metadata.Properties().GetInt(table.ParquetCompressionLevelKey, 1)),
		parquet.WithStoreDecimalAsInteger(true),
	}
	for i, column := range first.Columns() {
		if slices.Contains(w.Distinct, first.ColumnName(i)) || rowsum.MostlyDistinct(column) {
			options = append(options, parquet.WithDictionaryFor(first.ColumnName(i), false))
		}
	}
	f := &parquetFile{path: path, sink: sink{upload: upload}, maxRows: w.groupRows}
	err = f.encode(func() (err error) {
		f.encoder, err = pqarrow.NewFileWriter(w.layout, &f.sink, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
		if err != nil {
			return err
		}
		return parquettime.MarkGregorian(f.encoder)
	})
	if err != nil {
		upload.Abort()
		return nil, err
	}
	return f, nil
}

// encode runs a step of the encoder, which panics on some failures of its sink.
func (f *parquetFile) encode(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("encoding Parquet: %v", cause)
		}
		err = cmp.Or(f.sink.err, err)
	}()
	return step()
}

func (f *parquetFile) write(batch arrow.RecordBatch) error {
	rowBytes := 1 + bytesOf(batch)/batch.NumRows()
	return f.encode(func() error {
		for done := int64(0); done < batch.NumRows(); {
			if f.heldRows >= f.maxRows || f.heldBytes >= groupBytes {
				if err := f.encoder.NewBufferedRowGroupChecked(); err != nil {
					return err
				}
				f.heldRows, f.heldBytes = 0, 0
			}
			n := min(batch.NumRows()-done, f.maxRows-f.heldRows, 1+(groupBytes-f.heldBytes)/rowBytes)
			if err := f.encoder.WriteBuffered(batch.NewSlice(done, done+n)); err != nil {
				return err
			}
			done, f.rows, f.heldRows, f.heldBytes = done+n, f.rows+n, f.heldRows+n, f.heldBytes+n*rowBytes
		}
		return nil
	})
}

func bytesOf(batch arrow.RecordBatch) (size int64) {
	for _, column := range batch.Columns() {
		if values, ok := column.(array.BinaryLike); ok {
			size += int64(len(values.ValueBytes()))
		} else if fixed, ok := column.DataType().(arrow.FixedWidthDataType); ok {
			size += int64(fixed.Bytes() * column.Len())
		} else {
			size += int64(column.Data().SizeInBytes())
		}
	}
	return size
}

func (f *parquetFile) close() (*metadata.FileMetaData, error) {
	if err := f.encode(f.encoder.Close); err != nil {
		return nil, err
	}
	if err := f.sink.upload.Close(); err != nil {
		return nil, err
	}
	return f.encoder.FileMetadata()
}

// describe makes the manifest's entry for the open file.
func (w *Writer) describe(footer *metadata.FileMetaData) (iceberg.DataFile, error) {
	properties := w.metadata.Properties()
	if w.content == iceberg.EntryContentPosDeletes {
		// With whole paths as bounds, a reader opens the file only for the data files that it may concern.
		properties = iceberg.Properties{table.DefaultWriteMetricsModeKey: "full"}
	}
	for _, c := range w.order.Columns {
		// By default a bound has 16 characters, in which neighbouring files may not differ.
		properties[table.MetricsModeColumnConfPrefix+"."+c.Field.Name] = "truncate(128)"
	}
	for leaf := range footer.Schema.NumColumns() {
		if !bounded(footer, leaf) {
			name, _ := w.schema.FindColumnName(int(footer.Schema.Column(leaf).SchemaNode().FieldID()))
			properties[table.MetricsModeColumnConfPrefix+"."+name] = "counts"
		}
	}
	return table.DataFileFromMetadata(table.DataFileArgs{
		Schema: w.schema, Spec: *w.spec, PartitionValues: w.partition, Content: w.content, Properties: properties,
		Format: iceberg.ParquetFile, Metadata: footer, FilePath: w.open.path, FileSize: w.open.sink.size, SortOrderID: w.order.ID,
	})
}

// bounded reports whether every row group has bounds for a column's values. Parquet omits very long ones, and
// iceberg-go would then take the file's bounds from the other row groups, so that queries skipped matching rows.
func bounded(footer *metadata.FileMetaData, leaf int) bool {
	for group := range footer.NumRowGroups() {
		chunk, err := footer.RowGroup(group).ColumnChunk(leaf)
		if err != nil {
			return false
		}
		stats, err := chunk.Statistics()
		if err != nil || stats == nil {
			return false
		}
		if stats.NullCount() < chunk.NumValues() && (!stats.HasMinMax() || len(stats.EncodeMin()) == 0 || len(stats.EncodeMax()) == 0) {
			return false
		}
	}
	return true
}
