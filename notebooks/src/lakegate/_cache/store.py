"""What a cache must do, wherever it keeps its pages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Manifest:
    """A result that the gateway can refer to: its query's id, and the number of rows in each page."""

    query_id: str
    rows: tuple[int, ...]


class Store(Protocol):
    """Holds results under the key of their statement, in at most `limit` bytes.

    A store may lose any page at any time, and raises nothing: whatever it lacks is fetched from the gateway.
    """

    limit: int

    def newest(self, key: str) -> Manifest | None:
        """Find the latest finished result that has all its pages."""

    def begin(self, key: str, query_id: str) -> None:
        """Let a result's pages be put, in any order."""

    def put(self, key: str, query_id: str, index: int, page: bytes) -> None: ...

    def get(self, key: str, query_id: str, index: int) -> bytes | None: ...

    def finish(self, key: str, manifest: Manifest) -> None:
        """Note a result's end. Of the key's other whole results the newest stays, since a reader may be using it."""

    def discard(self, key: str, query_id: str) -> None: ...

    def prune(self) -> None:
        """Drop the oldest results, until the rest are within the limits."""

    def close(self) -> None:
        """Drop what is held only for the connection's life."""


def encode(page: pa.Table) -> bytes:
    """Use Arrow's format, which is several times quicker to write than Parquet."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, page.schema, options=options) as writer:
        writer.write_table(page)
    return bytes(sink.getvalue())


def decode(page: bytes) -> pa.Table:
    """Read a page from the gateway, or from `encode`."""
    if page.startswith(b"PAR1"):
        table = pq.ParquetFile(pa.BufferReader(page)).read(use_threads=False)
    else:
        table = pa.ipc.open_stream(page, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    return table.replace_schema_metadata(None)
