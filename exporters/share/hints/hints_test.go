package hints

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/laketest"
)

// statsOf has the statistics of some rows of one column, c.
func statsOf(t *testing.T, typ iceberg.Type, values ...string) string {
	var gathered delta.Stats
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "c", Type: typ})
	gathered.Add(laketest.JSONBatch(t, schema, `[{"c": `+strings.Join(values, `}, {"c": `)+`}]`))
	text, err := gathered.JSON()
	require.NoError(t, err)
	return text
}

func comparison(op, valueType, value string) node {
	return node{Op: op, Children: []node{{Op: "column", Name: "C", ValueType: valueType}, {Op: "literal", Value: value, ValueType: valueType}}}
}

func kept(statistics, deltaType string, hint any) bool {
	fields := []delta.Field{{Name: "c", Type: deltaType}}
	if text, isSQL := hint.(string); isSQL {
		return Compile(fields, nil, []string{text})(statistics)
	}
	tree, _ := json.Marshal(hint)
	quoted, _ := json.Marshal(string(tree))
	return Compile(fields, quoted, nil)(statistics)
}

func TestHintsAtTheEdgesOfEachType(t *testing.T) {
	types, not := iceberg.PrimitiveTypes, func(n node) node { return node{Op: "not", Children: []node{n}} }
	long := `"` + strings.Repeat("z", 40) + `"`
	for _, c := range []struct {
		typ           iceberg.Type
		deltaType     string
		values        []string
		keeps, prunes []any
	}{
		{
			types.Int64, "long", []string{"9007199254740993", "null"},
			[]any{"c = 9007199254740993L", "c IS NULL", "c = '1'", "d = 1", "c = 1 OR c > 1", "(c = 1) OR (c = 2)", "c + 1 < 0", comparison("lessThan", "int", "5"),
				comparison("equal", "double", "9007199254740992"), comparison("equal", "string", "1"), node{Op: "or"}, "not sql", []int{1},
				map[string]any{"op": "equal", "children": comparison("equal", "long", "1").Children, "exprCtx": "a collation"}},
			[]any{"(`c` = 9007199254740992)", "c <> 9007199254740993", "9007199254740993 < C", comparison("lessThan", "long", "5")},
		},
		{types.Int32, "integer", []string{"null"}, []any{"c is null"}, []any{"c IS NOT NULL", "c <> 1", not(comparison("equal", "int", "1"))}},
		{
			iceberg.DecimalTypeOf(38, 12), "decimal(38,12)", []string{`"-1.5"`, `"2.5"`},
			[]any{"c = 2.5BD", comparison("equal", "long", "-1"), comparison("lessThanOrEqual", "int", "-1")},
			[]any{"c > 2.5", "c < -1.5", "c IS NULL", comparison("equal", "long", "4")},
		},
		{types.Float32, "float", []string{"0.1"}, []any{comparison("equal", "float", "0.1"), comparison("greaterThan", "double", "0.1"), "c = 7"}, []any{comparison("greaterThan", "float", "0.1")}},
		{types.Float64, "double", []string{"1", `"NaN"`}, []any{"c > 5", comparison("equal", "double", "NaN")}, nil},
		{types.Float64, "double", []string{"-0.0"}, []any{"c = 0", comparison("lessThan", "double", "NaN"), comparison("lessThan", "double", "Infinity")}, []any{"c > 1"}},
		{
			types.String, "string", []string{`"m"`, long},
			[]any{"c = '" + long[1:41] + "'", "c = 5", `c = 'a\''`, "c = 'a''b'", "c = DATE '2024-01-01'"}, []any{"c < 'm'", "c = ''", comparison("equal", "string", "ż")},
		},
		{types.Date, "date", []string{`"2024-02-29"`}, []any{"c = DATE '2024-02-29'", "c = '2024-2-29'", "c = TIMESTAMP '2020-01-01'", comparison("equal", "timestamp", "2000-01-01T00:00:00Z")}, []any{"c > '2024-02-29'", comparison("equal", "date", "2024-03-01")}},
		{
			types.TimestampTz, "timestamp", []string{`"2024-01-01T00:00:00.000500Z"`},
			[]any{comparison("equal", "timestamp", "2024-01-01T00:00:00Z"), comparison("lessThan", "timestamp", "2024-01-01T00:00:00Z"), "c > '2024-01-01 20:00:00'", "c > '2030'"},
			[]any{comparison("greaterThan", "timestamp", "2024-01-01T01:00:01+01:00"), "c > '2024-01-03'", "c < TIMESTAMP '2023-12-30 12:00:00.5'", "c = DATE '2025-01-01'"},
		},
		{types.Timestamp, "timestamp_ntz", []string{`"2024-01-01T00:00:00"`}, []any{comparison("equal", "timestamp", "2024-01-01T12:00:00Z")}, []any{comparison("equal", "timestamp", "2024-01-03T00:00:00Z")}},
		{types.Bool, "boolean", []string{"true"}, []any{comparison("equal", "bool", "true")}, []any{"c IS NULL"}},
	} {
		p := statsOf(t, c.typ, c.values...)
		for _, hint := range c.keeps {
			require.True(t, kept(p, c.deltaType, hint), "%v on %s", hint, p)
		}
		for _, hint := range c.prunes {
			require.False(t, kept(p, c.deltaType, hint), "%v on %s", hint, p)
		}
	}
}

