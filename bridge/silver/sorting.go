package silver

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/sortorder"
	"lakegate/internal/settings"
)

// sortByProperty holds the sort_by that a table's order came from, so that the order goes when the config loses it.
// An order from a flag or from another engine has none, and stays.
const sortByProperty = "lakegate.sort-by"

// Sorting says which order a table is to have. The zero value leaves it the one that it has.
type Sorting struct {
	// By names the columns. If it is empty but not nil, the table is to be unsorted.
	By []string
	// Configured is set if By is the config's sort_by, even if that is unset.
	Configured bool
}

// Check stops a table that has no column of one of the names, or can't be sorted by it. Until a table has had a row,
// its columns may be unknown.
func (s Sorting) Check(table string, schema *change.Schema) error {
	const remedy = "\nNothing was lost. Correct the table's sort_by (for ingest: --sort-by)"
	var names []string
	for _, c := range schema.Columns {
		names = append(names, c.Name)
	}
	for _, name := range s.By {
		switch at := findColumn(schema.Columns, name); {
		case at < 0 && (len(schema.Fields) > 0 || len(schema.Columns) > len(schema.Key)):
			return change.Stopf("sort_by names %s, and %s has no such column; the nearest is %s."+remedy, name, table, settings.Nearest(name, names))
		case at >= 0 && schema.Columns[at].Type.List:
			return change.Stopf("sort_by names %s, which is a list in %s, and has no order."+remedy, name, table)
		}
	}
	return nil
}

// findColumn looks for a column's present name, and then for those that it had before a rename.
func findColumn(columns []change.Column, name string) int {
	if at := slices.IndexFunc(columns, func(c change.Column) bool { return strings.EqualFold(c.Name, name) }); at >= 0 {
		return at
	}
	return slices.IndexFunc(columns, func(c change.Column) bool { return strings.EqualFold(c.Field, name) || strings.EqualFold(c.ID(), name) })
}

// Apply gives a table its order, without the columns that it doesn't have yet or has emptied, and then checks its layout.
// The table's maintenance sorts the files. If there is nothing to change, it does no I/O.
func (s Sorting) Apply(ctx context.Context, table *commit.Table, columns []change.Column) error {
	table.Sortable = true
	view := table.View()
	has, marked := sortorder.Of(view.State.Metadata, view.Schema), view.Properties[sortByProperty]
	fields := columnar.Stored(view, columns)
	wanted, mark := slices.Clone(has.Columns), marked
	replace := s.By != nil || s.Configured && marked != ""
	if replace {
		wanted, mark = nil, ""
		if s.Configured {
			mark = strings.Join(s.By, ",")
		}
	}
	for _, name := range s.By {
		if at := findColumn(columns, name); at >= 0 && sortorder.Sortable(fields[at].Type) {
			wanted = append(wanted, sortorder.Column{Field: fields[at]})
		}
	}
	wanted = slices.DeleteFunc(wanted, func(c sortorder.Column) bool {
		at := slices.IndexFunc(fields, func(field iceberg.NestedField) bool { return field.ID == c.Field.ID })
		return at >= 0 && columns[at].Blank
	})
	if replace || len(wanted) < len(has.Columns) {
		if err := table.SetOrder(ctx, wanted, iceberg.Properties{sortByProperty: mark}); err != nil {
			return err
		}
	}
	switch now := table.View().State.Metadata.DefaultSortOrder(); {
	case now == view.State.Metadata.DefaultSortOrder() || len(view.Files) == 0:
	case mark != "" && mark == marked:
		slog.Warn("the table's sort order has been set back to its sort_by, without any column that is dropped", "table", view.Name.String(), "sort_by", mark)
	default:
		slog.Info("the table has a new sort order, and its files will follow in the background", "table", view.Name.String(), "columns", len(wanted))
	}
	return table.CheckLayout()
}
