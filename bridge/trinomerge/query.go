package trinomerge

import (
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/internal/sqlquote"
)

// query says which of a log's rows are wanted.
type query struct {
	// log has the current columns, and hidden the IDs of those that the source has dropped.
	log    *bronze.Log
	hidden []string
	// bronze is the table as a statement names it.
	bronze   string
	restores []int64
	// through is the last event that counts, or 0 for all that there will ever be.
	through int64
	// unavailable are the IDs of the columns that an event up to through has left unavailable.
	unavailable []string
	// truncated and moves are set if the events may hold a truncate, or a write that takes values from another key.
	truncated, moves bool
	// counting is set in a query that only counts rows.
	counting bool

	// With after, only keys that a later event takes effect on are wanted, those that it deletes too.
	// Their events are read from beyond resume.
	after, resume int64
}

// newQuery asks for all rows of a log, as far as its summary goes.
func newQuery(log *bronze.Log, name string, o *summary) query {
	q := query{log: log.Current(), bronze: name, restores: o.Restores, through: o.Seq, unavailable: o.Unavailable, truncated: o.Truncated, moves: o.Moves}
	for _, c := range log.Schema.Columns {
		if c.Dropped {
			q.hidden = append(q.hidden, c.ID())
		}
	}
	return q
}

// since narrows the query to what has changed after an event. Nothing before resume, which may be 0, is read.
func (q query) since(after, resume int64) query {
	q.after, q.resume = after, resume
	if resume > 0 {
		q.truncated, q.moves, q.restores = false, false, nil
	}
	return q
}

// isPlain reports whether SQL's = finds two keys equal whenever the rules do. It doesn't for NaN, or a null.
func isPlain(c change.Column) bool {
	return !c.NullKey && !c.Type.List && c.Type.Kind != change.Float && c.Type.Kind != change.Double
}

// hasUnavailable reports whether a column may have to be filled from an earlier event. Trino compiles only so many
// expressions, so the others are spared that.
func (q query) hasUnavailable(c change.Column) bool {
	return !c.Blank && (q.through == 0 || slices.Contains(q.unavailable, c.ID()))
}

// Within a statement the columns go by their numbers, so that no name of the source's can clash with one of ours.
func (q query) keys() string {
	return list(q.log.Schema.KeyColumns(), func(_, i int) string { return fmt.Sprint("c", i) })
}

// with begins a statement with `log`, the events that count, and `wanted`. That has a row for each event that holds values
// of a wanted key: part is null for the one that wrote the row, and else the column that it kept from this origin.
func (q query) with() (string, error) {
	values, err := storedValues(q.log)
	if err != nil {
		return "", err
	}
	window, wanted, touched := "true", live, ""
	if q.through > 0 {
		window = fmt.Sprintf("__seq > %d AND __seq <= %d", q.resume, q.through)
	}
	if q.after > 0 {
		wanted = fmt.Sprint("s.last.seq > ", q.after)
	}
	if q.after > 0 && q.resume == 0 {
		touched = q.having(fmt.Sprint("__seq > ", q.after))
	}
	parts := fmt.Sprintf(`IF(%s, transform(
    CAST(ROW(NULL, coalesce(%s.base, s.last.seq)) AS row(varchar, bigint)) || coalesce(map_entries(%[2]s.kept), ARRAY[]),
    x -> ROW(x[1], x[2], %[2]s.kept, %s, s.last.seq, s.last.ord, s.last.op, s.last.ts)))`, wanted, shown, live)
	source, moved := "origin", ""
	if q.moves {
		source, moved = "coalesce(source, origin)", "\n  LEFT JOIN ("+q.moved()+") AS moved USING (part, origin)"
	}
	return fmt.Sprintf(`WITH log AS (
  SELECT %s, __op, __seq, %s AS __moved, %s AS event
  FROM (SELECT *, %s AS __coordinates FROM %s WHERE %s)
), wanted AS (
  SELECT %s, part, %s AS origin, kept, live, latest, ord, op, ts
  FROM %s CROSS JOIN UNNEST(%s) AS origins (part, origin, kept, live, latest, ord, op, ts)%s
)
`, list(values, func(i int, value string) string { return fmt.Sprintf("%s AS c%d", value, i) }), q.own("__moved", "false"), q.event(),
		coordinates, q.bronze, window, q.keys(), source, q.keyed(touched), q.reduce(parts), moved), nil
}

// keyed has a row for each key, with its events. The condition is added to that of being about a key.
func (q query) keyed(condition string) string {
	var known, parts []string
	for _, i := range q.log.Schema.KeyColumns() {
		parts = append(parts, fmt.Sprintf("c%d IS NOT NULL", i))
		if !q.log.Schema.Columns[i].NullKey {
			known = append(known, parts[len(parts)-1])
		}
	}
	if known == nil {
		known = []string{"(" + strings.Join(parts, " OR ") + ")"}
	}
	ofKey := "__op <> 't'"
	if q.readsKept() && q.moves {
		ofKey = "coalesce(__op <> 't', __moved)" // a row that was moving at the horizon has no op
	}
	keyed := fmt.Sprintf("(SELECT %s, array_agg(event) AS events FROM log WHERE %s AND %s%s GROUP BY %[1]s)",
		q.keys(), ofKey, strings.Join(known, " AND "), condition)
	if q.truncated {
		keyed += "\n  CROSS JOIN (SELECT coalesce(array_agg(event), ARRAY[]) FROM log WHERE __op = 't') AS whole (truncates)"
	}
	return keyed
}

