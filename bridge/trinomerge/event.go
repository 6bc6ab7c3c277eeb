package trinomerge

import (
	"fmt"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/internal/sqlquote"
)

const (
	// A position's numbers are padded texts, as they may have 64 bits. Own is Position.commitIsOwn. MySQL's and
	// SQL Server's coordinates are joined in path, as far as they go, and server tells whose paths can be compared.
	positionType = "row(text varchar, tx varchar, cscn varchar, own boolean, txseq varchar, scn varchar, prev varchar, lsn varchar, " +
		"server varchar, path varchar, source varchar, gtid varchar)"
	// A print is the three parts of a change.Fingerprint, each null if unknown.
	fingerprintType = "row(id bigint, gaps bigint, hash bigint)"
	// An event's ord is its Order, and its epoch the __seq of the last restore up to it. absent lists its unavailable
	// columns, and is null rather than empty.
	eventType = "row(seq bigint, op varchar, ord bigint, epoch bigint, ts timestamp(6) with time zone, p " + positionType +
		", incremental boolean, repair boolean, moved boolean, arrives boolean, absent array(varchar), old " + fingerprintType + ", new " + fingerprintType + ")"
)

const coordinates = `transform_values(split_to_map(__position, ' ', '='), (k, v) -> lpad(v, 20, '0'))`

// position is made of __position and its coordinates.
var position = strings.NewReplacer("{", "element_at(__coordinates, '", "}", "')").Replace(`ROW(coalesce(__position, ''),
    {tx}, {commit_scn}, {commit_scn} >= coalesce({scn}, ''), {txSeq}, {scn}, {last_commit}, {lsn},
    IF({commit_lsn} IS NULL, coalesce({server_id}, '00000000000000000000'), ''),
    split_part(array_join(ARRAY[coalesce({file}, {commit_lsn}), coalesce({pos}, {commit_slot}), {change_lsn}, {change_slot}, {event_serial_no}], '', '|'), '|', 1),
    coalesce({gtid_source}, ''), {gtid})`)

// lower holds if Position.compare puts the event e before the point q, which has a position p.
func lower(q string) string { return precedes("e", q) }

func precedes(e, q string) string {
	return strings.NewReplacer("e.p.", e+".p.", "Q.", q+".p.").Replace(`IF(e.p.own AND Q.own,
        IF(e.p.cscn <> Q.cscn OR e.p.tx <> Q.tx, e.p.cscn < Q.cscn, coalesce(e.p.txseq < Q.txseq, e.p.scn < Q.scn)),
        coalesce(e.p.scn < Q.scn, IF(e.p.prev <> Q.prev AND coalesce(e.p.tx <> Q.tx, true), e.p.prev < Q.prev), e.p.lsn < Q.lsn,
          IF(e.p.gtid IS NULL OR Q.gtid IS NULL, e.p.server = Q.server AND e.p.path < Q.path AND NOT starts_with(Q.path, e.p.path),
            e.p.source = Q.source AND e.p.gtid < Q.gtid AND (e.p.path < Q.path OR starts_with(e.p.path, Q.path)))))`)
}

const (
	// sure is the second result of Position.compare, where e is lower than s.
	sure = `(e.p.tx = s.p.tx OR IF(e.p.own AND s.p.own, e.p.cscn <> s.p.cscn OR e.p.txseq <> s.p.txseq,
          (e.p.scn IS NULL OR s.p.scn IS NULL) AND (e.p.prev <> s.p.prev OR e.p.lsn IS NULL OR s.p.lsn IS NULL)))`
	// together is Point.sameTransaction, with null for maybe.
	together = `coalesce(e.p.tx = s.p.tx, e.p.cscn = s.p.cscn, e.p.prev = s.p.prev, IF(e.p.lsn IS NOT NULL AND e.ts IS DISTINCT FROM s.ts, false))`
	exact    = `(e.p.txseq IS NOT NULL OR e.p.lsn IS NOT NULL)`
	defers   = `coalesce(e.p.scn, e.p.cscn, e.p.lsn) IS NOT NULL`
)

// own returns one of bronze's own columns, or what stands for it where an earlier format wrote the table.
func (q query) own(column, missing string) string {
	if q.log.Has(column) {
		return column
	}
	return missing
}

func (q query) fingerprint(column string) string {
	if q.resume > 0 || !q.log.Has(column) {
		return "NULL"
	}
	return fingerprintOf(column)
}

func fingerprintOf(number string) string {
	return fmt.Sprintf("ROW(nullif(bitwise_right_shift(%s, 40), 0), nullif(bitwise_and(bitwise_right_shift(%[1]s, 32), 255), 0), bitwise_and(%[1]s, 4294967295))", number)
}

// absent returns the columns that a bronze row leaves unavailable. The pseudo-column missing is added for moves, and is
// the only one that row counts need.
func (q query) absent() string {
	absent := "__unavailable"
	if len(q.hidden) > 0 {
		absent = "array_except(__unavailable, ARRAY[" + list(q.hidden, func(_ int, id string) string { return sqlquote.Literal(id) }) + "])"
	}
	kept := absent
	switch {
	case q.counting:
		kept = "ARRAY[" + missing + "]"
	case q.moves:
		kept += " || ARRAY[" + missing + "]"
	}
	// Bronze may get its first move moments before the view is made again for that.
	if q.through == 0 && !q.moves && q.log.Has("__moved") {
		kept = fmt.Sprintf("IF(__moved AND __op <> 'd', CAST(fail(%s) AS array(varchar)), %s)", sqlquote.Literal(unready), kept)
	}
	return fmt.Sprintf("IF(cardinality(%s) > 0, %s)", absent, kept)
}

const unready = "A large value has moved to another key, and lakegate has yet to update this view for that. Check that it runs, and try again"

// event makes one of a row of bronze and its coordinates.
func (q query) event() string {
	epoch, moved := "0", "coalesce("+q.own("__moved", "NULL")+", false)"
	if len(q.restores) > 0 {
		epoch = fmt.Sprintf("array_max(filter(ARRAY[0, %s], r -> r <= __seq))", list(q.restores, func(_ int, seq int64) string { return fmt.Sprint(seq) }))
	}
	last, rowType := q.fingerprint("__new_row"), eventType
	if q.readsKept() {
		last, rowType = last+", "+bronze.StateColumn, strings.TrimSuffix(eventType, ")")+", state varchar)"
	}
	return fmt.Sprintf(`CAST(ROW(__seq, __op, coalesce(__after_seq, __seq), %s, __source_ts, %s,
    __incremental, coalesce(%s, false), %s, __op = 'c' OR __op = 'u' AND %[4]s, %s, %s, %s) AS %s)`,
		epoch, position, q.own("__repair", "NULL"), moved, q.absent(), q.fingerprint("__old_row"), last, rowType)
}
