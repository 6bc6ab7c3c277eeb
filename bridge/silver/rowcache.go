package silver

import (
	"context"
	"log/slog"

	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/change"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/lake"
)

// maxCachedBytes bounds a cached row. A row group holds few rows that are larger, so those are cheap to read from the lake.
const maxCachedBytes = 64 << 10

// rowCache keeps a versioned table's current rows on local disk. Closing a version needs its values, and reading one row
// from the lake costs a whole row group.
//
// A key's index entry has the checksum of its row. So a copy that a crash has left stale is never used: the row is then
// read from the lake. A nil rowCache holds nothing.
type rowCache struct {
	rows       *keyindex.Rows
	ownColumns int
	// values and packed are buffers.
	values []change.Value
	packed []byte
}

func newRowCache(index *keyindex.Index, layout Layout) *rowCache {
	if !layout.Versioned() {
		return nil
	}
	return &rowCache{rows: currentRows(index), ownColumns: len(layout.Own())}
}

func currentRows(index *keyindex.Index) *keyindex.Rows { return index.Rows("current") }

// put stores a row as it would read back from the lake, and returns the Sum for its index entry.
func (c *rowCache) put(key string, row Row, columns []change.Column) (sum uint64, err error) {
	if c == nil {
		return 0, nil
	}
	c.values = append(c.values[:0], row.Values...)
	for i := range c.values {
		if c.values[i].Kind == change.Unavailable || columns[i].Blank {
			c.values[i] = change.Value{}
		}
	}
	c.values = append(c.values, row.Own...)
	c.packed = change.PackValues(c.packed[:0], c.values)
	if len(c.packed) > maxCachedBytes {
		return 0, c.remove(key)
	}
	return checksum(c.packed), c.rows.Put(key, c.packed)
}

// checksum is never 0, which stands for a row that isn't cached.
func checksum(packed []byte) uint64 { return xxhash.Sum64(packed) | 1 }

// get returns a key's current row, or nil. A column keeps its index for ever, so one that was added since is null.
func (c *rowCache) get(key string, entry keyindex.Entry, width int) (*Row, error) {
	if c == nil || entry.Sum == 0 {
		return nil, nil
	}
	packed, err := c.rows.Get(key)
	if err != nil || checksum(packed) != entry.Sum {
		return nil, err
	}
	values, err := change.UnpackValues(packed)
	if err != nil {
		return nil, err
	}
	own := len(values) - c.ownColumns
	row := &Row{make([]change.Value, width), values[own:]}
	copy(row.Values, values[:own])
	return row, nil
}

func (c *rowCache) remove(key string) error {
	if c == nil {
		return nil
	}
	return c.rows.Put(key, nil)
}

func (c *rowCache) flush() error {
	if c == nil {
		return nil
	}
	return c.rows.Flush()
}

func (w *Writer) clearIndex(ctx context.Context) error {
	if w.cache != nil {
		if err := w.cache.rows.Clear(ctx); err != nil {
			return err
		}
	}
	return w.index.Clear()
}

// Forget removes a table's index, and with it the cached rows. The table must have no writer.
func Forget(ctx context.Context, indexes *keyindex.Store, name lake.Name) error {
	index := indexes.Index(name.String())
	if err := currentRows(index).Clear(ctx); err != nil {
		return err
	}
	return index.Clear()
}

// cacheStamp names the format of cached rows, and the columns that they lack.
func cacheStamp(columns []change.Column) string {
	stamp := "1"
	for _, c := range columns {
		if c.Blank {
			stamp += " " + c.ID()
		}
	}
	return stamp
}

// fillCache reads the table into the cache if the index is new, or a column has been excluded. Every row must be located.
func (w *Writer) fillCache(ctx context.Context, schema *change.Schema) error {
	stamp, view := cacheStamp(schema.Columns), w.table.View()
	if w.cache == nil || w.indexed.Cached == stamp {
		return nil
	}
	if err := w.cache.rows.Clear(ctx); err != nil {
		return err
	}
	if len(view.Files) > 0 {
		slog.Info("copying the current versions into the key index", "table", w.name)
	}
	key := schema.KeyColumns()
	for row, err := range storedRows(ctx, view, schema.Columns, w.layout.Own(), w.Throttle) {
		if err == nil && w.layout.Current(row.Own) {
			err = w.cacheRow(change.KeyOf(row.Values, key), row, schema.Columns)
		}
		if err != nil {
			return err
		}
	}
	w.indexed.Cached = stamp
	return w.flush(w.indexed)
}

func (w *Writer) cacheRow(key string, row Row, columns []change.Column) error {
	entry, err := w.index.Get(key)
	if err != nil {
		return err
	}
	if entry.Sum, err = w.cache.put(key, row, columns); err != nil {
		return err
	}
	w.index.Put(key, entry)
	if w.index.Pending() <= w.Limits.IndexBytes {
		return nil
	}
	defer w.Yield()
	return w.flush(w.indexed)
}
