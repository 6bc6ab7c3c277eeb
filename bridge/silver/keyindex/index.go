package keyindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"lakegate/bridge/change"
)

// Entry is what is known of a key. The zero Entry is a key never seen.
type Entry struct {
	change.KeyState
	// File and Row locate the key's current row. File is 0 if there is none.
	File uint64
	Row  int64
	// Sum is the checksum of that row's copy in Rows, or 0.
	Sum uint64
}

// Index is one table's part of the store. It belongs to one goroutine.
// What is put stays in memory, where Get finds it, until Flush.
type Index struct {
	store  *Store
	db     *pebble.DB
	prefix []byte
	// pending is what was put, in the order of each key's first Put. While the keys rise, as in a load, it is sorted.
	// Once one doesn't, at has each key's place in it.
	pending []pair
	at      map[string]int
	size    int
	scratch []byte
	// highest is the greatest key that is stored, or nil until that is known. A load in key order looks nothing up.
	highest *string
	// fetched is what the last Fetch found, until the store changes.
	fetched map[string]Entry
}

// pair is a key and its encoded Entry.
type pair struct{ key, value string }

// Under a table's prefix lie its entries, its checkpoint and its Rows.
const (
	entries    = 'e'
	checkpoint = 's'
	rows       = 'v'
	end        = 0xff
)

// Index returns the named table's index.
func (s *Store) Index(table string) *Index {
	return &Index{store: s, db: s.db, prefix: append([]byte(table), 0)}
}

// start is the lowest key of a kind.
func (x *Index) start(kind byte) []byte { return append(slices.Clip(x.prefix), kind) }

func (x *Index) entryKey(key string) []byte {
	x.scratch = append(append(append(x.scratch[:0], x.prefix...), entries), key...)
	return x.scratch
}

