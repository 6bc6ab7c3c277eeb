"""``spark.read.format("lakegate")``: its options, its schema, and the one run of its query."""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceStreamReader, InputPartition
from pyspark.sql.types import StructType

from lakegate import _statement
from lakegate._cache.folder import Folder
from lakegate._cache.repeat import Repeat, reader_of
from lakegate._client import Client, configure
from lakegate._names import full_name
from lakegate._query import Query
from lakegate._retry import ReadState, log
from lakegate._spark import reader
from lakegate._spark.schema import spark_schema
from lakegate._spark.stream import CHANGE_FIELDS, StreamReader
from lakegate._spark.worker import speed_up_next_call

_INPUTS = ("query", "table", "query_id")
_CONNECTION = ("url", "token", "ca", "catalog", "schema", "cache")
_OPTIONS = (*_INPUTS, *_CONNECTION, "partitions", "readchangefeed", "keep_days")


class LakegateSource(DataSource):
    """Spark makes one for each ``load``, and passes copies of it between its Python workers."""

    # Set on the subclasses that session.py registers.
    bound: Client | None = None
    bound_repeat: Repeat | None = None

    @classmethod
    def name(cls) -> str:
        return "lakegate"

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__(options)
        speed_up_next_call()
        self._plan = Plan({name.lower(): value for name, value in options.items()}, self.bound, self.bound_repeat)

    def schema(self) -> StructType:
        return self._plan.schema

    def reader(self, schema: StructType) -> DataSourceReader:
        if self._plan.changes is not None:
            raise ValueError("readChangeFeed is for spark.readStream; in a batch, use conn.changes(...).to_spark()")
        self._check_schema(schema)
        return Reader(self._plan)

    def streamReader(self, schema: StructType) -> DataSourceStreamReader:
        if self._plan.changes is None:
            raise ValueError('a stream reads the changes of a table: set table, and .option("readChangeFeed", "true")')
        self._check_schema(schema)
        return self._plan.changes

    def _check_schema(self, schema: StructType) -> None:
        if schema.simpleString() != self._plan.schema.simpleString():
            raise ValueError(f"the result's schema is {self._plan.schema.simpleString()}; leave out .schema(...)")


class Plan:
    """What to run, and the shape of its result."""

    def __init__(self, options: Mapping[str, str], bound: Client | None, repeat: Repeat | None = None) -> None:
        _check(options, bound)
        given: dict[str, Any] = {name: options[name] for name in _CONNECTION if name in options}
        self._client = bound or configure(**given)
        self._nonce = uuid.uuid4().hex
        self._query_id = options.get("query_id")
        table = full_name(self._client, options["table"]) if "table" in options else ""
        self._sql = _statement.select(table) if table else options.get("query", "")
        self.partitions = int(options["partitions"]) if "partitions" in options else None
        if self._query_id is None:
            repeat = self._client.repeat(self._client.submission(self._sql))
        # Executors can't reach a connection's temporary files.
        self.repeat = repeat if repeat is not None and isinstance(repeat.store, Folder) else None
        self.schema, self.types = self._describe(lazily="table" in options)
        self.changes: StreamReader | None = None
        if options.get("readchangefeed", "").lower() == "true":
            keep = dt.timedelta(days=int(options["keep_days"])) if "keep_days" in options else None
            columns = list(zip(self.schema.fieldNames(), self.types, strict=True))
            self.changes = StreamReader(self._client, table, columns, keep, self.partitions)
            self.schema = StructType([*self.schema, *CHANGE_FIELDS])

    def run(self) -> Query:
        if self._query_id is not None:
            return Query(self._client.transport, self._query_id)
        return self._submit(self._sql, self.repeat)

    def _describe(self, lazily: bool) -> tuple[StructType, list[str]]:
        """Start the query and read its first page, or ask for LIMIT 0, which Trino answers without a scan."""
        query = self._submit(f"{self._sql} LIMIT 0") if lazily else self.run()
        page = reader_of(query, None if lazily else self.repeat).read(0, ReadState())
        if page is None:
            raise ValueError("the statement has no result to read")
        return spark_schema(page.schema), [column.type for column in query.columns]

    def _submit(self, sql: str, repeat: Repeat | None = None) -> Query:
        """Spark may plan one scan several times, in several processes. The key makes them all one query."""
        submission = self._client.submission(sql)
        if repeat is not None:
            submission = repeat.offer(submission)
        digest = hashlib.sha256(json.dumps(submission.body).encode()).hexdigest()
        return Query.submit(self._client.transport, replace(submission, key=f"{self._nonce}-{digest}"), ReadState())


def _check(options: Mapping[str, str], bound: Client | None) -> None:
    """An unknown option alone is no error, as with Spark's own sources."""
    unknown = [f"unknown option {name!r}" for name in options if name not in _OPTIONS]
    problems = []
    if sum(name in options for name in _INPUTS) != 1:
        problems.append("set exactly one of the options query, table and query_id")
    if bound is not None:
        problems += [f"{name} comes from the registered connection" for name in _CONNECTION if name in options]
    for name in ("partitions", "keep_days"):
        if not re.fullmatch(r"[1-9]\d*", options.get(name, "1")):
            problems.append(f"{name} must be a whole number above 0")
    if "readchangefeed" in options and "table" not in options:
        problems.append("readChangeFeed needs the option table")
    if problems:
        raise ValueError(f"lakegate: {'; '.join(unknown + problems)}. The options are {', '.join(_OPTIONS)}.")
    for note in unknown:
        log.warning("lakegate: ignoring the %s. The options are %s.", note, ", ".join(_OPTIONS))


class Reader(DataSourceReader):
    """Has no ``pushFilters``, on purpose.

    Spark 4.1 to 4.3 keep one set of partitions for all the scans of a ``load()``, and a task can't tell which scan it
    serves. One scan's filter would take rows from every other, in the same query too.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def partitions(self) -> list[InputPartition]:
        speed_up_next_call()
        query = self._plan.run()
        ranges = reader.split(query, self._plan.partitions, self._plan.repeat)
        if [column.type for column in query.columns] != self._plan.types:
            raise ValueError("the result's columns have changed since load(); load it again")
        return [*ranges]

    def read(self, partition: InputPartition) -> Iterator[Any]:
        assert isinstance(partition, reader.PageRange)
        speed_up_next_call()
        return reader.read(partition, self._plan.schema.fieldNames())
