"""A query's result, and the forms that it can be read in."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import uuid
import weakref
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from lakegate import _convert, _display
from lakegate._query import Column
from lakegate._run import Run
from lakegate._spark.session import read_query

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")


class Result:
    """Rows that the gateway holds. They may be read many times, and no read runs the query again.

    The gateway's copy is deleted by ``close``, or when this object is garbage collected. After ``id`` or
    ``to_spark`` has been used, garbage collection leaves it for others to read until it expires.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        weakref.finalize(self, run.abandon)

    @property
    def id(self) -> str:
        """The gateway's id for the query, for ``Connection.attach``."""
        self._run.shared = True
        return self._run.query.id

    @property
    def columns(self) -> list[Column]:
        """The columns' names and Trino types."""
        self._await_first_page()
        return self._run.query.columns

    @property
    def warnings(self) -> list[str]:
        """Trino's warnings so far."""
        return list(self._run.query.status.get("warnings") or [])

    def wait(self) -> int:
        """Wait until the query has finished, and return the number of rows that it returned or changed."""
        self._run.with_reruns(lambda: self._run.wait_for(self._run.query.finish))
        status = self._run.query.status
        return int(status.get("update_count", status["rows"]))

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """Yield the rows in order while the query runs, holding only a few pages in memory.

        If the query fails part of the way, the iteration raises: it never just ends.
        """

        def begin() -> tuple[list[pa.Table], Generator[pa.Table, None, None]]:
            pages = self._run.pages()
            return list(itertools.islice(pages, 1)), pages

        # Once a row has been handed out, running the query again could repeat it.
        first, rest = self._run.with_reruns(begin)
        with contextlib.closing(rest):
            for page in itertools.chain(first, rest):
                yield from (batch for batch in page.to_batches() if batch.num_rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Stream ``batches`` by Arrow's PyCapsule interface, to DuckDB, Polars and the like."""
        return pa.RecordBatchReader.from_batches(self._schema, self.batches()).__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        """Read the whole result as an Arrow table."""
        return self._consume(lambda pages: _joined(list(pages)))

    def to_pandas(self) -> pd.DataFrame:
        """Read the whole result as a pandas DataFrame. Integer and boolean columns with nulls get nullable dtypes."""
        return self._consume(_convert.to_pandas)

    def to_polars(self) -> pl.DataFrame:
        """Read the whole result as a Polars DataFrame."""
        try:
            import polars as pl
        except ImportError:
            raise ImportError("to_polars needs Polars: pip install polars") from None
        return pl.DataFrame(self.to_arrow())

    def to_spark(self, spark: SparkSession | None = None, *, partitions: int | None = None) -> DataFrame:
        """Return a Spark DataFrame whose executors fetch the pages. The default session is the active one."""
        self._await_first_page()
        self._run.shared = True
        return read_query(spark, self._run.query, partitions, self._run.repeat)

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Write the result to one Parquet file, in constant memory. The file appears only when it is complete."""
        target = Path(path).expanduser()
        if target.is_dir() or not target.parent.is_dir():
            raise ValueError(f"can't write {target}: name a file in a folder that exists")
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
        try:
            self._consume(lambda pages: _write_parquet(pages, partial))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def close(self) -> None:
        """Cancel the query if it still runs, and delete its result from the gateway."""
        self._run.close()

    def __enter__(self) -> Result:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        """Describe the result without a request, since debuggers and loggers call this."""
        return f"<lakegate.Result {self._run.query.id}: {self._summary()}>"

    def __str__(self) -> str:
        return _display.as_text(self.columns, self._head(), self._summary())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        shown = self.columns, self._head(), self._summary()
        return {"text/plain": _display.as_text(*shown), "text/html": _display.as_html(*shown)}

    def _await_first_page(self) -> None:
        """Wait for the first page. A statement that changes something is awaited to its end."""
        self._run.with_reruns(lambda: self._run.wait_for(lambda state: self._run.query.page(0, state)))
        if self._run.query.status.get("update_type"):
            self.wait()

    def _consume(self, take: Callable[[Iterator[pa.Table]], T]) -> T:
        def attempt() -> T:
            with contextlib.closing(self._run.pages()) as pages:
                try:
                    return take(pages)
                except KeyboardInterrupt as interrupt:
                    # It came between two pages, where the reader, which cancels the query, can't see it.
                    pages.throw(interrupt)
                    raise

        return self._run.with_reruns(attempt)

    @functools.cached_property
    def _schema(self) -> pa.Schema:
        """Fetched once, since DuckDB asks for several streams and reads only the last."""
        self._await_first_page()
        return self._head().schema

    def _head(self) -> pa.Table:
        pages = []
        with contextlib.closing(self._run.pages(ahead=1)) as remaining:
            for page in remaining:
                pages.append(page)
                if sum(map(len, pages)) >= _display.ROWS:
                    break
        return _joined(pages).slice(0, _display.ROWS)

    def _summary(self) -> str:
        status = self._run.query.status
        rows = f"{status['rows']:,} row{'' if status['rows'] == 1 else 's'}"
        if status["state"] != "finished":
            return f"{status['state']}, {rows} so far"
        return str(status.get("update_type") or rows)


def _joined(pages: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(pages) if pages else pa.table({})


def _write_parquet(pages: Iterator[pa.Table], path: Path) -> None:
    first = next(pages, None)
    if first is None:
        raise ValueError("the statement has no result to write")
    # Without this key Spark takes the dates for Julian, and shifts or refuses old ones.
    schema = first.schema.with_metadata({"org.apache.spark.version": "3.5.0"})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for page in itertools.chain([first], pages):
            writer.write_table(page)