// having leaves out most keys that have no event of some kind. Any that it lets through cost only time.
func (q query) having(kind string) (condition string) {
	for _, i := range q.log.Schema.KeyColumns() {
		if isPlain(q.log.Schema.Columns[i]) {
			condition += fmt.Sprintf(" AND c%d IN (SELECT c%[1]d FROM log WHERE %s)", i, kind)
		}
	}
	return condition
}

// pick returns the output columns, and what to group by. Of a key's origins, the one that wrote its row is the greatest.
func (q query) pick() (picked, grouping string) {
	columns, key := q.log.Schema.Columns, q.log.Schema.KeyColumns()
	grouped := slices.ContainsFunc(columns, q.hasUnavailable)
	ofLatest := func(column string) string {
		if grouped {
			return "max_by(" + column + ", origin)"
		}
		return column
	}
	picked = list(columns, func(i int, c change.Column) string {
		value := fmt.Sprint("log.c", i)
		switch {
		case slices.Contains(key, i) && isPlain(c):
			value = fmt.Sprint("wanted.c", i)
			grouping += ", " + value
		case q.hasUnavailable(c):
			value = fmt.Sprintf("arbitrary(IF(coalesce(part = %s, element_at(kept, %[1]s) IS NULL), %s))", sqlquote.Literal(c.ID()), value)
		default:
			value = ofLatest(value)
		}
		return value + " AS " + sqlquote.Name(c.Name)
	})
	picked += ", " + ofLatest("op") + " AS __op, latest AS __seq, " + ofLatest("ts") + " AS __source_ts"
	if q.after > 0 {
		picked += ", " + ofLatest("live") + " AS __live, " + ofLatest("kept") + " AS __kept"
	}
	if !grouped {
		return picked, ""
	}
	return picked, " GROUP BY latest" + grouping
}

// rows is a SELECT of silver's columns. With after, it also has __live and __kept.
func (q query) rows() (string, error) {
	key := q.log.Schema.KeyColumns()
	if key == nil {
		return q.noRows(), nil
	}
	with, err := q.with()
	joined := "log.__seq = origin AND part IS DISTINCT FROM " + missing
	for _, i := range key {
		// Joining by the key as well lets a reader's filter on it reach both scans.
		if isPlain(q.log.Schema.Columns[i]) && !q.moves {
			joined += fmt.Sprintf(" AND log.c%d = wanted.c%[1]d", i)
		}
	}
	picked, grouping := q.pick()
	return fmt.Sprintf("%sSELECT %s FROM log JOIN wanted ON %s%s", with, picked, joined, grouping), err
}

// noRows serves a table that has yet to see its key's columns.
func (q query) noRows() string {
	var columns strings.Builder
	for _, c := range q.log.Schema.Columns {
		columns.WriteString(sqlquote.Name(c.Name) + ", ")
	}
	return "SELECT " + columns.String() + "__op, __seq, __source_ts FROM " + q.bronze + " WHERE false"
}

// merge follows MERGE INTO and the name of a table that has the rows up to after. It brings that level with through.
func (q query) merge() (string, error) {
	rows, err := q.rows()
	if err != nil {
		return "", err
	}
	var matches []string
	for _, c := range q.log.Schema.KeyOnly() {
		equals := "IS NOT DISTINCT FROM"
		if isPlain(c) {
			equals = "="
		}
		matches = append(matches, fmt.Sprintf("t.%s %s s.%[1]s", sqlquote.Name(c.Name), equals))
	}
	columns := q.log.Schema.Columns
	return fmt.Sprintf(`AS t USING (%s) AS s ON %s
WHEN MATCHED AND NOT s.__live THEN DELETE
WHEN MATCHED THEN UPDATE SET %s, __op = s.__op, __seq = s.__seq, __source_ts = s.__source_ts
WHEN NOT MATCHED AND s.__live THEN INSERT (%s, __op, __seq, __source_ts) VALUES (%s, s.__op, s.__seq, s.__source_ts)`,
		rows, strings.Join(matches, " AND "),
		list(columns, func(_ int, c change.Column) string {
			if !q.hasUnavailable(c) {
				return fmt.Sprintf("%s = s.%[1]s", sqlquote.Name(c.Name))
			}
			return fmt.Sprintf("%s = IF(element_at(s.__kept, %s) = %s, t.%[1]s, s.%[1]s)", sqlquote.Name(c.Name), sqlquote.Literal(c.ID()), fromStoredRow)
		}),
		list(columns, func(_ int, c change.Column) string { return sqlquote.Name(c.Name) }),
		list(columns, func(_ int, c change.Column) string { return "s." + sqlquote.Name(c.Name) })), nil
}
