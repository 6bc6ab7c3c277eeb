package source

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"lakegate/bridge/change"
)

// These parse and format the texts that databases have in common. They run for each cell, so most allocate nothing.

func parseInteger(text string) change.Value {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return change.ParseDecimal(text)
	}
	return change.LongValue(n)
}

func formatInteger(b []byte, v change.Value) []byte { return strconv.AppendInt(b, v.N, 10) }

func parseString(text string) change.Value { return change.StringValue(text) }

func formatString(b []byte, v change.Value) []byte { return append(b, v.S...) }

// parseHex reads bytes as hex digits, after a prefix.
func parseHex(prefix string) func(string) change.Value {
	return func(text string) change.Value {
		b, err := hex.DecodeString(strings.TrimPrefix(text, prefix))
		if err != nil {
			return unavailable
		}
		return change.Value{Kind: change.Binary, S: string(b)}
	}
}

func formatHex(prefix string) func([]byte, change.Value) []byte {
	return func(b []byte, v change.Value) []byte { return hex.AppendEncode(append(b, prefix...), []byte(v.S)) }
}

func parseFloat(bits int) func(string) change.Value {
	return func(text string) change.Value {
		f, err := strconv.ParseFloat(text, bits)
		switch {
		case err != nil:
			return unavailable
		case math.IsNaN(f):
			f = math.NaN()
		}
		return change.DoubleValue(f)
	}
}

// parseDecimal keeps the text's scale. NaN and the infinities, which a decimal can't hold, are Unavailable.
func parseDecimal(text string) change.Value {
	const safeDigits = 18
	v, sign, plain := change.Value{Kind: change.Decimal}, int64(1), len(text) > 0 && len(text) <= safeDigits
	for i := 0; plain && i < len(text); i++ {
		switch c := text[i]; {
		case c-'0' <= 9:
			v.N = v.N*10 + sign*int64(c-'0')
		case c == '-' && i == 0:
			sign = -1
		case c == '.':
			v.Scale = int32(len(text) - 1 - i)
		default:
			plain = false
		}
	}
	if !plain {
		v = change.ParseDecimal(text)
	}
	if v.Kind == change.Invalid {
		return unavailable
	}
	return v
}

// formatDecimal writes at least scale digits after the point, and beyond those no trailing zero. It drops no other digit.
func formatDecimal(scale int32) func([]byte, change.Value) []byte {
	return func(b []byte, v change.Value) []byte {
		var space [24]byte
		digits, sign := appendDigits(space[:0], &v)
		if sign < 0 {
			b = append(b, '-')
		}
		whole := max(len(digits)-int(v.Scale), 0)
		b = append(b, digits[:whole]...)
		if whole == 0 {
			b = append(b, '0')
		}
		point := len(b)
		b = appendZeros(append(b, '.'), int(v.Scale)-len(digits))
		b = bytes.TrimRight(append(b, digits[whole:]...), "0")
		b = appendZeros(b, int(scale)-(len(b)-point-1))
		return bytes.TrimSuffix(b, []byte("."))
	}
}

// appendDigits writes a number's digits into an empty buffer, without its point and its sign, which is -1, 0 or 1.
func appendDigits(space []byte, v *change.Value) (digits []byte, sign int) {
	digits = append(space, v.S...)
	if v.S == "" {
		digits = strconv.AppendInt(digits, v.N, 10)
	}
	switch digits[0] {
	case '-':
		return digits[1:], -1
	case '0':
		return digits, 0
	}
	return digits, 1
}

func appendZeros(b []byte, n int) []byte {
	for range n {
		b = append(b, '0')
	}
	return b
}

// parseTime reads 2026-03-29, 02:30:00.123456789 or both, with a space between. A timestamptz is in UTC, and may end in +00.
// PostgreSQL's infinities and years BC are read too. A day that no calendar has is Unavailable.
func parseTime(kind change.Kind) func(string) change.Value {
	return func(text string) change.Value {
		if strings.HasSuffix(text, "infinity") {
			return change.ParseTime(kind, text)
		}
		text, bc := strings.CutSuffix(text, " BC")
		text, fraction, _ := strings.Cut(strings.TrimSuffix(text, "+00"), ".")
		var parts [6]int
		at := 0
		if kind == change.Time {
			at = 3
		}
		for i := range len(text) {
			switch digit := text[i] - '0'; {
			case digit <= 9:
				parts[at] = parts[at]*10 + int(digit)
			case i == 0 || at == len(parts)-1:
				return unavailable
			default:
				at++
			}
		}
		nanos := 0
		for i := range 9 {
			nanos *= 10
			if i < len(fraction) {
				nanos += int(fraction[i] - '0')
			}
		}
		if bc {
			parts[0] = 1 - parts[0]
		}
		v := change.Civil{Year: parts[0], Month: parts[1], Day: parts[2], Hour: parts[3], Minute: parts[4], Second: parts[5], Nanos: nanos}.Value(kind)
		if v.Kind == change.Invalid {
			return unavailable
		}
		return v
	}
}

// formatTime writes what parseTime reads, with at least so many digits after the second's point, and then the suffix.
func formatTime(digits int, suffix string) func([]byte, change.Value) []byte {
	return func(b []byte, v change.Value) []byte {
		if v.IsInfinite() {
			return append(b, v.Text()...)
		}
		at := time.UnixMicro(v.N).UTC()
		if v.Kind == change.Date {
			at = time.Unix(v.N*86400, 0).UTC()
		}
		year, month, day := at.Date()
		hour, minute, second := at.Clock()
		if v.Kind == change.Time {
			hour = int(at.Unix() / 3600)
		} else {
			b = appendPadded(b, max(year, 1-year), 4)
			b = appendPadded(append(b, '-'), int(month), 2)
			b = appendPadded(append(b, '-'), day, 2)
		}
		if v.Kind == change.Timestamp || v.Kind == change.Timestamptz {
			b = append(b, ' ')
		}
		if v.Kind != change.Date {
			b = appendPadded(append(appendPadded(b, hour, 2), ':'), minute, 2)
			b = appendFraction(appendPadded(append(b, ':'), second, 2), at.Nanosecond()+int(v.Scale), digits)
		}
		b = append(b, suffix...)
		if year < 1 {
			b = append(b, " BC"...)
		}
		return b
	}
}

func appendFraction(b []byte, nanos, digits int) []byte {
	width := 9
	for width > digits && nanos%10 == 0 {
		nanos, width = nanos/10, width-1
	}
	if width == 0 {
		return b
	}
	return appendPadded(append(b, '.'), nanos, width)
}

func appendPadded(b []byte, n, width int) []byte {
	if width == 2 && n < 100 {
		return append(b, byte('0'+n/10), byte('0'+n%10))
	}
	for limit := 10; width > 1; limit, width = limit*10, width-1 {
		if n < limit {
			b = append(b, '0')
		}
	}
	return strconv.AppendInt(b, int64(n), 10)
}
