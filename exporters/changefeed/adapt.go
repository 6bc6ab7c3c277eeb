package changefeed

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
)

// Adapter shows rows that were written under earlier columns in a later layout. A new column is null, and a dropped one is left out.
type Adapter struct {
	to      *layout.Layout
	columns []earlierColumn
}

// earlierColumn has no name if there was none.
type earlierColumn struct {
	name    string
	retyped bool
}

// NewAdapter is for rows of files that have the given columns.
func NewAdapter(from []delta.Field, to *layout.Layout) *Adapter {
	a := &Adapter{to: to, columns: make([]earlierColumn, len(to.Fields))}
	for i, field := range to.Fields {
		if at := to.Predecessor(from, field); at >= 0 {
			a.columns[i] = earlierColumn{from[at].PhysicalName(), !layout.SameType(from[at], field)}
		}
	}
	return a
}

// stored is the schema by which datafile.ReadAs gives Adapt what it needs.
func (a *Adapter) stored() *arrow.Schema {
	var fields []arrow.Field
	for i, column := range a.columns {
		field := arrow.Field{Name: column.name, Type: a.to.Files.Field(i).Type, Nullable: true}
		if column.retyped {
			field.Type = arrow.Null
		}
		if column.name != "" {
			fields = append(fields, field)
		}
	}
	return arrow.NewSchema(fields, nil)
}

func (a *Adapter) retypes() bool {
	return slices.ContainsFunc(a.columns, func(c earlierColumn) bool { return c.retyped })
}

// Adapt converts a batch. In a column whose type has changed, a value that the new type can't hold becomes null.
func (a *Adapter) Adapt(ctx context.Context, batch arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, len(a.columns))
	for i, field := range a.to.Files.Fields() {
		switch at := batch.Schema().FieldIndices(a.columns[i].name); {
		case len(at) == 0:
			columns[i] = nulls(field.Type, int(batch.NumRows()))
		case a.columns[i].retyped:
			columns[i], err = castOrNull(ctx, batch.Column(at[0]), field.Type)
		default:
			columns[i], err = cast(ctx, batch.Column(at[0]), field.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", a.to.Fields[i].Name, err)
		}
	}
	return array.NewRecordBatch(a.to.Files, columns, batch.NumRows()), nil
}

func nulls(kind arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, kind)
	builder.AppendNulls(rows)
	return builder.NewArray()
}

// cast ignores the name of a list's element, which each writer spells in its own way.
func cast(ctx context.Context, values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	data := values.Data()
	nested, isNested := to.(arrow.NestedType)
	switch {
	case !isNested && arrow.TypeEqual(values.DataType(), to):
		return values, nil
	case !isNested:
		return compute.CastToType(ctx, values, to)
	case data.DataType().ID() != to.ID() || len(data.Children()) != nested.NumFields():
		return nil, fmt.Errorf("its type is %s, not %s", data.DataType(), to)
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, field := range nested.Fields() {
		if members, ok := data.DataType().(*arrow.StructType); ok && members.Field(i).Name != field.Name {
			return nil, fmt.Errorf("it has the member %s in place of %s", members.Field(i).Name, field.Name)
		}
		child, err := cast(ctx, array.MakeFromData(data.Children()[i]), field.Type)
		if err != nil {
			return nil, err
		}
		children[i] = child.Data()
	}
	return array.MakeFromData(array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())), nil
}

// castOrNull halves the values until it finds those that fail, so that no row's result depends on its neighbours.
func castOrNull(ctx context.Context, values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	result, err := cast(ctx, values, to)
	switch {
	case err == nil || ctx.Err() != nil:
		return result, err
	case values.Len() <= 1 || arrow.IsNested(to.ID()) || !compute.CanCast(values.DataType(), to):
		return nulls(to, values.Len()), nil
	}
	half := int64(values.Len() / 2)
	first, err := castOrNull(ctx, array.NewSlice(values, 0, half), to)
	if err != nil {
		return nil, err
	}
	second, err := castOrNull(ctx, array.NewSlice(values, half, int64(values.Len())), to)
	if err != nil {
		return nil, err
	}
	return array.Concatenate([]arrow.Array{first, second}, memory.DefaultAllocator)
}
