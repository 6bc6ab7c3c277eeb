"""Analysts' own tools: DuckDB and Polars by Arrow's stream, and pandas by SQLAlchemy."""

import datetime as dt
import uuid
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa

from servers import unique

pytestmark = pytest.mark.filterwarnings("error")

sa.dialects.registry.register("lakegate", "lakegate.sqlalchemy", "Dialect")
PART = uuid.UUID("12151fd2-7586-11e9-8f9e-2a86e4085a59")


def test_duckdb_and_polars_take_a_result_of_several_pages(wide):
    result, rows = wide
    assert duckdb.sql("SELECT * FROM result").to_arrow_table().to_pydict() == rows.to_pydict()
    assert pl.DataFrame(result).equals(pl.DataFrame(rows))
    assert len(duckdb.sql("SELECT * FROM result LIMIT 3").fetchall()) == 3


def test_an_empty_stream_has_its_columns(conn):
    assert pa.table(conn.sql("SELECT 1 AS n WHERE false")).schema == pa.schema({"n": pa.int32()})


def test_a_stream_fetches_nothing_until_it_is_read(conn, wide, monkeypatch):
    result = conn.attach(wide[0].id)
    schema = pa.RecordBatchReader.from_stream(result).schema
    monkeypatch.setattr(result._run, "pages", None)
    assert pa.RecordBatchReader.from_stream(result).schema == schema == wide[1].schema


def test_a_stream_that_breaks_raises_in_its_reader(conn, wide):
    result = conn.attach(wide[0].id)
    reader = pa.RecordBatchReader.from_stream(result)
    result._run._closed = True  # as close() does, which would take the shared result from the other tests
    with pytest.raises(Exception, match="closed or interrupted"):
        duckdb.from_arrow(reader).fetchall()


@pytest.fixture(scope="module")
def engine(stack, gateway):
    schema = unique("tools")
    stack.rows(f"CREATE SCHEMA memory.{schema}")
    stack.rows(f"""
        CREATE TABLE memory.{schema}."order" AS
        SELECT n AS id, 'it''s ' || CAST(n AS varchar) || '%?' AS "a ""b\"\"", CAST(n * 0.1 AS decimal(38,12)) AS cost,
            TIMESTAMP '2024-07-01 10:00:00.000001 UTC' AS at, DATE '2024-07-01' + n * INTERVAL '1' DAY AS day,
            ARRAY[n] AS tags, UUID '{PART}' AS part, X'00ff' AS raw
        FROM UNNEST(sequence(1, 3)) AS t (n)""")
    made = sa.create_engine(f"lakegate://:{gateway.token}@127.0.0.1:{gateway.port}/memory/{schema}?tls=false")
    assert gateway.token not in repr(made)
    yield made
    made.dispose()
    stack.rows(f"DROP SCHEMA memory.{schema} CASCADE")


def test_pandas_reads_a_statement_with_parameters(engine):
    by_position = pd.read_sql('SELECT id FROM "order" WHERE "a ""b""" = ?', engine, params=("it's 2%?",))
    named = sa.text('SELECT id FROM "order" WHERE day > :day ORDER BY id')
    chunks = pd.read_sql(named, engine, params={"day": dt.date(2024, 7, 2)}, chunksize=1)
    assert [list(frame["id"]) for frame in (by_position, *chunks)] == [[2], [2], [3]]


def test_pandas_reads_a_table(engine):
    assert pd.read_sql_table("order", engine).sort_values("id").iloc[0].to_dict() == {
        "id": 1,
        'a "b"': "it's 1%?",
        "cost": 0.1,
        "at": pd.Timestamp("2024-07-01 10:00:00.000001Z"),
        "day": pd.Timestamp("2024-07-02"),
        "tags": [1],
        "part": str(PART),
        "raw": b"\x00\xff",
    }
    assert len(pd.read_sql_table("region", engine, schema="tpch.tiny")) == 5


def test_a_reflected_table_builds_queries(engine):
    order = sa.Table("order", sa.MetaData(), autoload_with=engine)
    assert (order.c.cost.type.precision, order.c.cost.type.scale, order.c.at.type.timezone) == (38, 12, True)
    query = sa.select(order.c.cost, sa.cast(order.c.id, sa.Float).label("select"))
    query = query.where(order.c.id.in_([1, 2, 3]), order.c.id.not_in([]), order.c.part == str(PART))
    with engine.connect() as db:
        assert db.execute(query.order_by(order.c.id).offset(1).limit(1)).all() == [(Decimal("0.2"), 2.0)]
        quotients = sa.select(order.c.id / 2, order.c.id / Decimal("0.5"), order.c.cost / 2).where(order.c.id == 3)
        assert db.execute(quotients).all() == [(1.5, 6, Decimal("0.15"))]
    with pytest.raises(sa.exc.NoSuchTableError):
        sa.Table("missing", sa.MetaData(), autoload_with=engine)


def test_an_unknown_option_of_the_url_is_refused():
    with pytest.raises(ValueError, match="the URL takes tls=false"):
        sa.create_engine("lakegate://gateway?ssl=false")
