"""The cache that a connection has unasked. Its files have no names, so they end with the process, however it ends."""

from __future__ import annotations

import contextlib
import tempfile
import threading
import weakref
from collections import OrderedDict

from lakegate._cache.store import Manifest
from lakegate._retry import log

_SCRATCH_BYTES = 2 << 30
_SCRATCH_RESULTS = 1000
_SCRATCH_FILES = 32
_IN_MEMORY_BYTES = 64 << 10


class _Result:
    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.close = weakref.finalize(self, self.file.close)
        self.spans: dict[int, tuple[int, int]] = {}
        self.size = 0
        self.manifest: Manifest | None = None

    @property
    def whole(self) -> bool:
        return self.manifest is not None and len(self.spans) == len(self.manifest.rows)


class Scratch:
    """A `Store` with a temporary file for each result. Safe to share between threads."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit or _SCRATCH_BYTES
        self._results: OrderedDict[tuple[str, str], _Result] = OrderedDict()
        # The garbage collector may end a half-read result in a thread that holds this.
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type[Scratch], tuple[int]]:
        return Scratch, (self.limit,)

    def newest(self, key: str) -> Manifest | None:
        with self._lock:
            for query_id in self._whole(key)[-1:]:
                self._results.move_to_end((key, query_id))
                return self._results[key, query_id].manifest
        return None

    def begin(self, key: str, query_id: str) -> None:
        with self._lock:
            if (key, query_id) not in self._results:
                self._results[key, query_id] = _Result()

    def put(self, key: str, query_id: str, index: int, page: bytes) -> None:
        with self._lock:
            if (result := self._results.get((key, query_id))) is None:
                return
            try:
                result.file.seek(result.size)
                result.file.write(page)
                result.file.flush()
            except OSError as error:
                log.info("can't hold query %s in a temporary file (%s); a repeat will be read in full", query_id, error)
                self.discard(key, query_id)
                return
            result.spans[index] = result.size, len(page)
            result.size += len(page)
            self.prune()

    def get(self, key: str, query_id: str, index: int) -> bytes | None:
        with self._lock:
            result = self._results.get((key, query_id))
            if result is None or index not in result.spans:
                return None
            start, size = result.spans[index]
            try:
                result.file.seek(start)
                return result.file.read(size)
            except OSError:
                return None

    def finish(self, key: str, manifest: Manifest) -> None:
        with self._lock:
            if (result := self._results.get((key, manifest.query_id))) is None:
                return
            for query_id in [other for other in self._whole(key) if other != manifest.query_id][:-1]:
                self.discard(key, query_id)
            result.manifest = manifest
            self._results.move_to_end((key, manifest.query_id))

    def discard(self, key: str, query_id: str) -> None:
        with self._lock:
            if (result := self._results.pop((key, query_id), None)) is not None:
                # Closing flushes, which fails again on a full disk.
                with contextlib.suppress(OSError):
                    result.close()

    def prune(self) -> None:
        """Count the files apart, so that many small lookups don't push out the results that are worth holding."""
        with self._lock:
            results = list(self._results.items())
            for name in [name for name, result in results if result.size <= _IN_MEMORY_BYTES][:-_SCRATCH_RESULTS]:
                self.discard(*name)
            size = 0
            for count, (name, result) in enumerate(item for item in results[::-1] if item[1].size > _IN_MEMORY_BYTES):
                size += result.size
                if size > self.limit or count >= _SCRATCH_FILES:
                    self.discard(*name)

    def close(self) -> None:
        with self._lock:
            for name in list(self._results):
                self.discard(*name)

    def _whole(self, key: str) -> list[str]:
        return [name[1] for name, result in list(self._results.items()) if name[0] == key and result.whole]
