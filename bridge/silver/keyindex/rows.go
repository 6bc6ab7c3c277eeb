package keyindex

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// rowBufferBytes of rows wait in memory before they are written.
const rowBufferBytes = 4 << 20

// Rows holds bytes by key, beside an index. It belongs to one goroutine. Unlike the index it has no checkpoint: after a
// crash it may be behind the table or ahead of it, so its user must be able to tell a stale value.
type Rows struct {
	store  *Store
	prefix string
	// pending has an empty value for a key that is to be removed.
	pending map[string]string
	size    int
}

// Rows returns one of the index's sets of rows.
func (x *Index) Rows(name string) *Rows {
	return &Rows{store: x.store, prefix: string(x.start(rows)) + name + "\x00", pending: map[string]string{}}
}

// Get returns a key's value, or nothing.
func (r *Rows) Get(key string) ([]byte, error) {
	if value, ok := r.pending[key]; ok {
		return []byte(value), nil
	}
	value, closer, err := r.store.db.Get([]byte(r.prefix + key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, explain(err)
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

// Put sets a key's value. An empty one removes the key.
func (r *Rows) Put(key string, value []byte) error {
	const overhead = 64
	r.pending[key] = string(value)
	r.size += len(key) + len(value) + overhead
	if r.size < rowBufferBytes {
		return nil
	}
	return r.Flush()
}

// Flush writes what was put, and frees its memory.
func (r *Rows) Flush() error {
	pending, size := r.pending, r.size
	if size == 0 {
		return nil
	}
	r.pending, r.size = map[string]string{}, 0
	return r.store.write(size, func() (err error) {
		batch := r.store.db.NewBatch()
		for _, key := range slices.Sorted(maps.Keys(pending)) {
			if stored := []byte(r.prefix + key); pending[key] == "" {
				err = errors.Join(err, batch.Delete(stored, nil))
			} else {
				err = errors.Join(err, batch.Set(stored, []byte(pending[key]), nil))
			}
		}
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		return errors.Join(err, batch.Close())
	})
}

// Clear forgets all. It also compacts the store's files, since the values may be of an excluded column.
func (r *Rows) Clear(ctx context.Context) error {
	r.pending, r.size = map[string]string{}, 0
	db, from, to := r.store.db, []byte(r.prefix), []byte(r.prefix[:len(r.prefix)-1]+"\x01")
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return explain(err)
	}
	found := it.First()
	if err := it.Close(); err != nil || !found {
		return explain(err)
	}
	return r.store.write(0, func() error {
		if err := db.DeleteRange(from, to, pebble.NoSync); err != nil {
			return err
		}
		return db.Compact(ctx, from, to, false)
	})
}