// Checkpoint is what the last Flush stored, or nil. It fails on a full disk, so that no work begins which couldn't be flushed.
func (x *Index) Checkpoint() ([]byte, error) {
	if err := x.store.checkSpace(0); err != nil {
		return nil, explain(err)
	}
	value, closer, err := x.db.Get(x.start(checkpoint))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, explain(err)
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

// Get finds a key.
func (x *Index) Get(key string) (Entry, error) {
	if i, ok := x.findPending(key); ok {
		return decode([]byte(x.pending[i].value)), nil
	}
	if entry, ok := x.fetched[key]; ok {
		return entry, nil
	}
	if err := x.findHighest(); err != nil || key > *x.highest {
		return Entry{}, err
	}
	value, closer, err := x.db.Get(x.entryKey(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, explain(err)
	}
	defer closer.Close()
	return decode(value), nil
}

func (x *Index) findPending(key string) (int, bool) {
	if x.at == nil {
		if len(x.pending) == 0 || key > x.pending[len(x.pending)-1].key {
			return 0, false
		}
		x.at = make(map[string]int, len(x.pending))
		for i := range x.pending {
			x.at[x.pending[i].key] = i
		}
	}
	i, ok := x.at[key]
	return i, ok
}

func (x *Index) findHighest() error {
	if x.highest != nil {
		return nil
	}
	it, err := x.iterate()
	if err != nil {
		return err
	}
	highest := ""
	if it.Last() {
		highest = string(it.Key()[len(x.prefix)+1:])
	}
	if err := it.Close(); err != nil {
		return explain(err)
	}
	x.highest = &highest
	return nil
}

func (x *Index) iterate() (*pebble.Iterator, error) {
	it, err := x.db.NewIter(&pebble.IterOptions{LowerBound: x.start(entries), UpperBound: x.start(entries + 1)})
	return it, explain(err)
}

// Put notes a key's entry.
func (x *Index) Put(key string, e Entry) {
	const overhead = 64
	x.scratch = e.append(x.scratch[:0])
	if i, ok := x.findPending(key); ok {
		x.pending[i].value = string(x.scratch)
	} else {
		if x.at != nil {
			x.at[key] = len(x.pending)
		}
		x.pending = append(x.pending, pair{key, string(x.scratch)})
	}
	x.size += len(key) + len(x.scratch) + overhead
}

// Pending is roughly the bytes that wait for Flush.
func (x *Index) Pending() int { return x.size }

// Flush stores what was put and the checkpoint, both or neither. A nil checkpoint says that the entries describe no commit.
// After an error the Index can't be used.
func (x *Index) Flush(newCheckpoint []byte) error {
	return x.store.write(x.size, func() error { return x.flush(newCheckpoint) })
}

func (x *Index) flush(newCheckpoint []byte) error {
	pending := x.pending
	slices.SortFunc(pending, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	beyond := x.size >= bulkBytes && x.highest != nil && pending[0].key > *x.highest
	bulk, options := beyond || x.size >= memtableBytes, x.store.filtered
	if beyond {
		options = x.store.unfiltered
	}
	x.pending, x.at, x.size, x.fetched = nil, nil, 0, nil
	if x.highest != nil && len(pending) > 0 {
		*x.highest = max(*x.highest, pending[len(pending)-1].key)
	}
	sorted := func(yield func(key, value []byte) bool) {
		for _, p := range pending {
			if !yield(x.entryKey(p.key), []byte(p.value)) {
				return
			}
		}
	}
	if bulk {
		return x.store.ingest(options, sorted, func(yield func(key, value []byte) bool) { yield(x.start(checkpoint), newCheckpoint) })
	}
	batch := x.db.NewBatch()
	defer batch.Close()
	err := batch.Set(x.start(checkpoint), newCheckpoint, nil)
	for key, value := range sorted {
		err = errors.Join(err, batch.Set(key, value, nil))
	}
	if err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

// Clear forgets all.
func (x *Index) Clear() error {
	x.pending, x.at, x.size, x.highest, x.fetched = nil, nil, 0, nil, nil
	// Entries are never stored without a checkpoint, if only an empty one.
	if old, err := x.Checkpoint(); err != nil || old == nil {
		return err
	}
	return x.store.write(0, func() error { return x.db.DeleteRange(x.start(entries), x.start(end), pebble.NoSync) })
}

// Each visits the entries as they were last flushed. The visitor may put and flush.
func (x *Index) Each(visit func(key string, e Entry) error) error {
	it, err := x.iterate()
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = visit(string(it.Key()[len(x.prefix)+1:]), decode(it.Value()))
	}
	return errors.Join(err, explain(it.Close()))
}

func (e *Entry) flags() [5]*bool {
	return [...]*bool{&e.Seen, &e.Live, &e.Snapshot, &e.SkippedDelete, &e.Repaired}
}

// hasSum is the flag of an entry that stores a Sum.
const hasSum = 1 << 7

func (e *Entry) append(b []byte) []byte {
	var flags byte
	for i, flag := range e.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	if e.Sum != 0 {
		flags |= hasSum
	}
	b = binary.BigEndian.AppendUint64(append(b, flags), e.File)
	if e.Sum != 0 {
		b = binary.BigEndian.AppendUint64(b, e.Sum)
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(e.Row)), uint64(e.Order))
	return e.Memo.Pack(e.Point.Pack(b))
}

// decode trusts its input: Pebble checks the bytes, and the checkpoint the format.
func decode(b []byte) Entry {
	e := Entry{File: binary.BigEndian.Uint64(b[1:])}
	for i, flag := range e.flags() {
		*flag = b[0]&(1<<i) != 0
	}
	if b[0]&hasSum != 0 {
		e.Sum, b = binary.BigEndian.Uint64(b[9:]), b[8:]
	}
	row, n := binary.Uvarint(b[9:])
	order, m := binary.Uvarint(b[9+n:])
	e.Row, e.Order = int64(row), int64(order)
	e.Point, b = change.UnpackPoint(b[9+n+m:])
	e.Memo, _ = change.UnpackMemo(b)
	return e
}
