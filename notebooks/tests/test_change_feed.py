"""What Spark makes of an export's change feed."""

import pytest

from export_events import Source, columns_of, selection
from export_site import spelled
from servers import unique
from workspace import WithUnityCatalog, run_notebook

TOTALS = "SELECT flag, sum(sign) AS n, sum(sign * id) AS ids, sum(sign * price) AS price FROM {} GROUP BY flag"
SIGN = "if(_change_type IN ('insert', 'update_postimage'), 1, -1) AS sign"


def differences(before, after):
    """Both are rows by key."""
    updated = {key for key in before.keys() & after.keys() if before[key] != after[key]}
    return spelled(
        [["delete", *before[key]] for key in before.keys() - after.keys()]
        + [["insert", *after[key]] for key in after.keys() - before.keys()]
        + [["update_preimage", *before[key]] for key in updated]
        + [["update_postimage", *after[key]] for key in updated]
    )


@pytest.fixture
def gregorian(classic):
    """A batch read of a feed passes dates through Java's, of which the old ones lack ten days of October 1582."""
    classic.conf.set("spark.sql.datetime.java8API.enabled", "true")
    yield
    classic.conf.unset("spark.sql.datetime.java8API.enabled")


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("gregorian")
def test_a_streaming_aggregate_equals_the_batch_one_through_compactions_and_kills(site, stack, classic):
    source, table, name = Source(3), f"lake.{site.silver}.parts_dedup", unique("totals")

    def stream():
        copy = site.download("parts")
        feed = classic.readStream.format("delta").options(readChangeFeed="true", startingVersion=0).load(copy)
        feed.selectExpr("*", SIGN).createOrReplaceTempView(f"{name}_feed")
        sink = classic.sql(TOTALS.format(f"{name}_feed")).writeStream.format("memory").queryName(name)
        sink.outputMode("complete").option("checkpointLocation", str(site.folder / "stream"))
        sink.trigger(availableNow=True).start().awaitTermination()
        return copy

    first = [source.event("c", key) for key in range(400)]
    site.ingest("parts", first)
    site.export("parts", "--change-feed")
    columns = [column for column in columns_of(stack, table) if not column.startswith("__")]

    def rows():
        return {row[0]: row for row in stack.rows(f"SELECT {selection(columns, 'trino')} FROM {table}")}

    unchanged = [source.event("u", key) for key in range(50)]
    for update, insert in zip(unchanged, first, strict=False):
        update["payload"]["after"] = insert["payload"]["after"]
    site.ingest("parts", unchanged)
    assert site.export("parts")["changes"] == {"inserts": 0, "updates": 0, "deletes": 0}
    states = [rows()]
    for number, requests in enumerate((5, 7)):
        site.ingest("parts", [*source.changes(30), source.event("c", 400 + number)])
        site.run(*[("compact", "parts"), ("reset", "parts")][number])
        assert site.export_until(requests, True, "parts")
        site.export("parts")
        states.append(rows())
        copy = stream()

    batch = stack.rows(TOTALS.format(f"(SELECT *, 1 AS sign FROM {table})"))
    assert spelled(classic.table(name).toArrow()) == spelled(batch)

    widgets = {"location": copy, "table": f"default.{name}_copy", "since": "1"}
    *_, feed = run_notebook("c1_delta", WithUnityCatalog(classic), **widgets).displayed
    feed.createOrReplaceTempView(f"{name}_changes")
    found = classic.sql(f"SELECT _change_type, {selection(columns, 'spark')} FROM {name}_changes")
    assert spelled(found.toArrow()) == sorted(differences(*states[:2]) + differences(*states[1:]))
