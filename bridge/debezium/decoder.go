// Package debezium decodes Debezium's records: JSON with or without schemas, and Avro.
//
// There is one reader of rows, and it reads JSON. An Avro record is first written out as the JSON
// that Kafka Connect would have made of it, so both formats share every rule.
package debezium

import (
	"bytes"
	"context"
	"slices"
	"unicode/utf8"

	"lakegate/bridge/change"
)

const (
	// MaxRecordBytes is the limit on a record's key and value together.
	MaxRecordBytes = 16 << 20
	// MaxDepth is the limit on objects and arrays within one another.
	MaxDepth = 64
)

var errTooDeep = change.Rejectf("the record's nesting is deeper than the limit of %d levels", MaxDepth)

// Decoder turns records into messages. It belongs to one goroutine.
type Decoder struct {
	// KeepBefore says that an update may change the table's key although the record has one.
	KeepBefore bool

	scanner
	registry *Registry
	schemas  schemaCache
	plans    planCache
	texts    arena
	avro     transcoder
	binary   []byte

	value, key       side
	row, before, ids imageBuffer
	source           source
	message          change.Message

	boundary   Boundary
	tableNames cache[string]
}

// side is a decoder's cache for record keys, or for record values.
type side struct {
	headers avroHeaders
	// prefixes are the latest records' bytes up to their payloads, with the layouts that those bytes declare.
	prefixes [4]prefix
	id       schemaID
	avro     *avroType
	layout   *layout
}

// NewDecoder makes a decoder. Without a registry it reads JSON alone.
func NewDecoder(registry *Registry) *Decoder {
	return &Decoder{registry: registry, value: side{headers: headersOf("value")}, key: side{headers: headersOf("key")}}
}

// Decode reads a record. The message and its slices are valid until the next call, and its strings forever.
//
// The error is a change.Reject for a bad record, or a change.Stop when the registry's settings are
// missing or wrong. Any other is an outage: the same record may be tried again.
func (d *Decoder) Decode(ctx context.Context, r *change.Record) (*change.Message, error) {
	if len(r.Key)+len(r.Value) > MaxRecordBytes {
		return nil, change.Rejectf("the record is larger than the limit of %d MiB", MaxRecordBytes>>20)
	}
	m := &d.message
	*m = change.Message{}
	if err := d.decodeValue(ctx, r); err != nil {
		return nil, err
	}
	if m.Op == "" || m.Op == change.Truncate {
		return m, nil
	}
	if err := d.decodeKey(ctx, r); err != nil {
		return nil, err
	}
	m.KeyChange = slices.ContainsFunc(r.Headers, func(h change.Header) bool { return h.Key == "__debezium.newkey" || h.Key == "__debezium.oldkey" })
	if m.Op == change.Tombstone && m.Key.Shape == nil {
		m.Op = "" // it follows a delete whose key wasn't printed, or whose table has none
	}
	return m, nil
}

func (d *Decoder) decodeValue(ctx context.Context, r *change.Record) error {
	if r.Value == nil {
		d.message.Op = change.Tombstone
		return nil
	}
	if len(r.Value) == 0 {
		return change.Rejectf("the record isn't a Debezium event: its value is empty, where a tombstone's is null, and its key is %s", excerpt(r.Key))
	}
	l, err := d.begin(ctx, &d.value, r, r.Value)
	if err != nil {
		return err
	}
	switch d.peek() {
	case '{':
		d.event(l, r)
	case 'n':
		d.word("null")
		d.message.Op = change.Tombstone
	default:
		d.fail(change.Rejectf("the record isn't a Debezium event: its value is %s, not a JSON object", excerpt(d.skip())))
	}
	return d.finish()
}

func (d *Decoder) decodeKey(ctx context.Context, r *change.Record) error {
	if len(r.Key) == 0 {
		return nil
	}
	l, err := d.begin(ctx, &d.key, r, r.Key)
	if err != nil {
		return err
	}
	if d.peek() == '{' && l.bare == nil {
		d.message.Key = d.image(&d.ids, l.key, false)
		if d.finish() != nil {
			return change.Rejectf("in the key: %w", d.err)
		}
		return nil
	}
	v := d.cell(l.bare)
	if d.finish() != nil {
		v = d.plainKey(r.Key)
	}
	if v.Kind != change.Null {
		d.ids.values = append(d.ids.values[:0], v)
		d.message.Key = change.Image{Shape: bareKey, Values: d.ids.values}
	}
	return nil
}

var bareKey = &change.Shape{Fields: []change.Field{{}}}

// plainKey reads a key that isn't JSON. An unreadable one matters only to a record that has no row.
func (d *Decoder) plainKey(key []byte) change.Value {
	switch {
	case bytes.HasPrefix(key, []byte("Struct{")):
		return change.Invalidf("the key %s was written by StringConverter: set key.converter to JSON or Avro", excerpt(key))
	case !utf8.Valid(key):
		return change.Invalidf("the key %s is neither JSON, Avro nor text", excerpt(key))
	}
	return change.StringValue(d.texts.keep(key))
}

// begin puts the scanner at the start of a key's or value's payload, and returns its layout.
func (d *Decoder) begin(ctx context.Context, s *side, r *change.Record, data []byte) (*layout, error) {
	id, body, err := s.headers.frame(r, data)
	switch {
	case err != nil:
		return nil, err
	case id != schemaID{}:
		return d.beginAvro(ctx, s, r, id, body)
	}
	d.reset(data)
	return d.unwrap(s), nil
}

// finish checks what follows the payload.
func (d *Decoder) finish() error {
	if d.depth > 0 && d.more('}') {
		d.fail(errBesidePayload)
	}
	d.end()
	return d.err
}
