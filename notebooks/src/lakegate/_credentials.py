"""Where a bearer token comes from: the caller, the environment, a Databricks secret scope or Microsoft Entra ID."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from lakegate._errors import AccessError
from lakegate._network import Network, is_loopback
from lakegate._retry import TransientError

_PUBLIC_CLOUD = "https://login.microsoftonline.com"
_ENTRA_TIMEOUT = 15.0
_RENEW_EARLY = 300.0


@dataclass(frozen=True)
class ServicePrincipal:
    """A Microsoft Entra ID application, whose access tokens are fetched and renewed as needed.

    ``scope`` names the gateway's app registration, such as ``api://lakegate/.default``.
    For any other provider, see ``oidc``.
    """

    tenant_id: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str
    authority: str = _PUBLIC_CLOUD

    def __post_init__(self) -> None:
        if not self.authority.startswith("https://") and not is_loopback(self.authority):
            name = "authority" if self.tenant_id else "token_url"
            raise ValueError(f"{name} must begin with https://, since the client secret is sent to it")

    @classmethod
    def oidc(cls, token_url: str, client_id: str, client_secret: str, scope: str = "") -> ServicePrincipal:
        """A client of another OpenID Connect provider, such as Keycloak, with that provider's token endpoint."""
        return cls("", client_id, client_secret, scope, token_url)


Token = str | ServicePrincipal | Callable[[], str]


def secret(scope: str, key: str) -> str:
    """Read a Databricks secret: with the notebook's ``dbutils``, or else with the Databricks SDK."""
    dbutils = _dbutils()
    try:
        return str(dbutils.secrets.get(scope=scope, key=key))
    except Exception as error:
        raise AccessError(
            f"can't read the secret {key!r} in the scope {scope!r}: {str(error).partition(chr(10))[0]}. "
            f"Create it with: databricks secrets put-secret {scope} {key}"
        ) from error


def _dbutils() -> Any:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and "dbutils" in shell.user_ns:
        return shell.user_ns["dbutils"]
    try:
        from databricks.sdk.runtime import dbutils
    except ImportError:
        raise AccessError("secret scopes need Databricks, or the databricks-sdk package; pass a token") from None
    return dbutils


def token_from_environment() -> Token | None:
    if token := os.environ.get("LAKEGATE_TOKEN"):
        return token
    scope = os.environ.get("LAKEGATE_ENTRA_SCOPE")
    if not scope:
        return None
    names = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
    if missing := [name for name in names if not os.environ.get(name)]:
        raise AccessError(f"LAKEGATE_ENTRA_SCOPE is set, so {' and '.join(missing)} must be too")
    tenant, client, password = (os.environ[name] for name in names)
    authority = os.environ.get("AZURE_AUTHORITY_HOST") or _PUBLIC_CLOUD
    return ServicePrincipal(
        tenant, client, password, scope, authority if "://" in authority else f"https://{authority}"
    )


def holder(token: Token | None) -> str:
    """Tell users apart, by something that outlasts a JWT's renewal. It proves nothing, and may be the token itself."""
    if isinstance(token, ServicePrincipal):
        return f"{token.tenant_id}/{token.client_id}"
    text = str(token() if callable(token) else token).strip()
    with contextlib.suppress(ValueError, KeyError, TypeError):
        _, payload, _ = text.split(".")
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
        return f"{claims['iss']}/{claims['sub']}"
    return text


class Bearer:
    """Yields the Authorization header. Safe to share between threads."""

    def __init__(self, token: Token | None, network: Network) -> None:
        self._token, self._network = token, network
        self._lock = threading.Lock()
        self._cached, self._renew_at = "", 0.0

    def headers(self) -> dict[str, str]:
        if self._token is None:
            return {}
        if isinstance(self._token, ServicePrincipal):
            text = self._entra_token(self._token)
        else:
            text = self._token() if callable(self._token) else self._token
        # http.client would quote a malformed header, and so the token, in its own exception.
        if not isinstance(text, str) or not re.fullmatch(r"[!-~]+", text.strip()):
            raise AccessError("the token is empty, or isn't one word of ASCII text; check how it was copied")
        return {"Authorization": f"Bearer {text.strip()}"}

    def forget(self) -> bool:
        """Drop a token that was refused, and say whether asking again may yield another."""
        self._renew_at = 0.0
        return self._token is not None and not isinstance(self._token, str)

    def _entra_token(self, principal: ServicePrincipal) -> str:
        with self._lock:
            if time.time() >= self._renew_at:
                self._cached, lifetime = _sign_in(principal, self._network)
                self._renew_at = time.time() + max(lifetime - _RENEW_EARLY, lifetime / 2)
            return self._cached


def _sign_in(principal: ServicePrincipal, network: Network) -> tuple[str, float]:
    """Run OAuth 2.0's client credentials grant, and return the token with its lifetime in seconds."""
    provider, url = "the identity provider", principal.authority
    if principal.tenant_id:
        provider = "Microsoft Entra ID"
        url = f"{url.rstrip('/')}/{quote(principal.tenant_id, safe='')}/oauth2/v2.0/token"
    form = {
        "grant_type": "client_credentials",
        "client_id": principal.client_id,
        "client_secret": principal.client_secret,
    }
    if principal.scope:
        form["scope"] = principal.scope
    with network.pool(url) as pool:
        reply = pool.request("POST", url, fields=form, encode_multipart=False, timeout=_ENTRA_TIMEOUT, redirect=False)
    if reply.status == 429 or reply.status >= 500:
        raise TransientError(f"{provider} answered {reply.status}")
    try:
        grant = json.loads(reply.data)
    except ValueError:
        grant = {}
    if "access_token" not in grant:
        reason = str(grant.get("error_description", f"HTTP {reply.status}")).partition("\r")[0]
        raise AccessError(f"{provider} refused the application {principal.client_id}: {reason}")
    return grant["access_token"], float(grant.get("expires_in", 0))
