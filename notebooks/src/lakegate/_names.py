"""Tables' names: Trino's, and the short ones that lakegate's commands take."""

from __future__ import annotations

from urllib.parse import quote, urlencode

from lakegate._client import Client
from lakegate._errors import GatewayError
from lakegate._retry import ReadState
from lakegate._statement import name_parts, quote_name


def full_parts(client: Client, name: str) -> list[str]:
    """Complete a name from the connection's catalog and schema. If those don't do, the gateway completes it."""
    given = name_parts(name)
    parts = [client.settings.get("catalog", ""), client.settings.get("schema", "")][: 3 - len(given)] + given
    if all(parts):
        return parts
    _, schema, table = parts
    try:
        found = client.transport.call(
            f"/api/v1/tables/{quote(table, safe='')}?{urlencode({'schema': schema})}", "table", ReadState()
        )
    except GatewayError as error:
        if error.status != 404:
            raise
        raise ValueError(f"this gateway knows no short names: write {name!r} as catalog.schema.table") from None
    return [found["catalog"], found["schema"], found["table"]]


def full_name(client: Client, name: str) -> str:
    return ".".join(map(quote_name, full_parts(client, name)))
