package tracka

import (
	"strings"

	"lakegate/bridge/change"
)

// adapt turns a batch's values into those that PostgreSQL can hold.
func adapt(schema *change.Schema, events []change.Event, counts *change.Counts) {
	columns, key := schema.Columns, schema.KeyColumns()
	for i := range events {
		e := &events[i]
		altered := false
		for j := range e.Values {
			if adaptValue(&columns[j].Type, &e.Values[j]) {
				altered = true
				counts.Rounded++
			}
		}
		if altered && e.Key != "" {
			e.Key = change.KeyOf(e.Values, key)
		}
		if e.Kept != nil {
			e.AlterRows(func(row []change.Value) []change.Value {
				for j := range row {
					adaptValue(&columns[j].Type, &row[j])
				}
				return row
			})
		}
	}
}

// adaptValue reports whether it had to alter the value.
func adaptValue(t *change.Type, v *change.Value) (altered bool) {
	switch v.Kind {
	case change.String:
		altered = strings.IndexByte(v.S, 0) >= 0
		if altered {
			v.S = withoutNUL(v.S)
		}
	case change.Decimal:
		if !t.Unbounded && v.Scale > t.Scale {
			*v, altered = t.Round(*v)
		}
	case change.Time, change.Timestamp, change.Timestamptz:
		altered, v.Scale = v.Scale != 0, 0
	case change.List:
		for i := range *v.Items {
			altered = adaptValue(t, &(*v.Items)[i]) || altered
		}
	}
	return altered
}

func withoutNUL(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }

// refit brings a parked or moving row to the columns that the table has now.
func refit(schema *change.Schema, row []change.Value) {
	for i := range row {
		if i >= len(schema.Columns) || schema.Columns[i].Blank {
			row[i] = change.Value{}
		} else {
			row[i] = schema.Columns[i].Type.Refit(row[i])
		}
	}
}
