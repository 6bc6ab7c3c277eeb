"""One reader of the notebook benchmarks. It answers each line of JSON on its input with one on its output.

It times itself, so that neither side pays for starting Python or Spark. Every read opens new connections.
"""

import json
import os
import sys
import time
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import requests
import trino

import lakegate


def by_trinos_client(url: str, sql: str, encoding: str | None) -> pd.DataFrame:
    address, session, granted = urlsplit(url), requests.Session(), set()
    session.hooks["response"].append(lambda reply, **_: granted.add(reply.headers.get("X-Trino-Query-Data-Encoding")))
    with trino.dbapi.connect(
        address.hostname, address.port, user="bench", encoding=encoding, http_session=session
    ) as conn:
        cursor = conn.cursor().execute(sql)
        frame = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
    assert granted | {None} == {encoding, None}, f"Trino spooled as {granted}"
    return frame


def stock_client(url: str, sql: str, _: str) -> pd.DataFrame:
    return by_trinos_client(url, sql, None)


def stock_spooled(url: str, sql: str, _: str) -> pd.DataFrame:
    return by_trinos_client(url, sql, "json+zstd")


def connectorx(url: str, sql: str, _: str) -> pd.DataFrame:
    """By way of Arrow, for which it needn't count each partition's rows first."""
    from connectorx import read_sql

    source = url.replace("http://", "trino+http://bench@") + "/memory"
    return read_sql(source, sql, return_type="arrow", partition_on="orderkey", partition_num=4).to_pandas()


def package(url: str, sql: str, token: str) -> pd.DataFrame:
    folder = os.environ.get("BENCH_CACHE")
    with lakegate.connect(url, token, cache=False if folder == "off" else folder) as conn:
        return conn.sql(sql).to_pandas()


@cache
def spark() -> Any:
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.environ["TRINO_JDBC_JAR"],
        "spark.ui.enabled": False,
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def every_value(frame: Any) -> str:
    """An action that makes Spark read each column of each row."""
    rows, checksum = frame.selectExpr("count(*)", "sum(hash(*))").first()
    return f"{rows} rows, checksum {checksum}"


def spark_jdbc(url: str, sql: str, _: str) -> str:
    options = {"driver": "io.trino.jdbc.TrinoDriver", "url": url.replace("http:", "jdbc:trino:"), "user": "bench"}
    return every_value(spark().read.format("jdbc").options(**options, query=sql).load())


def spark_source(url: str, sql: str, token: str) -> str:
    return every_value(spark().read.format("lakegate").options(url=url, token=token, query=sql).load())


def summary(rows: pd.DataFrame | str) -> str:
    if isinstance(rows, str):
        return rows
    # The readers agree on the values, but not on the types of dates and integers.
    rows = rows.astype({name: "datetime64[ns]" for name in rows if name.endswith("date")} | {"linenumber": "int64"})
    return f"{len(rows)} rows, checksum {pd.util.hash_pandas_object(rows, index=False).sum()}"


def main() -> None:
    readers = (stock_client, stock_spooled, connectorx, package, spark_jdbc, spark_source)
    ways = {way.__name__: way for way in readers}
    # Java inherits the standard output, and must not write among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    rows = None
    for request in map(json.loads, sys.stdin):
        if request["way"] == "summary":
            answer, rows = {"answer": summary(rows)}, None
        else:
            began, cpu = time.perf_counter(), time.process_time()
            rows = ways[request["way"]](request["url"], request["sql"], request["token"])
            answer = {"seconds": time.perf_counter() - began, "cpu": time.process_time() - cpu}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
