"""Spark reads the files that an export has joined, and its own rewrites of a copy cost the link little."""

import json

import pytest
from deltalake import DeltaTable

from export_events import Source

# Databricks writes the Julian calendar. The others only spare time.
SETTINGS = {
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
}
REWRITES = [
    ["OPTIMIZE {} ZORDER BY (small)"],
    ["REORG TABLE {} APPLY (PURGE)", "ALTER TABLE {} CLUSTER BY (big)", "OPTIMIZE {}", "VACUUM {} RETAIN 0 HOURS"],
]


@pytest.fixture
def spark(classic):
    for key, value in SETTINGS.items():
        classic.conf.set(key, value)
    yield classic
    for key in SETTINGS:
        classic.conf.unset(key)


@pytest.mark.timeout(900)
def test_optimize_sends_nothing_again(site, spark):
    source, to = Source(3), f"file://{site.folder}/copies"
    # The Julian calendar lacks the days that the usual values have in October 1582.
    source.columns["day"] = source.columns["day"][0], [-719162, -171596, 19782, 2932896]
    source.columns["instant"] = source.columns["instant"][0], ["1500-03-01T12:00:00Z", "9999-12-31T00:00:00Z"]
    config = {"data_dir": "embedded", "exports": [{"tables": ["parts"], "to": to}]}
    (site.folder / "lakegate.yaml").write_text(json.dumps(config))
    copy = site.folder / "copies" / "parts"

    def export(*events):
        site.ingest("parts", events)
        process = site.start("export", "parts", "--to", to, "--json")
        out, log = process.communicate()
        assert process.returncode == 0, log
        assert "downloaded" not in log
        return json.loads(out)["tables"][0]

    for number in range(9):
        export(*(source.event("u", key, padding=500) for key in range(20 * number, 20 * number + 22)))
    assert "OPTIMIZE" in [commit["operation"] for commit in DeltaTable(copy).history()], "no files were joined"

    table = f"delta.`{copy}`"
    for key, statements in enumerate(REWRITES):
        for statement in statements:
            spark.sql(statement.format(table))
        report = export(source.event("d", key))
        assert (report["files_sent"], report["files_removed"], report["vectors_sent"]) == (0, 0, 1), statements
    assert not list(copy.glob("lakegate-*.parquet")), "VACUUM has left the replaced files"

    assert str(copy) in site.run("verify", "parts")
    assert sorted(row.id for row in spark.sql(f"SELECT id FROM {table}").collect()) == list(range(2, 182))
