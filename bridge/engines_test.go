//go:build integration

package bridge_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/admin"
	"lakegate/bridge/change"
	"lakegate/bridge/progress"
	"lakegate/internal/iceberg/laketest"
)

func (s *site) trino(format string) []string {
	s.t.Helper()
	return laketest.Trino(s.t, format, s.config.Namespaces.Silver)
}

func TestOtherEnginesMayRewriteBronzeAndSilver(t *testing.T) {
	t.Parallel()
	s, m, random := newSite(t).onStack(), newModel(), newStream(7, 30, 2)
	more := func() { s.ingest(m.lines("oracle", random.next(40))...) }
	for range 3 {
		more()
	}
	for _, table := range []string{"t", "t_dedup", "t_history"} {
		s.trino("ALTER TABLE %s." + table + " EXECUTE optimize")
	}
	more()
	m.check(s, "t")
	require.Empty(t, s.rebuilds(), "a sound rewrite is followed, not undone")

	require.NoError(t, os.RemoveAll(filepath.Join(s.options.DataDir, "index")))
	s.trino("DROP TABLE %s.t_history")
	more()
	m.check(s, "t")

	s.ingest(m.lines("oracle", []step{{op: "c", id: 500, v: "a", doc: "x"}})...)
	s.trino("UPDATE %s.t_dedup SET v = 'by hand' WHERE id = 500")
	s.ingest()
	m.check(s, "t")
	require.Equal(t, cells(s.dump(progress.Silver), "id", "v"), s.trino("SELECT id, coalesce(v, 'null') FROM %s.t_dedup ORDER BY id"))
	require.Equal(t, []string{"0"}, s.trino(`SELECT count(*) FROM %[1]s.t_dedup s LEFT JOIN %[1]s.t b ON b.__seq = s.__seq AND b.id = s.id WHERE b.id IS NULL`))
	require.Equal(t, s.trino("SELECT count(*) FROM %s.t_dedup"), s.trino("SELECT count(*) FROM %s.t_history WHERE __valid_to IS NULL"))

	s.trino("DELETE FROM %s.t WHERE __seq = 5")
	s.with(func(b *bridge.Bridge) {
		_, err := admin.Reset(t.Context(), b, "t")
		require.ErrorContains(t, err, "lakegate revert t")
	})
	want := s.trino("SELECT id, v FROM %s.t_dedup ORDER BY id")
	s.trino("DROP TABLE %s.t")
	_, err := s.try()
	require.ErrorContains(t, err, "it was dropped or renamed")
	require.Equal(t, want, s.trino("SELECT id, v FROM %s.t_dedup ORDER BY id"), "silver outlives its bronze")
}

func TestTablesThatOthersMadeAreLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA().onStack()
	s.trino("CREATE SCHEMA %s")
	s.trino("CREATE TABLE %s.t_dedup AS SELECT 42 AS id")
	s.sql("CREATE SCHEMA " + s.config.TrackA.Schema)
	s.sql("CREATE TABLE SCHEMA.t AS SELECT 42 AS id")
	_, err := s.try(event("c", 1, `{"ID":1}`))
	require.True(t, errors.As(err, new(change.Stop)))
	require.ErrorContains(t, err, "t_dedup: lakegate didn't create this table")
	require.ErrorContains(t, err, "lakegate writes only to tables that it created")
	require.Equal(t, []string{"42"}, s.sql("SELECT * FROM SCHEMA.t"))
	rows, err := s.tryDump(s.config.Namespaces.Silver+".t_dedup", progress.Silver)
	require.NoError(t, err)
	require.Equal(t, []string{"42"}, cells(rows, "id"))
}

func TestColumnsGrowAndChangeTypeOnEveryLayer(t *testing.T) {
	t.Parallel()
	s := newSite(t).withTrackA().onStack()
	decimal := func(precision int) string {
		return fmt.Sprintf(`{"field":"D","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"%d"}}`, precision)
	}
	const unscaled = `{"field":"U","type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]}`
	narrow := `{"field":"N","type":"int32"},{"field":"F","type":"float"},{"field":"L","type":"array","items":{"type":"int32"}},{"field":"GONE","type":"string"},` + decimal(5) + "," + unscaled
	wide := `{"field":"N","type":"int64"},{"field":"F","type":"double"},{"field":"L","type":"array","items":{"type":"int64"}},{"field":"NEW","type":"boolean"},` + decimal(20) + "," + unscaled
	s.ingest(typed("c", 1, narrow, `{"ID":1,"N":7,"F":0.5,"L":[1,null],"GONE":"g","D":1.5,"U":{"scale":39,"value":"AQ=="}}`), typed("c", 2, narrow, `{"ID":2,"GONE":"g"}`))
	s.sql("GRANT SELECT ON SCHEMA.t_live TO PUBLIC")
	s.ingest(typed("u", 3, wide, `{"ID":2,"N":5000000000,"F":0.1,"L":[5000000000],"NEW":true,"D":123456789.25,"U":{"scale":0,"value":"BQ=="}}`))
	columns := []string{"id", "n", "f", "l", "gone", "new", "d"}
	want := []string{"1|7|0.5|[1 null]|null|null|1.50", "2|5000000000|0.1|[5000000000]|null|true|123456789.25"}
	require.Equal(t, want, cells(s.dump(progress.Silver), columns...))
	require.Equal(t, want, cells(s.dump(progress.TrackA), columns...))
	require.Empty(t, s.rebuilds())
	require.Equal(t, []string{"t"}, s.sql("SELECT has_table_privilege('public', 'SCHEMA.t_live', 'SELECT')"))
	require.Equal(t, []string{"bigint|double|array(bigint)|decimal(20,2)|123456790.75"},
		s.trino("SELECT typeof(max(n)), typeof(max(f)), typeof(arbitrary(l)), typeof(max(d)), cast(sum(d) AS varchar) FROM %s.t_dedup"))
	require.Equal(t, []string{`{"u":"0.000000000000000000000000000000000000001"}`}, s.trino("SELECT __exact FROM %s.t WHERE __exact IS NOT NULL"))

	s.settings.Columns = map[string]string{"id": "string", "n": "decimal(30,3)", "f": "string", "l": "string", "d": "string", "u": "string", "new": "string"}
	s.ingest(event("u", 4, `{"ID":"x","N":0.125,"F":null,"L":null,"NEW":null,"D":null,"U":null}`), event("d", 5, `{"ID":"2"}`))
	columns = []string{"id", "n", "f", "l", "d", "u"}
	want = []string{"1|7.000|0.5|[1,null]|1.5|0.000000000000000000000000000000000000001", "2|5000000000.000|0.1|[5000000000]|123456789.25|5", "x|0.125|null|null|null|null"}
	require.Equal(t, want, cells(s.dump(progress.TrackA), columns...))
	require.Equal(t, []string{want[0], want[2]}, cells(s.dump(progress.Silver), columns...))
	require.Equal(t, []string{"1|false", "2|true", "2|true", "x|false"}, s.trino("SELECT id, __valid_to IS NOT NULL FROM %s.t_history ORDER BY id, __seq"))
	require.Equal(t, []string{"1", "x"}, s.sql("SELECT id FROM SCHEMA.t_live ORDER BY id"))
}
