package delta

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Table properties and field metadata that the protocol defines.
const (
	MappingModeProperty = "delta.columnMapping.mode"
	MaxColumnIDProperty = "delta.columnMapping.maxColumnId"
	VectorsProperty     = "delta.enableDeletionVectors"
	ColumnIDKey         = "delta.columnMapping.id"
	PhysicalNameKey     = "delta.columnMapping.physicalName"
	TypeChangesKey      = "delta.typeChanges"
)

// Field is a column, or a member of a struct.
type Field struct {
	Name string `json:"name"`
	// Type is the name of a primitive type, or what StructOf, ArrayOf or MapOf returns.
	Type     any            `json:"type"`
	Nullable bool           `json:"nullable"`
	Metadata map[string]any `json:"metadata"`
}

// StructOf is the type of a struct, and of a table's rows.
func StructOf(fields []Field) any {
	return map[string]any{"type": "struct", "fields": fields}
}

// ArrayOf is the type of a list whose elements may be null.
func ArrayOf(element any) any {
	return map[string]any{"type": "array", "elementType": element, "containsNull": true}
}

// MapOf is the type of a map whose values may be null.
func MapOf(key, value any) any {
	return map[string]any{"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true}
}

// PhysicalName is the name that the field has in data files and statistics.
func (f Field) PhysicalName() string {
	if name, ok := f.Metadata[PhysicalNameKey].(string); ok {
		return name
	}
	return f.Name
}

// Widened returns the primitive type that the field had before ALTER COLUMN first widened it, if that has happened.
func (f Field) Widened() (from string, widened bool) {
	var changes []struct{ FromType, FieldPath string }
	if throughJSON(f.Metadata[TypeChangesKey], &changes) != nil || len(changes) == 0 || changes[0].FieldPath != "" {
		return "", false
	}
	return changes[0].FromType, true
}

// NeedsMapping reports whether Spark refuses a name in a table without column mapping.
func NeedsMapping(name string) bool { return strings.ContainsAny(name, " ,;{}()\n\t=") }

// Fields returns the table's columns, and none for the zero Metadata.
func (m Metadata) Fields() ([]Field, error) {
	var schema struct {
		Fields []Field `json:"fields"`
	}
	if m.SchemaString == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(m.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("the Delta table's schema is not valid JSON: %w", err)
	}
	return schema.Fields, nil
}

// SetFields sets the table's columns.
func (m *Metadata) SetFields(fields []Field) error {
	text, err := json.Marshal(StructOf(fields))
	m.SchemaString = string(text)
	return err
}

// SameSchema compares two schemas by value, since each writer spells JSON in its own way.
func (m Metadata) SameSchema(other Metadata) bool {
	these, err := m.Fields()
	those, otherErr := other.Fields()
	return err == nil && otherErr == nil && reflect.DeepEqual(these, those)
}
