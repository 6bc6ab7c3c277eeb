//go:build integration

package bridge_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/bridge"
	"lakegate/bridge/progress"
	"lakegate/internal/dev/stack/stacktest"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/inspect"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/sparktest"
)

// sparkSQL runs a statement, and gives its rows.
type sparkSQL func(format string, args ...any) []string

// TestSpark has all that needs Spark, for `lakegate compact` too, since starting it is most of the cost.
func TestSpark(t *testing.T) {
	t.Parallel()
	session, err := sparktest.Start(t.Context(), stacktest.Get(t), t.TempDir(), false)
	require.NoError(t, err)
	defer session.Kill()
	in := func(t *testing.T) sparkSQL {
		return func(format string, args ...any) []string {
			t.Helper()
			answer, err := session.SQL(t.Context(), fmt.Sprintf(format, args...))
			require.NoError(t, err)
			return answer.Rows
		}
	}
	t.Run("every engine reads the same silver", func(t *testing.T) { enginesReadSilver(t, in(t)) })
	t.Run("its partitioned table is compacted", func(t *testing.T) { sparksTableIsCompacted(t, in(t)) })
	t.Run("equality deletes as Flink's are compacted", func(t *testing.T) { upsertsAreCompacted(t, in(t), session) })
	t.Run("format 3 is read with its deletion vectors", func(t *testing.T) { vectorsAreRead(t, in(t)) })
}

const pyicebergRows = `
import os, sys
from pyiceberg.table import StaticTable
names = {"endpoint": "ENDPOINT", "region": "REGION", "access-key-id": "ACCESS_KEY", "secret-access-key": "SECRET_KEY"}
store = {f"s3.{key}": os.environ[f"LAKEGATE_S3_{name}"] for key, name in names.items()}
for row in StaticTable.from_metadata(sys.argv[1], store).scan().to_arrow().sort_by("id").to_pylist():
    print(row["id"], row["v"] or "null", row["d"], row["at"].isoformat(), row["__seq"], sep="|")
`

func enginesReadSilver(t *testing.T, spark sparkSQL) {
	s := newSite(t).onStack()
	s.settings.History = nil
	const fields = `{"field":"V","type":"string"},{"field":"AT","type":"int64","name":"io.debezium.time.MicroTimestamp"},` +
		`{"field":"D","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"30"}}`
	lsn, live := 0, map[int]bool{}
	change := func(op string, ids ...int) {
		for _, id := range ids {
			lsn, live[id] = lsn+1, op != "d"
			text := []string{`null`, fmt.Sprintf(`"Kraków %d"`, lsn)}[min(lsn%5, 1)]
			s.append(typed(op, lsn, fields, fmt.Sprintf(`{"ID":%d,"V":%s,"AT":%d000001,"D":-%d.25}`, id, text, lsn*86_400-500_000, lsn)))
		}
	}
	for round := range 6 {
		change("c", 10*round, 10*round+1, 10*round+2, 10*round+3)
		change("u", 0, 5*round)
		change("d", 10*max(round-1, 0)+1)
		s.ingest()
	}
	name, view := s.config.SilverName("t"), s.silverView()
	require.NotEmpty(t, view.DeleteFiles)
	require.Less(t, len(view.Files), 6, "some of it has been compacted")

	columns := []string{"id", "v", "d", "at", "__seq"}
	want := cells(s.dump(progress.Silver), columns...)
	maps.DeleteFunc(live, func(_ int, isLive bool) bool { return !isLive })
	require.Len(t, want, len(live))
	require.Equal(t, want, laketest.Trino(t, `SELECT id, coalesce(v, 'null'), d, to_iso8601(at), __seq FROM %s ORDER BY id`, name))
	require.Equal(t, want, laketest.Python(t, pyicebergRows, view.State.Location))
	require.Equal(t, want, spark(`SELECT id, coalesce(v, 'null'), d, date_format(at, "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"), __seq FROM %s ORDER BY id`, name))

	spark(`CALL system.rewrite_data_files(table => '%s', options => map('rewrite-all', 'true'))`, name)
	change("u", 2)
	change("d", 3)
	s.ingest()
	s.with(func(b *bridge.Bridge) {
		require.False(t, s.wasReplaced(b, name.String()), "a sound rewrite is followed, not undone")
	})
	require.Len(t, s.dump(progress.Silver), len(want)-1)
	require.Equal(t, cells(s.dump(progress.Silver), "id", "__seq"), spark(`SELECT id, __seq FROM %s ORDER BY id`, name))
}

func inspected(t *testing.T, opened *lake.Lake, name lake.Name) inspect.Report {
	report, err := inspect.Table(t.Context(), laketest.Load(t, opened, name))
	require.NoError(t, err)
	require.Empty(t, slices.Concat(report.Damaged, report.Unread))
	return report
}

