package rowsum

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Decode appends what an Encode wrote at the start of some bytes to a builder, and returns the rest. It trusts its input.
type Decode func(from []byte) (rest []byte)

// Decoder undoes Encoder, into a builder of the same schema.
func Decoder(builder *array.RecordBuilder) Decode { return inTurn(builder.Fields()) }

func inTurn(builders []array.Builder) Decode {
	decoders := make([]Decode, len(builders))
	for i, builder := range builders {
		decoders[i] = columnDecoder(builder)
	}
	return func(from []byte) []byte {
		for _, decode := range decoders {
			from = decode(from)
		}
		return from
	}
}

func columnDecoder(builder array.Builder) Decode {
	if _, onlyNulls := builder.(*array.NullBuilder); onlyNulls {
		return fixedSize(1, func([]byte) { builder.AppendNull() })
	}
	decode := valueDecoder(builder)
	return func(from []byte) []byte {
		if from[0] == 0 {
			builder.AppendNull()
			return from[1:]
		}
		return decode(from[1:])
	}
}

func valueDecoder(builder array.Builder) Decode {
	switch b := builder.(type) {
	case interface{ StorageBuilder() array.Builder }:
		return valueDecoder(b.StorageBuilder())
	case *array.BooleanBuilder:
		return fixedSize(1, func(value []byte) { b.Append(value[0] == 1) })
	case *array.Int32Builder:
		return integers32(b.Append)
	case *array.Date32Builder:
		return integers32(b.Append)
	case *array.Int64Builder:
		return integers64(b.Append)
	case *array.Time64Builder:
		return integers64(b.Append)
	case *array.TimestampBuilder:
		return integers64(b.Append)
	case *array.Float32Builder:
		return integers64(func(bits int64) { b.Append(float32(math.Float64frombits(uint64(bits)))) })
	case *array.Float64Builder:
		return integers64(func(bits int64) { b.Append(math.Float64frombits(uint64(bits))) })
	case *array.Decimal128Builder:
		return fixedSize(16, func(value []byte) {
			b.Append(decimal128.New(int64(binary.LittleEndian.Uint64(value[8:])), binary.LittleEndian.Uint64(value)))
		})
	case *array.FixedSizeBinaryBuilder:
		return fixedSize(b.Type().Layout().Buffers[1].ByteWidth, b.Append)
	case *array.StringBuilder:
		return sized(b.BinaryBuilder.Append)
	case *array.BinaryBuilder:
		return sized(b.Append)
	case *array.StructBuilder:
		return structDecoder(b)
	case array.ListLikeBuilder:
		return listDecoder(b)
	}
	panic(fmt.Sprintf("rowsum: %s is not the type of an Iceberg column", builder.Type()))
}

func fixedSize(width int, add func([]byte)) Decode {
	return func(from []byte) []byte {
		add(from[:width])
		return from[width:]
	}
}

func integers32[T ~int32](add func(T)) Decode {
	return func(from []byte) []byte {
		add(T(binary.LittleEndian.Uint32(from)))
		return from[4:]
	}
}

func integers64[T ~int64](add func(T)) Decode {
	return func(from []byte) []byte {
		add(T(binary.LittleEndian.Uint64(from)))
		return from[8:]
	}
}

func sized(add func([]byte)) Decode {
	return func(from []byte) []byte {
		size, n := binary.Uvarint(from)
		add(from[n:][:size])
		return from[n:][size:]
	}
}

func structDecoder(builder *array.StructBuilder) Decode {
	members := make([]array.Builder, builder.NumField())
	for i := range members {
		members[i] = builder.FieldBuilder(i)
	}
	decode := inTurn(members)
	return func(from []byte) []byte {
		builder.Append(true)
		return decode(from)
	}
}

func listDecoder(builder array.ListLikeBuilder) Decode {
	element := columnDecoder(builder.ValueBuilder())
	return func(from []byte) []byte {
		count, n := binary.Uvarint(from)
		from = from[n:]
		builder.Append(true)
		for range count {
			from = element(from)
		}
		return from
	}
}
