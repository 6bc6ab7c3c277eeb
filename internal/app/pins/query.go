package pins

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lakegate/gateway/pages"
	"lakegate/internal/sqlquote"
)

const (
	seqColumn = "__seq"
	// These are named as in Delta's change feed.
	changeType      = "_change_type"
	commitVersion   = "_commit_version"
	commitTimestamp = "_commit_timestamp"
)

// movedSeqs finds the values of __seq that only one side has, as 64 to a row, so that Trino holds little of a large table.
// If a mask repeats a value, all 64 count.
const movedSeqs = `moved AS (
  SELECT word, if(n = bit_count(lost, 64) + bit_count(found, 64), bitwise_xor(lost, found), -1) AS bits
  FROM (
    SELECT seq / 64 AS word, count(*) AS n,
      bitwise_or_agg(if(sign < 0, bitwise_left_shift(BIGINT '1', CAST(seq % 64 AS integer)), 0)) AS lost,
      bitwise_or_agg(if(sign > 0, bitwise_left_shift(BIGINT '1', CAST(seq % 64 AS integer)), 0)) AS found
    FROM sides GROUP BY 1)
  WHERE lost <> found OR n <> 2 * bit_count(lost, 64)),
`

const onlyMoved = ` JOIN moved ON seq / 64 = word AND bitwise_and(bits, bitwise_left_shift(BIGINT '1', CAST(seq % 64 AS integer))) <> 0`

// copies repeats a row abs(n) times, in two steps since a sequence has at most 10,000 entries.
const copies = `CROSS JOIN UNNEST(sequence(0, (abs(n) - 1) / 10000)) AS blocks (block)
CROSS JOIN UNNEST(sequence(1, least(10000, abs(n) - block * 10000))) AS copies (copy)`

// query counts each distinct row, as -1 before and +1 after. Where a key loses one row and gains one, that is an update.
func (d difference) query() string {
	if d.before == nil {
		return fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s)", d.result("'insert'"), d.values(d.after, d.wanted), d.from(d.after))
	}
	columns := slices.Clone(d.wanted)
	var key []string
	for _, column := range d.key {
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
		key = append(key, alias(slices.Index(columns, column)))
	}
	kept, compared := d.grouping(columns)
	seq, moved, join, updated := "", "", "", "false"
	if d.bySeq {
		seq, moved, join = ", coalesce("+seqColumn+", 0) AS seq", movedSeqs, onlyMoved
	}
	if len(key) > 0 {
		updated = fmt.Sprintf("sum(abs(n)) OVER (PARTITION BY %[1]s) = 2 AND sum(n) OVER (PARTITION BY %[1]s) = 0", strings.Join(key, ", "))
	}
	return fmt.Sprintf(`WITH sides AS (
  SELECT %s, -1 AS sign%s FROM %s
  UNION ALL
  SELECT %s, 1%s FROM %s),
%snet AS (SELECT %s, sum(sign) AS n FROM sides%s GROUP BY %s HAVING sum(sign) <> 0)
SELECT %s
FROM (SELECT *, %s AS updated FROM net)
%s`,
		d.values(d.before, columns), seq, d.from(d.before), d.values(d.after, columns), seq, d.from(d.after),
		moved, kept, join, compared,
		d.result("if(updated, if(n < 0, 'update_preimage', 'update_postimage'), if(n < 0, 'delete', 'insert'))"), updated, copies)
}

// grouping returns the select list and the GROUP BY of the distinct rows.
func (d difference) grouping(columns []pages.TableColumn) (kept, compared string) {
	own := func(c pages.TableColumn) bool { return d.silver && strings.HasPrefix(c.Name, "__") }
	onlyOwn := !slices.ContainsFunc(columns, func(c pages.TableColumn) bool { return !own(c) })
	var values, groups []string
	for i, column := range columns {
		if own(column) && !onlyOwn {
			values = append(values, fmt.Sprintf("if(sum(sign) < 0, max(if(sign < 0, %[1]s)), max(if(sign > 0, %[1]s))) AS %[1]s", alias(i)))
			continue
		}
		values, groups = append(values, alias(i)), append(groups, alias(i))
		if column.Type == "double" || column.Type == "real" {
			groups = append(groups, "1 / "+alias(i)) // which tells 0 from -0
		}
	}
	return strings.Join(values, ", "), strings.Join(groups, ", ")
}

// alias keeps the table's names apart from the query's own.
func alias(i int) string { return fmt.Sprint("c", i) }

// values gives a side's columns the types that they have now. One that it lacks is null.
func (d difference) values(s *side, columns []pages.TableColumn) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		value := sqlquote.Name(column.Name)
		then, had := s.schema.FindFieldByName(column.Name)
		now, has := d.current.FindFieldByName(column.Name)
		switch {
		case !had:
			value = "CAST(NULL AS " + column.Type + ")"
		case has && !then.Type.Equals(now.Type):
			value = "CAST(" + value + " AS " + column.Type + ")"
		}
		values[i] = value + " AS " + alias(i)
	}
	return strings.Join(values, ", ")
}

func (d difference) from(s *side) string {
	table := d.table.Quoted() + " FOR VERSION AS OF " + sqlquote.Literal(s.tag)
	switch {
	case !s.narrowed:
		return table
	case len(s.files) == 0:
		return table + " WHERE false"
	}
	paths := make([]string, len(s.files))
	for i, path := range s.files {
		paths[i] = sqlquote.Literal(path)
	}
	return table + ` WHERE "$path" IN (` + strings.Join(paths, ", ") + ")"
}

func (d difference) result(change string) string {
	var columns []string
	for i, column := range d.wanted {
		columns = append(columns, alias(i)+" AS "+sqlquote.Name(column.Name))
	}
	committed := time.UnixMilli(d.after.snapshot.TimestampMs).UTC().Format("2006-01-02 15:04:05.000000")
	return fmt.Sprintf("%s,\n  CAST(%s AS varchar) AS %s, BIGINT '%d' AS %s, TIMESTAMP '%s UTC' AS %s",
		strings.Join(columns, ", "), change, changeType, d.after.snapshot.SequenceNumber, commitVersion, committed, commitTimestamp)
}
