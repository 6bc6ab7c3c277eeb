"""Reads every column of the rows in a range of days, from a Delta copy or a share, and prints their number."""

import json
import os
import sys

import pyarrow as pa


def from_copy(column: str, first: str, end: str, url: str, endpoint: str, account: str, key: str) -> int:
    from deltalake import DeltaTable, QueryBuilder

    options = {"endpoint": endpoint, "account_name": account, "account_key": key, "allow_http": "true"}
    query = QueryBuilder().register("t", DeltaTable(url, storage_options=options))
    sql = f"SELECT * FROM t WHERE {column} >= '{first}' AND {column} < '{end}'"
    return int(pa.table(query.execute(sql).read_all()).num_rows)


def from_share(column: str, first: str, end: str, profile: str) -> int:
    import delta_sharing

    def bound(op: str, day: str) -> dict[str, object]:
        name = {"op": "column", "name": column, "valueType": "timestamp"}
        value = {"op": "literal", "value": f"{day}T00:00:00Z", "valueType": "timestamp"}
        return {"op": op, "children": [name, value]}

    (table,) = delta_sharing.SharingClient(profile).list_all_tables()
    hints = json.dumps({"op": "and", "children": [bound("greaterThanOrEqual", first), bound("lessThan", end)]})
    url = f"{profile}#{table.share}.{table.schema}.{table.name}"
    times = delta_sharing.load_as_pandas(url, jsonPredicateHints=hints)[column]
    return int(((times >= first) & (times < end)).sum()) if len(times) else 0


def main(column: str, first: str, end: str, kind: str, *rest: str) -> None:
    rows = from_copy(column, first, end, *rest) if kind == "copy" else from_share(column, first, end, *rest)
    print(rows, flush=True)
    os._exit(0)


main(*sys.argv[1:])
