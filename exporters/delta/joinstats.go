package delta

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// fileStats are an add action's statistics, by the name of a top-level column.
type fileStats struct {
	NumRecords  int64                      `json:"numRecords"`
	TightBounds bool                       `json:"tightBounds"`
	MinValues   map[string]json.RawMessage `json:"minValues"`
	MaxValues   map[string]json.RawMessage `json:"maxValues"`
	NullCount   map[string]json.RawMessage `json:"nullCount"`
}

// NumRecords is how many rows a file has by its statistics, deleted ones included, or 0 if they don't say.
func NumRecords(stats string) int64 {
	var counted struct{ NumRecords int64 }
	if json.Unmarshal([]byte(stats), &counted) != nil {
		return 0
	}
	return counted.NumRecords
}

// Rows is how many the table shows, by its files' statistics.
func (t *Table) Rows() (rows int64) {
	for _, add := range t.Files {
		rows += NumRecords(add.Stats)
		if add.Vector != nil {
			rows -= add.Vector.Cardinality
		}
	}
	return rows
}

// JoinStats gives the statistics of a file that has the rows of several. What one of them leaves out is left out.
func JoinStats(schema *arrow.Schema, files []*Add) (string, error) {
	parts := make([]fileStats, len(files))
	joined := fileStats{MinValues: map[string]json.RawMessage{}, MaxValues: map[string]json.RawMessage{}, NullCount: map[string]json.RawMessage{}}
	for i, add := range files {
		if err := json.Unmarshal([]byte(add.Stats), &parts[i]); err != nil {
			return "", err
		}
		joined.NumRecords += parts[i].NumRecords
	}
	for _, field := range schema.Fields() {
		joined.joinColumn(field, parts)
	}
	text, err := json.Marshal(joined)
	return string(text), err
}

func (s *fileStats) joinColumn(field arrow.Field, parts []fileStats) {
	var total int64
	var bounds []parsedBound
	bounded := true
	for _, part := range parts {
		var nulls int64
		if json.Unmarshal(part.NullCount[field.Name], &nulls) != nil {
			return
		}
		total += nulls
		if nulls < part.NumRecords {
			low, hasLow := parseBound(field.Type, part.MinValues[field.Name])
			high, hasHigh := parseBound(field.Type, part.MaxValues[field.Name])
			bounds, bounded = append(bounds, low, high), bounded && hasLow && hasHigh
		}
	}
	s.NullCount[field.Name] = big.NewInt(total).Append(nil, 10)
	if bounded && len(bounds) > 0 {
		s.MinValues[field.Name], s.MaxValues[field.Name] = slices.MinFunc(bounds, compareBounds).raw, slices.MaxFunc(bounds, compareBounds).raw
	}
}

// parsedBound orders by number, and then by text, which also puts -0 before 0.
type parsedBound struct {
	raw    json.RawMessage
	number *big.Rat
	text   string
}

func compareBounds(a, b parsedBound) int {
	return cmp.Or(a.number.Cmp(b.number), strings.Compare(a.text, b.text))
}

func parseBound(typ arrow.DataType, raw json.RawMessage) (parsedBound, bool) {
	b := parsedBound{raw, new(big.Rat), string(raw)}
	if _, isNumber := b.number.SetString(b.text); isNumber {
		return b, true
	}
	b.number = new(big.Rat)
	if !strings.HasPrefix(b.text, `"`) || json.Unmarshal(raw, &b.text) != nil {
		return b, false
	}
	if timestamp, ok := typ.(*arrow.TimestampType); ok && timestamp.TimeZone != "" {
		// Another writer that computes the statistics anew spells them in its own zone.
		at, err := time.Parse(time.RFC3339, b.text)
		b.number.SetInt64(at.UnixMicro())
		return b, err == nil
	}
	return b, slices.Contains([]arrow.Type{arrow.STRING, arrow.DATE32, arrow.TIMESTAMP}, typ.ID())
}
