"""A gateway's address, credentials and session settings, which `Connection` and the Spark source both build on."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from lakegate import _parameters, _statement
from lakegate._cache.folder import Folder
from lakegate._cache.repeat import Repeat
from lakegate._cache.scratch import Scratch
from lakegate._cache.store import Store
from lakegate._credentials import Token, holder, token_from_environment
from lakegate._network import Network, is_loopback, read_ca
from lakegate._query import Submission
from lakegate._statement import Params
from lakegate._transport import Route, Transport

DEFAULT_TIMEOUT = 5.0


@dataclass(frozen=True)
class Client:
    """`settings` go into the body of each submission, and `headers` into its headers."""

    transport: Transport
    settings: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    cache: Store | None = None

    def submission(self, text: str, params: Params | None = None) -> Submission:
        text, values = _statement.positional(text, params)
        body = {**self.settings, "sql": text, "parameters": [_parameters.encode(value) for value in values]}
        return Submission(body, self.headers)

    def repeat(self, submission: Submission) -> Repeat | None:
        """Look a statement up in the cache, at whichever cut it was read.

        The gateway refuses another user's result. The user is in the key so that those who share a folder all profit.
        """
        if self.cache is None:
            return None
        route = self.transport.route
        user = holder(route.token) if isinstance(self.cache, Folder) else ""
        statement = {name: value for name, value in submission.body.items() if name not in ("cut", "client_tags")}
        key = hashlib.sha256(json.dumps([route.url, user, statement], sort_keys=True).encode()).hexdigest()[:32]
        return Repeat(self.cache, key, self.cache.newest(key))


def configure(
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
    timeout: float = DEFAULT_TIMEOUT,
    retry_for: float | None = None,
    cache: str | os.PathLike[str] | bool | None = None,
    cache_bytes: int | None = None,
) -> Client:
    """Check the arguments of ``lakegate.connect``, and fill in those that the environment gives."""
    if not timeout > 0 or (retry_for is not None and not retry_for >= 0):
        raise ValueError("timeout must be above 0 seconds, and retry_for at least 0")
    network = Network(read_ca(ca or os.environ.get("LAKEGATE_CA")), proxy)
    route = Route(_address(url), token_from_environment() if token is None else token, network, timeout, retry_for)
    in_the_clear = route.url.startswith("http:") and (not is_loopback(route.url) or network.proxy_for(route.url))
    if route.token is not None and in_the_clear:
        raise ValueError(f"the token would cross the network to {route.url} unencrypted; use https://")
    settings = {
        "catalog": catalog,
        "schema": schema,
        "time_zone": time_zone,
        "session": {name: str(v).lower() if isinstance(v, bool) else str(v) for name, v in (session or {}).items()},
        "client_tags": [client_tags] if isinstance(client_tags, str) else list(client_tags or ()),
    }
    headers = {"X-Trino-Routing-Group": routing_group} if routing_group else {}
    return Client(Transport(route), {k: v for k, v in settings.items() if v}, headers, _store(cache, cache_bytes))


def _store(cache: str | os.PathLike[str] | bool | None, limit: int | None) -> Store | None:
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise ValueError("cache_bytes must be a whole number of bytes above 0; for no cache, pass cache=False")
    if isinstance(cache, str) and cache.lower() in ("true", "false"):
        # Spark passes every option as text.
        cache = cache.lower() == "true"
    if cache is False:
        return None
    if cache is None or cache is True or cache == "":
        return Scratch(limit)
    if not isinstance(cache, str | os.PathLike):
        raise TypeError("cache must be a folder's path, or False for no cache")
    return Folder(cache, limit)


def _address(url: str | None) -> str:
    url = (url or os.environ.get("LAKEGATE_URL") or "").strip()
    if not url:
        raise ValueError("name the gateway: pass its URL, or set LAKEGATE_URL")
    parts = urlsplit(url)
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError("the gateway's URL must have no user, password or query; pass the token as token=")
    with contextlib.suppress(ValueError):
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl().rstrip("/")
    raise ValueError("the gateway's URL must look like https://host:port")
