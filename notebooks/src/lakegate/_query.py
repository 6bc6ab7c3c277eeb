"""One query at the gateway: its submission, its state, and its growing list of pages."""

from __future__ import annotations

import base64
import hashlib
import threading
import uuid
import zlib
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from lakegate._errors import GatewayError, query_error
from lakegate._retry import ReadState
from lakegate._statement import as_subquery
from lakegate._transport import Transport

# Silence means a dead link only once a long poll is overdue, so polls are short.
_POLL = 2.0
# Before a query at a cut starts, the gateway asks Trino what it would read, and is silent meanwhile.
_CUT_CHECKS = 60.0


@dataclass(frozen=True)
class Column:
    """A column's name and Trino type, and for a table's column its comment."""

    name: str
    type: str
    comment: str | None = None


@dataclass(frozen=True)
class Download:
    """`path` is relative to the query's, and `inline` has the bytes if they came with the listing."""

    path: str
    size: int
    sha256: str
    inline: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Page(Download):
    """A repeated query's page has the `checksum` of its values, and may have a smaller form, its `difference`."""

    index: int
    rows: int
    checksum: str | None
    difference: Download | None


class Query:
    """Follows the pages from `first` on. Safe to share between threads: one polls, and the others use what it gets."""

    def __init__(self, transport: Transport, query_id: str, sql: str | None = None, first: int = 0) -> None:
        self.transport, self.id, self._sql = transport, query_id, sql
        self.status: dict[str, Any] = {}
        self._pages: dict[int, Page] = {}
        self._listed = first
        self._path = f"/api/v1/queries/{quote(query_id, safe='')}"
        self._polling = threading.Lock()

    @classmethod
    def submit(cls, transport: Transport, submission: Submission, state: ReadState, wait: bool = True) -> Query:
        wait_seconds = _POLL if wait else 0
        status = transport.call(
            f"/api/v1/queries?wait={wait_seconds:g}",
            "pages",
            state,
            body=submission.body,
            headers={"Idempotency-Key": submission.key, **submission.headers},
            wait_seconds=wait_seconds + (_CUT_CHECKS if "cut" in submission.body else 0),
            writes=as_subquery(submission.body["sql"]) is None,
        )
        query = cls(transport, status["id"], submission.body["sql"])
        query._update(status)
        return query

    @property
    def complete(self) -> bool:
        """Whether the query has succeeded and every page is listed. Nothing else ends a read without an error."""
        status = self.status
        return status.get("state") == "finished" and self._listed >= status["page_count"]

    @property
    def columns(self) -> list[Column]:
        return [Column(column["field"], column["type"]) for column in self.status.get("columns") or []]

    @property
    def pages(self) -> list[Page]:
        return list(self._pages.values())

    def poll(self, state: ReadState, wait_seconds: float = 0) -> None:
        with self._polling:
            self._poll(state, wait_seconds)

    def page(self, index: int, state: ReadState) -> Page | None:
        """Wait until a page is listed, or return None once the result is known to end before it."""
        while index >= self._listed and not self.complete:
            self.raise_if_failed()
            state.check()
            if self._polling.acquire(timeout=0.02):
                try:
                    if index >= self._listed and not self.complete:
                        self._poll(state, _POLL)
                finally:
                    self._polling.release()
        return self._pages.get(index)

    def finish(self, state: ReadState) -> None:
        while not self.complete:
            self.page(self._listed, state)

    def read(self, index: int, state: ReadState) -> pa.Table | None:
        """Fetch, check and decode a page, or return None if the result ends before it."""
        page = self.page(index, state)
        return None if page is None else self.decode(page, self.fetch(page, state))

    def decode(self, page: Page, data: bytes | bytearray) -> pa.Table:
        buffer = pa.py_buffer(data)
        if self.status["format"] == "arrow":
            table = pa.ipc.open_stream(buffer).read_all()
        elif self.status["format"] == "parquet":
            table = pq.ParquetFile(pa.BufferReader(buffer)).read(use_threads=False)
        else:
            raise GatewayError(f"query {self.id} has {self.status['format']} pages; only parquet and arrow can be read")
        if table.num_rows != page.rows:
            raise GatewayError(f"page {page.index} of query {self.id} has {table.num_rows} rows, not {page.rows}")
        return table.replace_schema_metadata(None)

    def fetch(self, page: Download, state: ReadState) -> bytes | bytearray:
        if page.inline is not None and hashlib.sha256(page.inline).hexdigest() == page.sha256:
            state.count(page.size)
            return page.inline
        try:
            return self.transport.download(f"{self._path}/{page.path}", page.size, page.sha256, state)
        except GatewayError as error:
            if error.status == 410:
                # A failed query's pages are gone, and its status says why.
                self.poll(state)
                self.raise_if_failed()
            raise

    def check_whole(self) -> None:
        """Check that the pages, each of which was checked as it was read, add up to the whole result."""
        expected = self.status.get("checksum")
        found = zlib.crc32("".join(page.checksum or "" for page in self.pages).encode())
        if expected and expected != f"{found:08x}":
            message = f"the result of query {self.id} failed its checksum. A proxy may alter it; run the query again."
            raise GatewayError(message, code="checksum")

    def raise_if_failed(self) -> None:
        if self.status.get("state") in ("failed", "cancelled"):
            raise query_error(self.status, self._sql)

    def delete(self) -> bool:
        return self.transport.delete(self._path)

    def _poll(self, state: ReadState, wait_seconds: float) -> None:
        self._update(
            self.transport.call(
                f"{self._path}?from={self._listed}&wait={wait_seconds:g}", "pages", state, wait_seconds=wait_seconds
            )
        )

    def _update(self, status: dict[str, Any]) -> None:
        # The status goes first, so that a thread which sees a page also sees its format and columns.
        listed = status.pop("pages") or []
        self.status = status
        for page in listed:
            if page["index"] != self._listed:
                raise GatewayError(f"query {self.id} listed page {page['index']} where {self._listed} was due")
            self._pages[self._listed] = _page(page)
            self._listed += 1


def _page(listed: dict[str, Any]) -> Page:
    def download(path: str, item: dict[str, Any]) -> tuple[str, int, str, bytes | None]:
        return path, item["bytes"], item["sha256"], base64.b64decode(item["data"]) if item.get("data") else None

    path = f"pages/{listed['index']}"
    difference = Download(*download(f"{path}/difference", listed["difference"])) if "difference" in listed else None
    return Page(*download(path, listed), listed["index"], listed["rows"], listed.get("checksum"), difference)


@dataclass(frozen=True)
class Submission:
    """A statement to run. However often it is sent with one key, it runs once."""

    body: dict[str, Any]
    headers: dict[str, str]
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def with_new_key(self) -> Submission:
        return Submission(self.body, self.headers)
