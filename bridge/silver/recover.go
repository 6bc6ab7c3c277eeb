package silver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/snapshot"
)

// indexCheckpoint says what the index's entries describe: the keys' states after one event of bronze, and the locations of
// the current rows in the Located files.
type indexCheckpoint struct {
	Format  int               `json:"format"`
	Table   string            `json:"table"`
	Bronze  string            `json:"bronze"`
	Key     string            `json:"key"`
	Seq     int64             `json:"seq"`
	State   change.TableState `json:"timeline"`
	Located []uint64          `json:"located"`
	// Cached is the cacheStamp of the row cache, once that has been filled.
	Cached string `json:"cached,omitempty"`
}

// fileID is never 0, which stands for no file.
func fileID(path string) uint64 { return xxhash.Sum64String(path) | 1 }

func fileIDs(files []*snapshot.File) []uint64 {
	ids := make([]uint64, len(files))
	for i, file := range files {
		ids[i] = fileID(file.Path)
	}
	return ids
}

func (w *Writer) newIndexCheckpoint(log *bronze.Log) *indexCheckpoint {
	s := &indexCheckpoint{Format: change.Format, Table: w.table.View().Lineage(), Bronze: log.View().Lineage()}
	for _, c := range log.Schema.KeyOnly() {
		s.Key += c.Type.Kind.String() + " " // a key's encoding depends on these
	}
	return s
}

func (w *Writer) flush(s *indexCheckpoint) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := w.cache.flush(); err != nil {
		return err
	}
	return w.index.Flush(text)
}

// recoverIndex brings the keys' states up to the table's checkpoint, by replaying the events in between.
func (w *Writer) recoverIndex(ctx context.Context, log *bronze.Log) error {
	if err := w.checkRows(ctx); err != nil {
		return err
	}
	s, err := w.usableIndexCheckpoint(ctx, log)
	if err != nil {
		return err
	}
	if s.Seq == 0 && w.stored.Seq > 0 {
		slog.Info("building the key index from bronze", "table", w.name, "events", w.stored.Seq)
	}
	s.State.RowCounts.Track(&log.Evidence)
	s.State.RowCounts.TrackColumns(log.Schema.Columns)
	r := reducer{Writer: w, width: len(log.Schema.Columns), state: &s.State, counts: &change.Counts{}, store: w.remember}
	for events, err := range log.Events(ctx, bronze.Range{After: s.Seq, Through: w.stored.Seq, KeysOnly: true, BatchBytes: w.Limits.BatchBytes}) {
		if err != nil {
			return err
		}
		if err := r.reduce(events); err != nil {
			return err
		}
		s.Seq = events[len(events)-1].Reached()
		if err := w.flush(s); err != nil {
			return err
		}
		w.Yield()
	}
	// The Trino engine stores only the part of the table state that SQL can know.
	w.indexed, w.stored.State = s, s.State
	if live := s.State.RowCounts.Live; !w.layout.Versioned() && live != w.stored.Rows {
		return fmt.Errorf("%w: it has %d, and bronze's events make %d", errDiverged, w.stored.Rows, live)
	}
	return nil
}

// checkRows reads the table's deletes only if their counts don't add up.
func (w *Writer) checkRows(ctx context.Context) error {
	if rows, known, err := countedRows(ctx, w.table.View()); err != nil || known && rows == w.stored.Rows {
		return err
	}
	rows, err := w.table.View().LiveRows(ctx)
	if err == nil && rows != w.stored.Rows {
		return fmt.Errorf("%w: it has %d and not %d", errDiverged, rows, w.stored.Rows)
	}
	return err
}

// countedRows is LiveRows if no row is deleted twice, which lakegate never does. It can't tell with equality deletes.
func countedRows(ctx context.Context, view *snapshot.View) (rows int64, known bool, err error) {
	for _, file := range view.Files {
		rows += file.Rows
	}
	for _, deletes := range view.DeleteFiles {
		if !deletes.HoldsPositions() {
			return 0, false, nil
		}
		targets, err := view.Targets(ctx, deletes)
		if err != nil {
			return 0, false, err
		}
		for _, file := range view.Files {
			if count := targets[file.Path]; count > 0 && deletes.AppliesTo(file) {
				rows -= count
			}
		}
	}
	return rows, true, nil
}

// usableIndexCheckpoint returns the index's checkpoint, if the index belongs to this table and isn't ahead of it.
// Otherwise it clears the index.
func (w *Writer) usableIndexCheckpoint(ctx context.Context, log *bronze.Log) (*indexCheckpoint, error) {
	text, err := w.index.Checkpoint()
	if err != nil {
		return nil, err
	}
	s, blank := &indexCheckpoint{}, w.newIndexCheckpoint(log)
	if json.Unmarshal(text, s) == nil && s.Format == blank.Format && s.Table == blank.Table && s.Bronze == blank.Bronze && s.Key == blank.Key && s.Seq <= w.stored.Seq && log.Continues(s.Seq) {
		return s, nil
	}
	return blank, w.clearIndex(ctx)
}

