package sqltext

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrderColumns(t *testing.T) {
	names := []string{"a", "B b", "twice", "TWICE", "_col4"}
	for sql, want := range map[string][]int{
		"SELECT * FROM t": nil,
		"with x as (select 1) table x -- order by a":                               nil,
		`SELECT 'order', "order" FROM t LIMIT 5`:                                   nil,
		"SELECT * FROM t ORDER BY A":                                               {0},
		`SELECT * FROM t ORDER /**/ BY "b B" DESC NULLS LAST, 1 ASC LIMIT 9`:       {1, 0},
		"SELECT rank() OVER (ORDER BY z) FROM t UNION TABLE u ORDER BY 5 OFFSET 1": {4},
	} {
		got, ok := OrderColumns(sql, names)
		require.True(t, ok, sql)
		require.Equal(t, want, got, sql)
	}
	for _, sql := range []string{
		"", "SHOW TABLES", "EXPLAIN SELECT 1", "DESCRIBE t", "EXECUTE q", "EXECUTE IMMEDIATE 'SELECT 1'", "VALUES 1, 2", "SELECT 'a",
		"(SELECT * FROM t ORDER BY a)", "SELECT * FROM (SELECT * FROM t ORDER BY a LIMIT 5)", "SELECT rank() OVER (ORDER BY a) FROM t",
		"SELECT * FROM TABLE(pg.system.query('select * from t order\nby a'))",
		"SELECT * FROM t ORDER BY hidden", "SELECT * FROM t ORDER BY a, hidden", "SELECT * FROM t ORDER BY a.x", "SELECT * FROM t ORDER BY a + 1",
		"SELECT * FROM t ORDER BY a(1)", "SELECT * FROM t ORDER BY twice", "SELECT * FROM t ORDER BY _col4", "SELECT * FROM t ORDER BY 6",
		"SELECT * FROM t ORDER BY 1.5", "SELECT * FROM t ORDER BY 'a'", "SELECT * FROM t ORDER BY ?", "SELECT * FROM t ORDER BY a,",
	} {
		_, ok := OrderColumns(sql, names)
		require.False(t, ok, sql)
	}
}
