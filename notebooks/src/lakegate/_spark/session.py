"""Registers the data source with credentials inside it, where no plan or option shows them.

PySpark is optional and slow to import, so this module loads it, and the data source, on first use.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from lakegate._cache.repeat import Repeat
from lakegate._client import Client
from lakegate._query import Query
from lakegate._transport import Transport

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def register(
    spark: SparkSession | None, client: Client, format_name: str, repeat: Repeat | None = None
) -> SparkSession:
    try:
        from pyspark.sql import SparkSession

        from lakegate._spark.source import LakegateSource
    except ImportError:
        raise ImportError("reading into Spark needs Spark 4, or Databricks Runtime 15.4 or later") from None
    spark = spark or SparkSession.getActiveSession()
    if spark is None:
        raise ValueError("no Spark session is active; start one, or pass it as spark=")

    class BoundSource(LakegateSource):
        bound = client
        bound_repeat = repeat

        @classmethod
        def name(cls) -> str:
            return format_name

    spark.dataSource.register(BoundSource)
    return spark


def read_query(spark: SparkSession | None, query: Query, partitions: int | None, repeat: Repeat | None) -> DataFrame:
    """Give Spark a token that reads this one result, and not the user's own."""
    transport = Transport(query.transport.route.for_reading(query.status.get("read_token")))
    format_name = "lakegate_" + re.sub(r"\W", "_", query.id).lower()
    spark = register(spark, Client(transport), format_name, repeat)
    options = {} if partitions is None else {"partitions": partitions}
    return spark.read.format(format_name).options(query_id=query.id, **options).load()
