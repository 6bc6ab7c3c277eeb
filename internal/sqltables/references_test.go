package sqltables

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/sqllex"
)

func find(t *testing.T, sql string) []Reference {
	tokens, err := sqllex.Tokens(sql)
	require.NoError(t, err)
	return Find(tokens)
}

func marked(r Reference) string {
	if r.Fixed {
		return ""
	}
	return "<" + strings.TrimLeft(r.Catalog+"."+r.Schema+"."+r.Table, ".") + ">"
}

func TestNamesAreFoundWhereTablesStand(t *testing.T) {
	// Each table is in angle brackets, which the query doesn't have.
	for _, want := range []string{
		`SELECT o.id FROM <s.a> o JOIN <b> b ON o.id = b.id, <lake.s.c>`,
		`SELECT extract(day FROM o.at), o.a IS DISTINCT FROM o.b, o.c FROM <s.a> o`,
		`SELECT 1 FROM <s.a> a, UNNEST(a.x, a.y) WITH ORDINALITY u, <s.b> GROUP BY a.x, a.y`,
		`SELECT 1 FROM <s.a> a JOIN <s.b> b ON a.x IN (b.x, b.y) AND ARRAY[a.x, a.y] = b.z`,
		`SELECT 1 FROM (SELECT a.x, a.y FROM <s.a> a ORDER BY a.x, a.y), TABLE(s.f(1)), LATERAL (SELECT 1 FROM <b>)`,
		`SELECT 1 FROM s.a FOR VERSION AS OF 7 WHERE x IN (SELECT b.x FROM <s.b> b)`,
		`SELECT 1 FROM <a> WINDOW w AS (ORDER BY x), v AS (ORDER BY y)`,
		`WITH w AS (SELECT 1 FROM <s.a>) SELECT 1 FROM w, (<s.c> JOIN <s.w> d)`,
		`WITH a AS (SELECT * FROM <a>, <b>), b (x, y) AS (SELECT * FROM a, <b>) SELECT * FROM a, b, <c>`,
		`WITH RECURSIVE r (n) AS (SELECT 1 FROM <a> UNION ALL SELECT n FROM r) SELECT * FROM r`,
		`SELECT * FROM (WITH a AS (VALUES 1) SELECT * FROM a) x, <a>`,
		`SELECT x * 100. FROM <a> JOIN <b> ON x = 1. JOIN <c> ON x = 2., <d>`,
		`SELECT trim(FROM x) FROM <a> CROSS JOIN NEAREST (FROM <b> WHERE x = y MATCH t = u)`,
	} {
		sql := regexp.MustCompile(`[<>]`).ReplaceAllString(want, "")
		require.Equal(t, want, Rewrite(sql, find(t, sql), marked))
	}
	for sql, want := range map[string]string{
		`SELECT 1 FROM S."B ""x"""`:                             `SELECT 1 FROM <s.b "x">`,
		"SELECT 'FROM s.x' -- FROM s.y\nFROM /* s.z */ s . a\n": "SELECT 'FROM s.x' -- FROM s.y\nFROM /* s.z */ <s.a>\n",
		`WITH v AS (TABLE s.b) TABLE v`:                         `WITH v AS (SELECT * FROM <s.b>) TABLE v`,
		`SELECT 1 FROM TABLE(f(TABLE(s.a), 1))`:                 `SELECT 1 FROM TABLE(f(TABLE(SELECT * FROM <s.a>), 1))`,
	} {
		require.Equal(t, want, Rewrite(sql, find(t, sql), marked))
	}
}

func TestAnAliasIsToldFromAKeyword(t *testing.T) {
	var aliased []bool
	for _, r := range find(t, `SELECT 1 FROM a x, b AS y, c "left", d LEFT JOIN e ON true, f, g LIMIT 1`) {
		aliased = append(aliased, r.Aliased)
	}
	require.Equal(t, []bool{true, true, true, false, false, false, false}, aliased)
}
