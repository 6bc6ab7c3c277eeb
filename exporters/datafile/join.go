package datafile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"golang.org/x/sync/errgroup"

	"lakegate/exporters/delta"
)

// magic begins and ends a Parquet file. Before the last come the footer and its length.
const (
	magic        = "PAR1"
	trailerBytes = 8
)

// Join returns what makes one Parquet file of the row groups of several that Write has made: ranges of them, and a new
// footer. It reads only their footers.
func Join(ctx context.Context, store delta.Store, files []*delta.Add) (ranges []delta.Range, tail []byte, err error) {
	footers := make([]*metadata.FileMetaData, len(files))
	group, reading := errgroup.WithContext(ctx)
	for i, add := range files {
		group.Go(func() (err error) {
			if footers[i], err = readFooter(reading, store, add); err != nil {
				return fmt.Errorf("the footer of %s: %w", add.Path, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	joined, size := footers[0], int64(0)
	for i, footer := range footers {
		source := delta.Range{Name: files[i].Path, Length: files[i].Size - trailerBytes - int64(footer.Size())}
		if i > 0 {
			if !reflect.DeepEqual(footer.FileMetaData.Schema, joined.FileMetaData.Schema) {
				return nil, nil, fmt.Errorf("%s and %s have different columns", files[0].Path, files[i].Path)
			}
			source.Offset, source.Length = int64(len(magic)), source.Length-int64(len(magic))
			shift(footer, size-source.Offset)
			joined.RowGroups, joined.NumRows = append(joined.RowGroups, footer.RowGroups...), joined.NumRows+footer.NumRows
		}
		ranges, size = append(ranges, source), size+source.Length
	}
	for i, group := range joined.RowGroups {
		group.Ordinal = new(int16(i))
	}
	tail, err = joined.Serialize(ctx)
	return ranges, append(binary.LittleEndian.AppendUint32(tail, uint32(len(tail))), magic...), err
}

func readFooter(ctx context.Context, store delta.Store, add *delta.Add) (_ *metadata.FileMetaData, err error) {
	defer recoverInto(&err)
	opened, err := file.NewParquetReader(delta.Open(ctx, store, add.Path, add.Size))
	if err != nil {
		return nil, err
	}
	if opened.NumRows() != delta.NumRecords(add.Stats) {
		return nil, errors.New("it has other rows than the log says")
	}
	return opened.MetaData(), nil
}

// shift moves every offset in a footer. Write makes no page index, which would hold offsets of its own, and no Bloom filter.
func shift(footer *metadata.FileMetaData, by int64) {
	for _, group := range footer.RowGroups {
		offsets := []*int64{group.FileOffset}
		for _, chunk := range group.Columns {
			offsets = append(offsets, &chunk.FileOffset, &chunk.MetaData.DataPageOffset, chunk.MetaData.DictionaryPageOffset)
		}
		for _, offset := range offsets {
			if offset != nil && *offset > 0 {
				*offset += by
			}
		}
	}
}
