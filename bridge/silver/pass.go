package silver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakegate/bridge/bronze"
	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/snapshot"
)

// pass builds one commit.
type pass struct {
	*Writer
	columns []change.Column
	draft   *columnar.Draft
	next    checkpoint
	// paths and files are by fileID. A file that is still being written has only a path.
	paths   map[uint64]string
	files   map[uint64]*snapshot.File
	deletes map[string]*roaring64.Bitmap
	// unflushed are the keys whose new rows wait in the draft. Their entries' row numbers count from its last flush.
	unflushed []indexedChange
	older     *olderVersions
}

// pass commits the next events. With rebuild it starts at bronze's first event, and replaces all rows. A pass that starts
// there runs to the last event, so that no reader sees a half-built table with rows that were deleted long ago.
// Nor does a pass end within a bulk load, or anywhere that bronze didn't commit, which may be within a source transaction.
func (w *Writer) pass(ctx context.Context, log *bronze.Log, rebuild bool) (Result, error) {
	p := &pass{
		Writer: w, columns: log.Schema.Columns, draft: columnar.NewDraft(w.table, w.layout.Own()),
		paths: map[uint64]string{}, files: map[uint64]*snapshot.File{}, deletes: map[string]*roaring64.Bitmap{},
	}
	defer p.draft.Abort(ctx)
	if !rebuild {
		p.next = w.stored
		p.know(w.table.View().Files)
	}
	p.next.Format, p.next.Bronze = change.Format, log.UUID()
	p.next.State.RowCounts.Track(&log.Evidence)
	p.next.State.RowCounts.TrackColumns(p.columns)
	p.draft.Overlap = log.Seq-p.next.Seq >= manyEvents
	if err := p.draft.Fit(ctx, p.columns, false); err != nil {
		return Result{}, err
	}
	afresh := p.next.Seq == 0
	result, err := p.readWithOlder(ctx, log, afresh)
	if err != nil {
		return Result{}, err
	}
	public := p.next
	public.State.MovedRow = nil // it may be large, and the index keeps it
	text, err := json.Marshal(public)
	if err != nil {
		return Result{}, err
	}
	c := commit.Change{Deletes: p.deletes, ReplaceAll: rebuild, Checkpoint: string(text), Properties: log.Loading(p.next.Seq), Strict: true}
	if afresh {
		p.noteMissing(log, c.Properties)
	}
	if w.Tagging != nil && p.next.Seq == log.Seq {
		c.Amend = w.Tagging(log.Evidence.Trust(log.Seq, &p.next.State.RowCounts, 0))
	}
	err = p.draft.Rewrite(func(files []*snapshot.File) ([]*snapshot.File, error) {
		return w.maintenance().SortNew(ctx, p.draft.Schema(), files, c, w.Yield)
	})
	if err != nil {
		return Result{}, err
	}
	if err := p.draft.Commit(ctx, c); err != nil {
		return Result{}, err
	}
	w.stored, w.indexed = p.next, w.newIndexCheckpoint(log)
	w.indexed.Seq, w.indexed.State, w.indexed.Located = w.stored.Seq, w.stored.State, fileIDs(w.forwards.others(w.table.View().Files))
	w.indexed.Cached = cacheStamp(p.columns)
	result.Through, result.More = w.stored.Seq, w.stored.Seq < log.Seq
	return result, w.flush(w.indexed)
}

func (p *pass) know(files []*snapshot.File) {
	for _, file := range files {
		id := fileID(file.Path)
		p.paths[id], p.files[id] = file.Path, file
	}
}

func (p *pass) readWithOlder(ctx context.Context, log *bronze.Log, afresh bool) (result Result, err error) {
	if afresh {
		if p.older, err = p.findOlder(ctx, log); err != nil {
			return result, err
		}
	}
	if result, err = p.read(ctx, log, afresh); err != nil {
		return result, err
	}
	return result, p.older.copyTo(ctx, p, everyKey)
}

func (p *pass) read(ctx context.Context, log *bronze.Log, toTheEnd bool) (result Result, err error) {
	deadline, spilled := time.Now().Add(passTime), false
	result.After = p.next.Seq
	r := reducer{
		Writer: p.Writer, width: len(p.columns), state: &p.next.State, counts: &result.Counts,
		store: func(changes []indexedChange) error { return p.store(ctx, changes) },
		read:  func(keys []indexedChange, visit func(int, *Row) error) error { return p.readRows(ctx, keys, visit) },
	}
	wanted := bronze.Range{After: p.next.Seq, Through: log.Seq, BatchBytes: p.Limits.BatchBytes, AtEnds: true, Counts: &result.Counts}
	batches := log.Events(ctx, wanted)
	if p.draft.Overlap {
		batches = readAhead(ctx, log, wanted)
	}
	for events, err := range batches {
		if err != nil {
			return result, err
		}
		if err := r.reduce(events); err != nil {
			return result, err
		}
		result.Events += int64(len(events))
		result.Changes.Note(events)
		p.next.Seq = events[len(events)-1].Reached()
		room, mayEnd := p.Limits.IndexBytes, !toTheEnd && p.next.Seq >= log.Evidence.Atomic
		if mayEnd {
			// The next commit of bronze is taken to need as much of the index for each event as those before it.
			needed := float64(p.index.Pending()) * float64(log.EndAfter(p.next.Seq+1)-result.After) / float64(result.Events)
			if log.IsEnd(p.next.Seq) && (spilled || needed > float64(room) || time.Now().After(deadline)) {
				return result, nil
			}
			room *= indexOverdraft
		}
		if p.index.Pending() > room {
			if err := p.index.Flush(nil); err != nil {
				return result, err
			}
			spilled = true
			p.Yield()
		}
	}
	return result, nil
}

