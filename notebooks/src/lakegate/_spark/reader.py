"""How a result is split among Spark's tasks, and how one task reads its pages."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyspark.sql import datasource
from pyspark.sql.datasource import InputPartition

from lakegate._cache.repeat import Repeat, reader_of
from lakegate._convert import to_rows
from lakegate._prefetch import in_order
from lakegate._query import Query
from lakegate._retry import ReadState
from lakegate._spark.schema import for_spark
from lakegate._transport import Route, Transport

DEFAULT_PARTITIONS = 8
_PAGES_AHEAD = 3
# Where the tasks of a query that still runs begin. The ranges grow, since nobody knows yet how many pages will come,
# and they are few, since even an empty task costs a Python worker a twentieth of a second.
_OPEN_BOUNDS = (0, 4, 12, 36, 108, 324, 972, sys.maxsize)
# Databricks Runtime 15.4 has data sources, but takes only rows from them. This class came after Arrow batches did.
TAKES_ARROW = hasattr(datasource, "DataSourceArrowWriter")

# Spark reuses its Python workers, and with this their open connections.
_transport = functools.lru_cache(maxsize=4)(Transport)


@dataclass
class PageRange(InputPartition):
    """Consecutive pages of one query. Pages never change, so a task that is retried gets the same rows."""

    route: Route
    query_id: str
    pages: range
    repeat: Repeat | None = None


def split(query: Query, partitions: int | None, repeat: Repeat | None = None) -> list[PageRange]:
    """Cut the result into ranges of pages, in order.

    Unless a number of partitions is asked for, tasks start while Trino still sends, and those past the end are empty.
    """
    state = ReadState()
    query.page(0, state)
    if partitions is not None:
        query.finish(state)
    bounds = list(_OPEN_BOUNDS)
    if query.status["state"] == "finished":
        pages = query.status["page_count"]
        count = max(1, min(pages, partitions or DEFAULT_PARTITIONS))
        bounds = [pages * n // count for n in range(count + 1)]
    route = query.transport.route.for_reading(query.status.get("read_token"))
    if repeat is not None:
        repeat.begin(query)
        repeat.store.prune()
    return [PageRange(route, query.id, range(start, stop), repeat) for start, stop in itertools.pairwise(bounds)]


def read(partition: PageRange, names: list[str], as_arrow: bool = TAKES_ARROW) -> Iterator[Any]:
    query = Query(_transport(partition.route), partition.query_id, first=partition.pages.start)
    source, state = reader_of(query, partition.repeat), ReadState()
    try:
        for page in in_order(lambda index: source.read(index, state), partition.pages, _PAGES_AHEAD):
            for batch in for_spark(page, names):
                yield from [batch] if as_arrow else to_rows(batch)
        if query.complete and partition.pages.start <= query.status["page_count"] <= partition.pages.stop:
            _conclude(partition, state)
    finally:
        state.stopped.set()


def _conclude(partition: PageRange, state: ReadState) -> None:
    """Spark tells a source nothing when a scan ends, so the task that reaches the result's end acts for all."""
    if partition.repeat is not None:
        whole = Query(_transport(partition.route), partition.query_id)
        whole.finish(state)
        whole.check_whole()
        partition.repeat.end(whole)
