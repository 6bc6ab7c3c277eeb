package encode

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Checksum is that of the values in the page that e has just sealed. gateway/pages/openapi.yaml specifies it.
// It is laid out by columns, so that Python computes it without a loop over rows.
func Checksum(e Encoder, page []byte) string {
	if c, ok := e.(*columnar); ok {
		return batchChecksum(c.last)
	}
	return bytesChecksum(page)
}

// ResultChecksum joins the checksums of all of a result's pages.
func ResultChecksum(pages []string) string {
	var joined []byte
	for _, checksum := range pages {
		joined = append(joined, checksum...)
	}
	return bytesChecksum(joined)
}

func bytesChecksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

func batchChecksum(batch arrow.RecordBatch) string {
	var crc uint32
	var canonical []byte
	for _, column := range batch.Columns() {
		canonical = appendColumn(canonical[:0], column, []span{{0, column.Len()}})
		crc = crc32.Update(crc, crc32.IEEETable, canonical)
	}
	return fmt.Sprintf("%08x", crc)
}

// A span is an array's values from start to before end.
type span struct{ start, end int }

func extend(spans []span, start, end int) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].end == start {
		spans[last].end = end
		return spans
	}
	return append(spans, span{start, end})
}

// each visits the spans' indexes in order.
func each(spans []span, visit func(i int)) {
	for _, s := range spans {
		for i := s.start; i < s.end; i++ {
			visit(i)
		}
	}
}

func appendColumn(out []byte, column arrow.Array, spans []span) []byte {
	out, spans = appendNulls(out, column, spans)
	switch a := column.(type) {
	case *array.Null:
	case *array.Boolean:
		each(spans, func(i int) { out = appendFlag(out, a.Value(i)) })
	case *array.Float32:
		each(spans, func(i int) { out = binary.LittleEndian.AppendUint32(out, realBits(a.Value(i))) })
	case *array.Float64:
		each(spans, func(i int) { out = binary.LittleEndian.AppendUint64(out, doubleBits(a.Value(i))) })
	case *array.String:
		out = appendBytes(out, a.Data(), spans)
	case *array.Binary:
		out = appendBytes(out, a.Data(), spans)
	case *array.Map:
		out, spans = appendLengths(out, a.Data(), spans)
		out = appendColumn(appendColumn(out, a.Keys(), spans), a.Items(), spans)
	case *array.List:
		out, spans = appendLengths(out, a.Data(), spans)
		out = appendColumn(out, a.ListValues(), spans)
	case *array.Struct:
		for i := range a.NumField() {
			out = appendColumn(out, a.Field(i), spans)
		}
	default:
		width, data := column.DataType().(arrow.FixedWidthDataType).Bytes(), column.Data()
		for _, s := range spans {
			out = append(out, data.Buffers()[1].Bytes()[(data.Offset()+s.start)*width:(data.Offset()+s.end)*width]...)
		}
	}
	return out
}

// appendNulls returns the spans of the values that aren't null. None of them is empty.
func appendNulls(out []byte, column arrow.Array, spans []span) (_ []byte, valid []span) {
	allNull := column.DataType().ID() == arrow.NULL
	if !allNull && column.NullN() == 0 {
		for _, s := range spans {
			if s.start < s.end {
				valid = append(valid, s)
			}
		}
		return binary.LittleEndian.AppendUint64(out, 0), valid
	}
	var nulls uint64
	var flags []byte
	each(spans, func(i int) {
		isValid := !allNull && column.IsValid(i)
		flags = appendFlag(flags, isValid)
		if isValid {
			valid = extend(valid, i, i+1)
		} else {
			nulls++
		}
	})
	out = binary.LittleEndian.AppendUint64(out, nulls)
	if nulls > 0 {
		out = append(out, flags...)
	}
	return out, valid
}

func appendFlag(out []byte, set bool) []byte {
	if set {
		return append(out, 1)
	}
	return append(out, 0)
}

// appendLengths returns the spans of the values' bytes or elements.
func appendLengths(out []byte, data arrow.ArrayData, spans []span) (_ []byte, inner []span) {
	for _, s := range spans {
		offsets := arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes())[data.Offset():]
		for i := s.start; i < s.end; i++ {
			out = binary.LittleEndian.AppendUint32(out, uint32(offsets[i+1]-offsets[i]))
		}
		if offsets[s.start] < offsets[s.end] {
			inner = extend(inner, int(offsets[s.start]), int(offsets[s.end]))
		}
	}
	return out, inner
}

func appendBytes(out []byte, data arrow.ArrayData, spans []span) []byte {
	out, spans = appendLengths(out, data, spans)
	for _, s := range spans {
		out = append(out, data.Buffers()[2].Bytes()[s.start:s.end]...)
	}
	return out
}

func realBits(value float32) uint32 {
	if math.IsNaN(float64(value)) {
		return 0x7FC00000
	}
	return math.Float32bits(value)
}

func doubleBits(value float64) uint64 {
	if math.IsNaN(value) {
		return 0x7FF8000000000000
	}
	return math.Float64bits(value)
}
