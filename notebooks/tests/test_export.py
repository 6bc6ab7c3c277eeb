"""delta-rs and Spark must read from a copy exactly the rows that Trino reads from the snapshot that it names."""

import json
import random
from pathlib import Path

import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.sql import SqlCatalog

from export_events import LATER_COLUMNS, NEW_COLUMNS, TRUNCATE, Source, columns_of, decimal, selection
from export_site import spelled
from servers import unique
from workspace import WithUnityCatalog, run_notebook

ROUNDS, COMPACTIONS = 21, (6, 13)


@pytest.mark.timeout(1500)
def test_silver_through_rounds_of_changes_kills_and_cuts(site, stack, classic):
    source, chance, table = Source(7), random.Random(7), f"lake.{site.silver}.parts_dedup"
    versions, failures = [], {True: 0, False: 0}
    for number in range(ROUNDS):
        site.ingest("parts", source.round(number))
        if number == COMPACTIONS[0]:
            site.run("compact", "parts")
        elif number == COMPACTIONS[1]:
            stack.rows(f"ALTER TABLE {table} EXECUTE optimize")
        for kill in (True, False) if number % 3 == 0 else (True,):
            failures[kill] += site.export_until(chance.randint(1, 10 + number % 10), kill, "parts")
        report = site.export("parts")

        if number in (0, NEW_COLUMNS, NEW_COLUMNS + 2):
            columns = columns_of(stack, table)
        as_of = f"{table} FOR VERSION AS OF {report['source_snapshot']}"
        rows = spelled(stack.rows(f"SELECT {selection(columns, 'trino')} FROM {as_of}"))
        assert len(rows) == report["rows"] > 0
        assert spelled(site.delta_rs("parts", f"SELECT {selection(columns, 'delta-rs')} FROM t")) == rows, number
        versions.append((columns, rows, as_of, report["version"]))

    ((compactions,),) = stack.rows(
        f"""SELECT count(*) FROM lake.{site.silver}."parts_dedup$snapshots" WHERE operation = 'replace'"""
    )
    assert compactions > len(COMPACTIONS)
    assert failures[True] >= 10
    assert failures[False] >= 3
    assert len(versions[TRUNCATE][1]) <= 12 < len(versions[TRUNCATE - 1][1])

    copy = site.download("parts")
    assert list(Path(copy).glob("_delta_log/*.checkpoint.parquet"))
    assert list(Path(copy).glob("deletion_vector_*"))
    operations = [commit["operation"] for commit in DeltaTable(copy).history()]
    assert operations.count("EXPORT") == ROUNDS, "each round is one commit, which a join may follow"
    for columns, rows, _, version in versions:
        found = classic.sql(f"SELECT {selection(columns, 'spark')} FROM delta.`{copy}` VERSION AS OF {version}")
        assert spelled(found.toArrow()) == rows, version

    # Statistics must not hide a row from a reader that skips files by them.
    *_, as_of, version = versions[TRUNCATE - 1]
    filters = ["big = 9007199254740993", "amount < 0", "day = DATE '9999-12-31'", "note > 'z'", "small > 3000000000"]
    for condition in filters:
        query = "SELECT id FROM {} WHERE " + condition
        expected = spelled(stack.rows(query.format(as_of)))
        assert expected
        assert spelled(classic.sql(query.format(f"delta.`{copy}` VERSION AS OF {version}")).toArrow()) == expected


@pytest.fixture
def sparks_lake(stack, classic, lake):
    """Makes the stack's Iceberg catalog Spark's catalog `lake`, and gives a schema in it."""
    env = stack.description["env"]
    classic.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
    for key, value in {
        "type": "jdbc",
        "uri": env["LAKEGATE_CATALOG_URL"],
        "jdbc.user": env["LAKEGATE_CATALOG_USER"],
        "jdbc.password": env["LAKEGATE_CATALOG_PASSWORD"],
        "warehouse": env["LAKEGATE_WAREHOUSE"],
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "client.region": env["LAKEGATE_S3_REGION"],
        "s3.endpoint": env["LAKEGATE_S3_ENDPOINT"],
        "s3.path-style-access": "true",
        "s3.access-key-id": env["LAKEGATE_S3_ACCESS_KEY"],
        "s3.secret-access-key": env["LAKEGATE_S3_SECRET_KEY"],
    }.items():
        classic.conf.set(f"spark.sql.catalog.lake.{key}", value)
    return lake


@pytest.mark.timeout(900)
def test_a_partitioned_table_that_spark_writes(site, stack, classic, sparks_lake):
    table = f"{sparks_lake}.{unique('sales')}"
    name = table.removeprefix("lake.")
    sales = """SELECT id, nullif(element_at(array('PL', 'a b/c', ''), CAST(id % 3 + 1 AS int)), '') AS site,
        CAST(id / 7 AS decimal(12, 2)) AS price, timestamp_micros(id * 123456789) AS sold,
        named_struct('city', string(id), 'floors', array(id, NULL)) AS place, map('k', id % 5) AS labels
        FROM range({})"""
    steps = [
        [
            f"""CREATE TABLE {table} USING iceberg PARTITIONED BY (site, bucket(2, id)) TBLPROPERTIES (
                'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read') AS {sales.format(600)}"""
        ],
        [f"DELETE FROM {table} WHERE id % 7 = 0", f"UPDATE {table} SET price = -price WHERE id % 11 = 0"],
        [
            f"ALTER TABLE {table} RENAME COLUMN price TO `net price`",
            f"ALTER TABLE {table} ADD PARTITION FIELD days(sold)",
            f"INSERT INTO {table} {sales.format('600, 700')}",
        ],
    ]
    results = []
    for step in steps:
        for statement in step:
            classic.sql(statement)
        results.append(site.export(name))
        columns = "id, site, {price}, sold, place, map_entries(labels) AS labels"
        price = '"net price"' if len(results) == len(steps) else "price"
        rows = spelled(stack.rows(f"SELECT {columns.format(price=price)} FROM {table}"))
        assert spelled(site.delta_rs(name, "SELECT * FROM t")) == rows
    assert [result["rows"] for result in results] == [600, 514, 614]
    assert results[1]["vectors_sent"] == 1
    assert results[2]["files_removed"] == 0, "a rename sends no old file again"
    assert spelled(classic.read.format("delta").load(site.download(name)).toArrow()) == rows


