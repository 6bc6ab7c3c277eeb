package sortorder

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakegate/internal/iceberg/rowsum"
)

// Limits bound a sort. A zero field has its default.
type Limits struct {
	// Dir takes the rows that don't fit in memory. By default it is the system's folder for temporary files.
	Dir          string
	Memory, Disk int64
}

const (
	defaultMemory, defaultDisk = 48 << 20, 16 << 30
	// A sorted batch ends at batchRows or batchBytes.
	batchRows, batchBytes = 4096, 4 << 20
)

// A record is one row: the lengths of its key and of the whole record, its key, and its values. The key ends in the row's
// number in the input, which makes the sort stable.
type record []byte

const headerBytes, originBytes = 8, 8

func (r record) keyEnd() int    { return headerBytes + int(binary.LittleEndian.Uint32(r)) }
func (r record) size() int      { return int(binary.LittleEndian.Uint32(r[4:])) }
func (r record) key() []byte    { return r[headerBytes:r.keyEnd()] }
func (r record) values() []byte { return r[r.keyEnd():] }
func (r record) origin() int64  { return int64(binary.BigEndian.Uint64(r[r.keyEnd()-originBytes:])) }

// Sort reads rows once, and visits them in order. Equal rows stay in the order in which they came, and origins has each
// row's number in the input. The batches stay valid; origins doesn't.
func (o Order) Sort(ctx context.Context, rows func(func(arrow.RecordBatch) error) error, limits Limits, visit func(batch arrow.RecordBatch, origins []int64) error) error {
	limits.Memory, limits.Disk = cmp.Or(limits.Memory, defaultMemory), cmp.Or(limits.Disk, defaultDisk)
	held, spilled, out := &chunk{}, &spill{limits: limits}, &output{ctx: ctx, visit: visit}
	defer spilled.close()
	var count int64
	err := rows(func(batch arrow.RecordBatch) error {
		out.begin(batch.Schema())
		key, values := o.keys(batch), rowsum.Encoder(batch)
		for i := range int(batch.NumRows()) {
			if held.bytes() >= limits.Memory {
				if err := spilled.add(held.drain); err != nil {
					return err
				}
			}
			held.add(key, values, i, count)
			count++
		}
		return ctx.Err()
	})
	switch {
	case err != nil:
		return err
	case spilled.file == nil:
		err = held.drain(out.add)
	default:
		err = spilled.add(held.drain)
		*held = chunk{}
		if err == nil {
			err = spilled.drain(ctx, out.add)
		}
	}
	if err != nil {
		return err
	}
	return out.flush()
}

// chunk is the rows in memory.
type chunk struct {
	records []byte
	entries []entry
}

// entry points at a record. It has the start of the key, which settles most comparisons without a look at the record.
type entry struct {
	high, low uint64
	at        uint32
	// whole is set if the start is all of the sort columns.
	whole bool
}

const entryBytes = 24

func (c *chunk) bytes() int64 { return int64(len(c.records) + entryBytes*len(c.entries)) }

func (c *chunk) add(key, values rowsum.Encode, row int, origin int64) {
	at := len(c.records)
	c.records = key(append(c.records, make([]byte, headerBytes)...), row)
	var start [16]byte
	keyBytes := len(c.records) - at - headerBytes
	copy(start[:], c.records[at+headerBytes:])
	c.records = values(binary.BigEndian.AppendUint64(c.records, uint64(origin)), row)
	binary.LittleEndian.PutUint32(c.records[at:], uint32(keyBytes+originBytes))
	binary.LittleEndian.PutUint32(c.records[at+4:], uint32(len(c.records)-at))
	c.entries = append(c.entries, entry{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), uint32(at), keyBytes <= len(start)})
}

// drain visits the records in order, and empties the chunk.
func (c *chunk) drain(visit func(record) error) error {
	slices.SortFunc(c.entries, func(a, b entry) int {
		switch {
		case a.high != b.high:
			return cmp.Compare(a.high, b.high)
		case a.low != b.low:
			return cmp.Compare(a.low, b.low)
		case a.whole:
			return cmp.Compare(a.at, b.at)
		}
		return bytes.Compare(record(c.records[a.at:]).key(), record(c.records[b.at:]).key())
	})
	for _, e := range c.entries {
		r := record(c.records[e.at:])
		if err := visit(r[:r.size()]); err != nil {
			return err
		}
	}
	c.records, c.entries = c.records[:0], c.entries[:0]
	return nil
}

// output turns records back into batches.
type output struct {
	ctx     context.Context
	visit   func(arrow.RecordBatch, []int64) error
	builder *array.RecordBuilder
	decode  rowsum.Decode
	origins []int64
	bytes   int
}

func (o *output) begin(schema *arrow.Schema) {
	if o.builder == nil {
		o.builder = array.NewRecordBuilder(memory.DefaultAllocator, schema)
		o.decode = rowsum.Decoder(o.builder)
	}
}

func (o *output) add(r record) error {
	o.decode(r.values())
	o.origins, o.bytes = append(o.origins, r.origin()), o.bytes+len(r)
	if len(o.origins) < batchRows && o.bytes < batchBytes {
		return nil
	}
	return o.flush()
}

func (o *output) flush() error {
	if len(o.origins) == 0 {
		return nil
	}
	err := o.visit(o.builder.NewRecordBatch(), o.origins)
	o.origins, o.bytes = o.origins[:0], 0
	return cmp.Or(err, o.ctx.Err())
}
