package rowsum

import "github.com/apache/arrow-go/v18/arrow"

// sampleRows decide whether a column is worth a dictionary.
const sampleRows = 512

// MostlyDistinct reports whether a column's first values repeat so seldom that a dictionary would only add bytes.
func MostlyDistinct(column arrow.Array) bool {
	if column.Len() < sampleRows/8 || arrow.IsNested(column.DataType().ID()) {
		return false
	}
	encode, seen, values := ColumnEncoder(column), map[string]bool{}, 0
	var value []byte
	for i := range min(column.Len(), sampleRows) {
		if column.IsValid(i) {
			value = encode(value[:0], i)
			seen[string(value[:min(len(value), 256)])] = true
			values++
		}
	}
	return len(seen)*10 > values*9
}
