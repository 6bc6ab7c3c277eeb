package source

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/change"
	"lakegate/internal/sqlquote"
)

// postgresColumn reads a row of postgresColumns. A value's text is PostgreSQL's own, which costs the server least.
func postgresColumn(row []string) Column {
	name, typeName, modifier, cast := sqlquote.Name(row[1]), row[3], int32(parseInteger(row[6]).N), row[10]
	enum, array, required, generated := row[4] == "e", row[5] == "t", row[7] == "t", row[9] == "t"
	utf8, byBytes := row[11] == "t", row[12] == "t"
	bind := func(placeholder string) string { return placeholder + "::" + cast }
	c := Column{
		Field: change.Field{Name: row[1], HasDefault: required || row[8] == "t"},
		ID:    int(parseInteger(row[0]).N), Declared: row[2], Nullable: !required,
		form: form{name: name, text: name, bind: bind},
	}
	if enum {
		typeName = "enum"
	}
	switch known := c.setPostgresType(typeName, modifier); {
	case generated:
		c.Unsure, c.Unsent = "it is a generated column, whose changes PostgreSQL doesn't send to Debezium", true
	case array && typeName == "xml":
		c.Unsure, c.Unsent = "Debezium doesn't send an array of xml", true
	case !known, array && (c.text != name || row[4] == "d"):
		c.Unsure = fmt.Sprintf("it isn't certain how Debezium writes a value of type %s", c.Declared)
	}
	if typeName == "text" || typeName == "varchar" {
		c.ordered = utf8 && byBytes
	}
	if enum {
		labels := *parsePostgresArray(parseString)(row[13]).Items
		c.accepts = func(text string) bool { return slices.Contains(labels, change.StringValue(text)) }
	}
	if array {
		c.bind = bind
		c.Field.Type.List, c.frame, c.ordered, c.rounded, c.accepts = true, counted, false, nil, nil
		c.parse, c.format = parsePostgresArray(c.parse), formatPostgresArray(c.format)
	}
	c.hashed = cmp.Or(c.hashed, c.text)
	if c.frame == counted {
		c.hashed = postgresCounted(c.text, !array && (typeName == "text" || typeName == "varchar"), utf8)
	}
	return c
}

// postgresCounted uses concat where a cast to text would trim char(n), or add a mask to an inet.
func postgresCounted(value string, isText, utf8 bool) string {
	text := value
	if !isText {
		text = "concat(" + value + ")"
	}
	bytes := text
	if !utf8 {
		bytes = "convert_to(" + text + ", 'UTF8')"
	}
	return fmt.Sprintf(`CASE WHEN %s IS DISTINCT FROM NULL THEN octet_length(%s)::text || ':' || %s END`, value, bytes, text)
}

func (c *Column) set(kind change.Kind, parse func(string) change.Value, format func([]byte, change.Value) []byte) {
	c.Field.Type.Kind, c.parse, c.format = kind, parse, format
}

// setPostgresType follows Debezium's PostgresValueConverter. It reports whether it knows the form of the type's values.
func (c *Column) setPostgresType(name string, modifier int32) bool {
	switch name {
	case "bool":
		c.set(change.Boolean, parseFlag("t"), formatFlag("t", "f"))
		c.ordered = true
	case "int2", "int4":
		c.set(change.Int, parseInteger, formatInteger)
		c.ordered, c.bind = true, func(placeholder string) string { return placeholder + "::int8" }
	case "int8":
		c.set(change.Long, parseInteger, formatInteger)
		c.ordered = true
	case "oid":
		c.set(change.Long, parseInteger, formatInteger)
		c.name, c.bind = c.name+"::int8", func(placeholder string) string { return placeholder + "::int8" }
	case "float4":
		c.set(change.Float, parseFloat(32), formatPostgresFloat(32, 1e6))
	case "float8":
		c.set(change.Double, parseFloat(64), formatPostgresFloat(64, 1e15))
	case "numeric":
		c.setPostgresNumeric(modifier)
	case "money":
		c.set(change.Decimal, parseDecimal, formatDecimal(2))
		c.Field.Type, c.text = change.DecimalType(change.MaxPrecision, 2), "round("+c.name+"::numeric, 2)"
		c.bind = func(placeholder string) string { return placeholder + "::numeric::money" }
	case "date":
		c.setPostgresTime(change.Date, modifier, "")
	case "time":
		c.setPostgresTime(change.Time, modifier, "")
	case "timestamp":
		c.setPostgresTime(change.Timestamp, modifier, "")
	case "timestamptz":
		c.setPostgresTime(change.Timestamptz, modifier, "+00")
	case "bytea":
		c.set(change.Binary, parseHex(`\x`), formatHex(`\x`))
		c.ordered = true
	case "bit", "varbit":
		c.set(change.Boolean, parseFlag("1"), formatFlag("1", "0"))
		if name == "varbit" || modifier != 1 {
			c.Field.Type.Kind = change.Binary
			return false
		}
	default:
		return c.setPostgresText(name)
	}
	return true
}

