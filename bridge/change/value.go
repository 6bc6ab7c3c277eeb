package change

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-faster/jx"
)

// Value is one cell. The zero Value is null.
type Value struct {
	Kind Kind
	// Scale is a decimal's digits after the point, or a time's nanoseconds beyond its microsecond.
	Scale int32
	// N is a boolean, an integer, a double's bits, a decimal's unscaled value, days, or microseconds.
	N int64
	// S is text, bytes, or the unscaled digits of a decimal too long for N.
	S string
	// Items are a list's values.
	Items *[]Value
}

// BooleanValue is b as a value.
func BooleanValue(b bool) Value {
	if b {
		return Value{Kind: Boolean, N: 1}
	}
	return Value{Kind: Boolean}
}

// LongValue is n as a value.
func LongValue(n int64) Value { return Value{Kind: Long, N: n} }

// DoubleValue is f as a value.
func DoubleValue(f float64) Value { return Value{Kind: Double, N: int64(math.Float64bits(f))} }

// StringValue is s as a value.
func StringValue(s string) Value { return Value{Kind: String, S: s} }

// ListValue is a list of items.
func ListValue(items []Value) Value { return Value{Kind: List, Items: &items} }

// Invalidf stands for a value that can't be read, and says why.
func Invalidf(format string, args ...any) Value {
	return Value{Kind: Invalid, S: fmt.Sprintf(format, args...)}
}

// At is row[i], or null where the row was made before the table had that column.
func At(row []Value, i int) Value {
	if i < len(row) {
		return row[i]
	}
	return Value{}
}

// Float is the number in a Double.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.N)) }

// Equal reports whether two values of one column are the same, as they are written.
func (v Value) Equal(other Value) bool {
	switch {
	case v.Kind == List && other.Kind == List:
		return slices.EqualFunc(*v.Items, *other.Items, Value.Equal)
	case v.Kind == Decimal && other.Kind == Decimal:
		return v.trimmed() == other.trimmed()
	}
	return v == other
}

const valueBytes = 40

// Size is roughly the bytes that a value takes in memory.
func (v Value) Size() int {
	size := valueBytes + len(v.S)
	if v.Kind == List {
		for _, item := range *v.Items {
			size += item.Size()
		}
	}
	return size
}

// Text is the value in a string column: ISO 8601 for times, base64 for bytes, JSON for lists.
func (v Value) Text() string {
	switch v.Kind {
	case Boolean:
		return strconv.FormatBool(v.N != 0)
	case Long:
		return strconv.FormatInt(v.N, 10)
	case Double:
		return floatText(v.Float(), 64)
	case Decimal:
		return v.trimmed().DecimalText()
	case Date, Time, Timestamp, Timestamptz:
		return v.timeText()
	case Binary:
		return base64.StdEncoding.EncodeToString([]byte(v.S))
	case List:
		var e jx.Encoder
		v.Encode(&e, Type{})
		return e.String()
	}
	return v.S
}

// Encode writes a value of a column of type t as JSON. What a JSON number can't carry exactly is a string.
func (v Value) Encode(e *jx.Encoder, t Type) {
	switch {
	case v.Kind == Null:
		e.Null()
	case v.Kind == Boolean || v.Kind == Long:
		e.RawStr(v.Text())
	case v.Kind == Double && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		if t.Kind == Float {
			e.RawStr(floatText(v.Float(), 32))
		} else {
			e.RawStr(v.Text())
		}
	case v.Kind == Decimal && t.Kind == Decimal && !t.Unbounded:
		e.Str(v.padded(t.Scale))
	case v.Kind == List:
		e.Arr(func(e *jx.Encoder) {
			for _, item := range *v.Items {
				item.Encode(e, t)
			}
		})
	default:
		e.Str(v.Text())
	}
}

// floatText writes what PostgreSQL does, so that a column turned into text reads the same on both tracks.
func floatText(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-4 || size >= 1e15):
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}
