package bronze

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"lakegate/bridge/change"
	"lakegate/internal/diskspace"
	"lakegate/internal/pebblelog"
)

const (
	scratchCacheBytes    = 32 << 20
	scratchMemtableBytes = 16 << 20
	// scratchStep is how much is written between two looks at the disk's free space.
	scratchStep = 64 << 20
)

// What a scratch store holds: keyEntries by key, and whole rows by __seq.
const (
	keyPrefix = 'k'
	rowPrefix = 'r'
)

// keyEntry is what a trim knows of a key. In its rows, each value is the __seq of the row that has the real one, or null.
type keyEntry struct {
	change.KeyState
	// last is the last event that wrote or deleted the key's row, and op is what it did.
	last int64
	op   change.Op
	row  []change.Value
	// altered is unset while the entry is as an earlier trim has kept it.
	altered bool
	// keyColumn is the index of one of the key's columns.
	keyColumn int
}

// writer returns the event that wrote one of the key's rows. A key's own values never come from an earlier one.
func (k *keyEntry) writer(row []change.Value) int64 { return row[k.keyColumn].N }

func (k *keyEntry) flags() [6]*bool {
	return [...]*bool{&k.Seen, &k.Live, &k.Snapshot, &k.SkippedDelete, &k.Repaired, &k.altered}
}

// scratch is a trim's memory, on disk. Nothing in it outlives the trim.
type scratch struct {
	db               *pebble.DB
	dir              string
	width, keyColumn int
	unchecked        int
}

func openScratch(dir string, schema *change.Schema) (*scratch, error) {
	options := &pebble.Options{DisableWAL: true, Logger: pebblelog.Logger{}, CacheSize: scratchCacheBytes, MemTableSize: scratchMemtableBytes}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("opening a temporary store: %w", err)
	}
	return &scratch{db: db, dir: dir, width: len(schema.Columns), keyColumn: schema.KeyColumns()[0]}, nil
}

func (s *scratch) set(key, value []byte) error {
	s.unchecked += len(key) + len(value)
	if s.unchecked > scratchStep {
		s.unchecked = 0
		if err := diskspace.Check(s.dir, 2*scratchStep); err != nil {
			return err
		}
	}
	return s.db.Set(key, value, pebble.NoSync)
}

// get returns nil for a key that was never set.
func (s *scratch) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value = slices.Clone(value)
	return value, closer.Close()
}

func (s *scratch) putKey(key string, k *keyEntry) error {
	var flags byte
	for i, flag := range k.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	b := append(append(make([]byte, 0, 96), flags, byte(len(k.op))), k.op...)
	b = binary.AppendVarint(binary.AppendVarint(b, k.Order), k.last)
	for rest := k.row; len(rest) > 0; { // as runs, since most rows have all their values from one event
		n := 1
		for n < len(rest) && rest[n].N == rest[0].N {
			n++
		}
		b, rest = binary.AppendVarint(binary.AppendVarint(b, int64(n)), rest[0].N), rest[n:]
	}
	return s.set(append([]byte{keyPrefix}, key...), k.Memo.Pack(k.Pack(b)))
}

// key returns an entry that isn't Seen for an unknown key.
func (s *scratch) key(key string) (*keyEntry, error) {
	b, err := s.get(append([]byte{keyPrefix}, key...))
	if b == nil || err != nil {
		return &keyEntry{keyColumn: s.keyColumn}, err
	}
	return s.decode(b)
}

func (s *scratch) decode(b []byte) (k *keyEntry, err error) {
	k = &keyEntry{op: change.Op(b[2 : 2+b[1]]), keyColumn: s.keyColumn, row: make([]change.Value, 0, s.width)}
	for i, flag := range k.flags() {
		*flag = b[0]&(1<<i) != 0
	}
	b = b[2+b[1]:]
	number := func() int64 {
		n, size := binary.Varint(b)
		b = b[size:]
		return n
	}
	k.Order = number()
	k.last = number()
	for len(k.row) < s.width {
		n := number()
		reference := change.LongValue(number())
		for range n {
			k.row = append(k.row, reference)
		}
	}
	k.Point, b = change.UnpackPoint(b)
	k.Memo, err = change.UnpackMemo(b)
	return k, err
}

// eachKey visits the entries as they were when it began.
func (s *scratch) eachKey(visit func(key string, k *keyEntry) error) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{keyPrefix}, UpperBound: []byte{keyPrefix + 1}})
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		var k *keyEntry
		if k, err = s.decode(it.Value()); err == nil {
			err = visit(string(it.Key()[1:]), k)
		}
	}
	return cmp.Or(err, it.Close())
}

func rowKey(seq int64) []byte { return binary.BigEndian.AppendUint64([]byte{rowPrefix}, uint64(seq)) }

func (s *scratch) putRow(seq int64, row []change.Value) error {
	return s.set(rowKey(seq), change.PackValues(nil, row))
}

func (s *scratch) row(seq int64) ([]change.Value, error) {
	b, err := s.get(rowKey(seq))
	if b == nil {
		return nil, cmp.Or(err, fmt.Errorf("the values of __seq %d are needed, and were not found", seq))
	}
	return change.UnpackValues(b)
}
