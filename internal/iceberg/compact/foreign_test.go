//go:build integration

package compact_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/commit"
	"lakegate/internal/iceberg/compact"
	"lakegate/internal/iceberg/inspect"
	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
)

func damageOf(t *testing.T, opened *lake.Lake, name lake.Name) []inspect.Problem {
	report, err := inspect.Table(t.Context(), laketest.Load(t, opened, name))
	require.NoError(t, err)
	require.Empty(t, report.Unread)
	return report.Damaged
}

// withoutEmptyBounds makes a manifest list's empty lower bounds null.
func withoutEmptyBounds(t *testing.T, list []byte) []byte {
	listed, err := iceberg.ReadManifestList(bytes.NewReader(list))
	require.NoError(t, err)
	for i, m := range listed {
		summaries := m.Partitions()
		if summaries[0].LowerBound != nil && len(*summaries[0].LowerBound) == 0 {
			summaries[0].LowerBound = nil
		}
		listed[i] = iceberg.NewManifestFile(2, m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).Content(m.ManifestContent()).
			SequenceNum(m.SequenceNum(), m.MinSequenceNum()).AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).Partitions(summaries).Build()
	}
	var out bytes.Buffer
	require.NoError(t, iceberg.WriteManifestList(2, &out, 0, nil, new(int64), 0, listed))
	return out.Bytes()
}

func TestFiltersFindEveryRowOfACompactedTable(t *testing.T) {
	t.Parallel()
	direct, name := laketest.Stack(t)
	laketest.Trino(t, `CREATE SCHEMA %s`, name.Namespace)
	const rows = `SELECT * FROM (VALUES
		(1, '', X'', '', nan(), DECIMAL '-1.00000000000000000001', DATE '0001-01-01', CAST(ROW(-1) AS ROW(a bigint))),
		(2, 'north', X'', rpad('', 40, U&'\+10FFFF'), -0e0, DECIMAL '1.00000000000000000001', DATE '9999-12-31', NULL),
		(3, 'north', X'', 'Kraków', infinity(), DECIMAL '-0.00000000000000000001', NULL, CAST(ROW(NULL) AS ROW(a bigint))),
		(4, NULL, X'FF', NULL, 1.5e0, NULL, DATE '1969-12-31', CAST(ROW(7) AS ROW(a bigint)))) AS t(id, "1 site.code", "żeton", note, rate, amount, due, place)`
	laketest.Trino(t, `CREATE TABLE %s WITH (format = 'PARQUET', partitioning = ARRAY['"1 site.code"', '"żeton"']) AS `+rows, name)
	laketest.Trino(t, `INSERT INTO %s `+rows, name)
	var selects []string
	for _, filter := range []string{
		`"1 site.code" = ''`, `"1 site.code" = 'north'`, `"1 site.code" IS NULL`, `"żeton" = X''`, `note = ''`, `note > 'z'`, `note IS NULL`,
		`rate = 0`, `rate > 2`, `amount < 0`, `due < DATE '1500-01-01'`, `due IS NULL`, `place.a < 0`,
	} {
		selects = append(selects, `(SELECT count(*) FROM %[1]s WHERE `+filter+`)`)
	}

	opened, faults := laketest.Intercept(direct)
	faults.Mangle(func(path string, content []byte) []byte {
		if strings.Contains(path, "/snap-") {
			return withoutEmptyBounds(t, content)
		}
		return content
	})
	_, err := compact.Full(t.Context(), opened, name)
	require.ErrorIs(t, err, compact.ErrAudit)
	require.ErrorContains(t, err, "that its summary leaves out")

	report, err := compact.Full(t.Context(), direct, name)
	require.NoError(t, err)
	require.Equal(t, 3, report.After.DataFiles)
	require.Empty(t, damageOf(t, direct, name))

	// Trino has not read this file yet, so its cache can't hide the damage.
	laketest.Damage(t, direct, laketest.Load(t, direct, name).State.Metadata.CurrentSnapshot().ManifestList, withoutEmptyBounds)
	require.Equal(t, []string{"0"}, laketest.Trino(t, `SELECT count(*) FROM %s WHERE "1 site.code" = 'north'`, name))
	require.Contains(t, damageOf(t, direct, name)[0].Problem, "lakegate compact corrects that")
	report, err = compact.Full(t.Context(), direct, name)
	require.NoError(t, err)
	require.True(t, report.Committed)
	require.Equal(t, []string{"2|4|2|6|2|2|2|2|2|4|2|2|2"}, laketest.Trino(t, `SELECT `+strings.Join(selects, ", "), name))
	require.Empty(t, damageOf(t, direct, name))
}

const pyicebergLake = `
import sys, datetime as dt, decimal, pyarrow as pa, pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
folder = sys.argv[1]
catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")
catalog.create_namespace_if_not_exists("test")
`

