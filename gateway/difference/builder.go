package difference

import (
	"lakegate/gateway/encode"
	"lakegate/gateway/trino"
)

// A Builder makes the differences of one result's pages.
type Builder struct {
	format  encode.Format
	encoder encode.Encoder

	runs []Run
	// fresh counts the new rows since the last run.
	fresh, reused int
	// The new rows stay JSON until the page proves to be worth a difference.
	newRows []byte
	ends    []int
}

// NewBuilder takes the result's format and columns.
func NewBuilder(format encode.Format, columns []trino.Column) (*Builder, error) {
	encoder, err := encode.New(format, columns)
	return &Builder{format: format, encoder: encoder}, err
}

// Reuse adds the base's row at a position to the open page.
func (b *Builder) Reuse(position int) {
	b.reused++
	if last := len(b.runs) - 1; last >= 0 && b.fresh == 0 && b.runs[last].Start+b.runs[last].Length == position {
		b.runs[last].Length++
		return
	}
	b.runs, b.fresh = append(b.runs, Run{Fresh: b.fresh, Start: position, Length: 1}), 0
}

// Append adds a row that the base lacks.
func (b *Builder) Append(row []byte) {
	b.newRows = append(b.newRows, row...)
	b.ends = append(b.ends, len(b.newRows))
	b.fresh++
}

// Seal takes the open page in its ordinary form. It returns its difference, or nil if that would save too little.
func (b *Builder) Seal(page []byte) (_ []byte, err error) {
	defer b.reset()
	if 8*b.reused <= len(b.ends) {
		return nil, nil
	}
	d := Difference{Runs: b.runs}
	if len(b.ends) > 0 {
		if d.NewRows, err = b.encodeNewRows(); err != nil {
			return nil, err
		}
	}
	encoded, full := d.Encode(), len(page)
	if b.format == encode.JSON && 100*len(encoded) > full {
		full = CompressedSize(page)
	}
	if 10*len(encoded) > 9*full {
		return nil, nil
	}
	return encoded, nil
}

func (b *Builder) encodeNewRows() ([]byte, error) {
	start := 0
	for _, end := range b.ends {
		if err := b.encoder.Append(b.newRows[start:end]); err != nil {
			return nil, err
		}
		start = end
	}
	return b.encoder.Seal()
}

func (b *Builder) reset() {
	b.runs, b.newRows, b.ends, b.fresh, b.reused = b.runs[:0], b.newRows[:0], b.ends[:0], 0, 0
}
