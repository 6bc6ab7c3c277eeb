package verify

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"time"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/internal/iceberg/snapshot"
)

const (
	// maxInFlight bounds the keys that are held in memory to be left out.
	maxInFlight = 5_000_000
	batchBytes  = 16 << 20
	// repairDelay is how long after bronze a repair may reach Track A. One that hasn't by then was interrupted, and never will.
	repairDelay = time.Minute
)

// keySet holds those hashes of keys that lie in a range. It stays within its limit by giving up the upper half of that range.
type keySet struct {
	from, through uint64
	limit         int
	hashes        map[uint64]struct{}
}

func (k *keySet) covers(hash uint64) bool { return k.from <= hash && hash <= k.through }

// whole reports whether the range has all the hashes from its start on.
func (k *keySet) whole() bool { return k.through == math.MaxUint64 }

// compared reports whether a key is in the range, and not in the set.
func (k *keySet) compared(hash uint64) bool {
	_, has := k.hashes[hash]
	return !has && k.covers(hash)
}

func (k *keySet) add(hash uint64) {
	if k.covers(hash) {
		k.hashes[hash] = struct{}{}
	}
	for len(k.hashes) > k.limit {
		k.through = k.from + (k.through-k.from)/2
		maps.DeleteFunc(k.hashes, func(hash uint64, _ struct{}) bool { return hash > k.through })
	}
}

// inFlight finds the keys of the events that one side has applied and the other hasn't, from a hash on. If they are too
// many, it is better to wait. But behind a trim's horizon every key that a truncate or a load has ever deleted counts among
// them, so there the set covers only a range.
func (s sides) inFlight(ctx context.Context, from uint64) (*keySet, error) {
	a := s.trackA.Checkpoint
	shared, exact := a, s.backfilling
	if !exact {
		if !a.Evidence.Load.Equal(s.log.Evidence.Load) || s.seq < s.log.Evidence.Atomic {
			return nil, fmt.Errorf("%w: only one of them has the rows of the last load", errNotYet)
		}
		shared, exact = s.sharedWithTrackA()
	}
	if !exact && !sameFiles(a, s.logCheckpoint) {
		return nil, fmt.Errorf("%w: they have not ingested the same files", errNotYet)
	}
	keys := &keySet{from, math.MaxUint64, s.maxInFlight, map[uint64]struct{}{}}
	h, known := newHasher(s.log.Schema), shared.Streamed()
	scan := bronze.Range{After: min(shared.Seq, s.seq), Through: s.log.Seq, KeysOnly: true, BatchBytes: batchBytes}
	if exact && !s.ahead {
		scan.Through = min(max(shared.Seq, s.seq), s.log.Seq)
	}
	// Track A may lack trimmed events. Their keys' last ones tell, but no longer how many it has.
	trimmed := scan.After < s.log.Horizon.Seq && scan.After < scan.Through
	if trimmed {
		if s.seq < s.log.Horizon.Seq || s.backfilling {
			return nil, fmt.Errorf("%w: one of them lacks events that bronze has trimmed", errNotYet)
		}
		scan.After = 0
	}
	for events, err := range s.log.Events(ctx, scan) {
		if err != nil {
			return nil, err
		}
		for i := range events {
			e := &events[i]
			inTrackA, sure := e.Seq <= shared.Seq, !s.ahead || e.Seq <= s.seq
			switch {
			case e.Kept != nil && e.Key == "":
				continue
			case e.Kept != nil && e.Kept.Op == change.Truncate: // it has the Seq of the row that was deleted
				sure = false
			case inTrackA || s.backfilling:
			case e.Repair:
				inTrackA = s.hasRepair(e.Seq, time.UnixMicro(e.Received))
			case !exact:
				sure = sure && !e.Late() // a record leaves the quarantine long after its offset
				inTrackA = passed(a, e.Location)
				if inTrackA {
					known++
				}
			}
			switch {
			case sure && inTrackA == (e.Seq <= s.seq):
			case e.Op == change.Truncate:
				return nil, fmt.Errorf("%w: only one of them has applied a truncate", errNotYet)
			case e.Key != "":
				keys.add(h.hashKey(e.Values))
			}
			if !trimmed && !keys.whole() {
				return nil, fmt.Errorf("%w: they are more than %d keys apart", errNotYet, keys.limit)
			}
		}
	}
	// Offsets alone would keep a quiet table waiting: each track passes trailing markers in its own time.
	if trimmed {
		known = a.Streamed()
	}
	if (known != a.Streamed() || known > s.logCheckpoint.Streamed()) && !reaches(s.logCheckpoint, a) || s.backfilling && a.Seq > s.log.Seq {
		return nil, errBronzeBehind
	}
	return keys, nil
}

// hasRepair reports whether a repair in bronze is no longer on its way to Track A.
func (s sides) hasRepair(seq int64, written time.Time) bool {
	return seq <= s.trackA.Checkpoint.Evidence.Repairs.Through || s.trackA.At.Sub(written) > repairDelay
}

// sharedWithTrackA returns the latest checkpoint up to which Track A has all of bronze, as far as bronze's snapshots show.
// It is exact if Track A has nothing else. Repairs and loads enter the tracks at different places, so only the other
// events are counted.
func (s sides) sharedWithTrackA() (shared change.Checkpoint, exact bool) {
	a, view, loaded := s.trackA.Checkpoint, s.log.View(), s.log.Evidence.Atomic
	metadata := view.State.Metadata
	for ancestor := range snapshot.Ancestry(metadata, metadata.SnapshotByID(view.ID)) {
		var checkpoint change.Checkpoint
		text, _ := snapshot.CheckpointAt(metadata, ancestor)
		if json.Unmarshal([]byte(text), &checkpoint) != nil || checkpoint.Seq < loaded {
			continue
		}
		repairs := checkpoint.Evidence.Repairs
		if checkpoint.Streamed() <= a.Streamed() && reaches(a, checkpoint) && s.hasRepair(repairs.Through, repairs.At) {
			return checkpoint, checkpoint.Streamed() == a.Streamed() && repairs.Through >= a.Evidence.Repairs.Through
		}
	}
	return change.Checkpoint{Seq: loaded, Evidence: change.Evidence{Direct: loaded}}, false
}

// reaches reports whether a is at or past b in every partition of every source.
func reaches(a, b change.Checkpoint) bool {
	for source, cursor := range b.Cursors {
		other := a.Cursors[source]
		for partition, next := range cursor.Next {
			if other.Next[partition] < next || next > 0 && other.ID != cursor.ID {
				return false
			}
		}
	}
	return true
}

// passed reports whether a checkpoint is past a record. A file's record always counts as passed, since its cursor counts records
// and its location lines, so the caller must check sameFiles.
func passed(a change.Checkpoint, location change.Location) bool {
	return filepath.IsAbs(location.Topic) || location.Offset < a.Cursors[location.Topic].Next[location.Partition]
}

func sameFiles(a, b change.Checkpoint) bool {
	files := func(all change.Checkpoint) change.Checkpoint {
		all.Cursors = maps.Clone(all.Cursors)
		maps.DeleteFunc(all.Cursors, func(source string, _ change.Cursor) bool { return !filepath.IsAbs(source) })
		return all
	}
	return reaches(files(a), files(b)) && reaches(files(b), files(a))
}
