package hints

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ownType is the valueType of a SQL hint, which compares a column as it is.
const ownType = "own"

// casts lists, for each valueType, the column types whose bounds still hold after a cast to it.
var casts = map[string][]string{
	"bool":      {"boolean"},
	"int":       {"integer", "long", "decimal"},
	"long":      {"integer", "long", "decimal"},
	"float":     {"float"},
	"double":    {"integer", "long", "decimal", "float", "double"},
	"string":    {"string"},
	"date":      {"date"},
	"timestamp": {"timestamp", "timestamp_ntz"},
}

// A point is a number, or else a text. A time is a number of microseconds, and a date its text.
type point struct {
	number *big.Rat
	text   string
}

func (p point) cmp(other point) int {
	if p.number != nil && other.number != nil {
		return p.number.Cmp(other.number)
	}
	return strings.Compare(p.text, other.text)
}

// A span holds every value of a column in a file, or the one that a literal stands for.
type span struct{ low, high point }

func (s span) compare(op string, literal span) outcome {
	mayBeLess, mayBeMore := s.low.cmp(literal.high) < 0, s.high.cmp(literal.low) > 0
	mayBeEqual := s.low.cmp(literal.high) <= 0 && s.high.cmp(literal.low) >= 0
	switch op {
	case "lessThan":
		return outcome{mayBeLess, mayBeEqual || mayBeMore}
	case "lessThanOrEqual":
		return outcome{mayBeLess || mayBeEqual, mayBeMore}
	case "greaterThan":
		return outcome{mayBeMore, mayBeLess || mayBeEqual}
	case "greaterThanOrEqual":
		return outcome{mayBeMore || mayBeEqual, mayBeLess}
	}
	return outcome{mayBeEqual, mayBeLess || mayBeMore}
}

var plainNumber = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?$`)

// parsePoint reads a value of a Delta type.
func parsePoint(text, typ string) (p point, ok bool) {
	switch typ {
	case "integer", "long", "decimal":
		if plainNumber.MatchString(text) {
			p.number, ok = new(big.Rat).SetString(text)
		}
	case "float", "double":
		bits := map[string]int{"float": 32, "double": 64}[typ]
		value, err := strconv.ParseFloat(text, bits)
		p.number = new(big.Rat).SetFloat64(value) // nil for NaN and the infinities
		ok = err == nil && p.number != nil
	case "string":
		p.text, ok = text, true
	case "date":
		_, err := time.Parse(time.DateOnly, text)
		p.text, ok = text, err == nil
	case "timestamp", "timestamp_ntz":
		if typ == "timestamp_ntz" {
			text += "Z"
		}
		at, err := time.Parse(time.RFC3339Nano, text)
		p.number, ok = new(big.Rat).SetInt64(at.UnixMicro()), err == nil
	}
	return p, ok
}

func literalSpan(literal node, col column) (span, bool) {
	typ := literal.ValueType
	switch typ {
	case ownType:
		typ = col.typ
		if strings.HasPrefix(typ, "timestamp") {
			return localSpan(literal.Value)
		}
	case "int", "long":
		if _, err := strconv.ParseInt(literal.Value, 10, 64); err != nil {
			return span{}, false
		}
		typ = "long"
	}
	p, ok := parsePoint(literal.Value, typ)
	if !ok || typ != "timestamp" {
		return span{p, p}, ok
	}
	// Spark cuts a literal to milliseconds. A zoneless column is cast in the client's zone, which isn't told.
	margin := big.NewRat(time.Millisecond.Microseconds(), 1)
	if col.typ == "timestamp_ntz" {
		margin.SetInt64((24 * time.Hour).Microseconds())
	}
	return span{point{number: new(big.Rat).Sub(p.number, margin)}, point{number: margin.Add(p.number, margin)}}, true
}

// localSpan holds what a date or a time without a zone stands for in any zone.
func localSpan(text string) (span, bool) {
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if at, err := time.Parse(layout, text); err == nil {
			after := func(d time.Duration) point { return point{number: new(big.Rat).SetInt64(at.Add(d).UnixMicro())} }
			return span{after(-24 * time.Hour), after(24 * time.Hour)}, true
		}
	}
	return span{}, false
}

// columnSpan returns a column's bounds after a cast. Statistics have none for a column that holds a NaN.
func columnSpan(s stats, col column, castTo string) (span, bool) {
	low, hasLow := bound(s.MinValues[col.name], col.typ)
	high, hasHigh := bound(s.MaxValues[col.name], col.typ)
	if !hasLow || !hasHigh {
		return span{}, false
	}
	switch castTo {
	case "double":
		for _, number := range []*big.Rat{low.number, high.number} {
			nearest, _ := number.Float64()
			number.SetFloat64(nearest)
		}
	case "int", "long":
		floor := func(n *big.Rat) *big.Int { return new(big.Int).Div(n.Num(), n.Denom()) }
		least, most := floor(low.number), floor(high.number.Neg(high.number))
		most.Neg(most)
		if !least.IsInt64() || !most.IsInt64() || (castTo == "int" && (least.Int64() < math.MinInt32 || most.Int64() > math.MaxInt32)) {
			return span{}, false // the cast may wrap around
		}
		low.number.SetInt(least)
		high.number.SetInt(most)
	}
	return span{low, high}, true
}

func bound(raw json.RawMessage, typ string) (point, bool) {
	text := string(raw)
	if raw == nil || (raw[0] == '"' && json.Unmarshal(raw, &text) != nil) {
		return point{}, false
	}
	return parsePoint(text, typ)
}
