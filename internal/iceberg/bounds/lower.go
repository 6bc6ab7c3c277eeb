package bounds

import (
	"github.com/apache/iceberg-go"

	"lakegate/internal/iceberg/snapshot"
)

// ByLower orders files by their lower bound of a column. Those that have none come first.
func ByLower(column iceberg.NestedField) func(a, b *snapshot.File) int {
	lower := func(file *snapshot.File) any {
		bound, has := file.Data.LowerBoundValues()[column.ID]
		if !has {
			return nil
		}
		literal, err := iceberg.LiteralFromBytes(column.Type, bound)
		if err != nil {
			return nil
		}
		return ordered(literal)
	}
	return func(a, b *snapshot.File) int {
		x, y := lower(a), lower(b)
		if x == nil || y == nil {
			return compare(ordered(x != nil), ordered(y != nil))
		}
		return compare(x, y)
	}
}
