package trinomerge

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/bridge/silver"
)

const (
	scanBytes       = 8 << 20
	maxRestores     = 1000
	maxResumePoints = 4
)

// summary is what lakegate learns by reading a log's keys and positions once, in order. Its size doesn't grow with the
// table. It detects restores, which is impractical in SQL, and tells which of the rules a statement needs.
type summary struct {
	// Seq is the last event read.
	Seq   int64             `json:"seq"`
	State change.TableState `json:"timeline"`
	// Restores are the latest reads that showed one.
	Restores []int64 `json:"restores,omitempty"`
	// Unavailable are the IDs of the columns that some event has left unavailable.
	Unavailable []string `json:"gapped,omitempty"`
	// Truncated is set once there has been a truncate, and Moves once a write has needed values from another key.
	Truncated bool `json:"truncated,omitempty"`
	Moves     bool `json:"moves,omitempty"`

	Collisions change.CollisionDetector `json:"arrivals,omitzero"`
	// Newest are the positions that can make a later event a replay, over all partitions.
	Newest change.HighWatermarks `json:"newest,omitempty"`
	// Deletes has each partition's last one.
	Deletes      map[int32]deletion `json:"deletes,omitempty"`
	ResumePoints []resumePoint      `json:"rests,omitempty"`
}

type deletion struct {
	Key uint64 `json:"key"`
	Seq int64  `json:"seq"`
}

// resumePoint is a point in the log after which no event's effect depends on an earlier event (other than through silver's
// rows), a truncate, a key collision or a move. A MERGE reads bronze from the last one on.
type resumePoint struct {
	Seq    int64                 `json:"seq"`
	Newest change.HighWatermarks `json:"newest,omitempty"`
}

// scanned describes the events that one scan read.
type scanned struct {
	silver.Result
	truncated, late, unavailable, collides bool
}

// scan reads on through the given event. It calls yield between batches.
func (o *summary) scan(ctx context.Context, log *bronze.Log, through int64, yield func()) (s scanned, err error) {
	if !log.Continues(o.Seq) {
		*o = summary{}
	}
	o.ResumePoints = slices.DeleteFunc(o.ResumePoints, func(r resumePoint) bool { return !log.Continues(r.Seq) })
	s.After, s.Through = o.Seq, through
	for events, err := range log.Events(ctx, bronze.Range{After: o.Seq, Through: through, KeysOnly: true, BatchBytes: scanBytes}) {
		if err != nil {
			return s, err
		}
		for i := range events {
			o.note(&events[i], &s)
			o.noteUnavailable(&events[i], log.Schema.Columns, &s)
		}
		s.Changes.Note(events)
		s.Events, o.Seq = s.Events+int64(len(events)), events[len(events)-1].Reached()
		if o.Seq < through {
			yield()
		}
	}
	return s, nil
}

func (o *summary) note(e *change.Event, s *scanned) {
	if e.Kept != nil {
		o.noteKept(e, s)
		return
	}
	if e.Op == change.Truncate {
		o.State.Truncate(e, &s.Counts)
		o.ResumePoints, o.Truncated, s.truncated = nil, true, true
		return
	}
	if e.Key == "" {
		return
	}
	restores := s.Restores
	o.State.Observe(e, &s.Counts)
	if s.Restores > restores {
		o.Restores = append(o.Restores[max(len(o.Restores)+1-maxRestores, 0):], e.Seq)
		o.ResumePoints, o.Newest = nil, nil
	}
	collides, moves := o.Collisions.Note(e), e.Moved && e.Op.Writes() && change.HasUnavailable(e.Values)
	s.collides, s.late, o.Moves = s.collides || collides, s.late || e.Late(), o.Moves || moves
	if collides || moves || e.Late() || o.State.Truncates.After(&e.Point) {
		o.ResumePoints = nil
	}
	o.ResumePoints = slices.DeleteFunc(o.ResumePoints, func(r resumePoint) bool { return o.dependsOnEarlier(e, r) })
	if e.Op != change.Read {
		o.Newest.Add(&e.Point)
	}
	if e.Op == change.Delete {
		o.noteDelete(e)
	}
}

func (o *summary) noteDelete(e *change.Event) {
	if o.Deletes == nil {
		o.Deletes = map[int32]deletion{}
	}
	o.Deletes[e.Location.Partition] = deletion{xxhash.Sum64String(e.Key), e.Seq}
}

func (o *summary) noteUnavailable(e *change.Event, columns []change.Column, s *scanned) {
	for i := range e.Values {
		if e.Values[i].Kind != change.Unavailable {
			continue
		}
		s.unavailable = true
		if id := columns[i].ID(); !slices.Contains(o.Unavailable, id) {
			o.Unavailable = append(o.Unavailable, id)
		}
	}
}

// dependsOnEarlier reports whether an event's effect may depend on an event from before a resume point.
func (o *summary) dependsOnEarlier(e *change.Event, r resumePoint) bool {
	if r.Newest.MaySkip(e) {
		return true
	}
	if e.Op != change.Tombstone || o.Deletes == nil {
		return false
	}
	// A tombstone does nothing after a delete that was skipped.
	last := o.Deletes[e.Location.Partition]
	return last.Key != xxhash.Sum64String(e.Key) || last.Seq <= r.Seq
}

// addResumePoint makes the last event read a resume point, until a later event depends on an earlier one.
func (o *summary) addResumePoint() {
	if o.Seq > o.lastResumePoint() {
		o.ResumePoints = append(o.ResumePoints[max(len(o.ResumePoints)+1-maxResumePoints, 0):], resumePoint{o.Seq, slices.Clone(o.Newest)})
	}
}

func (o *summary) lastResumePoint() int64 {
	if len(o.ResumePoints) == 0 {
		return 0
	}
	return o.ResumePoints[len(o.ResumePoints)-1].Seq
}