@pytest.mark.timeout(600)
def test_the_printed_statement_and_the_c1_notebook_register_a_copy(site, classic):
    table, to = unique("parts"), site.folder / "o'neill"
    site.ingest(table, [{"op": "c", "after": {"id": key}, "before": None, "source": {}} for key in (1, 2)])
    _, statement = site.run("export", table, "--to", f"file://{to}").splitlines()
    classic.sql(statement)
    (report,) = json.loads(site.run("export", table, "--to", f"file://{to}", "--json"))["tables"]
    assert report["sql"] == statement

    unity = WithUnityCatalog(classic)
    widgets = {"location": report["location"], "table": f"default.{table}_again"}
    exports, rows = run_notebook("c1_delta", unity, **widgets).displayed
    assert unity.synced == [f"`default`.`{table}_again`"]
    assert [(row.version, row.source_snapshot) for row in exports.collect()] == [(0, report["source_snapshot"])]
    assert sorted(row.id for row in rows.unionAll(classic.table(table)).collect()) == [1, 1, 2, 2]


def make_cut(folder, name, made):
    """Tags the embedded lake's silver tables as the bridge would."""
    lake = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")
    members = [table for _, table in lake.list_tables("silver")]
    description = {"format": 1, "group": "orders", "kind": "named", "members": members, "made": made, "time": made}
    for member in members:
        table = lake.load_table(("silver", member))
        table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, name).commit()
        table.transaction().set_properties({f"lakegate.cut.{name}": json.dumps(description)}).commit_transaction()


@pytest.mark.timeout(600)
def test_the_c1_cut_notebook_reads_the_recorded_versions(site, classic):
    config, to = site.folder / "lakegate.yaml", f"file://{site.folder}/closes"
    for key in (1, 2):
        config.write_text(json.dumps({"data_dir": "embedded"}))
        for table in ("head", "line"):
            site.ingest(table, [{"op": "c", "after": {"id": key}, "before": None, "source": {}}])
        make_cut(site.folder / "embedded", f"close_{key}", f"2026-0{key}-28T23:59:59Z")
    config.write_text(json.dumps({"data_dir": "embedded", "groups": {"orders": {"tables": ["head", "line"]}}}))
    site.run("export", "head", "line", "--cut", "close_*", "--to", to)

    (shown,) = run_notebook("c1_cut", classic, folder=to, group="orders", cut="close_1").displayed
    assert [(row.table_name, row.version, row.complete) for row in shown.collect()] == [
        ("head", 0, True),
        ("line", 0, True),
    ]
    assert [row.id for row in classic.sql("SELECT id FROM head_at_cut JOIN line_at_cut USING (id)").collect()] == [1]


@pytest.mark.timeout(900)
def test_each_event_reaches_the_c2_notebook_once(site, stack, classic):
    source, chance, table = Source(2), random.Random(2), f"lake.{site.bronze}.parts"
    widgets = {"table": f"default.{unique('events')}", "checkpoint": str(site.folder / "stream"), "reader": "parquet"}
    kills = 0
    for number in range(8):
        if number == 5:
            source.columns.update(tags=LATER_COLUMNS["tags"], small=LATER_COLUMNS["small"])
        if number == 6:
            source.columns.update(price=decimal(20, 2), single=({"type": "double"}, [0.1, 1e300]))
        site.ingest("parts", source.changes(10))
        if number % 3 == 2:
            site.run("compact", f"{site.bronze}.parts")
        kills += site.export_until(chance.randint(5, 8), True, "parts", "--format", "autoloader")
        if number in (3, 7):
            assert site.export("parts", "--format", "autoloader")["rows"] == source.count
            totals, _ = run_notebook("c2_auto_loader", classic, location=site.download("parts"), **widgets).displayed
            assert tuple(totals.first()) == (source.count,) * 3
    assert kills >= 5

    columns = columns_of(stack, table)
    rows = spelled(stack.rows(f"SELECT {selection(columns, 'trino')} FROM {table}"))
    assert spelled(classic.sql(f"SELECT {selection(columns, 'spark')} FROM {widgets['table']}").toArrow()) == rows
    assert stack.rows(f"SELECT max(small), max(single) FROM {table}") == [(2**40, 1e300)]

    # Auto Loader's Parquet reader leaves such a row: a widened column is null, and its value is in _rescued_data.
    classic.sql(f"ALTER TABLE {widgets['table']} ADD COLUMN _rescued_data string")
    classic.sql(f"UPDATE {widgets['table']} SET small = NULL, _rescued_data = '{{}}' WHERE __seq = 7")
    widgets["checkpoint"] += "-anew"
    with pytest.raises(ValueError, match=f"has {source.count} events, {source.count} of them .* 1 with values"):
        run_notebook("c2_auto_loader", classic, location=site.download("parts"), **widgets)

    refused = site.start("export", "parts", "orders", "--format", "autoloader", "--to", site.to, "--auth", "key")
    assert "state has one owner" in refused.communicate()[1]
    assert refused.returncode == 2
