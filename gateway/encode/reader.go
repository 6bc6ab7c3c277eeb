package encode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakegate/gateway/trino"
)

// A reader appends the scanner's next value to one builder.
type reader func(*trino.Scanner) error

// A parser appends a scalar from its text, which is how both values and a map's keys come.
type parser func(text []byte) error

// newReader takes a builder of arrowType(t).
func newReader(t trino.Type, builder array.Builder) reader {
	read, parse := nestedReader(t, builder), newParser(t, builder)
	return func(s *trino.Scanner) error {
		if s.Null() {
			builder.AppendNull()
			return nil
		}
		if read != nil {
			return read(s)
		}
		text, err := s.Text()
		if err != nil {
			return err
		}
		return parse(text)
	}
}

func nestedReader(t trino.Type, builder array.Builder) reader {
	switch b := builder.(type) {
	case *array.ListBuilder:
		element := newReader(t.Fields[0].Type, b.ValueBuilder())
		return func(s *trino.Scanner) error {
			b.Append(true)
			return s.Array(element)
		}
	case *array.MapBuilder:
		return mapReader(t, b)
	case *array.StructBuilder:
		fields := make([]reader, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = newReader(field.Type, b.FieldBuilder(i))
		}
		return func(s *trino.Scanner) error {
			b.Append(true)
			_, err := readFields(s, fields)
			return err
		}
	}
	return nil
}

func mapReader(t trino.Type, b *array.MapBuilder) reader {
	key, value := newParser(t.Fields[0].Type, b.KeyBuilder()), newReader(t.Fields[1].Type, b.ItemBuilder())
	entry := func(s *trino.Scanner, text []byte) error {
		if err := key(text); err != nil {
			return err
		}
		return value(s)
	}
	return func(s *trino.Scanner) error {
		b.Append(true)
		return s.Object(entry)
	}
}

func newParser(t trino.Type, builder array.Builder) parser {
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		return into(b.Append, func(text []byte) (bool, error) { return strconv.ParseBool(string(text)) })
	case *array.Int8Builder:
		return into(b.Append, parseInt[int8])
	case *array.Int16Builder:
		return into(b.Append, parseInt[int16])
	case *array.Int32Builder:
		if t.Name == "interval year to month" {
			return into(b.Append, parseMonths)
		}
		return into(b.Append, parseInt[int32])
	case *array.Int64Builder:
		return into(b.Append, parseInt[int64])
	case *array.Float32Builder:
		return into(b.Append, parseReal)
	case *array.Float64Builder:
		return into(b.Append, parseDouble)
	case *array.Decimal128Builder:
		return into(b.Append, decimalParser(b.Type().(*arrow.Decimal128Type)))
	case *array.Date32Builder:
		return into(b.Append, parseDate)
	case *array.Time64Builder:
		return into(b.Append, timeParser(b.Type().(*arrow.Time64Type).Unit))
	case *array.TimestampBuilder:
		return into(b.Append, timestampParser(b.Type().(*arrow.TimestampType)))
	case *array.DurationBuilder:
		return into(b.Append, parseDuration)
	case *array.BinaryBuilder:
		return into(b.Append, base64Parser())
	case *array.StringBuilder:
		return func(text []byte) error {
			b.BinaryBuilder.Append(text)
			return nil
		}
	}
	return func([]byte) error { return errors.New("Trino sent a value where only null is possible") }
}

func into[T any](add func(T), parse func([]byte) (T, error)) parser {
	return func(text []byte) error {
		value, err := parse(text)
		if err != nil {
			return fmt.Errorf("the value %.80q: %w", text, err)
		}
		add(value)
		return nil
	}
}

func base64Parser() func([]byte) ([]byte, error) {
	var data []byte
	return func(text []byte) (_ []byte, err error) {
		data, err = base64.StdEncoding.AppendDecode(data[:0], text)
		return data, err
	}
}