// store writes the rows for some changes, and puts their keys' entries.
func (p *pass) store(ctx context.Context, changes []indexedChange) error {
	var needOld []indexedChange
	for _, c := range changes {
		switch {
		case c.Was.Live && p.paths[c.entry.File] == "":
			return errRowMissing
		case c.Last != nil && c.Was.Live && p.layout.Needs(c.Change):
			needOld = append(needOld, c)
		default:
			if err := p.apply(c, nil); err != nil {
				return err
			}
		}
	}
	if err := p.readRows(ctx, needOld, func(i int, old *Row) error { return p.apply(needOld[i], old) }); err != nil {
		return err
	}
	return p.flushRows()
}

var errRowMissing = fmt.Errorf("%w: a row is missing", errDiverged)

// readRows streams the current rows of some keys, from the cache or else file by file, so that large values are never all in memory.
func (p *pass) readRows(ctx context.Context, keys []indexedChange, visit func(i int, row *Row) error) error {
	byFile := map[uint64]map[int64]int{}
	for i, c := range keys {
		if p.paths[c.entry.File] == "" {
			return errRowMissing
		}
		cached, err := p.cache.get(c.Key, c.entry, len(p.columns))
		if cached != nil && err == nil {
			err = visit(i, cached)
		}
		if err != nil {
			return err
		}
		if cached != nil {
			continue
		}
		if byFile[c.entry.File] == nil {
			byFile[c.entry.File] = map[int64]int{}
		}
		byFile[c.entry.File][c.entry.Row] = i
	}
	for _, id := range slices.Sorted(maps.Keys(byFile)) {
		if err := p.readFile(ctx, id, byFile[id], visit); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) readFile(ctx context.Context, id uint64, byRow map[int64]int, visit func(int, *Row) error) error {
	if p.files[id] == nil {
		files, err := p.draft.Files()
		if err != nil {
			return err
		}
		p.know(files)
	}
	selection := snapshot.Selection{
		Schema: p.draft.Schema(), Columns: columnar.Names(p.columns, p.layout.Own()), Positions: roaring64.New(), WithDeleted: true,
	}
	for row := range byRow {
		selection.Positions.Add(uint64(row))
	}
	for row, err := range columnar.Read(ctx, p.table.View(), p.files[id], selection) {
		if err == nil {
			err = visit(byRow[row.Position], &Row{row.Values[:len(p.columns)], row.Values[len(p.columns):]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) apply(c indexedChange, old *Row) error {
	was, current, sum := c.entry, int64(-1), uint64(0)
	resumed, err := p.older.resume(c.Change)
	if err != nil {
		return err
	}
	write := func(row Row, isCurrent bool) {
		p.next.Rows++
		n := p.draft.Append(row.Values, row.Own)
		switch {
		case err != nil:
		case isCurrent:
			current = n
			sum, err = p.cache.put(c.Key, row, p.columns)
		case p.draft.Full(): // one key may have more versions than memory holds
			err = p.flushRows()
		}
	}
	stays := c.Last == nil
	if resumed != nil {
		write(*resumed, true)
	} else if !stays {
		stays = p.layout.Apply(c.Change, old, write)
	}
	if err == nil && !stays && was.Live && current < 0 {
		err = p.cache.remove(c.Key)
	}
	if err != nil {
		return err
	}
	if !stays && was.Live {
		path := p.paths[was.File]
		if p.deletes[path] == nil {
			p.deletes[path] = roaring64.New()
		}
		p.deletes[path].Add(uint64(was.Row))
		p.next.Rows--
	}
	switch {
	case stays:
		p.index.Put(c.Key, keyindex.Entry{KeyState: c.Now, File: was.File, Row: was.Row, Sum: was.Sum})
	case current < 0:
		p.index.Put(c.Key, keyindex.Entry{KeyState: c.Now})
	default:
		p.unflushed = append(p.unflushed, indexedChange{c.Change, keyindex.Entry{KeyState: c.Now, Row: current, Sum: sum}})
	}
	if p.draft.Full() {
		return p.flushRows()
	}
	return nil
}

// flushRows flushes the draft, and records in the index where its rows were written.
func (p *pass) flushRows() error {
	first, err := p.draft.Flush()
	if err != nil || first.Path == "" {
		return err
	}
	id := fileID(first.Path)
	p.paths[id] = first.Path
	for _, c := range p.unflushed {
		c.entry.File, c.entry.Row = id, first.Position+c.entry.Row
		p.index.Put(c.Key, c.entry)
	}
	p.unflushed = nil
	return nil
}
