package encode

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"

	"lakegate/gateway/trino"
)

// jsonPages joins the rows as they came.
type jsonPages struct{ page []byte }

func (j *jsonPages) Append(row []byte) error {
	j.page = append(append(j.page, ','), row...)
	return nil
}

func (j *jsonPages) Seal() ([]byte, error) {
	if len(j.page) == 0 {
		return []byte("[]"), nil
	}
	j.page[0] = '['
	page := append(j.page, ']')
	j.page = page[:0]
	return page, nil
}

// segments makes each page one zstd frame that states its content's size, as Trino's clients require.
type segments struct {
	jsonPages
	frame []byte
}

var compressors = sync.Pool{New: func() any {
	// NewWriter fails only on an option that is not valid.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithSingleSegment(true), zstd.WithWindowSize(1<<20))
	return encoder
}}

func (s *segments) Seal() ([]byte, error) {
	page, err := s.jsonPages.Seal()
	compressor := compressors.Get().(*zstd.Encoder)
	defer compressors.Put(compressor)
	s.frame = compressor.EncodeAll(page, s.frame[:0])
	return s.frame, err
}

type csvPages struct {
	page    []byte
	scanner trino.Scanner
}

func newCSVPages(names []string) *csvPages {
	c := &csvPages{}
	for _, name := range names {
		c.quote([]byte(name))
		c.page = append(c.page, ',')
	}
	c.endLine()
	return c
}

func (c *csvPages) Append(row []byte) error {
	c.scanner.Reset(row)
	err := c.scanner.Array(c.field)
	c.endLine()
	return err
}

func (c *csvPages) field(s *trino.Scanner) error {
	first := s.Peek()
	text, err := s.Text()
	switch first {
	case 'n': // null
	case '"', '[', '{':
		c.quote(text)
	default:
		c.page = append(c.page, text...)
	}
	c.page = append(c.page, ',')
	return err
}

func (c *csvPages) quote(text []byte) {
	if bytes.IndexByte(text, '"') >= 0 {
		text = bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))
	}
	c.page = append(append(append(c.page, '"'), text...), '"')
}

func (c *csvPages) endLine() {
	c.page = append(bytes.TrimSuffix(c.page, []byte(",")), "\r\n"...)
}

func (c *csvPages) Seal() ([]byte, error) {
	page := c.page
	c.page = c.page[:0]
	return page, nil
}
