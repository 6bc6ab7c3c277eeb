package lake

import (
	"bytes"
	"compress/gzip"
	"io"

	"github.com/apache/iceberg-go/table"
)

// ParseMetadata decodes a table's metadata file, which may be compressed.
func ParseMetadata(data []byte) (table.Metadata, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return table.ParseMetadataBytes(data)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return table.ParseMetadata(io.LimitReader(unzipped, MaxMetadataBytes))
}
