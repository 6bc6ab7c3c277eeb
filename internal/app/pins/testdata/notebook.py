"""Reads a group whose latest cut has two postings and whose named cut has one. Half of a third has been committed."""

import datetime as dt
import json
import sys
from pathlib import Path

import delta_sharing
import pytest

import lakegate

url, token, schema, folder = sys.argv[1:]
COUNTS = f"SELECT (SELECT count(*) FROM head_dedup), count(*) FROM lake.{schema}.line_dedup l WHERE l.id >= ?"


def counts(through):
    return through.sql(COUNTS, [0]).to_pandas().iloc[0].tolist()


conn = lakegate.connect(url, token, catalog="lake", schema=schema)
latest = conn.cut("orders", keep=dt.timedelta(hours=2))
assert counts(conn) == [3, 2]
assert counts(latest) == [2, 2]
assert counts(conn.cut("orders", "close")) == [1, 1]
assert len(latest.table("head_dedup").to_pandas()) == 2
assert latest.sql("SELECT count(*) FROM head_dedup FOR VERSION AS OF 'close'").to_pandas().iloc[0, 0] == 1
assert latest.sql("SELECT count(*) FROM tpch.tiny.region, head_dedup").to_pandas().iloc[0, 0] == 10

now = dt.datetime.now(dt.timezone.utc)
assert latest.source_time < now < latest.expires - dt.timedelta(hours=1)
assert latest.members == [f"lake.{schema}.head_dedup", f"lake.{schema}.line_dedup"]
assert f"{latest.name} of orders, complete, source time {latest.source_time:%Y-%m-%d}" in repr(latest)

for statement, refusal in {
    f"SELECT * FROM head_dedup, memory.{schema}.heads": "heads reads a table of group orders as it is now",
    f"TABLE memory.{schema}.lines": "lines reads a table of group orders",  # on Track A
    "EXECUTE IMMEDIATE 'SELECT * FROM head_dedup'": "only a query",
    "DELETE FROM head_dedup": "only a query",
}.items():
    with pytest.raises(lakegate.GatewayError, match=refusal):
        latest.sql(statement)
with pytest.raises(lakegate.GatewayError, match="has expired or been deleted"):
    conn.cut("orders", "pin_of_yesterday")

profile = Path(folder, "erp.share")
profile.write_text(json.dumps({"shareCredentialsVersion": 1, "endpoint": f"{url}/delta-sharing", "bearerToken": token}))
head, line = (f"{profile}#erp.{schema}.{table}" for table in ("head", "line"))
version = delta_sharing.get_table_version(head)
for options in ({}, {"version": version}, {"version": version, "use_delta_format": True}):
    assert [len(delta_sharing.load_as_pandas(table, **options)) for table in (head, line)] == [2, 2]
