package trinomerge

import (
	"fmt"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
)

// This file reads the rows that a trim has kept. Each sets its key's state, as change.Kept does. They all precede the events.

// keptType is the JSON in bronze.StateColumn.
const keptType = "row(role varchar, snapshot boolean, skipped boolean, time bigint, missing bigint, collided boolean, " +
	"gone array(bigint), parked array(row(seq bigint, print bigint, missing bigint)))"

// readsKept reports whether a statement may meet kept rows. It goes by the column, since a view outlasts any horizon.
func (q query) readsKept() bool { return q.resume == 0 && q.log.Has(bronze.StateColumn) }

// withKept returns a step that also takes kept rows. A kept truncate has had its effect, and only makes later events stale.
// A parked row has only values, which the state of its key refers to.
func (q query) withKept(step string) string {
	lacking := func(seq string) string { return fmt.Sprintf("IF(%s > 0, map(ARRAY[%s], ARRAY[-%[1]s]))", seq, missing) }
	return strings.NewReplacer(
		"STEP", step, "KEPT_TYPE", keptType, "STATE_TYPE", stateType, "OCCUPANT_TYPE", occupantType, "HALF_TYPE", halfType, "WRITES", writes,
		"PARKED_PRINT", fingerprintOf("o.print"), "GONE_PRINT", fingerprintOf("g"), "PARKED_LACKS", lacking("o.missing"), "LACKS", lacking("k.missing"),
	).Replace(`IF(e.state IS NULL, STEP,
  transform(ARRAY[CAST(json_parse(e.state) AS KEPT_TYPE)], k -> CASE
    WHEN k.role IS NULL THEN CAST(ROW(
      CAST(transform(coalesce(k.parked, ARRAY[]), o -> ROW(PARKED_PRINT, o.seq, PARKED_LACKS)) AS array(OCCUPANT_TYPE))
        || CAST(IF(WRITES, ARRAY[ROW(e.new, e.seq, LACKS)], ARRAY[]) AS array(OCCUPANT_TYPE)),
      coalesce(k.collided, false), transform(reverse(coalesce(k.gone, ARRAY[])), g -> GONE_PRINT),
      coalesce(k.snapshot, false), coalesce(k.skipped, false), e.p,
      IF(k.time IS NULL, e.ts, from_unixtime_nanos(CAST(nullif(k.time, 0) AS decimal(19, 0)) * 1000)),
      s.missed, ROW(e.seq, e.ord, IF(e.repair, 'repair', e.op), e.ts), s.halves) AS STATE_TYPE)
    ELSE CAST(ROW(s.occupants, s.crowded, s.gone, s.snap, s.skipped, s.p, s.ts, IF(k.role = 'orphan', greatest(s.missed, e.ord), s.missed), s.last,
      IF(k.role = 'moved', s.halves || CAST(ROW(e.seq, e.p.text, e.seq, LACKS, e.old.id, false) AS HALF_TYPE), s.halves)) AS STATE_TYPE)
    END)[1])`)
}

// noteKept is note for an event that stands for collapsed ones. Of those it must assume the worst.
func (o *summary) noteKept(e *change.Event, s *scanned) {
	if o.State.Resume(e) {
		o.noteHorizon()
		return
	}
	state := &e.Kept.State
	if !state.Snapshot {
		o.Newest.Add(&state.Point)
	}
	if state.SkippedDelete {
		o.noteDelete(e)
	}
	s.unavailable = s.unavailable || state.Memo != nil && state.Memo.MissingSeq != 0
}

func (o *summary) noteHorizon() {
	o.Truncated = o.State.TruncatedAt > 0 || len(o.State.Truncates) > 0
	if o.State.RestoredAt > 0 {
		o.Restores = []int64{o.State.RestoredAt}
	}
	o.Collisions.Last = map[int32]change.Point{}
	for partition, newest := range o.State.Newest {
		for _, p := range *newest {
			o.Collisions.Last[partition] = p
			o.Newest.Add(&p)
		}
	}
	o.State.MovedRow, o.State.OrphanTombstones = nil, nil // SQL has them from their rows
}
