package layout

import (
	"fmt"
	"slices"

	"lakegate/exporters/delta"
)

// Predecessor returns the index of the earlier column that holds the values of one of the layout's, or -1.
//
// In a table that is laid out anew, that is the one with its source field, or else a dropped one with its name and another type.
// A column that comes back with the same type has been excluded, and must not get its values back.
func (l *Layout) Predecessor(earlier []delta.Field, column delta.Field) int {
	if !l.Resend {
		return slices.IndexFunc(earlier, func(old delta.Field) bool { return old.PhysicalName() == column.PhysicalName() })
	}
	if at := slices.IndexFunc(earlier, sameSource(column)); at >= 0 {
		return at
	}
	return slices.IndexFunc(earlier, func(old delta.Field) bool {
		retyped := !SameType(old, column) && !slices.ContainsFunc(l.Fields, sameSource(old))
		return old.Name == column.Name && (retyped || old.Metadata[fieldIDKey] == nil)
	})
}

// sameSource compares the ids as text, since one from the log is a float.
func sameSource(a delta.Field) func(delta.Field) bool {
	return func(b delta.Field) bool {
		return fmt.Sprint(a.Metadata[fieldIDKey]) == fmt.Sprint(b.Metadata[fieldIDKey])
	}
}

// ForgetSource is for columns that show another table. Predecessor then goes by their names alone.
func ForgetSource(columns []delta.Field) {
	for _, column := range columns {
		delete(column.Metadata, fieldIDKey)
	}
}
