// Package layout says how an Iceberg schema looks in Delta: the columns' names and types, in the log and in data files.
package layout

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lakegate/exporters/delta"
)

// Each Delta column records which Iceberg field it shows, and a digest of that field's type.
const (
	fieldIDKey   = "lakegate.fieldId"
	fieldTypeKey = "lakegate.fieldType"
)

// Layout is the source's schema as a Delta table.
type Layout struct {
	Fields []delta.Field
	// Files is the schema of a data file.
	Files *arrow.Schema
	// Mapped and Zoneless say whether readers need column mapping, and timestamps without a zone.
	Mapped, Zoneless bool
	// Resend is set if the files that the table has don't fit this layout.
	Resend bool

	names names
}

// New lays out schema to follow on from a table's metadata. With startOver, the old layout is ignored.
func New(schema *iceberg.Schema, previous delta.Metadata, startOver bool) (*Layout, error) {
	old, err := previous.Fields()
	if err != nil {
		return nil, err
	}
	l := &Layout{Resend: startOver || slices.ContainsFunc(old, func(f delta.Field) bool { return retyped(f, schema) }) || gainsDefault(old, schema)}
	if !l.Resend {
		if l.names, err = inheritNames(old, schema, previous.Configuration[RetiredProperty]); err != nil {
			return nil, err
		}
	}

	// The first pass finds out whether the table needs column mapping, which once on stays on.
	var t translator
	if _, _, err := t.fields(schema.Fields(), l.names); err != nil {
		return nil, err
	}
	t.mapped = t.needsMapping || previous.Configuration[delta.MappingModeProperty] == "name"
	fields, files, err := t.fields(schema.Fields(), l.names)
	if err != nil {
		return nil, err
	}
	l.Fields, l.Files, l.Mapped, l.Zoneless = fields, arrow.NewSchema(files, nil), t.mapped, t.zoneless
	l.annotate(schema, old)
	return l, nil
}

// Plain is for files that no log describes, so each column keeps its own name.
func Plain(schema *iceberg.Schema) (*Layout, error) {
	fields, files, err := new(translator).fields(schema.Fields(), names{})
	return &Layout{Fields: fields, Files: arrow.NewSchema(ownNames(schema, files...), nil)}, err
}

func sourceField(column delta.Field, schema *iceberg.Schema) (iceberg.NestedField, bool) {
	id, _ := column.Metadata[fieldIDKey].(float64)
	return schema.FindFieldByID(int(id))
}

// Shows reports whether one of a copy's columns is that of a source field.
func Shows(columns []delta.Field, field iceberg.NestedField) bool {
	return slices.ContainsFunc(columns, func(column delta.Field) bool { return column.Metadata[fieldIDKey] == float64(field.ID) })
}

// retyped reports whether a column's type has changed. Delta's type widening would spare the files, but shuts out older readers.
func retyped(column delta.Field, schema *iceberg.Schema) bool {
	field, exists := sourceField(column, schema)
	return exists && column.Metadata[fieldTypeKey] != TypeDigest(field.Type)
}

// gainsDefault reports whether a column has come with a value for the rows that were sent before it, as format 3 allows.
func gainsDefault(old []delta.Field, schema *iceberg.Schema) bool {
	return len(old) > 0 && slices.ContainsFunc(schema.Fields(), func(field iceberg.NestedField) bool {
		return field.InitialDefault != nil && !Shows(old, field)
	})
}

// TypeDigest covers the ids of nested fields too, so that a member dropped and added again counts as a change.
func TypeDigest(typ iceberg.Type) string {
	text := typ.String()
	if nested, ok := typ.(iceberg.NestedType); ok {
		text = typ.Type()
		for _, field := range nested.Fields() {
			text += fmt.Sprintf(" %d %q %s", field.ID, field.Name, TypeDigest(field.Type))
		}
	}
	return delta.Digest([]byte(text))
}

// annotate ties each column to its source field. A comment written in Databricks outlives the source's own.
// A type that was widened there stays while the files do, and readers widen the values of new files as they do those of old ones.
func (l *Layout) annotate(schema *iceberg.Schema, old []delta.Field) {
	for i, field := range schema.Fields() {
		metadata := l.Fields[i].Metadata
		metadata[fieldIDKey], metadata[fieldTypeKey] = field.ID, TypeDigest(field.Type)
		if field.Doc != "" {
			metadata["comment"] = field.Doc
		}
		for _, column := range old {
			if column.PhysicalName() != l.Fields[i].PhysicalName() {
				continue
			}
			if comment, ok := column.Metadata["comment"]; ok {
				metadata["comment"] = comment
			}
			if from, widened := column.Widened(); widened && !l.Resend && from == l.Fields[i].Type {
				l.Fields[i].Type, metadata[delta.TypeChangesKey] = column.Type, column.Metadata[delta.TypeChangesKey]
			}
		}
	}
}

// Shape digests what decides the rows that a reader sees: the columns' names, order and types. Widening a column changes no value.
func Shape(columns []delta.Field) string {
	columns = slices.Clone(columns)
	for i, column := range columns {
		columns[i].Type = exportedType(column)
	}
	return structShape(columns)
}

func exportedType(column delta.Field) any {
	if from, widened := column.Widened(); widened {
		return from
	}
	return column.Type
}

func structShape(fields []delta.Field) string {
	var text []byte
	for _, field := range fields {
		text = fmt.Appendf(text, "%q %q %v %s\n", field.Name, field.PhysicalName(), field.Nullable, typeShape(field.Type))
	}
	return delta.Digest(text)
}

// SameType reports whether two columns were exported with the same type.
func SameType(a, b delta.Field) bool { return typeShape(exportedType(a)) == typeShape(exportedType(b)) }

// typeShape spells a type without its members' metadata, in the same way whoever serialised it.
func typeShape(typ any) string {
	var nested struct {
		Fields                          []delta.Field
		ElementType, KeyType, ValueType any
	}
	text, err := json.Marshal(typ)
	if _, primitive := typ.(string); primitive || typ == nil || err != nil || json.Unmarshal(text, &nested) != nil {
		return string(text)
	}
	return fmt.Sprint(structShape(nested.Fields), typeShape(nested.ElementType), typeShape(nested.KeyType), typeShape(nested.ValueType))
}
