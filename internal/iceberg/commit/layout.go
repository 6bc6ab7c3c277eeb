package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/iceberg/sortorder"
	"lakegate/internal/sqlquote"
)

// ErrLayout means that someone has given one of lakegate's tables partitions or an order that its writer doesn't keep.
var ErrLayout = errors.New("lakegate can't keep that")

// CheckLayout returns ErrLayout, with the statement that undoes it, if new files would ignore the table's partitions or order.
// Commit makes this check before it adds a data file.
func (t *Table) CheckLayout() error { return t.checkLayout(t.View()) }

func (t *Table) checkLayout(view *snapshot.View) error {
	if t.anyOwner {
		return nil
	}
	refuse := func(what, property, advice string) error {
		return fmt.Errorf("%s has been given %s, and %w.\nNothing was lost. Run this in Trino, and start lakegate again: ALTER TABLE %s SET PROPERTIES %s = ARRAY[]\n%s",
			view.Name, what, ErrLayout, sqlquote.Name(view.Name.Namespace, view.Name.Table), property, advice)
	}
	metadata := view.State.Metadata
	switch spec := metadata.PartitionSpec(); {
	case !spec.IsUnpartitioned():
		return refuse("a partition spec", "partitioning", "To let queries skip files of silver and history, set the table's sort_by")
	case metadata.DefaultSortOrder() == table.UnsortedSortOrderID:
	case !t.Sortable:
		return refuse("a sort order", "sorted_by", "Only silver and history can be sorted")
	case sortorder.Of(metadata, view.Schema).ID != metadata.DefaultSortOrder():
		return refuse("a sort order with a transform", "sorted_by", "Sort by whole columns instead")
	}
	return nil
}

// sameLayout reports whether two versions of a table have the same partitions and order.
func sameLayout(a, b table.Metadata) bool {
	return a.DefaultPartitionSpec() == b.DefaultPartitionSpec() && a.DefaultSortOrder() == b.DefaultSortOrder()
}

// SetOrder gives the table a sort order, which may have no columns, and properties, of which an empty one is removed.
// If it has them already, that costs no I/O.
func (t *Table) SetOrder(ctx context.Context, columns []sortorder.Column, properties iceberg.Properties) error {
	var invalid error
	err := t.Amend(ctx, func(metadata table.Metadata, _ int64) (updates []table.Update) {
		if updates, invalid = orderUpdates(metadata, columns); invalid != nil {
			return nil
		}
		for key, value := range properties {
			switch {
			case metadata.Properties()[key] == value:
			case value == "":
				updates = append(updates, table.NewRemovePropertiesUpdate([]string{key}))
			default:
				updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{key: value}))
			}
		}
		return updates
	})
	return cmp.Or(invalid, err)
}

// orderUpdates gives an order the id that it has had before, if there is one.
func orderUpdates(metadata table.Metadata, columns []sortorder.Column) ([]table.Update, error) {
	var fields []table.SortField
	for _, c := range columns {
		fields = append(fields, c.SortField())
	}
	id := table.UnsortedSortOrderID
	for _, known := range append([]table.SortOrder{metadata.SortOrder()}, metadata.SortOrders()...) {
		same := known.Len() == len(fields)
		for i, field := range known.Fields() {
			same = same && field.Equals(fields[i])
		}
		switch {
		case same && known.OrderID() == metadata.DefaultSortOrder():
			return nil, nil
		case same:
			return []table.Update{table.NewSetDefaultSortOrderUpdate(known.OrderID())}, nil
		case len(fields) > 0:
			id = max(id, known.OrderID()+1)
		}
	}
	order, err := table.NewSortOrder(id, fields)
	return []table.Update{table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(-1)}, err
}

// carryOrder keeps the table's order valid under a new schema. A column that has gone gives its place to one of the same
// name, as after a change of type, or else leaves the order.
func carryOrder(base *snapshot.View, schema *iceberg.Schema) ([]table.Update, error) {
	metadata := base.State.Metadata
	if stored := metadata.SortOrder(); stored.CheckCompatibility(schema) == nil {
		return nil, nil
	}
	var columns []sortorder.Column
	for _, c := range sortorder.Of(metadata, base.Schema).Columns {
		field, found := schema.FindFieldByID(c.Field.ID)
		if !found {
			field, found = schema.FindFieldByName(c.Field.Name)
		}
		taken := slices.ContainsFunc(columns, func(other sortorder.Column) bool { return other.Field.ID == field.ID })
		if found && !taken && sortorder.Sortable(field.Type) {
			c.Field = field
			columns = append(columns, c)
		}
	}
	return orderUpdates(metadata, columns)
}

// runInfix stands in a sorted file's name before the name of its run.
const runInfix = "-run-"

// InRun marks the files as the parts of one sorted run. The rows must come in the order.
func (w *Writer) InRun(order sortorder.Order, run string) *Writer {
	w.order, w.suffix = order, runInfix+run
	return w
}

// RunOf names the run that a file is part of, if a Writer has written it in the given order. The files of one run don't overlap.
func RunOf(file *snapshot.File, order sortorder.Order) (run string, sorted bool) {
	_, run, sorted = strings.Cut(strings.TrimSuffix(path.Base(file.Path), ".parquet"), runInfix)
	return run, sorted && orZero(file.Data.SortOrderID()) == order.ID
}
