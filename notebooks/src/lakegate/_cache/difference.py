"""Builds a page from its difference: runs of an earlier result's rows, with new rows between them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from lakegate._cache.base import Base
from lakegate._cache.store import decode


def assemble(difference: bytes, base: Base, rows: int) -> pa.Table:
    """Return the page's `rows` rows. Raises ValueError if the difference doesn't fit the base."""
    raw = pa.CompressedInputStream(pa.BufferReader(difference), "zstd").read()
    count = int.from_bytes(raw[:4], "little")
    runs = np.frombuffer(raw, np.uint8, 12 * count, 4).reshape(4, 3 * count).T.copy().view("<i4").reshape(3, count)
    rest = raw[4 + 12 * count :]
    new = decode(rest) if rest else None
    sources = _sources(runs.astype(np.int64), int(base.starts[-1]), 0 if new is None else len(new), rows)

    # Each of the base's pages is visited once, and the new rows count as one more page after them.
    pages = np.searchsorted(base.starts, sources, side="right") - 1
    order = np.argsort(pages, kind="stable")
    pieces = []
    for wanted in np.split(order, np.flatnonzero(np.diff(pages[order])) + 1):
        index = int(pages[wanted[0]])
        page = new if index == len(base.starts) - 1 else base.page(index)
        pieces.append(_take(page, sources[wanted] - base.starts[index]))
    places = np.empty_like(order)
    places[order] = np.arange(rows)
    return _take(pa.concat_tables(pieces), places).combine_chunks()


def _sources(runs: Any, held: int, new: int, rows: int) -> Any:
    """Say where each row comes from: the base's rows are numbered from 0, and the new ones from `held`."""
    fresh, skip, length = runs
    ends = np.cumsum(skip + length)
    starts = ends - length
    within = min(fresh.min(), length.min(), starts.min()) >= 0 and ends.max() <= held and fresh.sum() <= new
    if not within or length.sum() + new != rows:
        raise ValueError("the difference doesn't fit the earlier result")
    before = np.cumsum(length) - length
    nth = np.arange(rows - new)
    places = nth + np.repeat(np.cumsum(fresh), length)
    sources = np.full(rows, -1)
    sources[places] = nth + np.repeat(starts - before, length)
    sources[sources < 0] = held + np.arange(new)
    return sources


def _take(table: pa.Table, rows: Any) -> pa.Table:
    if len(rows) == len(table) and np.array_equal(rows, np.arange(len(rows))):
        return table
    # pa.array would import pandas, which takes longer than most results do.
    return table.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
