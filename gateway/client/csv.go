package client

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"unicode"
	"unicode/utf8"

	"lakegate/gateway/encode"
	"lakegate/gateway/pages"
	"lakegate/gateway/trino"
)

var plainNumber = regexp.MustCompile(`^[+-]?\d+(\.\d+)?$`)

// A csvConverter makes the gateway's CSV of JSON pages, since only those have differences.
type csvConverter struct {
	next    func(*pages.Report, []byte) error
	encoder encode.Encoder
}

func (c *csvConverter) add(report *pages.Report, page []byte) (err error) {
	if c.encoder == nil {
		columns := make([]trino.Column, len(report.Columns))
		for i, column := range report.Columns {
			columns[i].Name = column.Name
		}
		if c.encoder, err = encode.New(encode.CSV, columns); err != nil {
			return err
		}
	}
	if err := encode.EachRow(page, c.encoder.Append); err != nil {
		return err
	}
	text, err := c.encoder.Seal()
	if err != nil {
		return err
	}
	return c.next(report, text)
}

// A csvSanitizer copies the gateway's exact CSV, changing only what a spreadsheet would run or a reader would drop.
type csvSanitizer struct {
	out *bufio.Writer
	// terminal escapes control characters too.
	terminal bool
	notes    notes
	// numeric is nil until the header has been copied.
	numeric []bool
}

// add leaves a failed write to show when out is flushed.
func (g *csvSanitizer) add(report *pages.Report, page []byte) error {
	for column := 0; len(page) > 0; {
		field := page[:fieldLength(page)]
		page = page[len(field):]
		if column >= len(report.Columns) || len(page) == 0 {
			return errors.New("a page is not CSV of the result's columns")
		}
		g.field(field, g.numeric != nil && g.numeric[column], len(report.Columns) == 1)
		if page[0] == ',' {
			_ = g.out.WriteByte(',')
			page, column = page[1:], column+1
			continue
		}
		_, _ = g.out.WriteString("\r\n")
		page, column = bytes.TrimPrefix(page[1:], []byte("\n")), 0
		for _, c := range report.Columns[len(g.numeric):] {
			g.numeric = append(g.numeric, numeric.MatchString(c.Type))
		}
	}
	return nil
}

func fieldLength(page []byte) int {
	quoted := false
	for i, c := range page {
		if c == '"' {
			quoted = !quoted
		} else if !quoted && (c == ',' || c == '\r') {
			return i
		}
	}
	return len(page)
}

func (g *csvSanitizer) field(field []byte, isNumber, alone bool) {
	if len(field) == 0 && alone {
		g.notes.add(`a lone null is written as "", since readers drop a blank line; --raw keeps the blank line`)
		field = []byte(`""`)
	}
	if len(field) > 2 && field[0] == '"' && !isNumber && isFormula(field[1:len(field)-1]) {
		g.notes.add("text that a spreadsheet would run as a formula has a ' before it; --raw leaves that out")
		_, _ = g.out.WriteString(`"'`)
		field = field[1:]
	}
	if g.terminal {
		field = []byte(visible(string(field)))
	}
	_, _ = g.out.Write(field)
}

// isFormula cellFormats past blanks, which some spreadsheets trim, and counts the full-width signs that some take for ASCII's.
func isFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsGraphic(c) }))
	switch first {
	case '=', '+', '-', '@', '＝', '＋', '－', '＠':
		return !plainNumber.Match(text)
	}
	return false
}
