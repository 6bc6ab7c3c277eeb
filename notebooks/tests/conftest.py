import contextlib
import os

import pytest
import trustme

from export_site import Site
from faults import Relay
from servers import CHECKOUT, Gateway, Stack, unique
from statements import WIDE

pytest_plugins = ["spark_fixtures"]


@pytest.fixture(scope="session", autouse=True)
def _environment():
    """Keep the developer's own gateway and credentials out, and let child processes import this checkout's package."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LAKEGATE_URL", "LAKEGATE_TOKEN", "LAKEGATE_CA", "LAKEGATE_ENTRA_SCOPE"):
            patch.delenv(name, raising=False)
        patch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")])))
        patch.setenv("PYTHONPATH", str(CHECKOUT / "notebooks/src"))
        yield


@pytest.fixture(scope="session")
def stack():
    return Stack()


@pytest.fixture(scope="session")
def gateway(stack, tmp_path_factory):
    started = Gateway(stack.url, tmp_path_factory.mktemp("gateway"))
    yield started
    started.kill()


@pytest.fixture(scope="session")
def tls_gateway(stack, tmp_path_factory):
    started = Gateway(stack.url, tmp_path_factory.mktemp("tls-gateway"), trustme.CA())
    yield started
    started.kill()


@pytest.fixture(scope="session")
def conn(gateway):
    with gateway.connect() as connection:
        yield connection


@pytest.fixture
def relay(gateway):
    with contextlib.closing(Relay(gateway.port)) as started:
        yield started


@pytest.fixture(scope="session")
def wide(conn):
    """A finished query of several pages, and its rows as read over a sound link."""
    with conn.sql(WIDE) as result:
        rows = result.to_arrow()
        assert result._run.query.status["page_count"] >= 3
        yield result, rows


@pytest.fixture(scope="session")
def lake(stack):
    """An empty schema of the Iceberg catalog, as `lake.NAME`."""
    name = f"lake.{unique('python')}"
    stack.rows(f"CREATE SCHEMA {name}")
    yield name
    for (table,) in stack.rows(f"SHOW TABLES FROM {name}"):
        stack.rows(f"""DROP TABLE {name}."{table.replace('"', '""')}" """)
    stack.rows(f"DROP SCHEMA {name}")


@pytest.fixture
def site(stack, tmp_path):
    with contextlib.closing(Site(stack, tmp_path)) as started:
        yield started


@pytest.fixture
def mark():
    """A word by which a test finds its own queries in Trino's list."""
    return unique("mark")