func sparksTableIsCompacted(t *testing.T, spark sparkSQL) {
	opened, name := laketest.Stack(t)
	const rows = `SELECT id, IF(id %% 2 = 0, 'Kraków/1', NULL) AS site, CAST(id / 8 AS decimal(20, 3)) AS rate, CAST(id AS float) / 3 AS share,
		TIMESTAMP '1969-12-31 12:00:00.000001' + make_dt_interval(id %% 2) AS at, CAST(CAST(id AS string) AS binary) AS raw,
		named_struct('a', id, 'b', array(id, NULL)) AS nested, IF(id %% 7 > 0, map('x', array(id)), NULL) AS pairs FROM range(%[2]d, %[2]d + 20, 1, 1)`
	spark(`CREATE TABLE %s USING iceberg PARTITIONED BY (site, days(at), truncate(1000, id))
		TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read') AS `+rows, name, 0)
	spark(`INSERT INTO %s `+rows, name, 20)
	spark(`DELETE FROM %s WHERE id %% 3 = 0`, name)
	spark(`ALTER TABLE %s RENAME COLUMN rate TO price`, name)
	spark(`ALTER TABLE %s DROP PARTITION FIELD site`, name)
	spark(`UPDATE %s SET price = -1 WHERE id IN (1, 2, 22)`, name)
	const query = `SELECT * FROM %s %s ORDER BY id`
	want, before := spark(query, name, ""), inspected(t, opened, name)
	require.EqualValues(t, 26, *before.Rows)
	require.Positive(t, before.PositionDeletes.Files)

	report, err := compact.Full(t.Context(), opened, name)
	require.NoError(t, err)
	require.Equal(t, []int{6, 4, 0}, []int{report.Before.DataFiles, report.After.DataFiles, report.After.DeleteFiles})
	require.Equal(t, want, spark(query, name, ""))
	require.Len(t, spark(query, name, `WHERE site IS NULL AND at > TIMESTAMP '1970-01-01' AND id < 1000`), 13)
	spark(`DELETE FROM %s WHERE id = 4`, name)
	require.EqualValues(t, 25, *inspected(t, opened, name).Rows)

	spark(`ALTER TABLE %s DROP COLUMN site`, name)
	want = spark(query, name, "")
	report, err = compact.Full(t.Context(), opened, name)
	require.NoError(t, err)
	require.True(t, report.Committed)
	require.Equal(t, want, spark(query, name, ""), "its files are still partitioned by the dropped column")
}

func upsertsAreCompacted(t *testing.T, spark sparkSQL, session *sparktest.Session) {
	opened, name := laketest.Stack(t)
	spark(`CREATE TABLE %s (site string NOT NULL, id int NOT NULL, note string) USING iceberg PARTITIONED BY (site) TBLPROPERTIES ('format-version' = '2')`, name)
	row := func(site string, id int, note string) sparktest.Row {
		return sparktest.Row{"site": site, "id": id, "note": note}
	}
	upsert := func(rows, deleted []sparktest.Row) {
		require.NoError(t, session.Upsert(t.Context(), "lake."+name.String(), []string{"site", "id"}, rows, deleted))
	}
	upsert([]sparktest.Row{row("GDN", 1, "a"), row("GDN", 2, "a"), row("WAW", 1, "a"), row("WAW", 2, "a")}, nil)
	upsert([]sparktest.Row{row("GDN", 1, "b")}, []sparktest.Row{row("WAW", 2, "")})
	upsert([]sparktest.Row{row("WAW", 2, "c")}, []sparktest.Row{row("GDN", 2, "")})
	before := inspected(t, opened, name)
	require.Equal(t, inspect.Files{Files: 6, Records: 8}, before.EqualityDeletes)
	require.ElementsMatch(t, []string{"site", "id"}, before.EqualityColumns)
	require.EqualValues(t, 3, *before.Rows)

	report, err := compact.Full(t.Context(), opened, name)
	require.NoError(t, err)
	require.Equal(t, []int{2, 0}, []int{report.After.DataFiles, report.After.DeleteFiles})
	upsert([]sparktest.Row{row("WAW", 1, "d")}, nil)
	want := []string{"GDN|1|b", "WAW|1|d", "WAW|2|c"}
	require.Equal(t, want, spark(`SELECT * FROM %s ORDER BY site, id`, name))
	require.Equal(t, want, laketest.Trino(t, `SELECT * FROM %s ORDER BY site, id`, name))
}

func vectorsAreRead(t *testing.T, spark sparkSQL) {
	const asJSON = `SELECT to_json(struct(id, note, site)) FROM %s`
	opened, name := laketest.Stack(t)
	spark(`CREATE TABLE %s USING iceberg PARTITIONED BY (site) TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read',
		'write.update.mode' = 'merge-on-read', 'write.update.distribution-mode' = 'none', 'write.delete.distribution-mode' = 'none')
		AS SELECT id, 'a' AS note, id %% 2 AS site FROM range(0, 20, 1, 1)`, name)
	spark(`DELETE FROM %s WHERE id IN (2, 5)`, name)
	first := laketest.Load(t, opened, name)
	require.Len(t, first.DeleteFiles, 2)
	require.Equal(t, first.DeleteFiles[0].Path, first.DeleteFiles[1].Path, "both vectors lie in one file")
	require.Len(t, laketest.JSONRows(t, first), 18)

	spark(`UPDATE %s SET note = 'b' WHERE id = 4`, name)
	next, err := first.Current(t.Context(), laketest.Load(t, opened, name).State)
	require.NoError(t, err)
	require.ElementsMatch(t, spark(asJSON, name), laketest.JSONRows(t, next))
	report := inspected(t, opened, name)
	require.Equal(t, inspect.Files{Files: 2, Records: 3}, report.DeletionVectors)
	require.EqualValues(t, 18, *report.Rows)

	spark(`CALL system.rewrite_data_files(table => '%s', options => map('rewrite-all', 'true'))`, name)
	require.EqualValues(t, 18, *inspected(t, opened, name).Rows)
	require.ElementsMatch(t, spark(asJSON, name), laketest.JSONRows(t, laketest.Load(t, opened, name)))
}
