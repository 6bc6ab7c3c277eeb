package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/snapshot"
)

const deleteBatchRows = 8192

// writeDeletes writes one position delete file for each partition, sorted by path and position as Iceberg demands.
func (a *attempt) writeDeletes(ctx context.Context, live map[string]*snapshot.File) error {
	partitions := map[string][]*snapshot.File{}
	for _, path := range slices.Sorted(maps.Keys(a.change.Deletes)) {
		file, positions := live[path], a.change.Deletes[path]
		switch {
		case positions == nil || positions.IsEmpty():
		case file == nil:
			return fmt.Errorf("%s: %w: it no longer has %s", a.base.Name, ErrChanged, path)
		case positions.Maximum() >= uint64(file.Rows):
			return fmt.Errorf("%s has %d rows, so there is none to delete at position %d", path, file.Rows, positions.Maximum())
		default:
			partitions[file.Partition] = append(partitions[file.Partition], file)
		}
	}
	for _, targets := range partitions {
		files, err := a.writeDeleteFile(ctx, targets)
		if err != nil {
			return err
		}
		a.deleteFiles = append(a.deleteFiles, files...)
		if len(files) == 1 {
			held := make(map[string]*roaring64.Bitmap, len(targets))
			for _, target := range targets {
				held[target.Path] = a.change.Deletes[target.Path].Clone()
			}
			a.positions[files[0].Path] = held
		}
	}
	return nil
}

func (a *attempt) writeDeleteFile(ctx context.Context, targets []*snapshot.File) ([]*snapshot.File, error) {
	writer := a.table.NewWriter(ctx, iceberg.PositionalDeleteSchema).InPartitionOf(targets[0])
	writer.content, writer.groupRows, writer.suffix = iceberg.EntryContentPosDeletes, 1<<20, "-deletes"
	defer writer.Abort()
	for _, target := range targets {
		positions := a.change.Deletes[target.Path]
		numbers := make([]uint64, min(positions.GetCardinality(), deleteBatchRows))
		paths := array.NewStringBuilder(memory.DefaultAllocator)
		for range numbers {
			paths.Append(target.Path)
		}
		repeated, iterator := paths.NewArray(), positions.ManyIterator()
		for n := iterator.NextMany(numbers); n > 0; n = iterator.NextMany(numbers) {
			data := array.NewData(arrow.PrimitiveTypes.Int64, n, []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(numbers))}, nil, 0, 0)
			columns := []arrow.Array{array.NewSlice(repeated, 0, int64(n)), array.MakeFromData(data)}
			if _, err := writer.Write(array.NewRecordBatch(writer.layout, columns, int64(n))); err != nil {
				return nil, err
			}
		}
	}
	return writer.Close()
}

// countTarget takes a batch of position deletes for one data file.
func (f *parquetFile) countTarget(batch arrow.RecordBatch) {
	if f.targets == nil {
		f.targets = map[string]int64{}
	}
	f.targets[strings.Clone(batch.Column(0).(*array.String).Value(0))] += batch.NumRows()
}

func (f *parquetFile) noteTargets() error {
	if f.targets == nil || f.rows <= snapshot.FewDeletes {
		return nil
	}
	note, err := snapshot.EncodeTargets(f.targets)
	if err != nil {
		return err
	}
	return f.encoder.AppendKeyValueMetadata(snapshot.TargetsKey, note)
}
