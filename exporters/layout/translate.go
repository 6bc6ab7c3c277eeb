package layout

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lakegate/exporters/delta"
)

// ParquetFieldID is the key under which an Arrow field has its Iceberg id.
const ParquetFieldID = "PARQUET:field_id"

// typePair is one Iceberg type as the Delta schema spells it and as data files hold it.
type typePair struct {
	delta any
	arrow arrow.DataType
}

// primitives maps Iceberg's names. Delta has no time of day and no UUID, so those become text.
var primitives = map[string]typePair{
	"boolean":     {"boolean", arrow.FixedWidthTypes.Boolean},
	"int":         {"integer", arrow.PrimitiveTypes.Int32},
	"long":        {"long", arrow.PrimitiveTypes.Int64},
	"float":       {"float", arrow.PrimitiveTypes.Float32},
	"double":      {"double", arrow.PrimitiveTypes.Float64},
	"date":        {"date", arrow.FixedWidthTypes.Date32},
	"timestamp":   {"timestamp_ntz", &arrow.TimestampType{Unit: arrow.Microsecond}},
	"timestamptz": {"timestamp", arrow.FixedWidthTypes.Timestamp_us},
	"binary":      {"binary", arrow.BinaryTypes.Binary},
	"string":      {"string", arrow.BinaryTypes.String},
	"time":        {"string", arrow.BinaryTypes.String},
	"uuid":        {"string", arrow.BinaryTypes.String},
}

// translator turns Iceberg's fields into Delta's, and notes what the table then needs.
// Every field is nullable: the source enforces its own constraints, and may relax them.
type translator struct {
	// mapped says whether to write column mapping's metadata.
	mapped bool

	needsMapping bool
	zoneless     bool
}

// fields translates a table's columns or a struct's members.
func (t *translator) fields(fields []iceberg.NestedField, inherited names) ([]delta.Field, []arrow.Field, error) {
	inLog, inFiles := make([]delta.Field, len(fields)), make([]arrow.Field, len(fields))
	seen := map[string]string{}
	for i, name := range inherited.physical(fields) {
		field := fields[i]
		if other, taken := seen[strings.ToLower(field.Name)]; taken {
			return nil, nil, fmt.Errorf("the columns %s and %s differ only in case, which Delta forbids; rename one", other, field.Name)
		}
		seen[strings.ToLower(field.Name)] = field.Name

		pair, err := t.translate(field.Type)
		if err != nil {
			return nil, nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
		t.needsMapping = t.needsMapping || name != field.Name
		inFiles[i] = fileField(name, field.ID, pair.arrow)
		inLog[i] = delta.Field{Name: field.Name, Type: pair.delta, Nullable: true, Metadata: map[string]any{}}
		if t.mapped {
			inLog[i].Metadata[delta.ColumnIDKey], inLog[i].Metadata[delta.PhysicalNameKey] = field.ID, name
		}
	}
	return inLog, inFiles, nil
}

func (t *translator) translate(typ iceberg.Type) (typePair, error) {
	switch typ := typ.(type) {
	case iceberg.DecimalType:
		name := fmt.Sprintf("decimal(%d,%d)", typ.Precision(), typ.Scale())
		return typePair{name, &arrow.Decimal128Type{Precision: int32(typ.Precision()), Scale: int32(typ.Scale())}}, nil
	case iceberg.FixedType:
		return primitives["binary"], nil
	case *iceberg.StructType:
		inLog, inFiles, err := t.fields(typ.FieldList, names{})
		if err != nil {
			return typePair{}, err
		}
		return typePair{delta.StructOf(inLog), arrow.StructOf(inFiles...)}, nil
	case *iceberg.ListType:
		element, err := t.translate(typ.Element)
		if err != nil {
			return typePair{}, err
		}
		return typePair{delta.ArrayOf(element.delta), arrow.ListOfField(fileField("element", typ.ElementID, element.arrow))}, nil
	case *iceberg.MapType:
		return t.translateMap(typ)
	}
	pair, known := primitives[typ.String()]
	if !known {
		return typePair{}, fmt.Errorf("Delta has no type that holds every %s exactly; export a table without this column", typ)
	}
	t.zoneless = t.zoneless || pair.delta == "timestamp_ntz"
	return pair, nil
}

func (t *translator) translateMap(typ *iceberg.MapType) (typePair, error) {
	key, err := t.translate(typ.KeyType)
	if err != nil {
		return typePair{}, err
	}
	value, err := t.translate(typ.ValueType)
	if err != nil {
		return typePair{}, err
	}
	keys := fileField("key", typ.KeyID, key.arrow)
	keys.Nullable = false
	return typePair{delta.MapOf(key.delta, value.delta), arrow.MapOfFields(keys, fileField("value", typ.ValueID, value.arrow))}, nil
}

func fileField(name string, id int, typ arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: typ, Nullable: true, Metadata: arrow.NewMetadata([]string{ParquetFieldID}, []string{strconv.Itoa(id)})}
}
