// Package sortorder applies a table's Iceberg sort order to rows: it sorts them in bounded memory, checks that they are
// sorted, and says into how many files to cut them. Compaction, exports and shares all use it.
package sortorder

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Order is a sort order, for batches of one schema. One without columns leaves rows as they come.
type Order struct {
	// ID is the table's for this order, or 0 if Columns are only the first of its fields.
	ID      int
	Columns []Column
}

// Column is one of an Order's.
type Column struct {
	Field iceberg.NestedField
	// Index is its place in the schema.
	Index                 int
	Descending, NullsLast bool
}

// Of returns a table's order, up to the first field that isn't a plain top-level column of the schema.
func Of(metadata table.Metadata, schema *iceberg.Schema) (order Order) {
	stored := metadata.SortOrder()
	for _, field := range stored.Fields() {
		at := slices.IndexFunc(schema.Fields(), func(column iceberg.NestedField) bool { return column.ID == field.SourceID() })
		if _, plain := field.Transform.(iceberg.IdentityTransform); !plain || at < 0 || !Sortable(schema.Field(at).Type) {
			return order
		}
		order.Columns = append(order.Columns, Column{schema.Field(at), at, field.Direction == table.SortDESC, field.NullOrder == table.NullsLast})
	}
	order.ID = stored.OrderID()
	return order
}

// Sortable reports whether a type's values have an order.
func Sortable(kind iceberg.Type) bool {
	switch kind.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DecimalType,
		iceberg.DateType, iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType,
		iceberg.StringType, iceberg.BinaryType, iceberg.FixedType, iceberg.UUIDType:
		return true
	}
	return false
}

// SortField is the column as Iceberg's metadata has it.
func (c Column) SortField() table.SortField {
	field := table.SortField{SourceIDs: []int{c.Field.ID}, Transform: iceberg.IdentityTransform{}, Direction: table.SortASC, NullOrder: table.NullsFirst}
	if c.Descending {
		field.Direction = table.SortDESC
	}
	if c.NullsLast {
		field.NullOrder = table.NullsLast
	}
	return field
}

// A reader that fetches whole files pays for the file at each end of its range, in each sorted run. With runPieces files
// in a run that is 2% of the run. A small run matters less, so no file need be smaller than one tablePieces-th of the table.
const (
	runPieces, tablePieces = 96, 1024
	// leastShare of a full file is the smallest that is worth its footer and its request: 16 KiB of 128 MiB.
	leastShare = 8192
)

// LeastPiece is the size below which a table's sorted rows aren't cut further. fileBytes is the size of a full file.
func LeastPiece(tableBytes, fileBytes int64) int64 {
	return max(1, min(fileBytes, max(tableBytes/tablePieces, fileBytes/leastShare)))
}

// Pieces is how many files a sorted run should be cut into.
func Pieces(runBytes, tableBytes, fileBytes int64) int {
	return int(max(1, runBytes/fileBytes, min(runPieces, runBytes/LeastPiece(tableBytes, fileBytes))))
}
