"""Reads a result with the help of the one before it, and holds it for the next.

Every page also exists at the gateway in its ordinary form. So nothing from a cache is used unless it has the checksum
that the gateway lists, and after any fault that one page is fetched whole: no row is wrong, and none comes twice.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace

import pyarrow as pa

from lakegate._cache.base import Base
from lakegate._cache.checksum import checksum
from lakegate._cache.difference import assemble
from lakegate._cache.store import Manifest, Store, decode, encode
from lakegate._errors import GatewayError
from lakegate._query import Page, Query, Submission
from lakegate._retry import ReadState, log

# Differences that turn out useless may cost this much more than the others have saved. Then no more are fetched.
_WASTE_BYTES = 64 << 10
_FAULTS = (LookupError, ValueError, OSError, pa.ArrowException)


@dataclass(frozen=True)
class Repeat:
    """A statement's place in a cache, and the result that was there when it was submitted."""

    store: Store
    key: str
    base: Manifest | None

    def offer(self, submission: Submission) -> Submission:
        """Tell the gateway which result is held."""
        held = self.base.query_id if self.base else "none"
        return replace(submission, headers={**submission.headers, "Lakegate-Base": held})

    def holds(self, query: Query) -> bool:
        """Say whether the result is worth holding, as far as is known yet. It must fit beside the next one."""
        status = query.status
        wanted = status.get("kept") or status.get("state") not in ("finished", "failed", "cancelled")
        return bool(wanted) and status.get("bytes", 0) <= self.store.limit // 2

    def begin(self, query: Query) -> None:
        if self.holds(query):
            self.store.begin(self.key, query.id)

    def end(self, query: Query) -> None:
        """Note what a read, whole or not, has learnt. `query` must list the pages from the first."""
        if not self.holds(query):
            self.store.discard(self.key, query.id)
        elif query.complete:
            self.store.finish(self.key, Manifest(query.id, tuple(page.rows for page in query.pages)))
        self.store.prune()


def reader_of(query: Query, repeat: Repeat | None) -> Query | Reader:
    return query if repeat is None else Reader(repeat, query)


class Reader:
    """Serves one read, and is safe to share between its threads."""

    def __init__(self, repeat: Repeat, query: Query) -> None:
        self._repeat, self._query = repeat, query
        self._base = Base(repeat.store, repeat.key, repeat.base) if repeat.base else None
        self._savings: list[int] = []

    def read(self, index: int, state: ReadState) -> pa.Table | None:
        """Return the same as `Query.read`."""
        query, repeat = self._query, self._repeat
        page = query.page(index, state)
        if page is None:
            return None
        table = self._held(page)
        if table is not None:
            state.count(page.size)
            return table
        table = self._assembled(page, state)
        data = None
        if table is None:
            data = bytes(query.fetch(page, state))
            table = query.decode(page, data)
        if repeat.holds(query):
            repeat.store.put(repeat.key, query.id, index, data or encode(table))
        return table

    def _held(self, page: Page) -> pa.Table | None:
        """Return the page if an earlier read of this very result has stored it."""
        data = self._repeat.store.get(self._repeat.key, self._query.id, page.index)
        if data is None:
            return None
        if hashlib.sha256(data).hexdigest() == page.sha256:
            return self._query.decode(page, data)
        try:
            return self._checked(page, decode(data))
        except _FAULTS:
            return None

    def _assembled(self, page: Page, state: ReadState) -> pa.Table | None:
        offered = self._repeat.base and self._repeat.base.query_id
        usable = self._query.status.get("base") == offered and sum(self._savings) > -_WASTE_BYTES
        if page.difference is None or self._base is None or not usable:
            return None
        try:
            difference = bytes(self._query.fetch(page.difference, state))
            table = self._checked(page, assemble(difference, self._base, page.rows))
        except (GatewayError, *_FAULTS) as error:
            log.info("query %s: fetching page %d whole: %s", self._query.id, page.index, error)
            self._savings.append(-page.difference.size)
            return None
        self._savings.append(page.size - page.difference.size)
        state.count(page.size - page.difference.size)
        return table

    def _checked(self, page: Page, table: pa.Table) -> pa.Table:
        names = [column.name for column in self._query.columns]
        if (len(table), table.column_names, checksum(table)) != (page.rows, names, page.checksum):
            raise ValueError("the rows from the cache don't have the page's checksum")
        return table
