package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/compare"
	"lakegate/internal/iceberg/snapshot"
	"lakegate/internal/rowdiff"
)

// The indexes of the sides in a rowdiff.Compare.
const (
	trackASide = iota
	silverSide
)

// hasher hashes rows that are in bronze's columns, so that a row has the same hashes in both stores.
type hasher struct {
	columns []change.Column
	key     []int
	// values are those of the last row, normalized.
	values []change.Value
}

func newHasher(schema *change.Schema) *hasher {
	return &hasher{schema.Columns, schema.KeyColumns(), make([]change.Value, len(schema.Columns))}
}

func (h *hasher) hashKey(values []change.Value) uint64 {
	for _, i := range h.key {
		h.values[i] = compare.Normalize(h.columns[i].Type, values[i])
	}
	return xxhash.Sum64String(change.KeyOf(h.values, h.key))
}

// hashRow gives a null the cell 0, and no other value.
func (h *hasher) hashRow(values []change.Value, row *rowdiff.Row) {
	row.Key = h.hashKey(values)
	row.Hash = row.Key
	for i, v := range values {
		row.Cells[i] = 0
		if v.Kind != change.Null {
			h.values[i] = compare.Normalize(h.columns[i].Type, v)
			row.Cells[i] = xxhash.Sum64String(change.KeyOf(h.values, []int{i})) | 1
		}
		row.Hash = (row.Hash ^ row.Cells[i]) * 0x9e3779b97f4a7c15
		row.Hash ^= row.Hash >> 32
	}
}

// keyText is the key of the last row.
func (h *hasher) keyText() string {
	columns, key := make([]change.Column, len(h.key)), make([]change.Value, len(h.key))
	for n, i := range h.key {
		columns[n], key[n] = h.columns[i], h.values[i]
	}
	return compare.KeyText(columns, key)
}

// readers visit each side's live rows in the set's range, except the keys in flight.
func (s sides) readers(inFlight *keySet) (readers [2]rowdiff.Side, err error) {
	// Silver may not have a column's rename or drop yet, so its columns are matched by ID, and blank ones aren't read.
	var stored []change.Column
	for i, field := range columnar.Stored(s.silver, s.log.Schema.Columns) {
		if c := s.log.Schema.Columns[i]; field.Name != "" {
			stored = append(stored, change.Column{Name: field.Name, Label: c.ID(), Type: columnar.TypeOf(field.Type), Blank: c.Blank})
		}
	}
	readSilver := func(ctx context.Context, visit func([]change.Value)) error {
		for _, file := range s.silver.Files {
			for row, err := range columnar.Read(ctx, s.silver, file, snapshot.Selection{Columns: columnar.Names(stored)}) {
				if err != nil {
					return err
				}
				visit(row.Values)
			}
		}
		return nil
	}
	readers[trackASide], err = newReader(s.log.Schema, s.trackA.Schema.Columns, s.trackA.Live, inFlight)
	if err == nil {
		readers[silverSide], err = newReader(s.log.Schema, stored, readSilver, inFlight)
	}
	return readers, err
}

// newReader maps a side's columns to bronze's. A column that the side lacks is null: only an event in flight can have a value for it.
func newReader(schema *change.Schema, columns []change.Column, read func(context.Context, func([]change.Value)) error, inFlight *keySet) (rowdiff.Side, error) {
	indexes := make([]int, len(columns))
	for i, c := range columns {
		indexes[i] = schema.Find(c.ID())
		if indexes[i] < 0 || c.Blank && !schema.Columns[indexes[i]].Blank {
			return nil, fmt.Errorf("%w: bronze lacks the column %s", errNotYet, c.Name)
		}
		if want := schema.Columns[indexes[i]].Type; !c.Type.WidensTo(want) && !want.WidensTo(c.Type) && !(c.Type.Unbounded && want.Unbounded) {
			return nil, fmt.Errorf("%w: the column %s is %s in one layer and %s in another", errNotYet, c.Name, c.Type, want)
		}
	}
	for _, i := range schema.KeyColumns() {
		if !slices.Contains(indexes, i) {
			return nil, fmt.Errorf("%w: one of them lacks the key column %s", errNotYet, schema.Columns[i].Name)
		}
	}
	return func(ctx context.Context, visit func(*rowdiff.Row)) error {
		h, arranged := newHasher(schema), make([]change.Value, len(schema.Columns))
		row := &rowdiff.Row{Cells: make([]uint64, len(schema.Columns)), Name: h.keyText}
		return read(ctx, func(values []change.Value) {
			for i, v := range values {
				if !schema.Columns[indexes[i]].Blank {
					arranged[indexes[i]] = v
				}
			}
			h.hashRow(arranged, row)
			if inFlight.compared(row.Key) {
				visit(row)
			}
		})
	}, nil
}
