"""``connect`` and ``Connection``: the ways to start a query at a gateway."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import quote, urlencode

from lakegate import _statement
from lakegate._changes import Changes
from lakegate._client import DEFAULT_TIMEOUT, Client, configure
from lakegate._credentials import Token
from lakegate._cut import CutDescription
from lakegate._feed import Feed
from lakegate._lag import Lag, Sample
from lakegate._names import full_name
from lakegate._query import Column
from lakegate._result import Result
from lakegate._retry import ReadState, log
from lakegate._run import Run
from lakegate._spark.session import register
from lakegate._statement import Params

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_PARALLEL = 32
# Trino may take this long to list a large catalog, and the gateway is silent meanwhile.
_LISTING_SECONDS = 60.0


def connect(
    url: str | None = None,
    token: Token | None = None,
    *,
    catalog: str | None = None,
    schema: str | None = None,
    time_zone: str | None = None,
    session: Mapping[str, object] | None = None,
    client_tags: Sequence[str] | None = None,
    routing_group: str | None = None,
    ca: str | os.PathLike[str] | None = None,
    proxy: str | None = None,
    parallel: int = 4,
    timeout: float = DEFAULT_TIMEOUT,
    retry_for: float | None = None,
    progress: bool | None = None,
    cache: str | os.PathLike[str] | bool | None = None,
    cache_bytes: int | None = None,
) -> Connection:
    """Describe a connection to a gateway. Nothing is sent until it is used.

    Args:
        url: The gateway's address. Default: ``LAKEGATE_URL``.
        token: A token, a ``ServicePrincipal``, or a function that returns a token. Default: ``LAKEGATE_TOKEN``.
        catalog: The catalog of names that give none.
        schema: The schema of names that give none.
        time_zone: The session's time zone. Default: UTC.
        session: Trino session properties.
        client_tags: Trino client tags.
        routing_group: The gateway's routing group to run in.
        ca: A private CA, as a file's path or as PEM text. Default: ``LAKEGATE_CA``.
        proxy: An HTTP proxy, or ``""`` for none. Default: ``HTTPS_PROXY``, ``HTTP_PROXY`` and ``NO_PROXY``.
        parallel: How many pages are fetched at once, from 1 to 32.
        timeout: The seconds of silence after which a connection counts as dead and is replaced.
        retry_for: The seconds that one outage may last. Default: 900, but 3 until the gateway has answered once.
        progress: Whether to show a progress bar. Default: in notebooks and terminals, after a second.
        cache: A folder that holds results from job to job, so that a repeated query fetches only what has changed.
            Default: temporary files, until the connection is closed. ``False`` holds nothing.
        cache_bytes: The most that the cache may hold. Default: 10 GiB in a folder, and 2 GiB in temporary files.
    """
    if not 1 <= parallel <= _MOST_PARALLEL:
        raise ValueError(f"parallel must be from 1 to {_MOST_PARALLEL}")
    client = configure(
        url,
        token,
        catalog=catalog,
        schema=schema,
        time_zone=time_zone,
        session=session,
        client_tags=client_tags,
        routing_group=routing_group,
        ca=ca,
        proxy=proxy,
        timeout=timeout,
        retry_for=retry_for,
        cache=cache,
        cache_bytes=cache_bytes,
    )
    return Connection(client, parallel, progress)


class Connection:
    """Made by ``lakegate.connect``. It may be shared between threads."""

    def __init__(self, client: Client, parallel: int, progress: bool | None) -> None:
        self._client, self._parallel, self._progress = client, parallel, progress

    def sql(self, text: str, params: Params | None = None, *, wait: bool = True) -> Result:
        """Run one statement, with a list of values for its ``?`` or a dict for its ``:name``.

        Returns when the first rows exist, or with ``wait=False`` as soon as the gateway has the statement.
        """
        submission = self._client.submission(text, params)
        run = Run(self._client.transport, self._parallel, self._progress, self._client.repeat(submission))
        result = Result(run)
        # A statement that nobody awaits may be a write, which garbage collection must not cancel.
        run.shared = not wait
        run.submit(submission, wait)
        if wait:
            result._await_first_page()
        return result

    def table(
        self,
        name: str,
        columns: Sequence[str] | None = None,
        *,
        where: str | None = None,
        params: Params | None = None,
        snapshot: int | str | None = None,
        as_of: dt.datetime | None = None,
        limit: int | None = None,
    ) -> Result:
        """Read a table, as it is or at an Iceberg snapshot or time. ``where`` is SQL.

        Unless the connection has a schema, a short name such as ``ledger`` is that table's silver.
        """
        return self.sql(
            _statement.select(full_name(self._client, name), columns, where, snapshot, as_of, limit), params
        )

    def changes(
        self,
        table: str,
        since: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        keep: dt.timedelta | None = None,
    ) -> Changes:
        """Read how a silver or history table has changed since an earlier result's ``position``.

        Without ``since`` every row is an insert. The new position lasts for ``keep``: 7 days by default, 35 at most.
        """
        if not isinstance(since, str | None):
            raise TypeError("since must be the position of an earlier result of changes(), or None")
        feed = Feed(self._client, table, columns, keep)
        end = feed.advance(since)
        run = Run(self._client.transport, self._parallel, self._progress)
        result = Changes(run, end)
        run.submit(feed.between(since, end.name)[0], wait=True)
        result._await_first_page()
        return result

    def cut(self, group: str, name: str | None = None, *, keep: dt.timedelta | None = None) -> Cut:
        """Return a connection that reads a group's tables at its latest complete cut, or at the cut of that name.

        The latest cut is pinned for ``keep``: 4 hours by default, and 24 at most. This connection stays as it is.
        """
        if name == "" or not isinstance(keep, dt.timedelta | None):
            raise ValueError("name must be a cut's name or None, and keep a timedelta")
        asked = {"group": group, "name": name, "keep_seconds": None if keep is None else keep.total_seconds()}
        reply = self._client.transport.call(
            "/api/v1/cuts",
            "tables",
            ReadState(),
            body={key: value for key, value in asked.items() if value is not None},
            headers=self._client.headers,
            wait_seconds=_LISTING_SECONDS,
        )
        return Cut(self._client, self._parallel, self._progress, reply)

    def attach(self, query_id: str) -> Result:
        """Return the result of a query that the same user started, in any process."""
        run = Run(self._client.transport, self._parallel, self._progress)
        run.attach(query_id.strip())
        run.query.raise_if_failed()
        return Result(run)

    def catalogs(self) -> list[str]:
        """List the catalogs."""
        return [item["name"] for item in self._list("")]

    def schemas(self, catalog: str | None = None) -> list[str]:
        """List the schemas of a catalog."""
        return [item["name"] for item in self._list("/{}/schemas", catalog)]

    def tables(self, schema: str | None = None) -> list[str]:
        """List the tables and views of ``catalog.schema``."""
        return [item["name"] for item in self._list("/{}/schemas/{}/tables", schema)]

    def columns(self, table: str) -> list[Column]:
        """List the columns of a table, which is named as for ``table``."""
        items = self._list("/{}/schemas/{}/tables/{}/columns", full_name(self._client, table))
        return [Column(item["name"], item["type"], item.get("comment") or None) for item in items]

    def lag(self, *tables: str, sample: Sample = "latest") -> Lag:
        """Report how long after their commit at the source changes become visible: for the named tables, or for all.

        ``sample`` is ``latest``, or ``p50``, ``p95`` or ``p99`` of the last 15 minutes' changes.
        """
        if sample not in get_args(Sample):
            raise ValueError(f"sample must be one of {', '.join(get_args(Sample))}")
        query = urlencode({"sample": sample, "table": tables}, doseq=True)
        report = Lag(
            self._client.transport.call(f"/api/v1/lag?{query}", "tables", ReadState(), wait_seconds=_LISTING_SECONDS)
        )
        if missing := [name for name in tables if name not in report]:
            raise KeyError(f"the gateway knows nothing of {', '.join(missing)}; lag() lists the tables that it knows")
        return report

    def register_spark(self, spark: SparkSession | None = None, name: str = "lakegate") -> None:
        """Make ``spark.read.format(name)`` use this connection, so that no option has to carry a token."""
        register(spark, self._client, name)

    def close(self) -> None:
        """Close the idle network connections, and drop the temporary cache. Results stay readable."""
        self._client.transport.close()
        if self._client.cache is not None:
            self._client.cache.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<lakegate.Connection {self._client.transport.route.url}>"

    def _list(self, route: str, name: str | None = None) -> list[dict[str, str]]:
        depth = route.count("{}")
        given = _statement.name_parts(name) if name else []
        defaults = [self._client.settings.get("catalog", ""), self._client.settings.get("schema", "")]
        parts = defaults[: max(0, depth - len(given))] + given
        if len(parts) != depth or not all(parts):
            form = ".".join(["catalog", "schema", "table"][:depth])
            raise ValueError(f"give the name as {form}, or pass catalog= and schema= to connect")
        path = "/api/v1/catalogs" + route.format(*(quote(part, safe="") for part in parts))
        return list(
            self._client.transport.call(path, "items", ReadState(), wait_seconds=_LISTING_SECONDS)["items"] or []
        )


class Cut(CutDescription, Connection):
    """Made by ``Connection.cut``. Every query through it reads the group's tables at this cut."""

    def __init__(self, client: Client, parallel: int, progress: bool | None, reply: dict[str, Any]) -> None:
        CutDescription.__init__(self, reply)
        settings = {**client.settings, "cut": {"group": self.group, "name": self.name}}
        Connection.__init__(self, replace(client, settings=settings), parallel, progress)
        if self.warning:
            log.warning("lakegate: group %s: %s", self.group, self.warning)