// remember stores only the keys' states. A live key keeps its row location until locate finds a newer one.
func (w *Writer) remember(changes []indexedChange) error {
	for _, c := range changes {
		c.entry.KeyState = c.Now
		if c.Last != nil {
			c.entry.Sum = 0 // the cached row may be an older one
		}
		if !c.Now.Live {
			c.entry.File, c.entry.Row = 0, 0
		}
		w.index.Put(c.Key, c.entry)
	}
	return nil
}

// locate reads the keys in the files that the index doesn't know: from another engine's rewrite, from our own compactions
// once there are too many forwards, and from commits that the index missed. Each current row must be the only row of a
// live key.
func (w *Writer) locate(ctx context.Context, schema *change.Schema) error {
	view := w.table.View()
	w.limitForwards()
	files := w.forwards.others(view.Files)
	ids := fileIDs(files)
	if slices.Equal(ids, w.indexed.Located) {
		return nil
	}
	// Removed files are forgotten first, since a rollback could bring them back after their keys have moved.
	l := locator{Writer: w, files: byID(view.Files), deleted: map[uint64]*roaring64.Bitmap{}, found: w.index.NewLocations()}
	w.indexed.Located = slices.DeleteFunc(w.indexed.Located, func(id uint64) bool { return l.files[id] == nil })
	unknown := slices.DeleteFunc(files, func(file *snapshot.File) bool { return slices.Contains(w.indexed.Located, fileID(file.Path)) })
	if err := errors.Join(l.locate(ctx, unknown, schema.KeyOnly()), l.found.Close()); err != nil {
		return err
	}
	w.indexed.Located = ids
	return w.flush(w.indexed)
}

func byID(files []*snapshot.File) map[uint64]*snapshot.File {
	found := make(map[uint64]*snapshot.File, len(files))
	for _, file := range files {
		found[fileID(file.Path)] = file
	}
	return found
}

type locator struct {
	*Writer
	files   map[uint64]*snapshot.File
	deleted map[uint64]*roaring64.Bitmap
	found   *keyindex.Locations
}

// locateChunk is how many keys are looked up at once.
const locateChunk = 16384

func (l *locator) locate(ctx context.Context, files []*snapshot.File, key []change.Column) error {
	for _, file := range files {
		if err := l.read(ctx, file, key); err != nil {
			return err
		}
	}
	var chunk []keyindex.Location
	err := l.found.Drain(func(at keyindex.Location) error {
		chunk = append(chunk, at)
		if len(chunk) < locateChunk {
			return nil
		}
		full := chunk
		chunk = chunk[:0]
		return l.moveAll(ctx, full, l.move)
	})
	if err != nil {
		return err
	}
	return l.moveAll(ctx, chunk, l.move)
}

func (l *locator) read(ctx context.Context, file *snapshot.File, key []change.Column) error {
	id, positions := fileID(file.Path), make([]int, len(key))
	for i := range positions {
		positions[i] = i
	}
	for row, err := range columnar.Read(ctx, l.table.View(), file, snapshot.Selection{Columns: columnar.Names(key, l.layout.Own())}) {
		if err == nil && l.found.Pending() > l.Limits.IndexBytes {
			err = l.found.Spill()
			l.Yield()
		}
		if err != nil {
			return err
		}
		if row.Position%locateChunk == 0 {
			l.Throttle()
		}
		if l.layout.Current(row.Values[len(key):]) {
			l.found.Add(keyindex.Location{Key: change.KeyOf(row.Values, positions), File: id, Row: row.Position})
		}
	}
	return nil
}

func (l *locator) moveAll(ctx context.Context, found []keyindex.Location, move func(context.Context, keyindex.Location) error) error {
	l.Throttle()
	keys := make([]string, len(found))
	for i, at := range found {
		keys[i] = at.Key
	}
	if err := errors.Join(ctx.Err(), l.index.Fetch(keys)); err != nil {
		return err
	}
	for _, at := range found {
		if err := move(ctx, at); err != nil {
			return err
		}
	}
	if l.index.Pending() <= l.Limits.IndexBytes {
		return nil
	}
	defer l.Yield()
	return l.flush(l.indexed)
}

func (l *locator) move(ctx context.Context, at keyindex.Location) error {
	entry, err := l.index.Get(at.Key)
	if err != nil || entry.Live && entry.File == at.File && entry.Row == at.Row {
		return err
	}
	if !entry.Live {
		return fmt.Errorf("%w: it has a row that was deleted, or never there", errDiverged)
	}
	twice, err := l.isThere(ctx, entry)
	if twice {
		return fmt.Errorf("%w: it has a key twice", errDiverged)
	}
	entry.File, entry.Row = at.File, at.Row
	l.index.Put(at.Key, entry)
	return err
}

func (l *locator) isThere(ctx context.Context, entry keyindex.Entry) (there bool, err error) {
	file := l.files[entry.File]
	if file == nil {
		return false, nil
	}
	if l.deleted[entry.File] == nil {
		if l.deleted[entry.File], err = l.table.View().Deleted(ctx, file); err != nil {
			return false, err
		}
	}
	return !l.deleted[entry.File].Contains(uint64(entry.Row)), nil
}
