package latest

import (
	"fmt"
	"slices"
	"strings"

	"lakegate/bridge/bronze"
	"lakegate/bridge/change"
	"lakegate/catalogs/sqlquote"
)

// query says which of a log's rows are wanted.
type query struct {
	log *bronze.Log
	// bronze is the table as a statement names it.
	bronze   string
	restores []int64
	// through is the last event that counts, or 0 for all that there will ever be.
	through int64
	// gapped are the columns that an event up to through has left unavailable.
	gapped []string

	// With after, only keys that a later event takes effect on are wanted, those that it deletes too.
	// Their events are read from beyond resume, and truncates are those from before that.
	after, resume int64
	truncates     change.Marks
}

// isPlain reports whether SQL's = finds two keys equal whenever the rules do. It doesn't for NaN, or a null in a list.
func isPlain(t change.Type) bool { return !t.List && t.Kind != change.Float && t.Kind != change.Double }

// hasGaps reports whether a column may have to be filled from an earlier event. Trino compiles only so many
// expressions, so the others are spared that.
func (q query) hasGaps(c change.Column) bool {
	return q.through == 0 || slices.Contains(q.gapped, c.Name)
}

// pick gives the output columns, and what to group by. Of a key's origins, the latest is the greatest.
func (q query) pick(key []int) (picked, grouping string) {
	columns := q.log.Schema.Columns
	grouped := slices.ContainsFunc(columns, q.hasGaps)
	ofLatest := func(column string) string {
		if grouped {
			return "max_by(" + column + ", origin)"
		}
		return column
	}
	picked = list(columns, func(i int, c change.Column) string {
		value := fmt.Sprint("log.c", i)
		switch {
		case slices.Contains(key, i) && isPlain(c.Type):
			grouping += ", " + value
		case q.hasGaps(c):
			value = fmt.Sprintf("arbitrary(IF(origin = coalesce(element_at(kept, %s), latest), %s))", sqlquote.Literal(c.Name), value)
		default:
			value = ofLatest(value)
		}
		return value + " AS " + sqlquote.Name(c.Name)
	})
	picked += ", " + ofLatest("__op") + " AS __op, latest AS __seq, " + ofLatest("__source_ts") + " AS __source_ts"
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
	columns, key := q.log.Schema.Columns, q.log.Schema.KeyColumns()
	values, err := storedValues(q.log)
	if err != nil {
		return "", err
	}
	if key == nil {
		return q.noRows(), nil
	}
	// Within the query the columns go by their numbers, so that no name of the source's can clash with one of ours.
	keys := list(key, func(_, i int) string { return fmt.Sprint("c", i) })
	joined, keyed := "log.__seq = origin", "__op <> 't'"
	for _, i := range key {
		keyed += fmt.Sprintf(" AND c%d IS NOT NULL", i)
		// Joining and grouping by the key as well lets a reader's filter on it reach both scans.
		if isPlain(columns[i].Type) {
			joined += fmt.Sprintf(" AND log.c%d = wanted.c%[1]d", i)
		}
	}
	picked, grouping := q.pick(key)

	window, wanted := "true", "s.live"
	events, truncates := "events || truncates", "SELECT coalesce(array_agg(event), ARRAY[]) FROM log WHERE __op = 't'"
	if q.through > 0 {
		window = fmt.Sprintf("__seq > %d AND __seq <= %d", q.resume, q.through)
	}
	switch {
	case q.resume > 0:
		events, truncates = "events", "SELECT "+pastTruncates(q.truncates, q.resume)
	case q.after > 0:
		keyed += q.touched(key)
	}
	if q.after > 0 {
		wanted = fmt.Sprint("s.latest > ", q.after)
	}
	return fmt.Sprintf(`WITH log AS (
  SELECT %s, __op, __seq, __source_ts, %s AS event FROM %s WHERE %s
), wanted AS (
  SELECT %s, origin, live, latest, kept
  FROM (SELECT %[5]s, array_agg(event) AS events FROM log WHERE %s GROUP BY %[5]s) CROSS JOIN (%[7]s) AS whole (truncates)
  CROSS JOIN UNNEST(%s) AS origins (origin, live, latest, kept)
)
SELECT %s FROM log JOIN wanted ON %s%s`,
		list(values, func(i int, value string) string { return fmt.Sprintf("%s AS c%d", value, i) }), event(q.restores), q.bronze, window,
		keys, keyed, truncates, fold(events, q.resume > 0, wanted), picked, joined, grouping), nil
}

// touched leaves out most keys that have no new event. Any that it lets through cost only time.
func (q query) touched(key []int) (condition string) {
	for _, i := range key {
		if isPlain(q.log.Schema.Columns[i].Type) {
			condition += fmt.Sprintf(" AND c%d IN (SELECT c%[1]d FROM log WHERE __seq > %d)", i, q.after)
		}
	}
	return condition
}

// noRows serves a table that has yet to see its key's columns.
func (q query) noRows() string {
	var columns strings.Builder
	for _, c := range q.log.Schema.Columns {
		columns.WriteString(sqlquote.Name(c.Name) + ", ")
	}
	return "SELECT " + columns.String() + "__op, __seq, __source_ts FROM " + q.bronze + " WHERE false"
}

// merge brings a table that has the rows up to after level with through. It may run again, also with a later through,
// on a table that it has already changed, and the outcome is the same. With an earlier through it can revive a row.
func (q query) merge(table string) (string, error) {
	rows, err := q.rows()
	if err != nil {
		return "", err
	}
	var matches []string
	for _, c := range q.log.Schema.KeyOnly() {
		equals := "IS NOT DISTINCT FROM"
		if isPlain(c.Type) {
			equals = "="
		}
		matches = append(matches, fmt.Sprintf("t.%s %s s.%[1]s", sqlquote.Name(c.Name), equals))
	}
	columns := q.log.Schema.Columns
	return fmt.Sprintf(`MERGE INTO %s AS t USING (%s) AS s ON %s
WHEN MATCHED AND t.__seq < s.__seq AND NOT s.__live THEN DELETE
WHEN MATCHED AND t.__seq < s.__seq THEN UPDATE SET %s, __op = s.__op, __seq = s.__seq, __source_ts = s.__source_ts
WHEN NOT MATCHED AND s.__live THEN INSERT (%s, __op, __seq, __source_ts) VALUES (%s, s.__op, s.__seq, s.__source_ts)`,
		table, rows, strings.Join(matches, " AND "),
		list(columns, func(_ int, c change.Column) string {
			if !q.hasGaps(c) {
				return fmt.Sprintf("%s = s.%[1]s", sqlquote.Name(c.Name))
			}
			return fmt.Sprintf("%s = IF(element_at(s.__kept, %s) = %s, t.%[1]s, s.%[1]s)", sqlquote.Name(c.Name), sqlquote.Literal(c.Name), fromStoredRow)
		}),
		list(columns, func(_ int, c change.Column) string { return sqlquote.Name(c.Name) }),
		list(columns, func(_ int, c change.Column) string { return "s." + sqlquote.Name(c.Name) })), nil
}
