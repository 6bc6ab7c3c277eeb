package dump

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/pebblelog"
)

// Table prints a table's live rows, ordered by the given columns. It sorts them in a temporary folder, so that
// memory doesn't grow with the table. Known says more about some columns' types than Iceberg can.
func (w *Writer) Table(ctx context.Context, view *snapshot.View, known []change.Column, orderBy []string) (err error) {
	dir, err := os.MkdirTemp("", "lakegate-dump-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	sorter, err := pebble.Open(dir, &pebble.Options{DisableWAL: true, MemTableSize: 64 << 20, Logger: pebblelog.Logger{}})
	if err != nil {
		return fmt.Errorf("sorting in %s: %w", dir, err)
	}
	defer func() { err = errors.Join(err, sorter.Close()) }()
	if err := w.gather(ctx, sorter, view, columnsOf(view, known), orderBy); err != nil {
		return err
	}
	it, err := sorter.NewIter(nil)
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = errors.Join(w.print(it.Value()), ctx.Err())
	}
	return errors.Join(err, it.Close())
}

func columnsOf(view *snapshot.View, known []change.Column) []change.Column {
	var columns []change.Column
	for _, field := range view.Schema.Fields() {
		c := change.Column{Name: field.Name, Type: columnar.TypeOf(field.Type)}
		c.Type.Unbounded = slices.ContainsFunc(known, func(k change.Column) bool { return k.Name == c.Name && k.Type.Unbounded })
		columns = append(columns, c)
	}
	return columns
}

func (w *Writer) gather(ctx context.Context, sorter *pebble.DB, view *snapshot.View, columns []change.Column, orderBy []string) error {
	var order []int
	for _, name := range orderBy {
		if i := slices.IndexFunc(columns, func(c change.Column) bool { return c.Name == name }); i >= 0 {
			order = append(order, i)
		}
	}
	var key []byte
	var count uint64
	for _, file := range view.Files {
		for row, err := range columnar.Read(ctx, view, file, snapshot.Selection{}) {
			if err != nil {
				return err
			}
			key, count = key[:0], count+1
			for _, i := range order {
				key = change.AppendOrdered(key, row.Values[i])
			}
			// The count keeps rows with equal keys apart, so that a duplicate shows.
			if err := sorter.Set(binary.BigEndian.AppendUint64(key, count), w.line(columns, row.Values), pebble.NoSync); err != nil {
				return err
			}
		}
	}
	return nil
}