const hivesAndEvolvedTables = pyicebergLake + `
import os
from pyiceberg.types import LongType
from pyiceberg.table.name_mapping import create_mapping_from_schema
zoneless, zoned = pa.timestamp("us"), pa.timestamp("us", "UTC")
stored = pa.schema({"id": pa.int64(), "valid_to": zoneless, "seen": pa.list_(pa.struct({"at": zoned})), "due": pa.map_(pa.string(), zoneless)})
in_path = {"site": (pa.string(), ""), "day": (pa.date32(), -1), "plant": (pa.int32(), 7), "rate": (pa.decimal128(9, 2), decimal.Decimal("-1.50")),
    "open": (pa.bool_(), True), "batch": (pa.int64(), None)}
table = catalog.create_table("test.hive", pa.schema([*stored, *[(name, kind) for name, (kind, _) in in_path.items()]]))
with table.update_spec() as spec:
    for name in in_path:
        spec.add_identity(name)
with table.transaction() as change:
    change.set_properties({"schema.name-mapping.default": create_mapping_from_schema(table.schema()).model_dump_json()})
    with change.update_snapshot().fast_append() as append:
        for id, at in enumerate([dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), None]):
            path = f"{folder}/{id}.parquet"
            row = {"id": id, "valid_to": at, "seen": [None, {"at": at}], "due": [("k", at)]}
            pq.write_table(pa.Table.from_pylist([row], stored), path, use_deprecated_int96_timestamps=True, store_schema=id == 0)
            append.append_data_file(DataFile.from_args(content=DataFileContent.DATA, file_path=f"file://{path}", file_format=FileFormat.PARQUET,
                partition=Record(*[value for _, value in in_path.values()]), record_count=1, file_size_in_bytes=os.path.getsize(path), spec_id=table.spec().spec_id))
table.update_schema().update_column("plant", LongType()).commit()

for version in "12":
    rows = lambda n: pa.table({"id": [n, n + 1], "site": ["north", "south"]})
    table = catalog.create_table(f"test.dropped{version}", rows(0).schema, properties={"format-version": version})
    table.update_spec().add_identity("site").commit()
    table.append(rows(0))
    table.append(rows(2))
    table.update_spec().remove_field("site").commit()
    table.update_schema().delete_column("site").commit()
`

func TestFullCompactsHivesFilesAndThoseOfADroppedPartitionColumn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	laketest.Python(t, hivesAndEvolvedTables, dir)
	opened := laketest.Embedded(t, dir)
	for table, files := range map[string]int{"hive": 1, "dropped1": 2, "dropped2": 2} {
		name := lake.Name{Namespace: "test", Table: table}
		require.Empty(t, damageOf(t, opened, name))
		report, err := compact.Full(t.Context(), opened, name)
		require.NoError(t, err)
		require.Equal(t, files, report.After.DataFiles)
		require.Empty(t, damageOf(t, opened, name))
	}
	const partition = "||1969-12-31|7|-1.50|True|None"
	require.Equal(t, []string{
		"0|9999-12-31 23:59:59.999999|9999-12-31 23:59:59.999999+00:00|9999-12-31 23:59:59.999999" + partition,
		"1|0001-01-01 00:00:00|0001-01-01 00:00:00+00:00|0001-01-01 00:00:00" + partition,
		"2|None|None|None" + partition,
		"[0, 1, 2, 3]", "[0, 1, 2, 3]",
	}, laketest.Python(t, pyicebergLake+`
for row in sorted(catalog.load_table("test.hive").scan().to_arrow().to_pylist(), key=lambda row: row["id"]):
    row["seen"], row["due"] = row["seen"][1]["at"], row["due"][0][1]
    print(*row.values(), sep="|")
for version in "12":
    files = catalog.load_table(f"test.dropped{version}").current_snapshot().manifests(catalog.load_table("test.hive").io)
    entries = [entry for manifest in files for entry in manifest.fetch_manifest_entry(catalog.load_table("test.hive").io)]
    assert sorted(entry.data_file.partition[0] for entry in entries) == ["north", "south"]
    print(sorted(id for entry in entries for id in pq.read_table(entry.data_file.file_path)["id"].to_pylist()))
`, dir))
}

func TestCompactBuildsOnNoBadRewriteOfAnotherProgramsTable(t *testing.T) {
	for name, bad := range badRewrites() {
		t.Run(name, func(t *testing.T) {
			owner, faults := due(t)
			want := laketest.Read(t, owner.View())
			require.NoError(t, owner.Commit(t.Context(), commit.Change{Properties: map[string]string{"lakegate.format": ""}}))
			require.False(t, owner.Owned())
			laketest.CommitAsAnother(t, owner, bad(t, owner))
			require.ErrorIs(t, compact.CheckRewrites(t.Context(), laketest.Load(t, owner.Lake(), laketest.Name), 0), compact.ErrAudit)
			report, err := compact.Full(t.Context(), owner.Lake(), laketest.Name)
			require.NoError(t, err)
			require.Equal(t, owner.View().ID, report.Before.Snapshot)
			require.Equal(t, want, laketest.Read(t, laketest.Load(t, owner.Lake(), laketest.Name)))

			faults.Calls()
			_, err = compact.Full(t.Context(), owner.Lake(), laketest.Name)
			require.NoError(t, err)
			for _, call := range faults.Calls() {
				require.NotContains(t, call.Path, ".parquet", "its own rewrite isn't audited twice")
			}
		})
	}
}
