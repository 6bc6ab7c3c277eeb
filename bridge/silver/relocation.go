package silver

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math"

	"lakegate/bridge/change"
	"lakegate/bridge/silver/keyindex"
	"lakegate/internal/iceberg/compact"
)

const (
	// A step of a relocation takes a key for each stepBytes of Limits.IndexBytes, or stepKeys for each event of its commit.
	stepBytes, stepKeys = 512, 8
	// maxWaitingForwards rewrites may follow the start of a relocation. Then it is finished at once.
	maxWaitingForwards = 256
)

// relocation tells the index where large sorts have put their rows, a step after each commit. All at once, that would hold
// up a large table for minutes. It first reads the new files' keys, and then passes over the index in the order of those.
//
// An entry that still names one of the sources hasn't changed since the relocation began, so its row is the one that was read.
type relocation struct {
	// sources and targets are those of the forwards when it began. They stay in the forwards until it is done.
	sources map[uint64]compact.Move
	targets map[uint64]bool
	// unread files are still to be read, and queued has all that have been among them.
	unread []uint64
	queued map[uint64]bool
	found  *keyindex.Locations
	// next and stop are set once all are read. failure is why next has ended early.
	next    func() (keyindex.Location, bool)
	stop    func()
	failure error
}

// limitForwards gets rid of the forwards once they are many, or lead to most of a sorted table. If they lead to few
// rows it just forgets them, and locate reads those.
func (w *Writer) limitForwards() {
	f := &w.forwards
	many, rows := f.rewrites > maxForwards, w.sortedForwards()
	switch {
	case f.relocation != nil:
	case rows > int64(w.Limits.IndexBytes/stepBytes) && (many || rows > w.stored.Rows/2):
		w.beginRelocation()
	case many:
		f.clear()
	}
}

func (w *Writer) beginRelocation() {
	f := &w.forwards
	r := &relocation{sources: maps.Clone(f.moves), targets: maps.Clone(f.targets), queued: map[uint64]bool{}, found: w.index.NewLocations()}
	for _, id := range fileIDs(w.table.View().Files) {
		if f.targets[id] {
			r.queue(id)
		}
	}
	f.relocation, f.rewrites = r, 0
}

// sortedForwards is how many rows of a sorted table the forwards lead to.
func (w *Writer) sortedForwards() (rows int64) {
	view := w.table.View()
	if view.State.Metadata.DefaultSortOrder() == 0 {
		return 0
	}
	for _, file := range view.Files {
		if w.forwards.targets[fileID(file.Path)] {
			rows += file.Rows
		}
	}
	return rows
}

// relocate follows a commit, or an Advance that needed none. A load or a reset locates all the rows that it has sorted,
// so that no small change after it pays for them.
func (w *Writer) relocate(ctx context.Context, schema *change.Schema, result Result) error {
	f, half := &w.forwards, w.stored.Rows/2
	if (result.After == 0 || result.Events > half) && w.sortedForwards() > max(half, locateChunk) {
		f.clear()
		return w.locate(ctx, schema)
	}
	r := f.relocation
	if r == nil {
		return nil
	}
	keys := max(1, int64(w.Limits.IndexBytes/stepBytes), stepKeys*result.Events)
	if f.rewrites > maxWaitingForwards {
		keys = math.MaxInt64
	}
	l := &locator{Writer: w, files: byID(w.table.View().Files), found: r.found}
	keys, err := r.read(ctx, l, schema.KeyOnly(), keys)
	if err != nil || keys <= 0 {
		return err
	}
	done, err := r.tell(ctx, l, keys)
	if err != nil {
		return err
	}
	if done {
		maps.DeleteFunc(f.moves, func(id uint64, _ compact.Move) bool { return r.hasSource(id) })
		maps.DeleteFunc(f.targets, func(id uint64, _ bool) bool { return r.targets[id] })
		f.endRelocation()
		w.indexed.Located = fileIDs(f.others(w.table.View().Files))
	}
	return w.flush(w.indexed)
}

func (r *relocation) hasSource(file uint64) bool {
	_, has := r.sources[file]
	return has
}

func (r *relocation) queue(file uint64) {
	if !r.queued[file] {
		r.unread, r.queued[file] = append(r.unread, file), true
	}
}

// read reads whole files until it has had some number of keys, and returns how many more it could have had.
// In place of a file that has been rewritten again, it reads those that have the rows now.
func (r *relocation) read(ctx context.Context, l *locator, key []change.Column, keys int64) (left int64, err error) {
	for len(r.unread) > 0 && keys > 0 {
		id := r.unread[0]
		r.unread = r.unread[1:]
		file := l.files[id]
		if file == nil {
			for _, successor := range fileIDs(l.forwards.moves[id].To) {
				r.queue(successor)
			}
			continue
		}
		if err := l.read(ctx, file, key); err != nil {
			return 0, err
		}
		keys -= file.Rows
	}
	if r.found.Pending() > 0 { // no table keeps keys in memory between its commits
		err = r.found.Spill()
	}
	return keys, err
}

// tell puts the next locations into the index.
func (r *relocation) tell(ctx context.Context, l *locator, keys int64) (done bool, err error) {
	if r.next == nil {
		r.next, r.stop = iter.Pull(r.locations)
	}
	move := func(_ context.Context, at keyindex.Location) error {
		entry, err := l.index.Get(at.Key)
		if err == nil && r.hasSource(entry.File) {
			entry.File, entry.Row = at.File, at.Row
			l.index.Put(at.Key, entry)
		}
		return err
	}
	for ; keys > 0 && !done && err == nil; keys -= locateChunk {
		var chunk []keyindex.Location
		for !done && int64(len(chunk)) < min(keys, locateChunk) {
			if at, more := r.next(); more {
				chunk = append(chunk, at)
			} else {
				done = true
			}
		}
		err = errors.Join(r.failure, l.moveAll(ctx, chunk, move))
	}
	return done, err
}

func (r *relocation) locations(yield func(keyindex.Location) bool) {
	r.failure = r.found.Drain(func(at keyindex.Location) error {
		if !yield(at) {
			return context.Canceled
		}
		return nil
	})
}

func (f *forwards) endRelocation() {
	r := f.relocation
	if r == nil {
		return
	}
	if r.stop != nil {
		r.stop()
	}
	_ = r.found.Close() // the next process removes what is left
	f.relocation = nil
}
