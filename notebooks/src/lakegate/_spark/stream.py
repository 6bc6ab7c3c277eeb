"""``spark.readStream.format("lakegate")``: a table's changes, in batches between the gateway's positions."""

from __future__ import annotations

import datetime as dt
import time
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import types as st
from pyspark.sql.datasource import DataSourceStreamReader, InputPartition

from lakegate._client import Client
from lakegate._feed import Feed
from lakegate._query import Query
from lakegate._retry import ReadState
from lakegate._spark import reader
from lakegate._spark.worker import speed_up_next_call

CHANGE_FIELDS = [
    st.StructField("_change_type", st.StringType()),
    st.StructField("_commit_version", st.LongType()),
    st.StructField("_commit_timestamp", st.TimestampType()),
]
_FORMAT = 1
# Without a trigger Spark asks for news a hundred times a second, and each time costs Trino a statement.
_POLL_SECONDS = 1.0


class StreamReader(DataSourceStreamReader):
    """Spark logs a batch's two positions before it runs, and they give the same rows whenever it runs again."""

    def __init__(
        self,
        client: Client,
        table: str,
        columns: list[tuple[str, str]],
        keep: dt.timedelta | None,
        partitions: int | None,
    ) -> None:
        self._transport, self._feed = client.transport, Feed(client, table, keep=keep)
        self._columns, self._partitions = columns, partitions or reader.DEFAULT_PARTITIONS
        self._latest: str | None = None
        self._next_poll = 0.0
        # By a batch's two positions, its query's id and its tasks. Spark may plan a batch several times.
        self._planned: dict[tuple[str | None, str], tuple[str, Sequence[InputPartition]]] = {}

    def initialOffset(self) -> dict[str, Any]:
        return _offset(None)

    def latestOffset(self) -> dict[str, Any]:
        time.sleep(max(0.0, self._next_poll - time.monotonic()))
        self._next_poll = time.monotonic() + _POLL_SECONDS
        self._latest = self._feed.advance(self._latest).name
        return _offset(self._latest)

    def partitions(self, start: dict[str, Any], end: dict[str, Any]) -> Sequence[InputPartition]:
        since, until = _position(start), _position(end)
        assert until is not None
        self._latest = self._latest or until
        if (since, until) not in self._planned:
            self._planned[since, until] = self._plan(since, until)
        return self._planned[since, until][1]

    def read(self, partition: InputPartition) -> Iterator[Any]:
        assert isinstance(partition, reader.PageRange)
        speed_up_next_call()
        return reader.read(partition, [name for name, _ in self._columns] + [field.name for field in CHANGE_FIELDS])

    def commit(self, end: dict[str, Any]) -> None:
        self._free([batch for batch in self._planned if batch[1] == _position(end)])

    def stop(self) -> None:
        self._free(list(self._planned))

    def _plan(self, since: str | None, until: str) -> tuple[str, Sequence[InputPartition]]:
        submission, columns = self._feed.between(since, until)
        if [(column.name, column.type) for column in columns] != self._columns:
            raise ValueError(
                "the table's columns have changed; load the stream again, and it goes on from its checkpoint"
            )
        query = Query.submit(self._transport, submission, ReadState())
        return query.id, reader.split(query, self._partitions)

    def _free(self, batches: list[tuple[str | None, str]]) -> None:
        for batch in batches:
            Query(self._transport, self._planned.pop(batch)[0]).delete()


def _offset(position: str | None) -> dict[str, Any]:
    return {"format": _FORMAT, "position": position or ""}


def _position(offset: dict[str, Any]) -> str | None:
    if offset.get("format") != _FORMAT:
        raise ValueError("this checkpoint was written by another source or a newer lakegate; upgrade the package")
    return offset["position"] or None
