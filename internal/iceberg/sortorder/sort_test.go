package sortorder_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/sortorder"
)

func rowsOf(batches ...arrow.RecordBatch) rewrite.Rows {
	return func(visit func(arrow.RecordBatch) error) (err error) {
		for _, batch := range batches {
			err = cmp.Or(err, visit(batch))
		}
		return err
	}
}

func TestEachTypeSortsAsSQLDoes(t *testing.T) {
	types := iceberg.PrimitiveTypes
	for kind, ascending := range map[iceberg.Type]string{
		types.Bool:                   `false true`,
		types.Int32:                  `-2147483648 -1 0 255 256`,
		types.Int64:                  `-9000000000 -1 0 1 9000000000`,
		types.Float32:                `"-Inf" -2.5 -1 0 0.1 "+Inf" "NaN"`,
		types.Float64:                `"-Inf" -2.5 -1 0 0.1 "+Inf" "NaN"`,
		iceberg.DecimalTypeOf(38, 2): `"-300000000000000000000.00" "-0.01" "0.00" "2.56" "300000000000000000000.00"`,
		types.Date:                   `"0001-01-01" "1969-12-31" "1970-01-01" "9999-12-31"`,
		types.Time:                   `"00:00:00" "00:00:01" "23:59:59"`,
		types.TimestampTz:            `"1900-01-01T00:00:00Z" "1970-01-01T00:00:00Z" "2027-01-01T00:00:00Z"`,
		types.String:                 `"" "\u0000" "a" "a\u0000" "a\u0001" "ab" "one-long-common-prefix-1" "one-long-common-prefix-2" "ż"`,
		types.Binary:                 `"" "AA==" "AAA=" "/w=="`,
		types.UUID:                   `"00000000-0000-0000-0000-000000000001" "f0000000-0000-0000-0000-000000000000"`,
	} {
		values := append([]string{"null"}, strings.Fields(ascending)...)
		schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "v", Type: kind})
		shuffled := rand.New(rand.NewPCG(1, 1)).Perm(len(values))
		var rows []string
		for _, rank := range shuffled {
			rows = append(rows, `{"v":`+values[rank]+`}`)
		}
		batch := laketest.JSONBatch(t, schema, "["+strings.Join(rows, ",")+"]")
		for _, reversed := range []bool{false, true} {
			order := sortorder.Order{Columns: []sortorder.Column{{Descending: reversed, NullsLast: reversed}}}
			var ranks []int
			var before, after rowsum.Sum
			require.NoError(t, order.Sort(t.Context(), rowsOf(batch).Observe(before.Add), sortorder.Limits{}, func(sorted arrow.RecordBatch, origins []int64) error {
				after.Add(sorted)
				for _, origin := range origins {
					ranks = append(ranks, shuffled[origin])
				}
				return nil
			}))
			if reversed {
				slices.Reverse(ranks)
			}
			require.True(t, slices.IsSorted(ranks), "%s, reversed %v: %v", kind, reversed, ranks)
			require.True(t, before.SameRows(after), kind)
		}
	}
}

func TestNestedValuesTravelWithTheirRows(t *testing.T) {
	long, text := iceberg.PrimitiveTypes.Int64, iceberg.PrimitiveTypes.String
	schema := iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: long},
		iceberg.NestedField{ID: 2, Name: "list", Type: &iceberg.ListType{ElementID: 3, Element: text}},
		iceberg.NestedField{ID: 4, Name: "map", Type: &iceberg.MapType{KeyID: 5, KeyType: text, ValueID: 6, ValueType: long}},
		iceberg.NestedField{ID: 7, Name: "row", Type: &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 8, Name: "code", Type: iceberg.FixedTypeOf(1)}}}})
	rows := []string{
		`{"id":1,"list":["a",null],"map":[{"key":"k","value":null},{"key":"l","value":2}],"row":{"code":"AQ=="}}`,
		`{"id":2}`, `{"id":3,"list":[],"map":[],"row":{}}`, `{"id":4,"list":["z"],"map":[{"key":"m","value":3}]}`,
	}
	want := laketest.JSONBatch(t, schema, "["+strings.Join(rows, ",")+"]")
	slices.Reverse(rows)
	var got arrow.RecordBatch
	err := sortorder.Order{Columns: []sortorder.Column{{}}}.Sort(t.Context(), rowsOf(laketest.JSONBatch(t, schema, "["+strings.Join(rows, ",")+"]")),
		sortorder.Limits{}, func(batch arrow.RecordBatch, _ []int64) error {
			got = batch
			return nil
		})
	require.NoError(t, err)
	require.True(t, array.RecordEqual(want, got), "%v", got)
}

func TestSortBeyondMemoryIsStableAndLeavesNoFile(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(2, 2)), make([]laketest.Part, 30_000)
	for i := range parts {
		parts[i] = laketest.Part{ID: int64(i), Note: fmt.Sprint("a rather long note ", random.IntN(1000))}
	}
	order, rows := sortorder.Order{Columns: []sortorder.Column{{Index: 1}}}, rowsOf(laketest.Batch(parts[:7]), laketest.Batch(parts[7:]))
	// These are about ten sections, of which two can be merged at a time.
	limits, sorted, unsorted := sortorder.Limits{Dir: t.TempDir(), Memory: 300 << 10}, order.NewChecker(), order.NewChecker()
	var got []laketest.Part
	require.NoError(t, order.Sort(t.Context(), rows.Observe(unsorted.Add), limits, func(batch arrow.RecordBatch, origins []int64) error {
		sorted.Add(batch)
		require.Equal(t, origins, batch.Column(0).(*array.Int64).Int64Values())
		for i, id := range origins {
			got = append(got, laketest.Part{ID: id, Note: batch.Column(1).(*array.String).Value(i)})
		}
		left, err := os.ReadDir(limits.Dir)
		require.Empty(t, left, "what a kill at this moment would leave")
		return err
	}))
	slices.SortStableFunc(parts, func(a, b laketest.Part) int { return strings.Compare(a.Note, b.Note) })
	require.True(t, slices.Equal(parts, got))
	require.True(t, sorted.Sorted())
	require.False(t, unsorted.Sorted())

	limits.Disk = 100 << 10
	err := order.Sort(t.Context(), rows, limits, func(arrow.RecordBatch, []int64) error { return nil })
	require.ErrorIs(t, err, sortorder.ErrNoRoom)
	require.ErrorContains(t, err, "more than 100 KiB")
}
