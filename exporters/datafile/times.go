package datafile

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakegate/internal/parquettime"
)

// decodeTimes undoes Spark's ways with dates and instants, at any depth of a type: the Julian calendar, and INT96, which
// parquettime.Open shows as fixed binary.
func decodeTimes(data arrow.ArrayData, to arrow.DataType, julian parquettime.Julian) arrow.ArrayData {
	timestamp, isTime := to.(*arrow.TimestampType)
	switch values := array.MakeFromData(data).(type) {
	case *array.FixedSizeBinary:
		if isTime && values.DataType().(*arrow.FixedSizeBinaryType).ByteWidth == parquettime.Int96Bytes {
			data = mapValues(values, array.NewTimestampBuilder(memory.DefaultAllocator, timestamp), parquettime.Int96Micros)
			return decodeTimes(data, to, parquettime.Julian{Dates: julian.Int96})
		}
	case *array.Timestamp:
		if own := values.DataType().(*arrow.TimestampType); julian.Dates && own.TimeZone != "" && own.Unit == arrow.Microsecond {
			return mapValues(values, array.NewTimestampBuilder(memory.DefaultAllocator, own), parquettime.InstantFromJulian)
		}
	case *array.Date32:
		if julian.Dates {
			return mapValues(values, array.NewDate32Builder(memory.DefaultAllocator), parquettime.FromJulian)
		}
	}
	nested, ok := to.(arrow.NestedType)
	if !ok || data.DataType().ID() != to.ID() || len(data.Children()) != nested.NumFields() {
		return data
	}
	children := slices.Clone(data.Children())
	for i, field := range nested.Fields() {
		children[i] = decodeTimes(children[i], field.Type, julian)
	}
	if slices.Equal(children, data.Children()) {
		return data
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

type valuesOf[T any] interface {
	arrow.Array
	Value(int) T
}

type builderOf[T any] interface {
	array.Builder
	Append(T)
}

func mapValues[From, To any](values valuesOf[From], builder builderOf[To], convert func(From) To) arrow.ArrayData {
	for i := range values.Len() {
		if values.IsNull(i) {
			builder.AppendNull()
		} else {
			builder.Append(convert(values.Value(i)))
		}
	}
	return builder.NewArray().Data()
}
