package datafile

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/sortorder"
)

// OrderDigest is equal for equal orders, whatever their columns are called, and "" for none.
func OrderDigest(order sortorder.Order) string {
	if len(order.Columns) == 0 {
		return ""
	}
	var text []byte
	for _, column := range order.Columns {
		text = fmt.Appendln(text, column.Field.ID, column.Descending, column.NullsLast)
	}
	return delta.Digest(text)
}

// Sorted yields rows in an order, if that has columns. It ends with a rewrite.Mismatch if the sort has lost or altered one.
func Sorted(ctx context.Context, order sortorder.Order, rows rewrite.Rows) rewrite.Rows {
	if len(order.Columns) == 0 {
		return rows
	}
	return func(visit func(arrow.RecordBatch) error) error {
		var before, after rowsum.Sum
		err := order.Sort(ctx, rows.Observe(before.Add), sortorder.Limits{}, func(batch arrow.RecordBatch, _ []int64) error {
			after.Add(batch)
			return visit(batch)
		})
		if err == nil && !after.SameRows(before) {
			return rewrite.Mismatch("the sorted rows differ from the source's")
		}
		return err
	}
}

var errClosed = errors.New("the rows are no longer being read")

// Splitter hands one reading of some rows out to several files. The zero value has none. It is not safe for concurrent use.
type Splitter struct {
	next func() (arrow.RecordBatch, error, bool)
	stop func()
	// held is what remains of the last batch, and left is how many rows are still to be taken.
	held arrow.RecordBatch
	left int64
}

// Start goes on to other rows, of which there must be count.
func (s *Splitter) Start(rows rewrite.Rows, count int64) {
	s.Close()
	s.held, s.left = nil, count
	s.next, s.stop = iter.Pull2(func(yield func(arrow.RecordBatch, error) bool) {
		err := rows(func(batch arrow.RecordBatch) error {
			if !yield(batch, nil) {
				return errClosed
			}
			return nil
		})
		if err != nil && !errors.Is(err, errClosed) {
			yield(nil, err)
		}
	})
}

// Take yields the next rows, and can be called only once. The last ones end with any error that their reading ends with.
func (s *Splitter) Take(count int64) rewrite.Rows {
	return func(visit func(arrow.RecordBatch) error) error {
		for count > 0 {
			if err := s.fill(); err != nil {
				return err
			}
			if s.held == nil {
				return rewrite.Mismatch(fmt.Sprintf("the source gave %d rows fewer than the table's metadata promises", s.left))
			}
			n := min(count, s.held.NumRows())
			batch := s.held.NewSlice(0, n)
			s.held, s.left, count = s.held.NewSlice(n, s.held.NumRows()), s.left-n, count-n
			if err := visit(batch); err != nil {
				return err
			}
		}
		if s.left > 0 {
			return nil
		}
		if err := s.fill(); err != nil || s.held == nil {
			return err
		}
		return rewrite.Mismatch("the source gave more rows than the table's metadata promises")
	}
}

// fill leaves held nil at the end of the rows.
func (s *Splitter) fill() (err error) {
	for more := true; more && err == nil && (s.held == nil || s.held.NumRows() == 0); {
		s.held, err, more = s.next()
	}
	return err
}

// Close ends the reading.
func (s *Splitter) Close() {
	if s.stop != nil {
		s.stop()
	}
}
