package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/parquettime"
)

// A batch has at most batchRows, and fewer if they would take more than about batchBytes.
const (
	batchRows  = 8192
	batchBytes = 16 << 20
)

// reader decodes one Parquet file, a row group at a time.
type reader struct {
	view    *View
	file    *File
	columns *iceberg.Schema
	wanted  roaring64.IntPeekable64 // nil for all rows
	source  source

	parquet *pqarrow.FileReader
	stored  *iceberg.Schema // the file's own columns, of those selected
	leaves  []int
	output  *arrow.Schema
	// completed is set if the decoded rows need more to fit stored, which then ends with the constants.
	completed *arrow.Schema
	constants []constant

	group         int // the next one
	rows          pqarrow.RecordReader
	position, end int64 // of the next row, and of the current row group
}

func (r *reader) open(ctx context.Context) error {
	if format := r.file.Data.FileFormat(); format != iceberg.ParquetFile {
		return fmt.Errorf("%w: %s is %s, and lakegate reads only Parquet: rewrite the table's files as Parquet", errors.ErrUnsupported, r.file.Path, format)
	}
	if err := r.source.fetchFooter(ctx); err != nil {
		return err
	}
	opened, err := parquettime.Open(ctx, io.NewSectionReader(&r.source, 0, r.file.Size))
	if err != nil {
		return err
	}
	if opened.NumRows() != r.file.Rows {
		return fmt.Errorf("it has %d rows, and the table says %d", opened.NumRows(), r.file.Rows)
	}
	if r.parquet, err = pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator); err != nil {
		return err
	}
	if r.output, err = ArrowSchema(r.columns); err != nil {
		return err
	}
	return r.matchColumns()
}

func (r *reader) matchColumns() error {
	physical, err := r.parquet.Schema()
	if err != nil {
		return err
	}
	stored, err := table.ArrowSchemaToIceberg(physical, true, r.view.State.Metadata.NameMapping())
	if err != nil {
		return fmt.Errorf("%w: the columns of %s: %v", errors.ErrUnsupported, r.file.Path, err)
	}
	index := map[string]int{}
	for i, field := range physical.Fields() {
		index[field.Name] = i
	}
	var fields []iceberg.NestedField
	for i, field := range stored.Fields() {
		// If the file has none of the columns, its last one stands in to count the rows.
		if _, selected := r.columns.FindFieldByID(field.ID); selected || (fields == nil && i == stored.NumFields()-1) {
			at, ok := index[field.Name]
			if !ok {
				return fmt.Errorf("%w: the column %s of %s can't be matched to the table's", errors.ErrUnsupported, field.Name, r.file.Path)
			}
			fields, r.leaves = append(fields, field), appendLeaves(r.leaves, r.parquet.Manifest.Fields[at])
		}
	}
	r.stored = iceberg.NewSchema(0, fields...)
	return r.adaptStored()
}

func appendLeaves(leaves []int, field pqarrow.SchemaField) []int {
	if field.IsLeaf() {
		return append(leaves, field.ColIndex)
	}
	for _, child := range field.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

// next returns an empty Batch at the end.
func (r *reader) next(ctx context.Context) (Batch, error) {
	for r.position < r.file.Rows && (r.wanted == nil || r.wanted.HasNext()) {
		if err := ctx.Err(); err != nil {
			return Batch{}, err
		}
		if r.position == r.end || !r.wants(r.end) {
			if err := r.nextGroup(ctx); err != nil {
				return Batch{}, err
			}
			continue
		}
		if !r.rows.Next() {
			return Batch{}, errors.Join(fmt.Errorf("row group %d ends early", r.group-1), r.rows.Err())
		}
		decoded, start := r.rows.RecordBatch(), r.position
		r.position += decoded.NumRows()
		if r.position > r.end {
			return Batch{}, fmt.Errorf("row group %d has too many rows", r.group-1)
		}
		if r.wants(r.position) {
			return r.finish(ctx, decoded, start)
		}
	}
	return Batch{}, nil
}

// wants reports whether a row before the given position is still to be read.
func (r *reader) wants(before int64) bool {
	return r.wanted == nil || (r.wanted.HasNext() && r.wanted.PeekNext() < uint64(before))
}

func (r *reader) nextGroup(ctx context.Context) (err error) {
	opened := r.parquet.ParquetReader()
	if r.group == opened.NumRowGroups() {
		return fmt.Errorf("its row groups hold %d rows, not %d", r.end, r.file.Rows)
	}
	group := opened.MetaData().RowGroup(r.group)
	r.position, r.end, r.group = r.end, r.end+group.NumRows(), r.group+1
	if group.NumRows() == 0 || !r.wants(r.end) {
		return nil
	}
	if err := r.source.fetchGroup(ctx, group, r.leaves); err != nil {
		return err
	}
	r.parquet.Props.BatchSize = min(batchRows, group.NumRows(), 1+batchBytes*group.NumRows()/max(group.TotalByteSize(), 1))
	r.rows, err = r.parquet.GetRecordReader(ctx, r.leaves, []int{r.group - 1})
	return err
}

// finish brings decoded rows into the selected schema, and keeps the wanted ones.
func (r *reader) finish(ctx context.Context, decoded arrow.RecordBatch, start int64) (Batch, error) {
	decoded, err := r.complete(decoded)
	if err != nil {
		return Batch{}, err
	}
	rows, err := table.ToRequestedSchema(ctx, r.columns, r.stored, decoded, table.SchemaOptions{DowncastTimestamp: true, IncludeFieldIDs: true})
	if err == nil {
		rows, err = Conform(rows, r.output)
	}
	if err != nil {
		return Batch{}, err
	}
	positions := make([]int64, 0, rows.NumRows())
	if r.wanted == nil {
		for position := start; position < r.position; position++ {
			positions = append(positions, position)
		}
		return Batch{rows, positions}, nil
	}
	for r.wants(r.position) {
		positions = append(positions, int64(r.wanted.Next()))
	}
	if len(positions) < int(rows.NumRows()) {
		rows, err = Take(ctx, rows, positions, start)
	}
	return Batch{rows, positions}, err
}
