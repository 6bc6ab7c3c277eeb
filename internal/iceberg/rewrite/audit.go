package rewrite

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/internal/iceberg/rowsum"
)

// Mismatch is the error for rows that differ from those that they should be.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

// Order says whether a copy must keep the order of its source's rows.
type Order bool

// The values of Order.
const (
	SameOrder Order = true
	AnyOrder  Order = false
)

// Each passes each batch to write. A panic over a damaged batch becomes an error, so that it fails one rewrite and not the
// whole process.
func Each(source Rows, write func(arrow.RecordBatch) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("copying rows: %v", cause)
		}
	}()
	return source(write)
}

// Copy is Each, and returns the checksum that Audit needs.
func Copy(source Rows, write func(arrow.RecordBatch) error) (sum rowsum.Sum, err error) {
	err = Each(source.Observe(sum.Add), write)
	return sum, err
}

// Checksum is Copy for rows that someone else writes.
func Checksum(rows Rows) (rowsum.Sum, error) {
	return Copy(rows, func(arrow.RecordBatch) error { return nil })
}

// Audit reads a copy to its end, and returns a Mismatch unless it has the rows that want was made from.
func Audit(want rowsum.Sum, copied Rows, order Order) error {
	got, err := Checksum(copied)
	switch {
	case err != nil:
		return err
	case got.Rows != want.Rows:
		return Mismatch(fmt.Sprintf("its files hold %d live rows in place of %d", got.Rows, want.Rows))
	case !got.SameRows(want) || order == SameOrder && got != want:
		return Mismatch("the values in its files differ from those that they replace")
	}
	return nil
}
