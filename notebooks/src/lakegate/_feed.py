"""Asks the gateway for positions in a table's changes, and for the query between two of them."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lakegate._client import Client
from lakegate._cut import parse_time
from lakegate._errors import GatewayError
from lakegate._names import full_parts
from lakegate._query import Column, Submission
from lakegate._retry import ReadState

# The gateway asks Trino and the lake, and is silent meanwhile.
_PLANNING_SECONDS = 120.0


@dataclass(frozen=True)
class Position:
    name: str
    expires: dt.datetime | None


class Feed:
    """One table's changes. A position of None is the empty table."""

    def __init__(
        self, client: Client, table: str, columns: Sequence[str] | None = None, keep: dt.timedelta | None = None
    ) -> None:
        if isinstance(columns, str) or (columns is not None and len(columns) == 0):
            raise TypeError("columns must be a list of one or more names")
        if not isinstance(keep, dt.timedelta | None):
            raise TypeError("keep must be a timedelta")
        settings = dict(client.settings)
        # The cut chooses the position. The query then names its versions itself.
        self._cut = settings.pop("cut", None)
        self._client = replace(client, settings=settings)
        self._table = dict(zip(("catalog", "schema", "table"), full_parts(client, table), strict=True))
        self._columns = columns and [name.lower() for name in columns]
        self._keep_seconds = None if keep is None else keep.total_seconds()

    def advance(self, since: str | None) -> Position:
        """Pin the table as it is now. If nothing has changed, that may be `since` again."""
        reply = self._call("positions", "position", since=since, cut=self._cut, keep_seconds=self._keep_seconds)
        return Position(reply["position"], parse_time(reply["expires_at"]))

    def between(self, since: str | None, until: str) -> tuple[Submission, list[Column]]:
        """Return the query for the changes, and those of its columns that are the table's."""
        reply = self._call("changes", "sql", since=since, until=until, columns=self._columns)
        return self._client.submission(reply["sql"]), [Column(c["name"], c["type"]) for c in reply["columns"]]

    def _call(self, route: str, expected: str, **asked: Any) -> dict[str, Any]:
        body = {**self._table, **asked, "client_tags": self._client.settings.get("client_tags")}
        try:
            return self._client.transport.call(
                f"/api/v1/{route}",
                expected,
                ReadState(),
                body={key: value for key, value in body.items() if value is not None},
                headers=self._client.headers,
                wait_seconds=_PLANNING_SECONDS,
            )
        except GatewayError as error:
            if "no such route" not in str(error):
                raise
            raise GatewayError(
                "this gateway is too old to serve changes; upgrade it", error.status, error.code
            ) from None
