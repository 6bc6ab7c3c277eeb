package changefeed

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"lakegate/exporters/delta"
	"lakegate/exporters/layout"
	"lakegate/internal/iceberg/rewrite"
	"lakegate/internal/iceberg/rowsum"
	"lakegate/internal/iceberg/sortorder"
)

// A row's fingerprint is a hash of its key, and then one of its values. Without a key, all of it is a hash of the values.
const keyBytes, fingerprintBytes = 8, 16

var (
	fingerprintType   = &arrow.FixedSizeBinaryType{ByteWidth: fingerprintBytes}
	fingerprintSchema = arrow.NewSchema([]arrow.Field{{Name: "fingerprint", Type: fingerprintType}}, nil)
)

// eventColumns of a silver table say which event last wrote a row. A reload changes them, and nothing else.
var eventColumns = []string{"__op", "__seq", "__source_ts"}

// Compare finds how the rows of after differ from those of before. Rows that both states share may be left out of both.
// With a key, a row that goes and one that comes are an update if they have the same. One that the layout lacks is no key.
func Compare(ctx context.Context, l *layout.Layout, key []string, before, after []Part) (*Changes, error) {
	if err := CheckColumns(l); err != nil {
		return nil, err
	}
	keyColumns, valueColumns := columnsOf(l, key)
	m := &matcher{keyed: keyColumns != nil, boundary: rowsIn(before)}
	if total := m.boundary + rowsIn(after); m.boundary == 0 || m.boundary == total {
		m.changed.AddRange(0, total)
	} else if err := m.match(ctx, fingerprints(ctx, slices.Concat(before, after), keyColumns, valueColumns)); err != nil {
		return nil, fmt.Errorf("finding the changed rows: %w", err)
	}
	c := &Changes{Schema: arrow.NewSchema(append(l.Files.Fields(), arrow.Field{Name: TypeColumn, Type: arrow.BinaryTypes.String, Nullable: true}), nil)}
	c.exact = slices.IndexFunc(l.Fields, func(f delta.Field) bool { return f.Name == "__exact" })
	c.Updates = int64(m.updated.GetCardinality() / 2)
	c.Deletes = c.add(m, before, 0, Delete, Preimage) - c.Updates
	c.Inserts = c.add(m, after, m.boundary, Insert, Postimage) - c.Updates
	return c, nil
}

func rowsIn(parts []Part) (rows uint64) {
	for _, part := range parts {
		rows += part.Positions.GetCardinality()
	}
	return rows
}

func columnsOf(l *layout.Layout, key []string) (keyColumns, valueColumns []int) {
	var ofEvent []int
	for i, field := range l.Fields {
		switch {
		case slices.Contains(key, field.Name):
			keyColumns = append(keyColumns, i)
		case slices.Contains(eventColumns, field.Name):
			ofEvent = append(ofEvent, i)
			continue
		}
		valueColumns = append(valueColumns, i)
	}
	if len(keyColumns) < len(key) {
		keyColumns = nil
	}
	if len(key) == 0 || len(ofEvent) < len(eventColumns) {
		valueColumns = append(valueColumns, ofEvent...)
	}
	return keyColumns, valueColumns
}

// add takes in one side's parts, whose rows the matcher has numbered from first on, and returns how many of them changed.
func (c *Changes) add(m *matcher, parts []Part, first uint64, alone, paired string) (rows int64) {
	numbers := m.changed.Iterator()
	numbers.AdvanceIfNeeded(first)
	for _, part := range parts {
		found := changedPart{part, roaring64.New(), roaring64.New(), alone, paired}
		end := first + part.Positions.GetCardinality()
		for number, positions := first, part.Positions.Iterator(); numbers.HasNext() && numbers.PeekNext() < end; number++ {
			if position := positions.Next(); number == numbers.PeekNext() {
				found.changed.Add(position)
				if m.updated.Contains(numbers.Next()) {
					found.updated.Add(position)
				}
			}
		}
		if count := found.changed.GetCardinality(); count > 0 {
			c.parts, rows = append(c.parts, found), rows+int64(count)
			c.Bytes += int64(float64(part.Bytes) * float64(count) / float64(end-first))
		}
		first = end
	}
	return rows
}

