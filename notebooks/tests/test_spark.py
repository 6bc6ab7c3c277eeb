"""The data source on real Spark. A test that takes `spark` runs on classic Spark and through Spark Connect."""

import datetime as dt
import importlib
import pickle
import pkgutil
import sys
import zipfile
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.errors import PySparkException

from lakegate._spark import reader
from lakegate._spark.source import LakegateSource
from lakegate._spark.worker import speed_up_next_call
from servers import unique
from statements import FAILS_LATE, WIDE, WIDE_ROWS, marked

COLUMNS = [
    ("TINYINT '-128'", "tinyint", -128),
    ("9007199254740993", "bigint", 9007199254740993),
    ("REAL '0.5'", "float", 0.5),
    (f"DECIMAL '{'9' * 26}.000000000001'", "decimal(38,12)", Decimal(f"{'9' * 26}.000000000001")),
    ("'żółć'", "string", "żółć"),
    ("X'00ff'", "binary", b"\x00\xff"),
    ("DATE '1500-03-01'", "date", dt.date(1500, 3, 1)),
    ("TIME '01:02:03.5'", "string", "01:02:03.500000"),
    ("TIMESTAMP '9999-12-31 00:00:00.000001'", "timestamp_ntz", dt.datetime(9999, 12, 31, 0, 0, 0, 1)),
    ("TIMESTAMP '1970-01-01 02:00:01.000000000 +02:00'", "timestamp", dt.datetime.fromtimestamp(1)),
    ("INTERVAL '36' HOUR", "interval day to second", dt.timedelta(hours=36)),
    ("ARRAY[1.5, NULL]", "array<decimal(2,1)>", [Decimal("1.5"), None]),
    ("MAP(ARRAY['a'], ARRAY[ARRAY[TIME '01:02:03']])", "map<string,array<string>>", {"a": ["01:02:03.000000"]}),
    ("CAST(ROW(1, NULL) AS ROW(x integer, y date))", "struct<x:int,y:date>", (1, None)),
    ("NULL", "void", None),
]


def loads_for_each_scan(spark):
    """Spark 4.0's Connect server repeats `load()`, which a source can't tell from a new one."""
    return "connect" in type(spark).__module__ and spark.version.startswith("4.0.")


@pytest.fixture
def options(gateway):
    return {"url": gateway.url, "token": gateway.token}


def test_types_arrive_and_the_token_stays_out_of_the_plan(spark, options, gateway, capsys):
    values = ", ".join(f"IF(n = 1, {sql})" for sql, _, _ in COLUMNS)
    query = f"SELECT {values} FROM (VALUES 1, 2) AS t (n) ORDER BY n"
    frame = spark.read.format("lakegate").options(**options, query=query).load()
    assert [kind for _, kind in frame.dtypes] == [kind for _, kind, _ in COLUMNS]
    assert [list(row) for row in frame.collect()] == [[value for _, _, value in COLUMNS], [None] * len(COLUMNS)]
    for mode in ("extended", "formatted"):
        frame.explain(mode=mode)
    plans = capsys.readouterr().out
    assert "BatchScan lakegate" in plans
    assert gateway.token not in plans


def test_the_query_runs_once_for_many_tasks_and_actions(spark, tls_gateway, stack, wide, mark):
    tls_gateway.connect().register_spark(spark, "private")
    frame = spark.read.format("private").option("query", marked(WIDE, mark)).option("partitions", 2).load()
    read = frame.selectExpr("*", "spark_partition_id() AS task").toArrow()
    assert read.sort_by("n").select(["n", "digest"]).to_pydict() == wide[1].sort_by("n").to_pydict()
    assert read["task"].unique().to_pylist() == [0, 1]
    assert frame.count() == WIDE_ROWS
    assert len(stack.runs(mark)) == (2 if loads_for_each_scan(spark) else 1)


def test_a_retried_task_gets_the_same_rows(classic, conn, tmp_path):
    def fail_once(batches):
        from pyspark import TaskContext

        rows = pa.Table.from_batches(batches)
        if TaskContext.get().attemptNumber() == 0:
            (tmp_path / "first.pickle").write_bytes(pickle.dumps(rows))
            raise RuntimeError("this executor is lost")
        yield from rows.to_batches()

    frame = conn.sql("SELECT random() AS r FROM tpch.tiny.orders").to_spark(classic, partitions=1)
    second = frame.mapInArrow(fail_once, "r double").toArrow()
    assert second.num_rows == 15_000
    assert second.to_pydict() == pickle.loads((tmp_path / "first.pickle").read_bytes()).to_pydict()


