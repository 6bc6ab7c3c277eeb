package silver

import (
	"context"
	"encoding/json"
	"fmt"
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

// Past is a table as some of its events make it.
type Past struct {
	// Log must have been read after the table was opened.
	Log *bronze.Log
	// Events are the Seqs of those that count. They need not be a prefix of the log, but include all up to its horizon.
	Events *roaring64.Bitmap
	// Columns are some of the log's, in its order. They may have other names.
	Columns []change.Column
	Layout  Layout
	Limits  Limits
}

// pastPass builds a Past on top of a snapshot. It reduces only the keys for which the two differ in their events.
type pastPass struct {
	*pass
	Past
	// base has the rows of all keys but the differing ones. It is nil if every row must be written.
	base       *snapshot.View
	differing  *keyindex.Index
	anyDiffers bool
}

// Write commits the past as a snapshot beside the table's main branch, whichever engine keeps that, and has tag name it.
// It may run beside the table's writer. Nobody else may be using the scratch store.
func (past Past) Write(ctx context.Context, table *commit.Table, scratch *keyindex.Store, tag commit.Amendment) error {
	began, view := time.Now(), table.View()
	w := &Writer{Limits: past.Limits, Yield: func() {}, Throttle: func() {}, name: view.Name, layout: past.Layout, index: scratch.Index("rows"), table: table}
	w.cache = newRowCache(w.index, past.Layout)
	p := &pastPass{Past: past, differing: scratch.Index("differing"), pass: &pass{
		Writer: w, columns: past.Columns, draft: columnar.NewDraft(table, past.Layout.Own()),
		paths: map[uint64]string{}, files: map[uint64]*snapshot.File{}, deletes: map[string]*roaring64.Bitmap{},
	}}
	defer p.draft.Abort(ctx)
	for _, step := range []func(context.Context) error{p.begin, p.findBase, p.hideDiffering, p.reduceDiffering} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	files, err := p.draft.Files()
	if err != nil {
		return err
	}
	// Nothing refers to the new files yet, and the base may have expired, so only the grace keeps them.
	if took := time.Since(began); took > table.Lake().Retention.OrDefaults().Grace {
		return fmt.Errorf("%s took %s to build, and its files may have been removed meanwhile: raise retention.grace", view.Name, took.Round(time.Second))
	}
	if p.base != nil {
		view = p.base
	}
	return table.Detach(ctx, view, commit.Change{Schema: p.draft.Schema(), Files: files, Deletes: p.deletes, ReplaceAll: p.base == nil, Amend: tag})
}

func (p *pastPass) begin(ctx context.Context) error {
	if err := p.clearIndex(ctx); err != nil {
		return err
	}
	if err := p.differing.Clear(); err != nil {
		return err
	}
	return p.draft.Fit(ctx, p.columns, false)
}

// findBase takes lakegate's own last snapshot, since only that is known to be what its checkpoint says.
func (p *pastPass) findBase(ctx context.Context) error {
	view := p.table.View()
	for s := range snapshot.Ancestry(view.State.Metadata, view.State.Metadata.SnapshotByID(view.ID)) {
		if !snapshot.Ours(s) {
			continue
		}
		var stored checkpoint
		text, _ := snapshot.CheckpointAt(view.State.Metadata, s)
		ofLog := json.Unmarshal([]byte(text), &stored) == nil && stored.Format <= change.Format && stored.Bronze == p.Log.UUID() && stored.Seq <= p.Log.Seq && stored.Seq >= p.Log.Horizon.Seq
		fits := s.SchemaID != nil && *s.SchemaID == view.Schema.ID && columnar.Fits(view, p.columns)
		// After a restore of the source, one key's event decides what becomes of the others'.
		if !ofLog || !fits || stored.State.RestoredAt != 0 {
			return nil
		}
		local, err := p.findDiffering(ctx, stored.Seq)
		if err == nil && local {
			p.base, err = view.At(ctx, view.State, s, nil)
		}
		return err
	}
	return nil
}

// findDiffering notes the keys of the events that either the past or the first baseSeq events lack. It returns false if
// one of those is a truncate, which touches every key.
func (p *pastPass) findDiffering(ctx context.Context, baseSeq int64) (local bool, err error) {
	differs := roaring64.Flip(p.Events, 1, uint64(baseSeq)+1)
	if differs.IsEmpty() {
		return true, nil
	}
	wanted := bronze.Range{After: int64(differs.Minimum()) - 1, Through: int64(differs.Maximum()), KeysOnly: true, BatchBytes: p.Limits.BatchBytes}
	// A row that changes its key may bring values along, so the keys of all such changes are reduced together.
	carries := p.Log.Evidence.Placeholder > 0
	if carries {
		wanted.After, wanted.Through = p.Log.Horizon.Seq, p.Log.Seq
	}
	for events, err := range p.Log.Events(ctx, wanted) {
		if err != nil {
			return false, err
		}
		for i := range events {
			switch e := &events[i]; {
			case !differs.Contains(uint64(e.Seq)) && (!carries || !e.Moved):
			case e.Op == change.Truncate:
				return false, nil
			default:
				p.differing.Put(e.Key, keyindex.Entry{KeyState: change.KeyState{Seen: true}})
				p.anyDiffers = true
			}
		}
		if err := p.flushIfFull(p.differing); err != nil {
			return false, err
		}
	}
	return true, p.differing.Flush(nil)
}

func (p *pastPass) flushIfFull(index *keyindex.Index) error {
	if index.Pending() <= p.Limits.IndexBytes {
		return nil
	}
	return index.Flush(nil)
}

// eachDiffering visits the indexes of those among some keys that differ.
func (p *pastPass) eachDiffering(keys []string, visit func(i int)) error {
	if err := p.differing.Fetch(slices.Clone(keys)); err != nil {
		return err
	}
	for i, key := range keys {
		entry, err := p.differing.Get(key)
		if err != nil {
			return err
		}
		if entry.Seen {
			visit(i)
		}
	}
	return nil
}

// hideDiffering deletes the base's rows of the differing keys.
func (p *pastPass) hideDiffering(ctx context.Context) error {
	if p.base == nil || !p.anyDiffers {
		return nil
	}
	selection := snapshot.Selection{Columns: columnar.Names(p.Log.Schema.KeyOnly())}
	positions := make([]int, len(selection.Columns))
	for i := range positions {
		positions[i] = i
	}
	for _, file := range p.base.Files {
		var keys []string
		var rows []uint64
		hidden := roaring64.New()
		hide := func(i int) { hidden.Add(rows[i]) }
		for row, err := range columnar.Read(ctx, p.base, file, selection) {
			if err == nil && len(keys) == locateChunk {
				err = p.eachDiffering(keys, hide)
				keys, rows = keys[:0], rows[:0]
			}
			if err != nil {
				return err
			}
			keys, rows = append(keys, change.KeyOf(row.Values, positions)), append(rows, uint64(row.Position))
		}
		if err := p.eachDiffering(keys, hide); err != nil {
			return err
		}
		p.deletes[file.Path] = hidden
	}
	return nil
}

// reduceDiffering writes the rows that the base lacks.
func (p *pastPass) reduceDiffering(ctx context.Context) (err error) {
	if p.Events.IsEmpty() || p.base != nil && !p.anyDiffers {
		return nil
	}
	if p.older, err = p.findOlder(ctx, p.Log); err != nil {
		return err
	}
	r := reducer{
		Writer: p.Writer, width: len(p.columns), state: &change.TableState{}, counts: &change.Counts{},
		store: func(changes []indexedChange) error { return p.store(ctx, changes) },
		read:  func(keys []indexedChange, visit func(int, *Row) error) error { return p.readRows(ctx, keys, visit) },
	}
	batches := p.Log.Events(ctx, bronze.Range{Through: int64(p.Events.Maximum()), BatchBytes: p.Limits.BatchBytes})
	if p.base != nil {
		seqs, err := p.eventsOfDiffering(ctx)
		if err != nil {
			return err
		}
		batches = p.Log.Picked(ctx, seqs, p.Limits.BatchBytes)
	}
	for events, err := range batches {
		if err != nil {
			return err
		}
		if err := r.reduce(p.choose(events)); err != nil {
			return err
		}
		if err := p.flushIfFull(p.index); err != nil {
			return err
		}
	}
	return p.older.copyTo(ctx, p.pass, p.rewritten)
}

// eventsOfDiffering finds the events of the differing keys, and those that have no key. It reads no other values.
func (p *pastPass) eventsOfDiffering(ctx context.Context) (*roaring64.Bitmap, error) {
	var keys []string
	var seqs []uint64
	found := roaring64.New()
	add := func(i int) { found.Add(seqs[i]) }
	for e, err := range p.Log.Keys(ctx, int64(p.Events.Maximum())) {
		if err == nil && len(keys) == locateChunk {
			err = p.eachDiffering(keys, add)
			keys, seqs = keys[:0], seqs[:0]
		}
		switch {
		case err != nil:
			return nil, err
		case e.Key == "":
			found.Add(uint64(e.Seq))
		default:
			keys, seqs = append(keys, e.Key), append(seqs, uint64(e.Seq))
		}
	}
	return found, p.eachDiffering(keys, add)
}

// rewritten reports whether a key's rows must be written, since the base doesn't supply them.
func (p *pastPass) rewritten(key string) (bool, error) {
	if p.base == nil {
		return true, nil
	}
	entry, err := p.differing.Get(key)
	return entry.Seen, err
}

// choose keeps the events that count, and of each the values of the past's columns.
func (p *pastPass) choose(events []change.Event) []change.Event {
	events = slices.DeleteFunc(events, func(e change.Event) bool { return !p.Events.Contains(uint64(e.Seq)) })
	from := make([]int, len(p.columns))
	for to := range from {
		from[to] = p.Log.Schema.Find(p.columns[to].ID())
	}
	narrow := func(row []change.Value) []change.Value {
		for to := range from {
			row[to] = row[from[to]]
		}
		return row[:len(from)]
	}
	for i := range events {
		events[i].AlterRows(narrow)
	}
	return events
}
