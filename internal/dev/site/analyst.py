"""Reads tables as an analyst would. Each line of stdin asks for one, and gets a line of JSON."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache

import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

import lakegate

Rows = Iterable[Iterable[object]]


def text(value: object) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, Decimal):
        digits = format(value, "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ", "microseconds")
    return str(value)


@cache
def connection(url: str, token: str) -> lakegate.Connection:
    return lakegate.connect(url, token, retry_for=20)


def notebook(url: str, token: str, sql: str) -> Rows:
    return connection(url, token).sql(sql).to_pandas().itertuples(index=False)


def share(profile: str, name: str, *columns: str) -> Rows:
    import delta_sharing  # slow to load, and few ask for it

    tables = {t.name: t for t in delta_sharing.SharingClient(profile).list_all_tables()}
    url = f"{profile}#{tables[name].share}.{tables[name].schema}.{name}"
    return delta_sharing.load_as_pandas(url)[list(columns)].itertuples(index=False)


def select(container: Sequence[str], name: str, sql: str, version: int | None = None) -> Rows:
    query = QueryBuilder().register("t", delta_table(container, name, version))
    return [row.values() for row in pa.table(query.execute(sql).read_all()).to_pylist()]


def delta_table(container: Sequence[str], name: str, version: int | None = None) -> DeltaTable:
    endpoint, account, key, folder = container
    options = {
        "endpoint": endpoint,
        "account_name": account,
        "account_key": key,
        "allow_http": "true",
    }
    return DeltaTable(f"az://{folder}/{name}", version, storage_options=options)


def delta(*args: str) -> Rows:
    container, (name, *columns) = args[:4], args[4:]
    return select(container, name, f"SELECT {', '.join(columns)} FROM t")


def at_cut(url: str, token: str, group: str, *queries: str) -> Rows:
    cut = connection(url, token).cut(group)
    return [row for sql in queries for row in cut.sql(sql).to_pandas().itertuples(index=False)]


def shared_totals(profile: str, one_version: str, *names: str) -> Rows:
    from delta_sharing.protocol import DeltaSharingProfile
    from delta_sharing.reader import DeltaSharingReader
    from delta_sharing.rest_client import DataSharingRestClient

    # With the client's own ten retries, one read could wait for minutes.
    client = DataSharingRestClient(DeltaSharingProfile.read_from_file(profile), num_retries=4)
    tables = {t.name: t for t in client.list_all_tables(client.list_shares().shares[0]).tables}
    version = None
    if one_version == "true":
        version = client.query_table_version(tables[names[0]]).delta_table_version
    for name in names:
        rows = DeltaSharingReader(tables[name], client, version=version).to_pandas()
        yield "", name, len(rows), rows["amount"].sum() * 100, rows["stamp"].astype("int64").sum()


# For each group, the first version of the record of cuts that hasn't been read.
unread: dict[str, int] = {}


def delta_totals(*args: str) -> Rows:
    container, (totals, group, *names) = args[:4], args[4:]

    def read(label: str, name: str, version: int | None) -> Iterable[object]:
        (row,) = select(container, name, f"SELECT {totals} FROM t", version)
        return label, name, *row

    if not group:
        return [read("", name, None) for name in names]
    rows = []
    end = delta_table(container, "lakegate_cuts").version() + 1
    sql = f"SELECT table_name, version FROM t WHERE group_name = '{group}' AND NOT named"
    for record in range(unread.get(group, 0), end):
        versions = dict(select(container, "lakegate_cuts", sql, record))
        rows += [read(f"{record:09}", name, versions[name]) for name in names]
    unread[group] = end
    return rows


READERS: dict[str, Callable[..., Rows]] = {
    reader.__name__: reader for reader in (notebook, share, delta, at_cut, shared_totals, delta_totals)
}

for line in sys.stdin:
    kind, *args = json.loads(line)
    try:
        reply = {"rows": [list(map(text, row)) for row in READERS[kind](*args)]}
    except Exception as error:
        reply = {"kind": type(error).__name__, "message": str(error)}
    print(json.dumps(reply), flush=True)
