package snapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// ArrowSchema is the form in which a schema's rows are read and written. Its fields carry their ids.
func ArrowSchema(schema *iceberg.Schema) (*arrow.Schema, error) {
	return table.SchemaToArrowSchema(schema, nil, true, false)
}

// Conform gives a batch the names and field ids of a schema, and shares its buffers.
// The types must be the schema's, column by column, and a required column must hold no null.
func Conform(batch arrow.RecordBatch, schema *arrow.Schema) (arrow.RecordBatch, error) {
	if int(batch.NumCols()) != schema.NumFields() {
		return nil, fmt.Errorf("the rows have %d columns, and the schema has %d", batch.NumCols(), schema.NumFields())
	}
	columns := make([]arrow.Array, schema.NumFields())
	for i := range columns {
		field := schema.Field(i)
		data, err := relabel(batch.Column(i).Data(), field.Type)
		if err == nil && !field.Nullable && batch.Column(i).NullN() > 0 {
			err = errors.New("it is required, but holds a null")
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
		columns[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, columns, batch.NumRows()), nil
}

func relabel(data arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	nested, isNested := to.(arrow.NestedType)
	if !isNested && arrow.TypeEqual(data.DataType(), to) {
		return data, nil
	}
	if !isNested || data.DataType().ID() != to.ID() || len(data.Children()) != nested.NumFields() {
		return nil, fmt.Errorf("its type is %s, not %s", data.DataType(), to)
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, field := range nested.Fields() {
		var err error
		if children[i], err = relabel(data.Children()[i], field.Type); err != nil {
			return nil, err
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

// Take copies the rows at the given positions out of a batch whose first row is at start.
func Take(ctx context.Context, batch arrow.RecordBatch, positions []int64, start int64) (arrow.RecordBatch, error) {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	builder.Reserve(len(positions))
	for _, position := range positions {
		builder.UnsafeAppend(position - start)
	}
	indices := builder.NewInt64Array()
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		var err error
		if arrow.IsNested(column.DataType().ID()) {
			columns[i], err = takeRuns(column, indices.Int64Values())
		} else {
			columns[i], err = compute.TakeArray(ctx, column, indices)
		}
		if err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(batch.Schema(), columns, int64(len(positions))), nil
}

// takeRuns serves the nested types, which Arrow's take kernel covers only in part.
func takeRuns(column arrow.Array, indices []int64) (arrow.Array, error) {
	var runs []arrow.Array
	for first, i := 0, 1; i <= len(indices); i++ {
		if i == len(indices) || indices[i] != indices[i-1]+1 {
			runs, first = append(runs, array.NewSlice(column, indices[first], indices[i-1]+1)), i
		}
	}
	return array.Concatenate(runs, memory.DefaultAllocator)
}
