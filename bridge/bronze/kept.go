package bronze

import (
	"encoding/json"
	"fmt"

	"lakegate/bridge/bronze/columnar"
	"lakegate/bridge/change"
)

// StateColumn is added by a table's first trim. It is null on an event, and holds a keptState on each row that a trim has kept.
const StateColumn = "__state"

var stateColumn = columnar.Own(StateColumn, change.String)

// Horizon says how far a log has been trimmed. The zero Horizon is that of a whole log.
type Horizon struct {
	// Seq is the last event that was collapsed. Bronze had committed there.
	Seq int64 `json:"seq"`
	// Time is the latest source time among the collapsed events, in microseconds since the epoch.
	Time int64 `json:"time"`
	// Rows is how many rows stand for those events. Each has the __seq of one of them.
	Rows int64 `json:"rows"`
	// Table is the change.TableState after them. Moved is the row that has the values of its MovedRow.
	Table json.RawMessage `json:"table"`
	Moved int64           `json:"moved,omitempty"`
}

// HorizonIn returns the Seq of the horizon in the text of one of bronze's checkpoints.
func HorizonIn(text string) int64 {
	var stored checkpoint
	_ = json.Unmarshal([]byte(text), &stored) // a snapshot without one has no horizon
	return stored.Horizon.Seq
}

// TableState returns what the rules knew of the table at the horizon, but for the values of a moving row.
func (h *Horizon) TableState() (*change.TableState, error) {
	state := &change.TableState{}
	if h.Seq == 0 {
		return state, nil
	}
	if err := json.Unmarshal(h.Table, state); err != nil {
		return nil, change.Stopf("the horizon in bronze's checkpoint is damaged: %w", err)
	}
	return state, nil
}

// role says why a row was kept, if it isn't its key's last state.
type role string

const (
	// A parked or moved row only holds values, and has no __op.
	parkedRow role = "parked"
	movedRow  role = "moved"
	// Truncates and orphan tombstones are also in Horizon.Table. Their rows are for the rules in SQL, which can't read that.
	truncateRow role = "truncate"
	orphanRow   role = "orphan"
)

// keptState is the part of a change.KeyState that a row's other columns don't hold. Package trinomerge reads it too.
type keptState struct {
	Role role `json:"role,omitempty"`
	// Truncated is set on a delete that stands for a truncate.
	Truncated     bool `json:"truncated,omitempty"`
	Snapshot      bool `json:"snapshot,omitempty"`
	SkippedDelete bool `json:"skipped,omitempty"`
	// Time is that of the key's last applied event, if that isn't the row's __source_ts.
	Time       *int64        `json:"time,omitempty"`
	MissingSeq int64         `json:"missing,omitempty"`
	Collided   bool          `json:"collided,omitempty"`
	Gone       []int64       `json:"gone,omitempty"`
	Parked     []parkedState `json:"parked,omitempty"`
}

type parkedState struct {
	// Seq is that of the row with its values.
	Seq         int64 `json:"seq"`
	Fingerprint int64 `json:"print,omitempty"`
	MissingSeq  int64 `json:"missing,omitempty"`
}

// stateParser remembers the last text, which most rows share.
type stateParser struct {
	text  string
	state *keptState
}

func (p *stateParser) parse(text string) (*keptState, error) {
	if p.state == nil || text != p.text {
		p.text, p.state = text, &keptState{}
		if err := json.Unmarshal([]byte(text), p.state); err != nil {
			return nil, fmt.Errorf("a row from before the horizon has no valid %s: %w", StateColumn, err)
		}
	}
	return p.state, nil
}

// kept returns the state of the key of an event that was read from a kept row. Its parked rows have no values yet.
func (k *keptState) kept(e *change.Event) *change.Kept {
	kept := &change.Kept{Op: e.Op, State: change.KeyState{
		Seen: true, Live: e.Op.Writes(), Snapshot: k.Snapshot, SkippedDelete: k.SkippedDelete, Repaired: e.Repair, Point: e.Point, Order: e.Order,
	}}
	if k.Truncated {
		kept.Op = change.Truncate
	}
	if k.Time != nil {
		kept.State.Time = *k.Time
	}
	if e.NewRow == 0 && k.MissingSeq == 0 && !k.Collided {
		return kept
	}
	memo := &change.Memo{Fingerprint: e.NewRow, MissingSeq: k.MissingSeq, Collided: k.Collided}
	for _, gone := range k.Gone {
		memo.Gone = append(memo.Gone, change.Fingerprint(gone))
	}
	for _, parked := range k.Parked {
		memo.Parked = append(memo.Parked, change.Occupant{Fingerprint: change.Fingerprint(parked.Fingerprint), MissingSeq: parked.MissingSeq})
	}
	kept.State.Memo = memo
	return kept
}

// describeKey is the reverse of kept. It alters the Own values of the row of a key's last event, and returns the rest.
func describeKey(own []change.Value, key *keyEntry) keptState {
	s := &key.KeyState
	state := keptState{Truncated: key.op == change.Truncate, Snapshot: s.Snapshot, SkippedDelete: s.SkippedDelete}
	own[ownOp], own[ownPosition] = change.StringValue(string(key.op)), positionValue(s.Position)
	if state.Truncated {
		own[ownOp], own[ownRepair] = change.StringValue(string(change.Delete)), change.Value{}
	}
	if s.Time != own[ownSourceTime].N {
		state.Time = &s.Time
	}
	own[ownOldRow], own[ownNewRow], own[ownMoved] = change.Value{}, change.Value{}, change.Value{}
	if s.Memo == nil {
		return state
	}
	own[ownNewRow], state.MissingSeq, state.Collided = fingerprintValue(s.Memo.Fingerprint), s.Memo.MissingSeq, s.Memo.Collided
	for _, gone := range s.Memo.Gone {
		state.Gone = append(state.Gone, int64(gone))
	}
	for _, parked := range s.Memo.Parked {
		state.Parked = append(state.Parked, parkedState{key.writer(parked.Row), int64(parked.Fingerprint), parked.MissingSeq})
	}
	return state
}
