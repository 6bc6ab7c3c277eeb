// Package trinomerge is the rules as SQL: the latest row of each key over bronze. One query serves the on-read view, the
// first build of a table on Trino, and each MERGE after it. A view's text is stored and hashed, so even renaming a field
// in the SQL recreates users' views, and rebuilds the gold models that read them.
//
// The query reduces each key's events in log order, through the same steps as change/rules.go and collision.go. The reduce
// sees no values. It finds the event that holds the key's row, and the earlier ones that hold its unavailable columns; a
// join fetches them.
//
// Trino's planning time multiplies with each nested lambda. So the steps of the reduce are chained rather than nested,
// each passing a row to the next, and a statement has only the steps that its events need.
package trinomerge

import (
	"fmt"
	"strings"
)

const (
	// An occupant's values are those of the event base. Kept maps each column that this left unavailable to the event that has it.
	// An event that had nothing to keep stands for itself, and gives a null.
	occupantType = "row(print " + fingerprintType + ", base bigint, kept map(varchar, bigint))"
	// A state is change.KeyState: crowded is Memo.Collided, and missed is the Order of the key's last orphan tombstone. Its
	// last occupant is the visible row.
	stateType = "row(occupants array(" + occupantType + "), crowded boolean, gone array(" + fingerprintType + "), snap boolean, skipped boolean, p " + positionType +
		", ts timestamp(6) with time zone, missed bigint, last " + lastType + ", halves array(" + halfType + "))"
	// The last event that wrote or deleted the row that a key shows, and what it did.
	lastType = "row(seq bigint, ord bigint, op varchar, ts timestamp(6) with time zone)"

	fromStoredRow = "0"
	// missing is a pseudo-column, kept like a real one. It is the negative of Occupant.MissingSeq, or else positive.
	missing = "''"

	live   = "cardinality(s.occupants) > 0"
	shown  = "element_at(s.occupants, -1)"
	writes = "e.op IN ('c', 'u', 'r')"
)

// verdict says what an event e does to a state s. It is TableState.admits, and the condition of TableState.Truncate.
func (q query) verdict() string {
	cut := ""
	if q.truncated {
		cut = `
    WHEN e.op <> 't' AND any_match(truncates, t -> t.seq < e.seq AND (e.ord <> e.seq AND t.ord > e.ord
      OR t.seq >= e.epoch AND NOT e.repair AND coalesce(e.ts <= t.ts, true) AND ` + lower("t") + `)) THEN 'skipped'`
	}
	return `CASE
    WHEN e.op = 'tombstone' AND (s.skipped OR NOT ` + live + `) THEN 'idle'` + cut + `
    WHEN IF(e.op = 't', NOT ` + live + ` OR s.last.ord > e.ord, e.ord <> e.seq AND greatest(s.last.ord, s.missed) > e.ord)
      OR e.op <> 't' AND e.ord = s.last.ord AND e.ts < s.ts AND (s.last.op = 'repair' OR e.repair AND NOT coalesce(` + precedes("s", "e") + `, false))
      OR s.last.ord >= e.epoch AND NOT e.repair AND (e.op = 't' OR NOT s.snap) AND coalesce(e.ts <= s.ts, true) AND (` + lower("s") + `
        AND CASE WHEN e.op = 'r' THEN NOT e.incremental AND e.ts < s.ts WHEN e.arrives THEN e.ts < s.ts OR ` + sure + ` ELSE true END
        OR e.op = 'u' AND NOT e.arrives AND NOT ` + live + ` AND e.p.scn < s.p.scn AND ` + together + `)
      THEN IF(e.op = 't', 'survived', 'skipped')
    ELSE IF(e.op = 't', 'truncated', 'applied') END`
}

// unapplied is the state after any verdict v but 'applied'.
func unapplied(v string) string {
	return strings.ReplaceAll(`CASE V
    WHEN 'survived' THEN s
    WHEN 'truncated' THEN CAST(ROW(ARRAY[], false, ARRAY[], false, false, IF(NOT s.snap, s.p), e.ts, s.missed, s.last, s.halves) AS `+stateType+`)
    ELSE CAST(ROW(s.occupants, s.crowded, s.gone, s.snap, IF(e.repair, s.skipped, e.op = 'd' AND `+live+`), s.p, s.ts,
      IF(V = 'skipped' OR `+live+` OR s.p.text <> '' AND e.ord = s.last.ord + 1, s.missed, greatest(s.missed, e.ord)),
      s.last, s.halves) AS `+stateType+`) END`, "V", v)
}

// origin is the event from which a write keeps the column c, given the previous occupant, which may be null.
func origin(occupant string) string {
	return fmt.Sprintf("coalesce(element_at(%s.kept, c), %[1]s.base, e.seq)", occupant)
}

// plainStep is the state after an event that depends on no key collision and no move.
func (q query) plainStep() string {
	return `transform(ARRAY[` + q.verdict() + `], v -> IF(v = 'applied',
    CAST(ROW(IF(` + writes + `, ARRAY[ROW(NULL, e.seq, map(e.absent, transform(e.absent, c -> ` + origin(shown) + `)))], ARRAY[]),
      false, s.gone, e.op = 'r', false, e.p, e.ts, s.missed, ROW(e.seq, e.ord, e.op, e.ts), s.halves) AS ` + stateType + `),
    ` + unapplied("v") + `))[1]`
}

// reduce runs over a key's `events`, and the array `truncates` if the log has any, and returns the expression result of
// the final state s. After a resume point the key is assumed to start live, with the stored row's values; the outcome is
// the same if it has no stored row.
func (q query) reduce(result string) string {
	events, occupants, step := "events", "", q.collisionStep()
	if q.truncated {
		events += " || truncates"
	}
	if q.resume > 0 {
		occupants, step = "ROW(NULL, "+fromStoredRow+", NULL)", q.plainStep()
	}
	if q.readsKept() {
		step = q.withKept(step)
	}
	return fmt.Sprintf("reduce(array_sort(%s), CAST(ROW(ARRAY[%s], false, ARRAY[], false, false, NULL, NULL, 0, ROW(0, 0, NULL, NULL), ARRAY[]) AS %s),\n  (s, e) -> %s,\n  s -> %s)",
		events, occupants, stateType, step, result)
}

func list[T any](items []T, text func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(i, item)
	}
	return strings.Join(texts, ", ")
}
