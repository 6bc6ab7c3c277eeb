package silver

import (
	"context"
	"iter"

	"github.com/apache/iceberg-go"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

// storedRows yields a table's live rows as rows of the given columns, whatever names and types those have in the table.
// A column that is blank, or that the table lacks, is null. It calls throttle before each file.
func storedRows(ctx context.Context, view *snapshot.View, columns, own []change.Column, throttle func()) iter.Seq2[Row, error] {
	fields := columnar.Stored(view, columns)
	// The selected columns are the table's own, and then those at these indexes.
	names, indexes := columnar.Names(own), []int(nil)
	for i, field := range fields {
		if field.Name != "" && !columns[i].Blank {
			names, indexes = append(names, field.Name), append(indexes, i)
		}
	}
	retyped := columnar.Retyped(view, columns)
	return func(yield func(Row, error) bool) {
		for _, file := range view.Files {
			throttle()
			for stored, err := range columnar.Read(ctx, view, file, snapshot.Selection{Columns: names}) {
				if err != nil {
					yield(Row{}, err)
					return
				}
				row := Row{make([]change.Value, len(columns)), stored.Values[:len(own)]}
				for n, i := range indexes {
					row.Values[i] = stored.Values[len(own)+n]
				}
				if retyped {
					err = retype(view, row.Values, fields, columns)
				}
				if !yield(row, err) || err != nil {
					return
				}
			}
		}
	}
}

// retype converts the values of the columns that Iceberg can't widen to their new types.
func retype(view *snapshot.View, values []change.Value, fields []iceberg.NestedField, columns []change.Column) error {
	for i, c := range columns {
		if values[i].Kind == change.Null || columnar.TypeOf(fields[i].Type).WidensTo(c.Type) {
			continue
		}
		fitted, err := c.Type.Fit(values[i], true)
		if err != nil {
			return change.Stopf("%s has a version that bronze no longer has, and its column %s can't take the new type: %w.\n"+
				"Nothing was lost. Give the column a type that holds the old values too, such as string", view.Name, c.Name, err)
		}
		values[i], _ = c.Type.Round(fitted)
	}
	return nil
}
