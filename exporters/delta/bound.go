package delta

import (
	"encoding/json"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
)

// bound spells a value so that it still bounds the column, or returns nil if there is no safe spelling.
func bound(value any, prefix int, upper bool) any {
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
	case decimal:
		return json.Number(v.text())
	case arrow.Date32:
		return formatTime(v.ToTime(), time.DateOnly)
	case instant:
		return v.bound(upper)
	case string:
		return stringBound(v, prefix, upper)
	}
	return value
}

func (d decimal) text() string {
	digits, negative := strings.CutPrefix(d.BigInt().String(), "-")
	if scale := int(d.scale); scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

func (i instant) bound(upper bool) any {
	at := time.UnixMicro(i.micros).UTC()
	if upper {
		at = at.Add(time.Millisecond - time.Microsecond)
	}
	if i.zoned {
		return formatTime(at, "2006-01-02T15:04:05.000Z")
	}
	return formatTime(at, "2006-01-02T15:04:05.000")
}

func formatTime(at time.Time, layout string) any {
	if at.Year() < 1 || at.Year() > 9999 {
		return nil
	}
	return at.Format(layout)
}

// stringBound cuts a long value short. An upper bound then has its last character raised, to sort after the value.
func stringBound(value string, length int, upper bool) any {
	if !utf8.ValidString(value) {
		return nil
	}
	if utf8.RuneCountInString(value) <= length {
		return value
	}
	prefix := []rune(value[:min(len(value), length*utf8.UTFMax)])[:length]
	if !upper {
		return string(prefix)
	}
	for i := len(prefix) - 1; i >= 0; i-- {
		if utf8.ValidRune(prefix[i] + 1) {
			return string(append(prefix[:i], prefix[i]+1))
		}
	}
	return nil
}
