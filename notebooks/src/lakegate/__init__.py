"""Read Trino through a lakegate gateway: ``lakegate.connect(url, token).sql(text).to_pandas()``."""

from typing import Any

from lakegate._changes import Changes
from lakegate._connection import Connection, Cut, connect
from lakegate._credentials import ServicePrincipal, secret
from lakegate._errors import AccessError, ConversionError, Error, GatewayError, QueryError, UnreachableError
from lakegate._lag import Doubt, Lag, LayerLag, SchemaChange, TableLag
from lakegate._query import Column
from lakegate._result import Result
from lakegate._version import __version__

__all__ = [
    "AccessError",
    "Changes",
    "Column",
    "Connection",
    "ConversionError",
    "Cut",
    "Doubt",
    "Error",
    "GatewayError",
    "Lag",
    "LayerLag",
    "QueryError",
    "Result",
    "SchemaChange",
    "ServicePrincipal",
    "TableLag",
    "UnreachableError",
    "__version__",
    "connect",
    "secret",
]


def load_ipython_extension(shell: Any) -> None:
    """Add the ``%%lakegate`` cell magic. IPython calls this for ``%load_ext lakegate``."""
    from lakegate._magic import register

    register(shell)
