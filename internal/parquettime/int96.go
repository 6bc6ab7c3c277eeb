package parquettime

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

// Int96Bytes is the width of the timestamps of Hive, Impala and Spark.
const Int96Bytes = parquet.Int96SizeBytes

// Open reads a file's footer, and presents each INT96 column as fixed binary, which is stored in the same way.
// Arrow would decode it to nanoseconds, which end in 2262. Int96Micros decodes any year.
func Open(ctx context.Context, content parquet.ReaderAtSeeker) (*file.Reader, error) {
	opened, err := file.NewParquetReader(content)
	if err != nil {
		return nil, err
	}
	footer, found := opened.MetaData(), false
	for _, element := range footer.FileMetaData.Schema {
		if element.Type != nil && asFixed(element.Type) {
			element.TypeLength, found = new(int32(Int96Bytes)), true
		}
	}
	if !found {
		return opened, nil
	}
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData != nil {
				asFixed(&chunk.MetaData.Type)
			}
		}
	}
	// A stored Arrow schema would still call those columns timestamps.
	if at := slices.Index(footer.KeyValueMetadata().Keys(), "ARROW:schema"); at >= 0 {
		footer.FileMetaData.KeyValueMetadata = slices.Delete(footer.FileMetaData.KeyValueMetadata, at, at+1)
	}
	encoded, err := footer.Serialize(ctx)
	if err != nil {
		return nil, err
	}
	retyped, err := metadata.NewFileMetaData(encoded, nil)
	if err != nil {
		return nil, err
	}
	retyped.SetSourceFileSize(footer.GetSourceFileSize())
	return file.NewParquetReader(content, file.WithMetadata(retyped))
}

// asFixed is generic because Arrow doesn't export the footer's own type for a type.
func asFixed[T ~int64](physical *T) bool {
	if *physical != T(parquet.Types.Int96) {
		return false
	}
	*physical = T(parquet.Types.FixedLenByteArray)
	return true
}

// Int96Micros decodes the nanoseconds within a day, and then its Julian day number.
func Int96Micros(value []byte) arrow.Timestamp {
	nanos, day := int64(binary.LittleEndian.Uint64(value)), int64(int32(binary.LittleEndian.Uint32(value[8:])))
	return arrow.Timestamp((day-unixEpochDay)*microsPerDay + nanos/1000)
}
