package queries

import (
	"bytes"
	"slices"
	"strings"

	"lakegate/gateway/bases"
	"lakegate/gateway/spool"
	"lakegate/gateway/sqltext"
	"lakegate/gateway/trino"
)

const (
	// Up to smallRows, a result always keeps Trino's order.
	smallRows = 1000
	// A jump costs a difference about four bytes. One in bytesPerJump bytes of the base makes that 0.2%.
	bytesPerJump = 2000
	leastJumps   = 16
	// A step of up to nearRows passes over rows that are gone. It costs the same in any order, so it is no jump.
	nearRows = 64
)

// A reorderer keeps Trino's order while that is cheap to describe. After too many jumps about the base, it holds
// back the rows that the base has, and emits them in the base's order. It moves a row only among those that the
// query leaves in any order: all of them, or those that tie in its ORDER BY.
type reorderer struct {
	held heldRows
	// jumps is how many more are afforded, and next is the position that would continue the last run.
	jumps int64
	next  int

	// sortedBy lists the columns of the ORDER BY, and key holds their values in the rows that are held.
	sortedBy     []int
	key, nextKey []byte
	scanner      trino.Scanner
}

// newReorderer returns nil if no row may move.
func newReorderer(base *bases.Base, sql string, columns []trino.Column, spill *spool.Folder) *reorderer {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	sortedBy, ok := sqltext.OrderColumns(sql, names)
	// In the hour that autumn repeats, two instants read the same.
	ambiguous := func(column int) bool { return strings.Contains(strings.ToLower(columns[column].TypeName), "time zone") }
	if !ok || base.Rows() <= smallRows || slices.ContainsFunc(sortedBy, ambiguous) {
		return nil
	}
	return &reorderer{
		held: heldRows{base: base, spill: spill, limit: heldBytes}, sortedBy: sortedBy,
		jumps: max(leastJumps, base.PageBytes()/bytesPerJump),
	}
}

func (r *reorderer) add(next row, emit func(row) error) error {
	if r.jumps > 0 {
		r.follow(next.position)
		return emit(next)
	}
	ties, err := r.ties(next.text)
	if err == nil && !ties {
		err = r.flush(emit)
	}
	if err != nil {
		return err
	}
	if next.position == bases.NoRow {
		return emit(next)
	}
	return r.held.add(next, emit)
}

func (r *reorderer) follow(position int) {
	if position == bases.NoRow {
		return
	}
	if step := position - r.next; step < 0 || step > nearRows {
		r.jumps--
	}
	r.next = position + 1
}

// ties reports whether a row sorts the same as the one before it.
func (r *reorderer) ties(text []byte) (bool, error) {
	if len(r.sortedBy) == 0 {
		return true, nil
	}
	r.key, r.nextKey = r.nextKey, r.key[:0]
	r.scanner.Reset(text)
	column := 0
	err := r.scanner.Array(func(s *trino.Scanner) error {
		first := s.Peek() // it tells null from 'null'
		value, err := s.Text()
		if slices.Contains(r.sortedBy, column) {
			r.nextKey = append(append(append(r.nextKey, first), value...), 0xff) // UTF-8 has no such byte
		}
		column++
		return err
	})
	return bytes.Equal(r.key, r.nextKey), err
}

func (r *reorderer) flush(emit func(row) error) error { return r.held.flush(emit) }
