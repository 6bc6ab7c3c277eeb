"""Checks each statement's pages, in all four formats, against docs/reference/gateway-types.md, and prints "ok".

What to expect is worked out here, from the JSON that Trino sends directly. pyarrow reads the pages.
"""

import base64
import csv
import datetime as dt
import io
import itertools
import json
import os
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import requests

MUST_FAIL = {
    "tstz_dst_overlap",
    "tstz_dst_overlap_berlin",
    "tstz_year1",
    "map_key_array",
    "map_key_row",
    "ts_nanos_range",
}
INTEGERS = {"tinyint": pa.int8(), "smallint": pa.int16(), "integer": pa.int32(), "bigint": pa.int64()}
BINARY = {"varbinary", "hyperloglog", "p4hyperloglog", "setdigest", "qdigest", "tdigest"}

gateway = requests.Session()
gateway.headers["Authorization"] = "Bearer " + os.environ["TOKEN"]


def from_trino(sql: str) -> tuple[list[Any], list[Any]]:
    headers = {"X-Trino-User": "ana", "X-Trino-Time-Zone": "UTC", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
    reply, rows = requests.post(os.environ["TRINO"] + "/v1/statement", sql.encode(), headers=headers).json(), []
    while "nextUri" in reply:
        reply = requests.get(reply["nextUri"]).json()
        rows += reply.get("data", [])
    assert "error" not in reply, reply["error"]["message"]
    return reply["columns"], rows


def from_gateway(sql: str, form: str) -> tuple[dict[str, Any], list[bytes]]:
    url, ca = os.environ["GATEWAY"] + "/api/v1/queries", os.environ["CA"]
    query = gateway.post(url, json={"sql": sql, "format": form}, verify=ca).json()
    url += "/" + query["id"]
    while query["state"] in ("queued", "running"):
        query = gateway.get(url, params={"from": query["page_count"]}, verify=ca).json()
    return query, [gateway.get(f"{url}/pages/{n}", verify=ca).content for n in range(query["page_count"])]


def numbered(names: list[str]) -> list[str]:
    result: list[str] = []
    for name in names:
        candidate, n = name, 1
        while candidate.lower() in map(str.lower, result) or (n > 1 and candidate.lower() in map(str.lower, names)):
            n += 1
            candidate = f"{name}_{n}"
        result.append(candidate)
    return result


def ticks(text: str, unit: str) -> int:
    return int(np.datetime64(text.lstrip("+"), unit).astype("int64"))


def instant(text: str, unit: str) -> int:
    day, clock, zone = text.split()
    if zone[0] in "+-":
        offset = dt.datetime.strptime(zone, "%z").utcoffset()
    else:
        offset = ZoneInfo(zone).utcoffset(dt.datetime.fromisoformat(f"{day} {clock[:8]}"))
    return ticks(f"{day} {clock}", unit) - int(offset.total_seconds()) * {"us": 10**6, "ns": 10**9}[unit]


def signed(text: str, size: int) -> int:
    return -size if text[0] == "-" else size


def milliseconds(text: str) -> int:
    days, clock = text.lstrip("-").split()
    return signed(text, int(days) * 86_400_000 + ticks("1970-01-01 " + clock, "ms"))


def months(text: str) -> int:
    years, rest = text.lstrip("-").split("-")
    return signed(text, 12 * int(years) + int(rest))


def mapping(signature: dict[str, Any]) -> tuple[pa.DataType, Any]:
    """A type in Arrow, and a function from Trino's JSON to what pyarrow takes for it."""
    kind, convert = not_null(signature["rawType"].lower(), [argument["value"] for argument in signature["arguments"]])
    return kind, lambda value: None if value is None else convert(value)


def not_null(name: str, arguments: list[Any]) -> tuple[pa.DataType, Any]:
    if name in INTEGERS:
        return INTEGERS[name], int
    if name in BINARY:
        return pa.binary(), base64.b64decode
    if name in ("time", "timestamp", "timestamp with time zone") and arguments[0] <= 9:
        unit = "us" if arguments[0] <= 6 else "ns"
        return {
            "time": (pa.time64(unit), lambda text: ticks("1970-01-01 " + text, unit)),
            "timestamp": (pa.timestamp(unit), lambda text: ticks(text, unit)),
            "timestamp with time zone": (pa.timestamp(unit, "UTC"), lambda text: instant(text, unit)),
        }[name]
    if name == "decimal":
        return pa.decimal128(*arguments), Decimal
    if name == "array":
        kind, element = mapping(arguments[0])
        return pa.list_(pa.field("element", kind)), lambda values: list(map(element, values))
    if name == "map":
        (key_kind, key), (value_kind, value) = map(mapping, arguments)
        kind = pa.map_(pa.string() if key_kind == pa.null() else key_kind, value_kind)
        return kind, lambda entries: [(key(k), value(v)) for k, v in entries.items()]
    if name == "row":
        names = numbered([f.get("fieldName", {"name": f"field{i}"})["name"] for i, f in enumerate(arguments)])
        kinds, fields = zip(*(mapping(field["typeSignature"]) for field in arguments), strict=True)
        kind = pa.struct(zip(names, kinds, strict=True))
        return kind, lambda values: tuple(field(value) for field, value in zip(fields, values, strict=True))
    return {
        "boolean": (pa.bool_(), lambda value: value in (True, "true")),
        "real": (pa.float32(), float),
        "double": (pa.float64(), float),
        "date": (pa.date32(), lambda text: ticks(text, "D")),
        "interval day to second": (pa.duration("ms"), milliseconds),
        "interval year to month": (pa.int32(), months),
        "unknown": (pa.null(), None),
    }.get(name, (pa.string(), str))


def check_table(table: pa.Table, columns: list[Any], rows: list[Any]) -> None:
    table.validate(full=True)
    assert table.column_names == numbered([column["name"] for column in columns])
    for i, column in enumerate(columns):
        kind, convert = mapping(column["typeSignature"])
        got, expected = table.column(i).combine_chunks(), pa.array([convert(row[i]) for row in rows], kind)
        assert got.type == kind, (got.type, kind)
        # NaN equals nothing, and -0.0 equals 0.0, so floats are compared as text.
        if "double" in column["type"] or "real" in column["type"]:
            assert repr(got.to_pylist()) == repr(expected.to_pylist()), (got, expected)
        else:
            assert got.equals(expected), (got, expected)


def check_csv(text: str, columns: list[Any], rows: list[Any]) -> None:
    header, *lines = csv.reader(io.StringIO(text, newline=""))
    assert header == numbered([column["name"] for column in columns])
    for line, row in zip(lines, rows, strict=True):
        for field, value in zip(line or [""], row, strict=True):
            assert (field if isinstance(value, str) else json.loads(field or "null")) == value, (field, value)


def unordered(rows: list[Any]) -> str:
    """Versions of Trino differ in the order of a map's keys."""
    return json.dumps(rows, sort_keys=True)


def check(case: dict[str, Any]) -> None:
    columns, rows = from_trino(case["sql"])
    assert "data" not in case or unordered(rows) == unordered(json.loads(case["data"]))
    _, pages = from_gateway(case["sql"], "json")
    assert repr([row for page in pages for row in json.loads(page)]) == repr(rows)
    check_csv(b"".join(from_gateway(case["sql"], "csv")[1]).decode(), columns, rows)
    for form, read in (
        ("parquet", lambda f: pq.ParquetFile(f).read()),
        ("arrow", lambda f: pa.ipc.open_stream(f).read_all()),
    ):
        query, pages = from_gateway(case["sql"], form)
        if case["name"] in MUST_FAIL:
            assert query["error"]["code"] == "unsupported_value", query
            assert 'column "_col0"' in query["error"]["message"], query
        else:
            assert query["state"] == "finished", query
            check_table(pa.concat_tables(read(io.BytesIO(page)) for page in pages), columns, rows)


def batched(cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Joins the statements that are only a list of constants, since each query takes Trino a while."""
    constant = [case for case in cases if "data" in case and case["name"] not in MUST_FAIL]
    return [case for case in cases if case not in constant] + [
        {
            "name": f"{batch[0]['name']} to {batch[-1]['name']}",
            "sql": "SELECT " + ", ".join(case["sql"].removeprefix("SELECT ") for case in batch),
            "data": "[[" + ",".join(case["data"][2:-2] for case in batch) + "]]",
        }
        for batch in itertools.batched(constant, 20)
    ]


failures = []
for case in batched([json.loads(line) for path in sys.argv[1:] for line in Path(path).read_text().splitlines()]):
    try:
        check(case)
    except Exception as error:
        failures.append(f"{case['name']}: {error!r:.600}")
print("\n".join(failures) or "ok")
