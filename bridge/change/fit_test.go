package change

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func numbersAtTheEdges() []int64 {
	edges := []int64{0, math.MinInt64, math.MaxInt64, math.MaxInt32, math.MaxInt32 + 1, math.MinInt32, math.MinInt32 - 1, MicrosPerDay}
	for _, power := range powersOfTen[:19] {
		n := int64(power)
		edges = append(edges, n-1, n, 1-n, -n)
	}
	return edges
}

func TestWholeDigitsAreCounted(t *testing.T) {
	for _, n := range numbersAtTheEdges() {
		digits := len(strings.TrimLeft(strconv.FormatInt(n, 10), "-0"))
		assert.Equal(t, int32(digits-2), Value{Kind: Decimal, N: n, Scale: 2}.wholeDigits(), n)
	}
}

func TestAValueThatATypeTakesIsWhatFitGives(t *testing.T) {
	types := []Type{Unscaled, {Kind: Decimal, Precision: 5, Scale: 2}, {Kind: String, List: true}}
	values := []Value{{}, StringValue("a"), ListValue(nil), ParseDecimal("1" + strings.Repeat("0", 26)), ParseDecimal("999.995")}
	for kind := Boolean; kind <= Invalid; kind++ {
		if kind <= Binary && kind != Decimal {
			types = append(types, Type{Kind: kind})
		}
		for _, n := range numbersAtTheEdges() {
			if kind != List && kind != Int && kind != Float {
				values = append(values, Value{Kind: kind, N: n})
			}
		}
	}
	taken := 0
	for _, typ := range types {
		for _, v := range values {
			if typ.takes(&v) {
				taken++
				fitted, err := typ.Fit(v, false)
				assert.NoError(t, err, "%s, %+v", typ, v)
				assert.Equal(t, v, fitted, typ)
			}
		}
	}
	assert.Greater(t, taken, 500)
}
