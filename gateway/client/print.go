package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"lakegate/gateway/encode"
	"lakegate/gateway/pages"
)

// Outputs lists the forms in which Print writes a result.
var Outputs = []string{"table", "csv", "json", "parquet", "xlsx"}

// An Output says how to write a result.
type Output struct {
	// Format is one of Outputs.
	Format string
	// Raw writes CSV exactly as the gateway sends it.
	Raw bool
	// Terminal keeps the values' control characters from driving one.
	Terminal bool
}

// Printed is a whole result's report, with a note for each way in which values were changed to suit the format.
type Printed struct {
	*pages.Report
	Notes []string
}

// Print runs a statement and writes its result to w, a page at a time.
func (c *Client) Print(ctx context.Context, w io.Writer, submission pages.Submission, output Output) (Printed, error) {
	out, changed := bufio.NewWriter(w), notes{}
	var onPage func(*pages.Report, []byte) error
	finish := func() error { return nil }
	submission.Format = encode.JSON
	switch output.Format {
	case "table":
		onPage = (&table{out: out}).add
	case "json":
		onPage = func(r *pages.Report, page []byte) error { return printObjects(out, r.Columns, page, output.Terminal) }
	case "csv":
		submission.Format, onPage = encode.CSV, (&csvSanitizer{out: out, terminal: output.Terminal, notes: changed}).add
		if output.Raw {
			onPage = func(_ *pages.Report, page []byte) error {
				_, err := out.Write(page)
				return err
			}
		}
		if c.cache != "" {
			submission.Format, onPage = encode.JSON, (&csvConverter{next: onPage}).add
		}
	case "parquet":
		merger := encode.NewParquetMerger(out)
		submission.Format, finish = encode.Parquet, merger.Close
		onPage = func(_ *pages.Report, page []byte) error { return merger.Add(ctx, page) }
	case "xlsx":
		book, err := newWorkbook(out, changed)
		if err != nil {
			return Printed{}, err
		}
		defer book.file.Close()
		onPage, finish = book.add, book.finish
	default:
		return Printed{}, fmt.Errorf("unknown format %q", output.Format)
	}
	report, err := c.Query(ctx, submission, func(r *pages.Report, page []byte) error {
		if err := onPage(r, page); err != nil {
			return err
		}
		return out.Flush()
	})
	if err == nil {
		err = finish()
	}
	if err == nil {
		err = out.Flush()
	}
	return Printed{report, changed.lines()}, err
}

func parseRows(page []byte, width int) (rows [][]json.RawMessage, err error) {
	if err := json.Unmarshal(page, &rows); err != nil {
		return nil, fmt.Errorf("reading a page: %w", err)
	}
	for _, row := range rows {
		if len(row) != width {
			return nil, fmt.Errorf("a row has %d values for %d columns", len(row), width)
		}
	}
	return rows, nil
}

// unescapedControl matches the control characters that JSON lets stand as they are. In UTF-8, each ends in its own number.
var unescapedControl = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// printObjects writes one JSON object a line. A failed write shows when out is flushed.
func printObjects(out *bufio.Writer, columns []pages.Column, page []byte, terminal bool) error {
	rows, err := parseRows(page, len(columns))
	if err != nil {
		return err
	}
	keys := make([][]byte, len(columns))
	for i, column := range columns {
		if keys[i], err = json.Marshal(column.Field); err != nil {
			return err
		}
	}
	var line []byte
	for _, row := range rows {
		line = line[:0]
		for i, value := range row {
			line = append(append(append(append(line, ','), keys[i]...), ':'), value...)
		}
		line[0] = '{'
		line = append(line, '}', '\n')
		if terminal {
			line = unescapedControl.ReplaceAllFunc(line, func(c []byte) []byte { return fmt.Appendf(nil, `\u%04x`, c[len(c)-1]) })
		}
		_, _ = out.Write(line)
	}
	return nil
}