var uuidText = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (c *Column) setPostgresText(name string) bool {
	c.set(change.String, parseString, formatString)
	c.frame, c.accepts = counted, func(text string) bool { return !strings.ContainsRune(text, 0) }
	switch name {
	case "text", "varchar", "bpchar", "name", "char", "citext", "enum", "json", "jsonb", "xml", "inet", "cidr", "macaddr", "macaddr8", "ltree", "tsvector",
		"int4range", "int8range", "numrange", "daterange", "tsrange":
	case "uuid":
		c.ordered, c.accepts = true, uuidText.MatchString
	case "timetz":
		c.text = "((" + c.name + " AT TIME ZONE 'UTC')::time::text || 'Z')"
	case "interval":
		c.text = strings.ReplaceAll(`('P' || extract(year FROM @) || 'Y' || extract(month FROM @) || 'M' || extract(day FROM @) || 'DT' || `+
			`extract(hour FROM @) || 'H' || extract(minute FROM @) || 'M' || trim_scale(extract(second FROM @)) || 'S')`, "@", c.name)
	case "tstzrange", "hstore", "point", "geometry", "geography", "sparsevec":
		return false
	case "vector":
		c.Field.Type = change.Type{Kind: change.Double, List: true}
		return false
	case "halfvec":
		c.Field.Type = change.Type{Kind: change.Float, List: true}
		return false
	default: // include.unknown.datatypes sends the bytes of the text
		c.set(change.Binary, func(text string) change.Value { return change.Value{Kind: change.Binary, S: text} }, formatString)
	}
	return true
}

func (c *Column) setPostgresNumeric(modifier int32) {
	const header = 4
	precision, scale := (modifier-header)>>16, ((modifier-header)&0x7ff^1024)-1024
	c.Field.Type = change.DecimalType(precision, scale)
	if modifier < header {
		c.Field.Type, scale = change.Unscaled, 0
	}
	c.set(change.Decimal, parseDecimal, formatDecimal(max(scale, 0)))
	name := c.name
	c.ordered, c.oddScale = true, scale < 0
	c.rounded = func(stored int32) string { return fmt.Sprintf("round(round(%s, %d), %d)", name, stored, scale) }
	if modifier < header {
		c.hashed = "trim_scale(" + name + ")"
		c.rounded = func(stored int32) string { return fmt.Sprintf("trim_scale(round(%s, %d))", name, stored) }
	}
}

func (c *Column) setPostgresTime(kind change.Kind, digits int32, suffix string) {
	c.set(kind, parseTime(kind), formatTime(0, suffix))
	c.ordered, c.unit = true, time.Microsecond
	if digits >= 0 && digits <= 3 {
		c.unit = time.Millisecond
	}
	if kind == change.Time {
		return
	}
	finite := func(infinity int64) string {
		v, _ := c.Field.Type.Round(change.Value{Kind: kind, N: infinity})
		return sqlquote.Literal(string(c.format(nil, v)))
	}
	sql := fmt.Sprintf("CASE WHEN isfinite(%s) THEN %[1]s WHEN %[1]s > 'epoch' THEN %s WHEN %[1]s < 'epoch' THEN %[3]s END",
		c.name, finite(change.Infinity), finite(change.NegativeInfinity))
	c.rounded = func(int32) string { return sql }
}

func parseFlag(yes string) func(string) change.Value {
	return func(text string) change.Value { return change.BooleanValue(text == yes) }
}

func formatFlag(yes, no string) func([]byte, change.Value) []byte {
	return func(b []byte, v change.Value) []byte {
		if v.N != 0 {
			return append(b, yes...)
		}
		return append(b, no...)
	}
}

// formatPostgresFloat writes the shortest text that reads back, with an exponent from a limit on.
func formatPostgresFloat(bits int, limit float64) func([]byte, change.Value) []byte {
	least := parseFloat(bits)("0.0001").Float()
	return func(b []byte, v change.Value) []byte {
		f := v.Float()
		switch size := math.Abs(f); {
		case math.IsInf(f, 0) || math.IsNaN(f):
			return append(b, v.Text()...)
		case bits == 32 && float64(float32(f)) != f:
			return strconv.AppendFloat(b, f, 'e', -1, 64)
		case size != 0 && (size < least || size >= limit):
			return strconv.AppendFloat(b, f, 'e', -1, bits)
		}
		return strconv.AppendFloat(b, f, 'f', -1, bits)
	}
}
