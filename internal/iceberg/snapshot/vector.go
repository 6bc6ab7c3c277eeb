package snapshot

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"
)

// IsVector reports whether this is a deletion vector of Iceberg format 3. Several may lie in one Puffin file, and so share a Path.
func (f *File) IsVector() bool {
	return f.HoldsPositions() && f.Data.FileFormat() == iceberg.PuffinFile
}

// vectorOf is the path of the one data file that a deletion vector is for. It is empty for any other file.
func (f *File) vectorOf() string {
	if target := f.Data.ReferencedDataFile(); target != nil && f.IsVector() {
		return *target
	}
	return ""
}

// readVector fetches only the vector's own bytes, and checks their checksum and count.
func (v *View) readVector(ctx context.Context, file *File) (map[string]*roaring64.Bitmap, error) {
	offset, size := file.Data.ContentOffset(), file.Data.ContentSizeInBytes()
	if offset == nil || size == nil || file.vectorOf() == "" {
		return nil, errors.New("the manifest doesn't say where its deletion vector lies, or for which data file")
	}
	blob := span{start: *offset, end: *offset + *size}
	if err := (&source{store: v.store, file: file}).fetch(ctx, &blob); err != nil {
		return nil, err
	}
	positions := roaring64.New()
	return map[string]*roaring64.Bitmap{file.vectorOf(): positions}, catchPanic(func() error {
		vector, err := dv.DeserializeDV(blob.data, file.Rows)
		if err != nil {
			return err
		}
		for position := range vector.Positions() {
			positions.Add(position)
		}
		return nil
	})
}
