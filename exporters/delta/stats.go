package delta

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

const (
	// indexedColumns and stringPrefix are Delta's own defaults. They keep the log of a wide table small.
	indexedColumns = 32
	stringPrefix   = 32
	// sortedPrefix is longer, since neighbouring values of a sort column have much in common.
	sortedPrefix = 256
)

// Stats gathers the statistics of one data file from its rows. Columns must bear their physical names.
type Stats struct {
	// SortedBy has the indexes of the table's sort columns, which get statistics wherever they stand.
	SortedBy []int
	// Clustered has the paths of the table's clustering columns, which get them too.
	Clustered [][]string

	rows int64
	// columns is by path, joined with pathSeparator.
	columns map[string]*columnStats
}

const pathSeparator = "\x00"

type columnStats struct {
	nulls     int64
	low, high any
	// prefix is how many characters a bound may have.
	prefix int
}

// Add takes in a batch of the file's rows.
func (s *Stats) Add(batch arrow.RecordBatch) {
	if s.columns == nil {
		s.columns = map[string]*columnStats{}
	}
	s.rows += batch.NumRows()
	for i, values := range batch.Columns() {
		s.addColumn([]string{batch.ColumnName(i)}, values, i < indexedColumns, slices.Contains(s.SortedBy, i))
	}
}

// addColumn passes over a struct's members, unless the table is clustered by them.
func (s *Stats) addColumn(path []string, values arrow.Array, indexed, sorted bool) {
	if members, ok := values.(*array.Struct); ok {
		for i, field := range members.DataType().(*arrow.StructType).Fields() {
			s.addColumn(append(slices.Clip(path), field.Name), members.Field(i), false, false)
		}
		return
	}
	if !indexed && !sorted && !slices.ContainsFunc(s.Clustered, func(other []string) bool { return slices.Equal(path, other) }) {
		return
	}
	name := strings.Join(path, pathSeparator)
	if s.columns[name] == nil {
		s.columns[name] = &columnStats{prefix: stringPrefix}
	}
	if sorted {
		s.columns[name].prefix = sortedPrefix
	}
	s.columns[name].add(values)
}

func (c *columnStats) add(values arrow.Array) {
	c.nulls += int64(values.NullN())
	switch a := values.(type) {
	case *array.Int32:
		widen(c, a, a.Value, cmp.Less)
	case *array.Int64:
		widen(c, a, a.Value, cmp.Less)
	case *array.Float32:
		widen(c, a, func(i int) float64 { return float64(a.Value(i)) }, floatLess)
	case *array.Float64:
		widen(c, a, a.Value, floatLess)
	case *array.Date32:
		widen(c, a, a.Value, cmp.Less)
	case *array.Decimal128:
		scale := a.DataType().(*arrow.Decimal128Type).Scale
		widen(c, a, func(i int) decimal { return decimal{a.Value(i), scale} }, func(x, y decimal) bool { return x.Less(y.Num) })
	case *array.Timestamp:
		zoned := a.DataType().(*arrow.TimestampType).TimeZone != ""
		widen(c, a, func(i int) instant { return instant{int64(a.Value(i)), zoned} }, func(x, y instant) bool { return x.micros < y.micros })
	case *array.String:
		if widen(c, a, a.Value, cmp.Less) {
			// The values point into the batch's buffer.
			c.low, c.high = strings.Clone(c.low.(string)), strings.Clone(c.high.(string))
		}
	}
}

type decimal struct {
	decimal128.Num
	scale int32
}

type instant struct {
	micros int64
	zoned  bool
}

// floatLess puts -0 before 0, and NaN last, as Spark does.
func floatLess(x, y float64) bool {
	return x < y || (x == y && math.Signbit(x) && !math.Signbit(y)) || (math.IsNaN(y) && !math.IsNaN(x))
}

// widen extends a column's bounds over values, and reports whether it has bounds yet.
func widen[T any](c *columnStats, values arrow.Array, at func(int) T, less func(x, y T) bool) bool {
	low, seen := c.low.(T)
	high, _ := c.high.(T)
	for i := range values.Len() {
		if values.IsNull(i) {
			continue
		}
		switch value := at(i); {
		case !seen:
			low, high, seen = value, value, true
		case less(value, low):
			low = value
		case less(high, value):
			high = value
		}
	}
	if seen {
		c.low, c.high = low, high
	}
	return seen
}

// JSON is the value of an add action's stats. The bounds are declared wide, which stays true
// whatever deletion vector the file gets later.
func (s *Stats) JSON() (string, error) {
	lows, highs, nulls := map[string]any{}, map[string]any{}, map[string]any{}
	for name, column := range s.columns {
		setAt(nulls, name, column.nulls)
		if low, high := bound(column.low, column.prefix, false), bound(column.high, column.prefix, true); low != nil && high != nil {
			setAt(lows, name, low)
			setAt(highs, name, high)
		}
	}
	text, err := json.Marshal(map[string]any{
		"numRecords": s.rows, "tightBounds": false, "minValues": lows, "maxValues": highs, "nullCount": nulls,
	})
	return string(text), err
}

// setAt stores a column's statistic in objects that nest as its path does.
func setAt(object map[string]any, path string, value any) {
	name, rest, nested := strings.Cut(path, pathSeparator)
	if !nested {
		object[name] = value
		return
	}
	if object[name] == nil {
		object[name] = map[string]any{}
	}
	setAt(object[name].(map[string]any), rest, value)
}

// indexedProperty is how many of a table's first leaf columns a reader takes statistics from. Below zero it is all.
const indexedProperty = "delta.dataSkippingNumIndexedCols"

// IndexThrough makes readers use the statistics of all these fields, which are the table's first.
func (p Properties) IndexThrough(fields []arrow.Field) {
	indexed, err := strconv.Atoi(p[indexedProperty])
	if err != nil {
		indexed = indexedColumns
	}
	if needed := countLeaves(fields); indexed >= 0 && indexed < needed {
		p[indexedProperty] = strconv.Itoa(needed)
	}
}

func countLeaves(fields []arrow.Field) (leaves int) {
	for _, field := range fields {
		if members, ok := field.Type.(*arrow.StructType); ok {
			leaves += countLeaves(members.Fields())
		} else {
			leaves++
		}
	}
	return leaves
}

// WideStats makes the statistics of a file with so many rows fit for a deletion vector, which needs the number of rows
// and wide bounds. Another writer may have made them tight, or left them out of its checkpoint.
func WideStats(stats string, rows int64) (string, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(stats), &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	fields["numRecords"], fields["tightBounds"] = strconv.AppendInt(nil, rows, 10), json.RawMessage("false")
	text, err := json.Marshal(fields)
	return string(text), err
}
