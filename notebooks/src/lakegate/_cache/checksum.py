"""The checksum of a page's values, as the gateway computes it. It doesn't depend on how Arrow lays them out."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa


def checksum(page: pa.Table) -> str:
    crc = 0
    for column in page.columns:
        for part in _parts(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()):
            crc = zlib.crc32(part, crc)
    return f"{crc:08x}"


def _parts(array: pa.Array) -> Iterator[Any]:
    kind = array.type
    yield array.null_count.to_bytes(8, "little")
    if pa.types.is_null(kind):
        yield bytes(len(array))
        return
    if array.null_count:
        yield _bits(array, 0)
        array = array.drop_null()
    if pa.types.is_struct(kind):
        for child in array.flatten():
            yield from _parts(child)
    elif pa.types.is_list(kind) or pa.types.is_map(kind):
        offsets = _offsets(array)
        yield np.diff(offsets)
        values = array.values[int(offsets[0]) : int(offsets[-1])]
        for child in values.flatten() if pa.types.is_map(kind) else [values]:
            yield from _parts(child)
    elif len(array):
        yield from _scalars(array)


def _scalars(array: pa.Array) -> Iterator[Any]:
    kind = array.type
    if pa.types.is_boolean(kind):
        yield _bits(array, 1)
    elif pa.types.is_string(kind) or pa.types.is_binary(kind):
        offsets = _offsets(array)
        yield np.diff(offsets)
        yield memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[-1]]
    elif pa.types.is_floating(kind):
        numbers = array.to_numpy()
        yield np.where(np.isnan(numbers), numbers.dtype.type("nan"), numbers)
    else:
        width = kind.bit_width // 8
        yield array.buffers()[1].slice(array.offset * width, len(array) * width)


def _bits(array: pa.Array, buffer: int) -> Any:
    """Spread one of the array's bitmaps to a byte a row."""
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :]


def _offsets(array: pa.Array) -> Any:
    if not len(array):
        return np.zeros(1, "<i4")
    return np.frombuffer(array.buffers()[1], "<i4", len(array) + 1, 4 * array.offset)