// truth is SQL's: and is the least of its parts, and or the greatest.
type truth int

const isFalse, isNull, isTrue truth = -1, 0, 1

// randomHint returns a tree, and what it says of a value, in which nil is null.
func randomHint(chance *rand.Rand, depth int) (node, func(*int) truth) {
	of := map[bool]truth{true: isTrue, false: isFalse}
	switch pick := chance.IntN(6); {
	case depth > 0 && pick == 0:
		child, says := randomHint(chance, depth-1)
		return node{Op: "not", Children: []node{child}}, func(v *int) truth { return -says(v) }
	case depth > 0 && pick <= 2:
		a, aSays := randomHint(chance, depth-1)
		b, bSays := randomHint(chance, depth-1)
		if pick == 1 {
			return node{Op: "and", Children: []node{a, b}}, func(v *int) truth { return min(aSays(v), bSays(v)) }
		}
		return node{Op: "or", Children: []node{a, b}}, func(v *int) truth { return max(aSays(v), bSays(v)) }
	case pick == 3:
		return node{Op: "isNull", Children: comparison("", "int", "").Children[:1]}, func(v *int) truth { return of[v == nil] }
	case pick == 4:
		says := truth(chance.IntN(3) - 1)
		return node{Op: "unsupported"}, func(*int) truth { return says }
	}
	signs := map[string][]int{"equal": {0}, "lessThan": {-1}, "lessThanOrEqual": {-1, 0}, "greaterThan": {1}, "greaterThanOrEqual": {0, 1}}
	op, literal := []string{"equal", "lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual"}[chance.IntN(5)], chance.IntN(6)
	n, side := comparison(op, "int", fmt.Sprint(literal)), 1-2*chance.IntN(2)
	if side < 0 {
		slices.Reverse(n.Children)
	}
	return n, func(v *int) truth {
		if v == nil {
			return isNull
		}
		return of[slices.Contains(signs[op], side*cmp.Compare(*v, literal))]
	}
}

func TestNoMatchingRowIsEverPruned(t *testing.T) {
	chance, pruned := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		hint, says := randomHint(chance, 3)
		var texts []string
		matches := false
		for range 1 + chance.IntN(3) {
			value, text := new(chance.IntN(7)), "null"
			if *value == 6 {
				value = nil
			} else {
				text = fmt.Sprint(*value)
			}
			texts, matches = append(texts, text), matches || says(value) == isTrue
		}
		if !kept(statsOf(t, iceberg.PrimitiveTypes.Int32, texts...), "integer", hint) {
			require.False(t, matches, "%+v on %v", hint, texts)
			pruned++
		}
	}
	require.Greater(t, pruned, 600)
}

func TestHintsBeyondTheBudgetMayMatch(t *testing.T) {
	p := statsOf(t, iceberg.PrimitiveTypes.Int32, "1", "9")
	wide := node{Op: "or", Children: append(slices.Repeat([]node{comparison("equal", "int", "0")}, maxHintNodes-1), comparison("equal", "int", "1"))}
	require.True(t, kept(p, "integer", wide))
}
