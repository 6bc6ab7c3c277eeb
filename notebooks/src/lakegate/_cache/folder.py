"""The cache in a folder that jobs share: DIR/lakegate-python-VERSION-KEY/RESULT/{0, 1, ..., manifest}.

It may be on a Unity Catalog volume, so a file is written once, from start to end, and nothing is locked or renamed.
Each file's checksum covers its name, so one that is torn, damaged or in the wrong place counts as missing.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from lakegate._cache.store import Manifest
from lakegate._retry import log

_FOLDER_BYTES = 10 << 30
_FOLDER_RESULTS = 2000
# Another version's folders have another prefix, and are neither read nor removed.
_PREFIX = "lakegate-python-1-"
_MANIFEST = "manifest"
_ABANDONED_SECONDS = 3600.0
# Listing a volume is slow, so it isn't done after each query.
_PRUNE_SECONDS = 300.0


@dataclass(frozen=True, order=True)
class _Result:
    written: float
    path: Path
    size: int
    files: frozenset[str]


class Folder:
    """A `Store` that any number of threads and processes may use at once."""

    def __init__(self, path: str | os.PathLike[str], limit: int | None = None) -> None:
        if re.match(r"[a-zA-Z][\w+.-]+:/", os.fspath(path)):
            raise ValueError("cache must be a folder's path, such as /Volumes/CATALOG/SCHEMA/VOLUME, and not a URL")
        self._path = Path(path).expanduser().absolute()
        self.limit = limit or _FOLDER_BYTES
        self._pruned, self._size = 0.0, 0
        self._warned = False

    def newest(self, key: str) -> Manifest | None:
        return next(filter(None, map(_whole, _results(self._path / f"{_PREFIX}{key}"))), None)

    def begin(self, key: str, query_id: str) -> None:
        place = self._place(key, query_id)
        try:
            self._path.mkdir(0o700, parents=True, exist_ok=True)
            place.parent.mkdir(0o700, exist_ok=True)
            place.mkdir(0o700, exist_ok=True)
        except OSError as error:
            self._warn(error)

    def put(self, key: str, query_id: str, index: int, page: bytes) -> None:
        self._write(self._place(key, query_id) / str(index), page)

    def get(self, key: str, query_id: str, index: int) -> bytes | None:
        return _read(self._place(key, query_id) / str(index))

    def finish(self, key: str, manifest: Manifest) -> None:
        place = self._place(key, manifest.query_id)
        if not self._write(place / _MANIFEST, json.dumps([manifest.query_id, manifest.rows]).encode()):
            return
        others = [result for result in _results(place.parent) if result.path != place]
        whole = [result for result in others if _whole(result)]
        for result in others:
            if result in whole[1:] or (result not in whole and time.time() - result.written > _ABANDONED_SECONDS):
                _remove(result.path)

    def discard(self, key: str, query_id: str) -> None:
        _remove(self._place(key, query_id))

    def prune(self) -> None:
        if self._size <= self.limit and time.time() - self._pruned < _PRUNE_SECONDS:
            return
        self._pruned, size = time.time(), 0
        keys = [entry for entry in _entries(self._path) if re.fullmatch(f"{_PREFIX}[0-9a-f]+", entry.name)]
        results = [result for key in keys if not key.is_symlink() for result in _results(Path(key))]
        for count, result in enumerate(sorted(results, reverse=True)):
            if size + result.size > self.limit or count >= _FOLDER_RESULTS:
                _remove(result.path)
            else:
                size += result.size
        self._size = size

    def close(self) -> None:
        """Leave everything for the next job."""

    def _place(self, key: str, query_id: str) -> Path:
        return self._path / f"{_PREFIX}{key}" / hashlib.sha256(query_id.encode()).hexdigest()[:16]

    def _write(self, path: Path, data: bytes) -> bool:
        try:
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(_seal(path, data))
                file.write(data)
        except FileNotFoundError:
            # The result was pruned, or this is an executor that doesn't share the driver's folder.
            return False
        except OSError as error:
            self._warn(error)
            _remove(path.parent)
            return False
        self._size += len(data)
        return True

    def _warn(self, error: OSError) -> None:
        if not self._warned:
            log.warning("lakegate: can't write to the cache %s (%s), so repeats may be read in full", self._path, error)
        self._warned = True


def _seal(path: Path, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32("/".join(path.parts[-3:]).encode())).to_bytes(4, "little")


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            seal, data = file.read(4), file.read()
    except OSError:
        return None
    return data if seal == _seal(path, data) else None


def _whole(result: _Result) -> Manifest | None:
    if (data := _read(result.path / _MANIFEST)) is None:
        return None
    query_id, rows = json.loads(data)
    return Manifest(query_id, tuple(rows)) if result.files.issuperset(map(str, range(len(rows)))) else None


def _results(key: Path) -> list[_Result]:
    """List a key's results, newest first. One that another job is removing may be left out."""
    results = []
    for entry in _entries(key):
        with contextlib.suppress(OSError):
            if entry.is_dir(follow_symlinks=False):
                files = {file.name: file.stat() for file in _entries(Path(entry))}
                written = max(stat.st_mtime for stat in files.values() or [entry.stat()])
                size = sum(stat.st_size for stat in files.values())
                results.append(_Result(written, Path(entry), size, frozenset(files)))
    return sorted(results, reverse=True)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _remove(result: Path) -> None:
    shutil.rmtree(result, ignore_errors=True)
    # The key's folder goes with its last result.
    with contextlib.suppress(OSError):
        result.parent.rmdir()
