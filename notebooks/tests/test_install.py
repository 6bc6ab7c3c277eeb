"""The package as users install it, used outside the checkout."""

import os
import subprocess
import sys

import pytest

from servers import CHECKOUT

SCRIPT = """
import importlib.util, pathlib, sys, lakegate, lakegate.dbapi, lakegate.probe
home = pathlib.Path(lakegate.__file__).parent
assert home.parent.name == "site" and (home / "py.typed").exists(), home
assert importlib.util.find_spec("pyspark_lakegate")
print(lakegate.connect(*sys.argv[1:]).sql("SELECT count(*) AS n FROM tpch.tiny.nation").to_pandas()["n"][0])
assert not {"pyspark", "polars", "IPython", "sqlalchemy"} & set(sys.modules)
import sqlalchemy
assert sqlalchemy.create_engine("lakegate://").dialect.name == "lakegate"
"""


def pip(*args):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *args], check=True)


def wheel(folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT / "notebooks")
    return next(folder.glob("lakegate-*-py3-none-any.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}#subdirectory=notebooks"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_package_reads_into_pandas(gateway, tmp_path, source):
    pip("install", "--no-deps", "--target", tmp_path / "site", source(tmp_path))
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", SCRIPT, gateway.url, gateway.token]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "25\n"
