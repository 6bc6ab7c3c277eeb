package delta

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakegate/internal/parquettime"
)

// parsedStats spells as JSON the statistics that a checkpoint's row has as a struct, or returns "" if it has none.
// They are declared wide, since a writer may leave that flag out.
func parsedStats(row *array.Struct, i int) (string, error) {
	parsed := member(member(row, "add", i), "stats_parsed", i)
	rows := member(parsed, "numRecords", i)
	if rows == nil {
		return "", nil
	}
	stats := map[string]any{"numRecords": jsonAt(rows, i), "tightBounds": false}
	for _, name := range []string{"minValues", "maxValues", "nullCount"} {
		if values := member(parsed, name, i); values != nil {
			stats[name] = statisticAt(values, i, name == "maxValues")
		}
	}
	text, err := json.Marshal(stats)
	return string(text), err
}

// member returns a struct's field, or nil if there is no such field or it is null in the row.
func member(parent arrow.Array, name string, i int) arrow.Array {
	group, ok := parent.(*array.Struct)
	if !ok {
		return nil
	}
	at, found := group.DataType().(*arrow.StructType).FieldIdx(name)
	if !found || group.Field(at).IsNull(i) {
		return nil
	}
	return group.Field(at)
}

func statisticAt(values arrow.Array, i int, upper bool) any {
	if values.IsNull(i) {
		return nil
	}
	switch a := values.(type) {
	case *array.Struct:
		object := map[string]any{}
		for f, field := range a.DataType().(*arrow.StructType).Fields() {
			if value := statisticAt(a.Field(f), i, upper); value != nil {
				object[field.Name] = value
			}
		}
		return object
	case *array.FixedSizeBinary:
		if len(a.Value(i)) != parquettime.Int96Bytes {
			return nil
		}
		return instant{int64(parquettime.Int96Micros(a.Value(i))), true}.bound(upper)
	case *array.Timestamp:
		kind := a.DataType().(*arrow.TimestampType)
		return instant{a.Value(i).ToTime(kind.Unit).UnixMicro(), kind.TimeZone != ""}.bound(upper)
	case array.StringLike:
		return a.Value(i)
	}
	var one columnStats
	one.add(array.NewSlice(values, int64(i), int64(i)+1))
	return bound(one.low, sortedPrefix, upper)
}
