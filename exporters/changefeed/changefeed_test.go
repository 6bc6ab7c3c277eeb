package changefeed

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/rewrite"
)

func layOut(t *testing.T, kind iceberg.Type, names ...string) *layout.Layout {
	var fields []iceberg.NestedField
	for i, name := range names {
		fields = append(fields, iceberg.NestedField{ID: i + 1, Name: name, Type: kind})
	}
	l, err := layout.New(iceberg.NewSchema(0, fields...), delta.Metadata{}, true)
	require.NoError(t, err)
	return l
}

// batchOf takes rows such as "1,a 2,b".
func batchOf(t *testing.T, l *layout.Layout, rows string) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, l.Files)
	for row := range strings.FieldsSeq(rows) {
		for i, value := range strings.Split(row, ",") {
			require.NoError(t, builder.Field(i).AppendValueFromString(value))
		}
	}
	return builder.NewRecordBatch()
}

func spell(batch arrow.RecordBatch) (rows []string) {
	for i := range int(batch.NumRows()) {
		var values []string
		for _, column := range batch.Columns() {
			values = append(values, column.ValueStr(i))
		}
		rows = append(rows, strings.Join(values, ","))
	}
	return rows
}

// partsOf begins a part at each "/".
func partsOf(t *testing.T, l *layout.Layout, text string) (parts []Part) {
	for rows := range strings.SplitSeq(text, "/") {
		batch := batchOf(t, l, rows)
		parts = append(parts, Part{
			Positions: roaring64.Flip(roaring64.New(), 0, uint64(batch.NumRows())),
			Read: func(ctx context.Context, positions *roaring64.Bitmap) rewrite.Rows {
				return func(visit func(arrow.RecordBatch) error) error {
					return choosing(ctx, positions.Contains, NewAdapter(l.Fields, l), visit)(batch)
				}
			},
		})
	}
	return parts
}

func TestCompare(t *testing.T) {
	many := strings.Repeat("1,a ", 10_000)
	for name, c := range map[string]struct{ columns, key, before, after, want string }{
		"moved rows":        {"id v", "id", "1,a 2,b / 3,c", "3,c / 2,b 1,a", ""},
		"each type":         {"id v", "id", "1,a / 2,b 3,c", "4,d 3,c / 2,x", "1,a,delete 2,b,update_preimage 4,d,insert 2,x,update_postimage"},
		"no key":            {"id v", "", "1,a 2,b", "1,a 2,x", "2,b,delete 2,x,insert"},
		"half a key":        {"id v", "id gone", "1,a", "1,x", "1,a,delete 1,x,insert"},
		"a key of two":      {"a b v", "a b", "1,2,a 12,,a", "1,2,x ,12,a", "1,2,a,update_preimage 12,,a,delete 1,2,x,update_postimage ,12,a,insert"},
		"null isn't empty":  {"id v", "id", "1,(null)", "1,", "1,(null),update_preimage 1,,update_postimage"},
		"equal rows":        {"id v", "", many + "1,a 1,a 2,b", "2,b 2,b " + many, "1,a,delete 1,a,delete 2,b,insert"},
		"a key used twice":  {"id v", "id", "1,a 1,a 1,b", "1,b 1,x", "1,a,update_preimage 1,a,delete 1,x,update_postimage"},
		"only new rows":     {"id v", "id", "", "1,a / 2,b", "1,a,insert 2,b,insert"},
		"a reload":          {"id v __op __seq __source_ts", "id", "1,a,c,1,1 2,b,c,2,1", "1,a,r,3,2 2,x,r,4,2", "2,b,c,2,1,update_preimage 2,x,r,4,2,update_postimage"},
		"erased digits":     {"id __exact", "", "1,salary", "1,rate", "1,(null),delete 1,rate,insert"},
		"events themselves": {"id __op __seq __source_ts", "", "1,c,1,1", "1,d,2,1", "1,c,1,1,delete 1,d,2,1,insert"},
	} {
		t.Run(name, func(t *testing.T) {
			l := layOut(t, iceberg.PrimitiveTypes.String, strings.Fields(c.columns)...)
			changes, err := Compare(t.Context(), l, strings.Fields(c.key), partsOf(t, l, c.before), partsOf(t, l, c.after))
			require.NoError(t, err)
			var rows []string
			require.NoError(t, changes.Read(t.Context())(func(batch arrow.RecordBatch) error {
				rows = append(rows, spell(batch)...)
				return nil
			}))
			require.ElementsMatch(t, strings.Fields(c.want), rows)
			count := func(kind string) int64 { return int64(strings.Count(c.want, kind)) }
			require.Equal(t, Counts{count(Insert), count(Preimage), count(Delete)}, changes.Counts)
		})
	}
}

func TestARetypedColumnKeepsTheValuesThatFit(t *testing.T) {
	types := iceberg.PrimitiveTypes
	for _, c := range []struct {
		from, to   iceberg.Type
		rows, want string
	}{
		{types.String, types.Int64, "1 x 3 (null) y", "1 (null) 3 (null) (null)"},
		{types.Int64, types.String, "1 -2", "1 -2"},
		{types.Int64, types.Int32, "5000000000 2", "(null) 2"},
		{iceberg.DecimalTypeOf(9, 2), iceberg.DecimalTypeOf(18, 3), "1.25", "1.25"},
		{types.Bool, types.Date, "true", "(null)"},
	} {
		t.Run(fmt.Sprint(c.from, " to ", c.to), func(t *testing.T) {
			from, to := layOut(t, c.from, "v"), layOut(t, c.to, "v")
			adapted, err := NewAdapter(from.Fields, to).Adapt(t.Context(), batchOf(t, from, c.rows))
			require.NoError(t, err)
			require.Equal(t, strings.Fields(c.want), spell(adapted))
		})
	}
}
