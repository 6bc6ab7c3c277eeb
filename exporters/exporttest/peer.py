"""Other people's readers and writers, for the exporter's tests. One JSON call a line in, one reply a line out."""

import json
import os
import sys
import traceback
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaProtocolError

LONG_AGO, FAR_OFF = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
NOON = datetime(2024, 2, 29, 12, 0, 0, 123456, UTC)
MOMENTS = [LONG_AGO, FAR_OFF, NOON]
WIDEST = "9" * 26 + "." + "9" * 12

# Each Iceberg type, with three values at its edges.
SAMPLES: dict[str, tuple[pa.DataType, list[Any]]] = {
    "flag": (pa.bool_(), [True, False, True]),
    "small": (pa.int32(), [-(2**31), 2**31 - 1, 0]),
    "big": (pa.int64(), [-(2**63), 2**63 - 1, 2**53 + 1]),
    "single": (pa.float32(), [float("nan"), -0.0, 0.1]),
    "wide": (pa.float64(), [float("-inf"), 5e-324, 0.1]),
    "price": (pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("9999999.99"), Decimal("-0.01")]),
    "amount": (pa.decimal128(38, 12), [Decimal("-" + WIDEST), Decimal(WIDEST), Decimal("1e-12")]),
    "day": (pa.date32(), [date.min, date.max, date(1582, 10, 10)]),
    "clock": (pa.time64("us"), [time.min, time.max, time(1, 2, 3)]),
    "zoneless": (pa.timestamp("us"), [moment.replace(tzinfo=None) for moment in MOMENTS]),
    "instant": (pa.timestamp("us", "UTC"), MOMENTS),
    "note": (pa.string(), ["", "\U0010ffff" * 40, "nul \0, 'quotes' and \u017c\u00f3\u0142\u0107\n" * 99]),
    "token": (pa.uuid(), [UUID(int=0).bytes, UUID(int=2**128 - 1).bytes, UUID(int=2**100).bytes]),
    "code": (pa.binary(2), [b"\0\0", b"\xff\xff", b"ab"]),
    "blob": (pa.binary(), [b"", b"\xff\0", b"ab" * 999]),
    "times": (pa.list_(pa.time64("us")), [[], [None, time.max], [time(1), time(2)]]),
    "labels": (pa.map_(pa.string(), pa.int32()), [[], [("a", None)], [("a", 1), ("b", 2)]]),
    "place": (
        pa.struct([("city", pa.string()), ("floors", pa.list_(pa.struct([("at", pa.time64("us"))])))]),
        [{"city": None, "floors": None}, {"city": "a", "floors": [None]}, {"city": "b", "floors": [{"at": time(3)}]}],
    ),
}


def open_delta(copy: dict[str, Any]) -> DeltaTable:
    return DeltaTable(copy["url"], version=copy.get("version"), storage_options=copy.get("options"))


def run_sql(copy: dict[str, Any], sql: str) -> pa.Table:
    return pa.table(QueryBuilder().register("t", open_delta(copy)).execute(sql).read_all())


def query(copy: dict[str, Any], sql: str) -> list[str]:
    columns = [column.to_pylist() for column in run_sql(copy, sql).columns]
    return ["|".join(map(str, row)) for row in zip(*columns, strict=True)]


def changes(copy: dict[str, Any], first: int, last: int) -> list[str]:
    """Reads the change feed. A row is its type and then its values."""
    feed = pa.table(open_delta(copy).load_cdf(first, last).read_all())
    rows = feed.drop_columns(["_commit_version", "_commit_timestamp"]).to_pylist()
    return ["|".join(map(str, [row.pop("_change_type"), *row.values()])) for row in rows]


def count_shared(profile: str, table: str, column: str, first: str, end: str) -> int:
    """Has the stock client read a range of times, for which it gives a hint."""
    import delta_sharing  # slow to import, and most tests do without

    def bound(op: str, moment: str) -> dict[str, Any]:
        sides = [{"op": "column", "name": column}, {"op": "literal", "value": moment}]
        return {"op": op, "children": [side | {"valueType": "timestamp"} for side in sides]}

    hints = json.dumps({"op": "and", "children": [bound("greaterThanOrEqual", first), bound("lessThan", end)]})
    times = delta_sharing.load_as_pandas(f"{profile}#{table}", jsonPredicateHints=hints)[column]
    return int(((times >= first) & (times < end)).sum())


def count_as_older_reader(copy: dict[str, Any]) -> int:
    """Reads by a path that knows neither deletion vectors nor column mapping."""
    return int(open_delta(copy).to_pyarrow_table().num_rows)


def shuts_out_older_reader(copy: dict[str, Any]) -> bool:
    try:
        count_as_older_reader(copy)
    except DeltaProtocolError:
        return True
    return False


def parquet_rows(folder: str) -> list[str]:
    """Reads a folder of plain files, in the order of their names."""
    files = sorted(Path(folder).glob("*.parquet"))
    return ["|".join(map(str, row.values())) for file in files for row in pq.read_table(file).to_pylist()]


def checkpoint(copy: dict[str, Any]) -> None:
    open_delta(copy).create_checkpoint()


def clean_up(copy: dict[str, Any]) -> None:
    """Deletes the files and the log that the table's own properties let go."""
    table = open_delta(copy)
    table.vacuum(dry_run=False)
    table.cleanup_metadata()


def delete(copy: dict[str, Any], predicate: str) -> None:
    open_delta(copy).delete(predicate)


def update(copy: dict[str, Any], predicate: str, values: dict[str, str]) -> None:
    open_delta(copy).update(values, predicate=predicate)


def optimize(copy: dict[str, Any]) -> None:
    open_delta(copy).optimize.compact()


def set_properties(copy: dict[str, Any], properties: dict[str, str]) -> None:
    open_delta(copy).alter.set_table_properties(properties, raise_if_not_exists=False)


def open_lake(folder: str) -> Any:
    from pyiceberg.catalog.sql import SqlCatalog  # slow to import, and most tests do without

    return SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")


def append_samples(folder: str, name: str, first: int, partitioned: bool) -> None:
    """Has pyiceberg add four rows, the last all null, to a table of every type."""
    columns = {column: pa.array([*values, None], kind) for column, (kind, values) in SAMPLES.items()}
    rows = pa.table({"id": range(first, first + 4), **columns})
    lake = open_lake(folder)
    if not lake.table_exists(name):
        lake.create_namespace_if_not_exists(name.split(".")[0])
        table = lake.create_table(name, rows.schema)
        if partitioned:
            table.update_spec().add_identity("flag").commit()
    lake.load_table(name).append(rows)


def spell(value: Any) -> str:
    if isinstance(value, time):
        return value.isoformat("microseconds")
    return str(value)


def spell_rows(table: pa.Table) -> list[str]:
    return sorted(json.dumps(row, default=spell) for row in table.to_pylist())


def iceberg_rows(folder: str, name: str) -> list[str]:
    return spell_rows(open_lake(folder).load_table(name).scan().to_arrow())


def delta_rows(copy: dict[str, Any]) -> list[str]:
    return spell_rows(run_sql(copy, "SELECT * FROM t"))


def serve() -> None:
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = {"result": globals()[name](*arguments)}
        except BaseException:  # a panic in Rust is no Exception
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)
    os._exit(0)


if __name__ == "__main__":
    serve()
