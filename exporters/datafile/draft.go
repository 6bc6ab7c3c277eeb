// Package datafile makes the Parquet files that leave the lake, and proves that each holds its source's rows.
package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"lakegate/exporters/delta"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/sortorder"
)

// Draft is a finished file that no reader may see before its Audit has passed.
type Draft struct {
	Content *io.SectionReader
	// Order is the table's. Its columns get statistics.
	Order sortorder.Order
	// Clustered has the paths of the copy's clustering columns, which get statistics too.
	Clustered [][]string
	// Observe, if set, is shown the file's rows by the audit.
	Observe func(arrow.RecordBatch)

	// want gives the checksum of the rows that the source says it must hold.
	want func() (rowsum.Sum, error)
}

// Audit reads every column of the file as a Delta reader would, with no help from Iceberg's metadata,
// and compares the rows with the source's. It returns the file's statistics.
func (d *Draft) Audit(ctx context.Context) (string, error) {
	want, err := d.want()
	if err != nil {
		return "", err
	}
	stats := delta.Stats{Clustered: d.Clustered}
	for _, column := range d.Order.Columns {
		stats.SortedBy = append(stats.SortedBy, column.Index)
	}
	written := rewrite.Rows(func(visit func(arrow.RecordBatch) error) error { return Read(ctx, d.Content, nil, visit) })
	if d.Observe != nil {
		written = written.Observe(d.Observe)
	}
	if err := rewrite.Audit(want, written.Observe(stats.Add), rewrite.SameOrder); err != nil {
		return "", err
	}
	return stats.JSON()
}

// Scratch is where a file is built.
type Scratch interface {
	io.ReaderAt
	io.WriterAt
}

// NewScratch returns a file that has no name, so that not even kill -9 leaves it behind.
func NewScratch() (*os.File, error) {
	file, err := os.CreateTemp("", "lakegate-export-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for a few data files", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
