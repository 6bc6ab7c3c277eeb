package encode

import (
	"bytes"
	"encoding/base64"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakegate/internal/parquettime"
)

// By this key Arrow's readers restore what Parquet has no type for.
const arrowSchemaKey = "ARROW:schema"

// A parquetFile writes each batch as one row group.
type parquetFile struct {
	writer     *pqarrow.FileWriter
	stored     *arrow.Schema
	properties *parquet.WriterProperties
}

func parquetProperties(options ...parquet.WriterProperty) *parquet.WriterProperties {
	return parquet.NewWriterProperties(append([]parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(3),
		parquet.WithStoreDecimalAsInteger(true), parquet.WithMaxRowGroupLength(math.MaxInt32),
	}, options...)...)
}

// newParquetFile starts a file of batches that have the schema. Close doesn't close w.
func newParquetFile(w io.Writer, schema *arrow.Schema, options ...parquet.WriterProperty) (*parquetFile, error) {
	stored, properties := storedSchema(schema), parquetProperties(options...)
	writer, err := pqarrow.NewFileWriter(stored, struct{ io.Writer }{w}, properties, pqarrow.DefaultWriterProps())
	if err == nil {
		err = parquettime.MarkGregorian(writer)
	}
	if err != nil {
		return nil, err
	}
	if stored.Fingerprint() != schema.Fingerprint() { // Equal would also compare the field ids of a page that was read back
		var message bytes.Buffer
		err = ipc.NewWriter(&message, ipc.WithSchema(schema)).Close()
		if err == nil {
			err = writer.AppendKeyValueMetadata(arrowSchemaKey, base64.StdEncoding.EncodeToString(message.Bytes()))
		}
	}
	return &parquetFile{writer, stored, properties}, err
}

// Write adds a row group.
func (f *parquetFile) Write(batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	if err := f.writer.NewRowGroupChecked(); err != nil {
		return err
	}
	for i, column := range batch.Columns() {
		field := f.stored.Field(i)
		column = array.MakeFromData(withType(column.Data(), field.Type))
		// The writer leaves the empty string out of a dictionary's statistics, and readers would skip its rows.
		if f.properties.DictionaryEnabledFor(field.Name) && !f.properties.StatisticsEnabledFor(field.Name) {
			column = asDictionary(column)
		}
		if err := f.writer.WriteColumnData(column); err != nil {
			return err
		}
	}
	return nil
}

// Close writes the footer.
func (f *parquetFile) Close() error { return f.writer.Close() }

// storedSchema has int64 in place of each duration, which the Parquet writer refuses.
func storedSchema(schema *arrow.Schema) *arrow.Schema {
	return arrow.NewSchema(storedFields(schema.Fields()), nil)
}

func storedFields(fields []arrow.Field) []arrow.Field {
	for i := range fields {
		fields[i].Type = storedType(fields[i].Type)
	}
	return fields
}

func storedType(dataType arrow.DataType) arrow.DataType {
	switch t := dataType.(type) {
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.MapType:
		return arrow.MapOf(storedType(t.KeyType()), storedType(t.ItemType()))
	case *arrow.ListType:
		return arrow.ListOfField(storedFields(t.Fields())[0])
	case *arrow.StructType:
		return arrow.StructOf(storedFields(t.Fields())...)
	}
	return dataType
}

// withType gives the same buffers another type of the same layout.
func withType(data arrow.ArrayData, dataType arrow.DataType) arrow.ArrayData {
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = withType(child, dataType.(arrow.NestedType).Fields()[i].Type)
	}
	return array.NewData(dataType, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