def test_a_filter_never_narrows_another_scan(spark, options, stack, mark):
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    try:
        query = f"SELECT regionkey FROM tpch.tiny.region AS {mark}"
        frame = spark.read.format("lakegate").options(**options, query=query, pushdown=True, partitions=1).load()
        one = frame.where("regionkey = 1")
        assert (one.count(), frame.count()) == (1, 5)
        assert sorted(key for (key,) in one.union(frame.where("regionkey > 2")).collect()) == [1, 3, 4]
    finally:
        spark.conf.unset("spark.sql.python.filterPushdown.enabled")
    assert len(stack.runs(mark)) == (4 if loads_for_each_scan(spark) else 1)


def test_a_mistake_in_the_statement_is_trinos_error(remote, options):
    with pytest.raises(PySparkException, match="line 1:8: Column 'nope' cannot be resolved"):
        remote.read.format("lakegate").options(**options, query="SELECT nope").load().collect()


def test_jdbc_through_the_gateway(remote, tls_gateway, stack):
    query = "SELECT * FROM tpch.tiny.orders"
    url = f"jdbc:trino://127.0.0.1:{tls_gateway.port}?SSL=true&SSLTrustStorePath={tls_gateway.ca}"
    jdbc = remote.read.format("jdbc").options(driver="io.trino.jdbc.TrinoDriver", url=url, query=query)
    found = jdbc.options(user="token", password=tls_gateway.token).load().collect()
    assert sorted(map(tuple, found)) == sorted(stack.rows(query))


# The rest call the source as Spark's workers do, which needs no Java.


def planned(**options):
    source = pickle.loads(pickle.dumps(LakegateSource(options)))
    reading = source.reader(source.schema())
    return reading, reading.partitions()


def test_tasks_that_start_before_the_query_ends_cover_it_exactly(gateway, conn, wide):
    query = conn.attach(wide[0].id)._run.query
    query.status["state"] = "running"
    partitions = reader.split(query, partitions=None)
    assert partitions[-1].pages.start > query.status["page_count"]
    rows = pa.Table.from_batches(
        [batch for partition in partitions for batch in reader.read(partition, ["n", "digest"])]
    )
    assert rows.to_pydict() == wide[1].to_pydict()
    assert gateway.token.encode() not in pickle.dumps(partitions)


def test_a_late_failure_fails_a_task(options):
    with pytest.raises(Exception, match="broken row"):
        reading, partitions = planned(**options, query=FAILS_LATE)
        for partition in partitions:
            list(reading.read(partition))


def test_a_runtime_without_arrow_sources_gets_rows(options):
    _, partitions = planned(**options, query="SELECT 1, MAP(ARRAY['a'], ARRAY[1.5])", partitions="4")
    assert [list(reader.read(partition, ["a", "b"], as_arrow=False)) for partition in partitions] == [
        [(1, {"a": Decimal("1.5")})]
    ]


def test_a_nanosecond_is_not_rounded_away(options):
    reading, partitions = planned(**options, query="SELECT TIMESTAMP '2024-01-01 00:00:00.000000001' AS fine")
    with pytest.raises(Exception, match="column 'fine' has a value that Spark can't hold"):
        list(reading.read(partitions[0]))


def test_a_worker_drops_finders_of_sparks_archive_alone(tmp_path, monkeypatch):
    def add(package, module):
        with zipfile.ZipFile(tmp_path / f"{package}.zip", "a") as entries:
            entries.writestr(f"{package}/{module}.py", f"# {module}")

    sparks, users = unique("sparks"), unique("users")
    for package in (sparks, users):
        add(package, "__init__")
        add(package, "early")
        monkeypatch.syspath_prepend(tmp_path / f"{package}.zip")
        importlib.import_module(f"{package}.early")
    monkeypatch.setattr("pyspark.__file__", sys.modules[sparks].__file__)
    speed_up_next_call()
    assert str(tmp_path / f"{sparks}.zip" / sparks) not in sys.path_importer_cache
    for package in (sparks, users):
        add(package, "late")
        importlib.invalidate_caches()
        importlib.import_module(f"{package}.late")
    assert pkgutil.get_data(f"{users}.early", "late.py") == b"# late"


def test_an_unknown_option_is_ignored_with_a_warning(options, caplog):
    _, partitions = planned(**options, query="SELECT 1", fetchsize="hunter2")
    assert partitions
    assert "ignoring the unknown option 'fetchsize'" in caplog.text
    assert "hunter2" not in caplog.text


def test_all_wrong_options_are_named_at_once():
    with pytest.raises(ValueError, match=r"unknown option 'dbtable'; set exactly one of .*; partitions must"):
        LakegateSource({"dbtable": "t", "partitions": "0"})
