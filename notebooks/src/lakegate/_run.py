"""The life of a query in this process: who waits for it, when it runs again, and when it is deleted."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

import pyarrow as pa

from lakegate import _prefetch
from lakegate._cache.repeat import Repeat, reader_of
from lakegate._errors import InterfaceError, QueryError, UnreachableError
from lakegate._progress import Progress
from lakegate._query import Query, Submission
from lakegate._retry import ReadState, log
from lakegate._transport import Transport

T = TypeVar("T")

_RERUNS = 2
_RERUN_PAUSE = 1.0


class Run:
    """`shared` says that someone else may know the query's id, so that only an explicit close deletes it."""

    def __init__(
        self, transport: Transport, parallel: int, progress: bool | None, repeat: Repeat | None = None
    ) -> None:
        self._transport, self._parallel, self._progress = transport, parallel, progress
        self._query: Query | None = None
        self._submission: Submission | None = None
        self._reruns = 0
        self._closed = False
        self._pid = os.getpid()
        self.shared = False
        self.repeat = repeat

    @property
    def query(self) -> Query:
        if self._query is None:
            raise InterfaceError("the query was never submitted")
        return self._query

    def submit(self, submission: Submission, wait: bool) -> None:
        self._submission = submission
        if self.repeat is not None:
            submission = self.repeat.offer(submission)
        with self._reading() as (state, tick):
            sending = _prefetch.start(lambda: Query.submit(self._transport, submission, state, wait))
            try:
                self._query = _prefetch.outcome(sending, tick)
            except KeyboardInterrupt:
                # The id that cancels the query is in a reply that is still on its way.
                with contextlib.suppress(Exception):
                    self._query = sending.result(self._transport.route.timeout)
                raise

    def attach(self, query_id: str) -> None:
        self._query, self.shared = Query(self._transport, query_id), True
        self.wait_for(self._query.poll)

    def wait_for(self, work: Callable[[ReadState], T]) -> T:
        with self._reading() as (state, tick):
            return _prefetch.outcome(_prefetch.start(lambda: work(state)), tick)

    def pages(self, ahead: int | None = None) -> Generator[pa.Table, None, None]:
        query, repeat = self.query, self.repeat
        source = reader_of(query, repeat)
        if repeat is not None:
            repeat.begin(query)
        try:
            with self._reading() as (state, tick):
                yield from _prefetch.in_order(
                    lambda index: source.read(index, state), itertools.count(), ahead or self._parallel, tick
                )
                query.check_whole()
        finally:
            if repeat is not None:
                repeat.end(query)

    def with_reruns(self, consume: Callable[[], T]) -> T:
        """Call `consume`, which must start from nothing, again on a new query if the gateway says that is safe."""
        while True:
            try:
                return consume()
            except QueryError as error:
                # Room in the spool doesn't come back in seconds, and the result may be too large for it anyway.
                transient = error.retryable and error.name != "spool_full"
                if not transient or self._submission is None or self._reruns == _RERUNS:
                    # The frames of the background reader say nothing about a query's failure, and bury its message.
                    raise error.with_traceback(None) from None
                self._reruns += 1
                log.warning("query %s failed (%s); running it again", error.query_id, error.message)
                self.query.delete()
                time.sleep(_RERUN_PAUSE * self._reruns)
                self.submit(self._submission.with_new_key(), wait=True)

    def close(self) -> None:
        if self._query is not None and not self._closed and not self._query.delete():
            log.warning("couldn't reach the gateway to delete query %s; it will expire there", self._query.id)
        self._closed = True

    def abandon(self) -> None:
        """Free the spool when the result is garbage, unless the query may still matter to someone."""
        if self.shared or self._closed or self._query is None or os.getpid() != self._pid:
            return
        if threading.main_thread().is_alive():
            # The garbage collector may have stopped this thread inside the connection pool's lock.
            threading.Thread(target=self._query.delete, name="lakegate-delete", daemon=False).start()
        else:
            self._query.delete()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[tuple[ReadState, Callable[[], None]]]:
        state = ReadState()
        progress = Progress(self._progress, state)

        def tick() -> None:
            if self._closed:
                raise InterfaceError("this result was closed or interrupted; run the query again")
            progress.show(self._query)

        try:
            tick()
            yield state, tick
        except KeyboardInterrupt:
            state.stopped.set()
            # A finished result costs Trino nothing more, and stays to be read again.
            if self._query is not None and self._query.status.get("state") != "finished":
                self.close()
            raise
        except UnreachableError as error:
            if self._query is None:
                raise
            self.shared = True
            hint = f"Once it is back, conn.attach({self._query.id!r}) reads the result without running it again."
            raise UnreachableError(f"{error} {hint}") from error.__cause__
        finally:
            state.stopped.set()
            progress.close()
