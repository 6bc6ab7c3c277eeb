"""The Databricks notebooks, cell by cell, on local Spark against the stack."""

import datetime as dt
import json
import re
import subprocess
import zipfile
from decimal import Decimal

import pytest

import workspace
from servers import required, unique

UPDATED = dt.datetime(2024, 7, 1, 10, 0, 0, 1, tzinfo=dt.timezone.utc)


@pytest.fixture
def run_notebook(tls_gateway, capsys):
    """Runs a notebook with the given widgets, and returns its variables and what it displayed."""

    def run(name, spark=None, **widgets):
        widgets = {"gateway_url": tls_gateway.url, "ca_file": tls_gateway.ca, **widgets}
        ran = workspace.run_notebook(name, spark, {("lakegate", "token"): tls_gateway.token}, **widgets)
        assert tls_gateway.token not in capsys.readouterr().out
        return ran.variables, ran.displayed

    return run


@pytest.fixture(scope="module")
def silver(stack, lake):
    stack.rows(f"""
        CREATE TABLE {lake}.parts_dedup AS
        SELECT contract, part_no, CAST(cost AS decimal(38,12)) AS cost, ARRAY['x'] AS tags,
            TIMESTAMP '2024-07-01 10:00:00.000001 UTC' AS updated, BIGINT '1' AS __seq
        FROM (VALUES ('PL01', 'A', 1.25), ('PL01', 'B', 2.5), ('SE01', 'A', 9)) AS t (contract, part_no, cost)""")
    return f"{lake}.parts_dedup"


@pytest.fixture
def live(stack, tmp_path):
    """A Track A table as the bridge writes it, whose second order has been deleted."""
    schema, table = unique("python"), unique("orders")
    orders = [{"ORDER_NO": n, "CONTRACT": "PL01", "PART_NO": part} for n, part in enumerate(["A", "B", "NEW"], 1)]
    events = [*({"op": "c", "after": order} for order in orders), {"op": "d", "before": orders[1]}]
    source = {"connector": "oracle", "schema": schema, "table": table}
    lines = "".join(json.dumps({"before": None, "after": None, **event, "source": source}) + "\n" for event in events)
    flags = ["--table", table, "--key", "order_no", "--postgres", stack.description["tracka_writer"]["url"]]
    command = [required("LAKEGATE_BIN"), "ingest", "-", *flags, "--data-dir", tmp_path]
    subprocess.run(command, input=lines, text=True, check=True)
    return f"tracka.{schema}.{table}_live"


def test_c0_over_http(run_notebook, classic, silver):
    _, (sample, _) = run_notebook("c0_http", classic, table=silver, where="contract = 'PL01'", save_as="parts")
    assert sorted(sample["cost"]) == [Decimal("1.25"), Decimal("2.5")]
    saved = classic.table("parts").collect()
    assert sorted((row.part_no, row.cost, row.tags, row.updated.astimezone()) for row in saved) == [
        ("A", Decimal("1.25"), ["x"], UPDATED),
        ("B", Decimal("2.5"), ["x"], UPDATED),
    ]


def test_c0_over_jdbc(run_notebook, spark, silver, tls_gateway, capsys):
    _, (rows,) = run_notebook("c0_jdbc", spark, table=silver, where="contract = 'PL01'")
    assert sorted((row.part_no, row.cost, row.tags, row.updated.astimezone()) for row in rows.collect()) == [
        ("A", Decimal("1.25"), '["x"]', UPDATED),
        ("B", Decimal("2.5"), '["x"]', UPDATED),
    ]
    rows.explain(extended=True)
    assert tls_gateway.token not in capsys.readouterr().out


class WithConnections:
    """Stands in for Unity Catalog. Spark parses the statements' literals, and its JDBC reader gets the options."""

    LITERAL = r"'(?:[^'\\]|\\.)*'"

    def __init__(self, spark, token):
        self._spark, self._token, self._options = spark, token, {}

    def sql(self, text):
        assert self._token not in text
        if "CREATE CONNECTION" in text:
            assert "password secret('lakegate', 'token')" in text
            self._options = dict(re.findall(r"^  (url|driver|user) '(.*)',$", text, re.MULTILINE))
            return None
        query = re.fullmatch(rf"SELECT \* FROM remote_query\('lakegate', query => ({self.LITERAL})\)", text)[1]
        options = {**self._options, "password": self._token, "query": self._spark.sql(f"SELECT {query}").first()[0]}
        return self._spark.read.format("jdbc").options(**options).load()


def test_c0_over_a_connection(run_notebook, classic, tls_gateway):
    query = r"SELECT 'it''s \' AS quoted, current_user AS who"
    _, (rows,) = run_notebook("c0_connection", WithConnections(classic, tls_gateway.token), query=query)
    assert rows.collect() == [("it's \\", "analyst")]


def test_the_driver_named_for_runtime_15_4_is_built_for_java_8(stack):
    (driver,) = re.findall(r"`(io\.trino:\S+)` on Runtime 15\.4", (workspace.NOTEBOOKS / "c0_jdbc.py").read_text())
    with zipfile.ZipFile(stack.jar(driver)) as jar:
        assert jar.read("io/trino/jdbc/TrinoDriver.class")[6:8] == (52).to_bytes(2, "big")


def test_c0_pg(run_notebook, remote, silver, live):
    _, (rows,) = run_notebook("c0_pg", remote, live_table=live, silver_table=silver)
    found = sorted((row.order_no, row.part_no, row.silver_cost) for row in rows.collect())
    assert found == [(1, "A", Decimal("1.25")), (3, "NEW", None)]


def test_probe(run_notebook, stack, remote):
    servers = stack.description
    variables, _ = run_notebook(
        "probe",
        remote,
        trino_url=stack.url,
        postgresql=servers["postgres"]["host"],
        minio_url=servers["s3"]["endpoint"],
        adls_url=servers["azure"]["endpoint"],
        timeout="30",
    )
    report = variables["report"]
    assert [finding.outcome for finding in report.findings.values()] == ["ok"] * 5, str(report)
    assert [finding.outcome for finding in report.on_executor.values()] == ["ok"] * 5, str(report)
    assert report.exits == ["C0", "C1", "C0 over JDBC", "PostgreSQL"]
    assert report.recommendation.startswith("Use C0:")
    assert report.link.round_trip_ms > 0
    assert report.link.megabits_per_second > 0
