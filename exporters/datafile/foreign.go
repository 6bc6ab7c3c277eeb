package datafile

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakegate/internal/parquettime"
)

// Footer is what any writer's file says of itself.
type Footer struct {
	Rows    int64
	Columns []string
}

func footerOf(opened *file.Reader) Footer {
	footer, root := Footer{Rows: opened.NumRows()}, opened.MetaData().Schema.Root()
	for i := range root.NumFields() {
		footer.Columns = append(footer.Columns, root.Field(i).Name())
	}
	return footer
}

// ReadAs visits the rows of any writer's file as a Delta reader shows them: a schema's columns are found by name, and one that
// the file lacks is null. One of the type null comes as it is stored.
func ReadAs(ctx context.Context, content *io.SectionReader, schema *arrow.Schema, visit func(arrow.RecordBatch) error) (_ Footer, err error) {
	defer recoverInto(&err)
	opened, err := parquettime.Open(ctx, content)
	if err != nil {
		return Footer{}, err
	}
	reader, err := openParquet(content, file.WithMetadata(opened.MetaData()))
	if err != nil {
		return Footer{}, err
	}
	julian := parquettime.JulianIn(opened.MetaData())
	return footerOf(opened), readBatches(ctx, reader, nil, func(batch arrow.RecordBatch) error {
		batch, err := byName(ctx, batch, schema, julian)
		if err != nil {
			return err
		}
		return visit(batch)
	})
}

// ReadLongs visits one column of any writer's file, with one read for each row group.
func ReadLongs(ctx context.Context, content *io.SectionReader, name string, visit func(*array.Int64) error) (_ Footer, err error) {
	defer recoverInto(&err)
	opened, err := file.NewParquetReader(content)
	if err != nil {
		return Footer{}, err
	}
	leaf := opened.MetaData().Schema.ColumnIndexByName(name)
	if leaf < 0 {
		return Footer{}, fmt.Errorf("it has no column %s", name)
	}
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
	if err != nil {
		return Footer{}, err
	}
	return footerOf(opened), readBatches(ctx, reader, []int{leaf}, func(batch arrow.RecordBatch) error {
		longs, ok := batch.Column(0).(*array.Int64)
		if !ok {
			return fmt.Errorf("its column %s has the type %s", name, batch.Column(0).DataType())
		}
		return visit(longs)
	})
}

func byName(ctx context.Context, batch arrow.RecordBatch, schema *arrow.Schema, julian parquettime.Julian) (_ arrow.RecordBatch, err error) {
	fields, columns := schema.Fields(), make([]arrow.Array, schema.NumFields())
	for i, field := range fields {
		at := batch.Schema().FieldIndices(field.Name)
		if len(at) == 0 {
			columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, int(batch.NumRows()))
			continue
		}
		columns[i] = array.MakeFromData(decodeTimes(batch.Column(at[0]).Data(), field.Type, julian))
		if arrow.IsNested(field.Type.ID()) || field.Type.ID() == arrow.NULL {
			fields[i].Type = columns[i].DataType()
		} else if columns[i], err = compute.CastToType(ctx, columns[i], field.Type); err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows()), nil
}
