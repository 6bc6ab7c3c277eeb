"""The Delta features that Spark's ordinary commands turn on must not stop an export, nor an export break them."""

import json

import pyarrow.parquet as pq
import pytest

from stock_site import Stock


class Copy(Stock):
    """The table with its Delta copy, which each change is exported to."""

    def __init__(self, folder, spark):
        super().__init__(folder)
        self.spark, self.path = spark, folder / "copies" / "stock"
        self.log, self.name = self.path / "_delta_log", f"delta.`{self.path}`"

    def change(self, rows):
        super().change(rows)
        self.run("export", "stock", "--to", f"file://{self.path.parent}")

    def row_ids(self):
        """Have Spark read the source's rows, and return the row id of each."""
        found = self.spark.sql(f"SELECT id, qty, _metadata.row_id FROM {self.name}").collect()
        assert sorted((key, qty) for key, qty, _ in found) == sorted(self.rows.items())
        assert len({row_id for *_, row_id in found}) == len(found)
        return {key: row_id for key, _, row_id in found}

    def actions(self, kind):
        commits = sorted(self.log.glob("[0-9]" * 20 + ".json"))
        lines = (json.loads(line) for commit in commits for line in commit.read_text().splitlines())
        return [line[kind] for line in lines if kind in line]


@pytest.mark.timeout(600)
def test_exports_go_on_under_the_features_that_spark_turns_on(tmp_path, classic):
    copy = Copy(tmp_path, classic)
    copy.change({key: key for key in range(100)})
    alter = f"ALTER TABLE {copy.name}"
    classic.sql(
        f"""{alter} SET TBLPROPERTIES (delta.enableRowTracking = true, delta.enableInCommitTimestamps = true,
        delta.enableTypeWidening = true, delta.checkpointPolicy = 'v2', delta.checkpointInterval = 1000,
        delta.checkpoint.writeStatsAsJson = false, delta.checkpoint.writeStatsAsStruct = true,
        'delta.feature.vacuumProtocolCheck' = 'supported', 'delta.feature.checkpointProtection' = 'supported')"""
    )
    classic.sql(f"{alter} CLUSTER BY (qty)")
    classic.sql(f"{alter} ALTER COLUMN qty TYPE bigint")
    copy.change({1: None, 2: -2, 100: 100})

    classic.sql(f"OPTIMIZE {copy.name}")
    jvm = classic._jvm.org.apache.spark.sql.delta
    jvm.DeltaLog.forTable(classic._jsparkSession, str(copy.path)).checkpoint()
    assert list(copy.log.glob("*.checkpoint.*-*.json"))
    assert list(copy.log.glob("_sidecars/*.parquet"))
    while not (ours := list(copy.log.glob("*.checkpoint.parquet"))):
        copy.change({max(copy.rows) + 1: 7, min(copy.rows): None})
    times = [info["inCommitTimestamp"] for info in copy.actions("commitInfo")[-12:]]
    assert times == sorted(set(times))
    copy.run("verify", "stock", "--to", f"file://{copy.path.parent}")

    # From here on Spark knows only what lakegate's checkpoint has kept.
    for file in copy.log.glob("0*"):
        if file.name[:20] < ours[0].name[:20]:
            file.unlink()
    jvm.DeltaLog.clearCache()
    classic.sql(f"INSERT INTO {copy.name} VALUES (-1, 3000000000, NULL, NULL, NULL, NULL)")
    copy.rows[-1] = 3_000_000_000
    ids = copy.row_ids()
    assert ids[50] < 100 <= ids[100] < ids[max(ids)] < ids[-1]
    domains = pq.read_table(ours[0])["domainMetadata"].drop_null().to_pylist()
    assert {"delta.clustering", "delta.rowTracking"} <= {domain["domain"] for domain in domains}
