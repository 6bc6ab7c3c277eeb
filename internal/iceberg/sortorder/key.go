package sortorder

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakegate/internal/iceberg/rowsum"
)

// keys encodes the sort columns of a batch's rows so that the bytes compare as the rows do. No key is the start of another.
func (o Order) keys(batch arrow.RecordBatch) rowsum.Encode {
	values := make([]rowsum.Encode, len(o.Columns))
	for i, c := range o.Columns {
		values[i] = orderedBytes(batch.Column(c.Index))
	}
	return func(into []byte, row int) []byte {
		for i := range o.Columns {
			switch c := &o.Columns[i]; {
			case batch.Column(c.Index).IsValid(row):
				start := len(into) + 1
				into = values[i](append(into, 1), row)
				for at := start; c.Descending && at < len(into); at++ {
					into[at] = ^into[at]
				}
			case c.NullsLast:
				into = append(into, 2)
			default:
				into = append(into, 0)
			}
		}
		return into
	}
}

func orderedBytes(column arrow.Array) rowsum.Encode {
	switch a := column.(type) {
	case array.ExtensionArray:
		return orderedBytes(a.Storage())
	case *array.Boolean:
		return func(into []byte, i int) []byte { return append(into, a.ValueStr(i)[0]) } // f sorts before t
	case *array.Int32:
		return integers(a.Value)
	case *array.Date32:
		return integers(a.Value)
	case *array.Int64:
		return integers(a.Value)
	case *array.Time64:
		return integers(a.Value)
	case *array.Timestamp:
		return integers(a.Value)
	case *array.Float32:
		return func(into []byte, i int) []byte { return appendFloat(into, float64(a.Value(i))) }
	case *array.Float64:
		return func(into []byte, i int) []byte { return appendFloat(into, a.Value(i)) }
	case *array.Decimal128:
		return func(into []byte, i int) []byte {
			return binary.BigEndian.AppendUint64(appendInteger(into, a.Value(i).HighBits()), a.Value(i).LowBits())
		}
	case *array.String:
		return func(into []byte, i int) []byte { return appendText(into, a.Value(i)) }
	case *array.Binary:
		return func(into []byte, i int) []byte { return appendText(into, a.ValueString(i)) }
	case *array.FixedSizeBinary:
		return func(into []byte, i int) []byte { return append(into, a.Value(i)...) }
	}
	panic(fmt.Sprintf("sortorder: %s is not the type of a sortable column", column.DataType()))
}

func integers[T ~int32 | ~int64](value func(int) T) rowsum.Encode {
	return func(into []byte, i int) []byte { return appendInteger(into, int64(value(i))) }
}

func appendInteger(into []byte, value int64) []byte {
	return binary.BigEndian.AppendUint64(into, uint64(value)^1<<63)
}

// appendFloat puts every NaN after infinity.
func appendFloat(into []byte, value float64) []byte {
	bits := int64(math.Float64bits(value))
	switch {
	case math.IsNaN(value):
		bits = math.MaxInt64
	case bits < 0:
		bits ^= math.MaxInt64
	}
	return appendInteger(into, bits)
}

// appendText ends the text with two zeros, and follows each zero within it by a one.
func appendText(into []byte, text string) []byte {
	for i := range len(text) {
		into = append(into, text[i])
		if text[i] == 0 {
			into = append(into, 1)
		}
	}
	return append(into, 0, 0)
}

// Checker tells whether rows come in an order.
type Checker struct {
	order     Order
	last, key []byte
	unsorted  bool
}

// NewChecker has seen no row yet.
func (o Order) NewChecker() *Checker { return &Checker{order: o} }

// Add takes in the next rows.
func (c *Checker) Add(batch arrow.RecordBatch) {
	encode := c.order.keys(batch)
	for i := range int(batch.NumRows()) {
		c.key = encode(c.key[:0], i)
		c.unsorted = c.unsorted || bytes.Compare(c.key, c.last) < 0
		c.last, c.key = c.key, c.last
	}
}

// Sorted reports whether no row so far belongs before an earlier one.
func (c *Checker) Sorted() bool { return !c.unsorted }