func fingerprints(ctx context.Context, parts []Part, keyColumns, valueColumns []int) rewrite.Rows {
	hash := func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		key, values := hasher(batch, keyColumns), hasher(batch, valueColumns)
		builder := array.NewFixedSizeBinaryBuilder(memory.DefaultAllocator, fingerprintType)
		for i := range int(batch.NumRows()) {
			fingerprint := values(i).Bytes()
			if keyColumns != nil {
				binary.BigEndian.PutUint64(fingerprint[:], key(i).Lo)
			}
			builder.Append(fingerprint[:])
		}
		return array.NewRecordBatch(fingerprintSchema, []arrow.Array{builder.NewArray()}, batch.NumRows()), nil
	}
	return func(visit func(arrow.RecordBatch) error) error {
		for _, part := range parts {
			if err := part.Read(ctx, part.Positions).Map(hash)(visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func hasher(batch arrow.RecordBatch, columns []int) func(row int) xxh3.Uint128 {
	encoders := make([]rowsum.Encode, len(columns))
	for n, column := range columns {
		encoders[n] = rowsum.ColumnEncoder(batch.Column(column))
	}
	var encoded []byte
	return func(row int) xxh3.Uint128 {
		encoded = encoded[:0]
		for _, encode := range encoders {
			encoded = encode(encoded, row)
		}
		return xxh3.Hash128(encoded)
	}
}

// matcher pairs rows by their fingerprints. It knows a row by its number in the input, where the old ones come before boundary.
type matcher struct {
	keyed            bool
	boundary         uint64
	changed, updated roaring64.Bitmap

	last [fingerprintBytes]byte
	// unmatched are old rows with the last fingerprint. gone and come are the changed rows with its key.
	unmatched, gone, come pile
}

// match relies on a stable sort, which puts the old rows of each fingerprint before the new.
func (m *matcher) match(ctx context.Context, rows rewrite.Rows) error {
	order := sortorder.Order{Columns: []sortorder.Column{{}}}
	err := order.Sort(ctx, rows, sortorder.Limits{Disk: math.MaxInt64}, func(batch arrow.RecordBatch, numbers []int64) error {
		sorted := batch.Column(0).(*array.FixedSizeBinary)
		for i, number := range numbers {
			m.take(sorted.Value(i), uint64(number))
		}
		return nil
	})
	m.endValues()
	m.endKey()
	return err
}

func (m *matcher) take(fingerprint []byte, number uint64) {
	if !bytes.Equal(fingerprint, m.last[:]) {
		m.endValues()
		if !m.keyed || !bytes.Equal(fingerprint[:keyBytes], m.last[:keyBytes]) {
			m.endKey()
		}
		copy(m.last[:], fingerprint)
	}
	switch {
	case number < m.boundary:
		m.unmatched.push(number)
	case m.unmatched.size > 0:
		m.unmatched.pop()
	default:
		m.changed.Add(number)
		m.come.push(number)
	}
}

func (m *matcher) endValues() {
	for m.unmatched.size > 0 {
		number := m.unmatched.pop()
		m.changed.Add(number)
		m.gone.push(number)
	}
}

func (m *matcher) endKey() {
	for m.gone.size > 0 && m.come.size > 0 {
		m.updated.Add(m.gone.pop())
		m.updated.Add(m.come.pop())
	}
	m.gone, m.come = pile{}, pile{}
}

// pile is a set of row numbers. It mostly has one, but a table may have millions of equal rows.
type pile struct {
	size, first uint64
	rest        roaring64.Bitmap
}

func (p *pile) push(number uint64) {
	if p.size == 0 {
		p.first = number
	} else {
		p.rest.Add(number)
	}
	p.size++
}

func (p *pile) pop() uint64 {
	p.size--
	if p.size == 0 {
		return p.first
	}
	number := p.rest.Maximum()
	p.rest.Remove(number)
	return number
}
