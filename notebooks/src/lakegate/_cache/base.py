"""The earlier result that differences refer to, decoded a few pages at a time."""

from __future__ import annotations

import threading
from collections import OrderedDict

import numpy as np
import pyarrow as pa

from lakegate._cache.store import Manifest, Store, decode

# Rows mostly come in the base's order, and a few pages are enough. The larger limit is for rows from all over it.
_USUAL_BYTES = 32 << 20
_DECODED_BYTES = 256 << 20
# Scattered rows of a base that doesn't fit would have it decoded for each page, which is slower than any link.
_DECODES_PER_PAGE = 8


class Base:
    """Serves one read, and is safe to share between its threads. Page `i` begins at row `starts[i]`."""

    def __init__(self, store: Store, key: str, manifest: Manifest) -> None:
        self._store, self._key, self._manifest = store, key, manifest
        self.starts = np.cumsum([0, *manifest.rows])
        self._lock = threading.Lock()
        self._decoded: OrderedDict[int, tuple[pa.Table, int]] = OrderedDict()
        self._seen: set[int] = set()
        self._decodes = self._size = 0

    def page(self, index: int) -> pa.Table:
        """Return a page, or raise LookupError if it is lost or costs too much."""
        with self._lock:
            if index not in self._decoded:
                self._load(index)
            self._decoded.move_to_end(index)
            return self._decoded[index][0]

    def _load(self, index: int) -> None:
        if self._decodes >= _DECODES_PER_PAGE * len(self._manifest.rows):
            raise LookupError("the rows are scattered over more of the earlier result than fits in memory")
        data = self._store.get(self._key, self._manifest.query_id, index)
        if data is None:
            raise LookupError(f"page {index} of the earlier result is missing or damaged")
        table = decode(data)
        self._seen.add(index)
        self._decodes += 1
        self._decoded[index] = table, table.nbytes
        self._size += table.nbytes
        limit = _DECODED_BYTES if self._decodes > len(self._seen) else min(_USUAL_BYTES, _DECODED_BYTES)
        while self._size > limit and len(self._decoded) > 1:
            _, (_, size) = self._decoded.popitem(last=False)
            self._size -= size
