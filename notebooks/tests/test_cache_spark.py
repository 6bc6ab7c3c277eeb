"""Spark's tasks hold a result in a folder, and build its repeat from there."""

import pickle

import pyarrow as pa

from lakegate._spark.source import LakegateSource
from statements import SMALL, WIDE


def test_tasks_in_any_order_fill_and_use_the_folder(gateway, relay, tmp_path, wide):
    """Call the source as Spark's workers do, the last task first."""
    costs = []
    for _ in range(2):
        before = relay.carried
        source = LakegateSource({"url": relay.url, "token": gateway.token, "query": WIDE, "cache": str(tmp_path)})
        reading = pickle.loads(pickle.dumps(source)).reader(source.schema())
        tasks = pickle.loads(pickle.dumps(reading.partitions()))
        assert gateway.token.encode() not in pickle.dumps(tasks)
        rows = pa.Table.from_batches([batch for task in reversed(tasks) for batch in reading.read(task)])
        assert rows.sort_by("n").to_pydict() == wide[1].sort_by("n").to_pydict()
        costs.append(relay.carried - before)
    assert costs[1] < costs[0] / 50


def test_a_boolean_option_names_no_folder(gateway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for cache in ("false", "True"):
        source = LakegateSource({"url": gateway.url, "token": gateway.token, "query": "SELECT 1", "cache": cache})
        assert source.reader(source.schema()).partitions()
    assert not list(tmp_path.iterdir())


def test_spark_fills_and_uses_a_connections_folder(classic, gateway, relay, tmp_path):
    conn, costs, found = gateway.connect(url=relay.url, cache=tmp_path), [], []
    conn.register_spark(classic, "cached")
    for load in (
        lambda: classic.read.format("cached").options(query=SMALL, partitions=2).load(),
        lambda: conn.sql(SMALL).to_spark(classic, partitions=2),
    ):
        before = relay.carried
        found.append(load().toArrow())
        costs.append(relay.carried - before)
    assert found[1].equals(found[0])
    assert found[1]["n"].to_pylist() == list(range(3000))
    assert costs[1] < costs[0] / 5
