"""Repeated queries through a real gateway. A relay counts what crosses the link."""

import contextlib
import json
import logging
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import lakegate
from faults import Relay
from lakegate import dbapi
from lakegate._cache import base, difference, repeat
from servers import CHECKOUT, Gateway
from statements import SMALL, WIDE, WIDE_ROWS

# Each run changes half a percent of the rows, so two runs differ in one percent.
DRIFTING = f"SELECT n, IF(random() < 0.005, CAST(uuid() AS varchar), digest) AS digest FROM ({WIDE})"
SHUFFLED = re.sub(r"sequence\(0, \d+\)", r"shuffle(\g<0>)", WIDE)
SHORTER = WIDE.replace("(0, 59)", "(0, 29)")
REFUSED = {"tstz_dst_overlap", "tstz_dst_overlap_berlin", "tstz_year1", "map_key_array", "map_key_row"}


@pytest.fixture
def read(gateway, relay):
    """Return a statement's rows and the share of their bytes that crossed the link. Each call is a job of its own."""

    def run(sql, conn=None, take=lakegate.Result.to_arrow, **settings):
        before = relay.carried
        with (conn or gateway.connect(url=relay.url, **settings)).sql(sql) as result:
            rows = take(result)
            share = (relay.carried - before) / result._run.query.status["bytes"]
            whole = gateway.connect(token=settings.get("token", gateway.token)).attach(result.id).to_arrow()
        assert rows.schema == whole.schema
        assert all(map(same, rows.columns, whole.columns))
        return rows, share

    return run


def same(found, expected):
    """Arrow takes NaN for unequal to itself, and -0 for equal to 0."""
    if "double" in str(found.type) or "float" in str(found.type):
        return repr(found.to_pylist()) == repr(expected.to_pylist())
    return found.equals(expected)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_repeat_is_small_unasked_and_in_any_order(gateway, relay, read, wide):
    conn = gateway.connect(url=relay.url)
    first, share = read(SHUFFLED, conn)
    assert share > 1
    assert first["n"] != wide[1]["n"]
    rows, share = read(SHUFFLED, conn)
    assert share < 0.01
    assert rows.sort_by("n").equals(wide[1].sort_by("n"))


def test_closing_a_connection_drops_what_it_holds(gateway, relay, read):
    with gateway.connect(url=relay.url) as conn:
        read(SMALL, conn)
    assert read(SMALL, conn)[1] > 1


def test_jobs_follow_a_changing_result_and_keep_two_copies(read, tmp_path):
    shares = [read(DRIFTING, cache=tmp_path / "new" / "cache")[1] for _ in range(3)]
    assert shares[0] > 1
    assert max(shares[1:]) < 0.05
    assert [path.name for path in files(tmp_path)].count("manifest") == 2
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").rglob("*")}
    assert modes == {0o600, 0o700}


def test_duplicates_order_emptiness_and_new_columns_equal_the_source(gateway, relay, read, stack, lake):
    conn, table = gateway.connect(url=relay.url), f"{lake}.repeated"
    sql = f"SELECT * FROM {table} ORDER BY n DESC"

    def after(change):
        stack.rows(change)
        rows, share = read(sql, conn)
        assert [tuple(row.values()) for row in rows.to_pylist()] == stack.rows(sql)
        return share

    after(f"CREATE TABLE {table} AS {SMALL}")
    assert after(f"INSERT INTO {table} SELECT * FROM {table} WHERE n % 100 = 7") < 0.1
    assert after(f"ALTER TABLE {table} RENAME COLUMN digest TO renamed") > 1
    after(f"DELETE FROM {table}")
    after(f"INSERT INTO {table} VALUES (1, 'a'), (1, 'a')")


def test_every_type_is_built_from_the_cache(gateway, relay, read, caplog):
    caplog.set_level(logging.INFO, "lakegate")
    cases = map(json.loads, (CHECKOUT / "gateway/testdata/trino-values.jsonl").read_text().splitlines())
    cases = [case for case in cases if case["name"] not in REFUSED]
    values = []
    for case in cases:
        names = [f"c{n}" for n in range(len(case["types"]))]
        if " from " in case["sql"].lower() or "digest" in case["name"] or "hll" in case["name"]:
            values.append(f"(SELECT ROW({', '.join(names)}) FROM ({case['sql']} LIMIT 1) AS t ({', '.join(names)}))")
        elif case["name"] not in ("dup_names", "space_name"):
            values.append(f"ROW({case['sql'].removeprefix('SELECT ')})")
    columns = ", ".join(f"IF(n % 3 > 0, {value})" for value in values)
    sql = f"SELECT n, {columns} FROM UNNEST(sequence(1, 40)) AS t (n) WHERE random() < 0.8 ORDER BY random()"
    conn = gateway.connect(url=relay.url)

    def from_differences(result):
        rows = result.to_arrow()
        assert all(page.difference for page in result._run.query.pages)
        return rows

    read(sql, conn)
    read(sql, conn, from_differences)
    read(sql, conn, from_differences)
    assert "whole" not in caplog.text


def flip(paths):
    for path in paths:
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)


def swap(paths):
    first, second = (path.read_bytes() for path in paths[:2])
    paths[0].write_bytes(second)
    paths[1].write_bytes(first)


@pytest.mark.parametrize("damage", [flip, swap, lambda paths: flip(paths[:-1])])
def test_a_damaged_cache_costs_a_full_read_and_heals(read, tmp_path, damage):
    rows, _ = read(SMALL, cache=tmp_path)
    damage(files(tmp_path))
    again, share = read(SMALL, cache=tmp_path)
    assert again.equals(rows)
    assert 0.5 < share < 1.1
    assert read(SMALL, cache=tmp_path)[1] < 0.1


def test_rows_that_fail_the_checksum_are_never_shown(read, tmp_path, monkeypatch):
    read(SMALL, cache=tmp_path)
    monkeypatch.setattr(repeat, "assemble", lambda *args: difference.assemble(*args).sort_by([("n", "descending")]))
    assert read(SMALL, cache=tmp_path)[1] > 1


def test_a_wrong_checksum_of_the_whole_is_an_error(gateway):
    conn = gateway.connect()
    conn.sql(SMALL).to_arrow()
    result = conn.sql(SMALL)
    result.to_arrow()
    assert result._run.query.status["checksum"] != "00000000"
    result._run.query.status["checksum"] = "00000000"
    with pytest.raises(lakegate.GatewayError, match="failed its checksum"):
        result.to_arrow()


def test_a_cache_that_goes_in_mid_stream_doubles_no_row(read, tmp_path):
    def stream(result):
        batches = result.batches()
        first = next(batches)
        (tmp_path / "cache").rename(tmp_path / "gone")
        return pa.Table.from_batches([first, *batches])

    read(WIDE, cache=tmp_path / "cache")
    rows, share = read(WIDE, take=stream, cache=tmp_path / "cache", parallel=1)
    assert len(rows) == WIDE_ROWS
    assert 0.2 < share < 1


def test_a_half_read_result_leaves_the_whole_one_in_use(gateway, relay, read, tmp_path):
    read(SHORTER, cache=tmp_path)
    with gateway.connect(url=relay.url, cache=tmp_path).sql(SHORTER) as half:
        half.wait()
        str(half)
    assert [path.name for path in files(tmp_path)].count("manifest") == 2
    assert read(SHORTER, cache=tmp_path)[1] < 0.05


def test_scattered_rows_of_too_large_a_result_are_read_in_full(read, tmp_path, monkeypatch):
    sql = f"{SHORTER} ORDER BY random()"
    read(sql, cache=tmp_path)
    assert read(sql, cache=tmp_path)[1] < 0.1
    monkeypatch.setattr(base, "_DECODED_BYTES", 1)
    monkeypatch.setattr(base, "_DECODES_PER_PAGE", 1)
    assert 0.5 < read(sql, cache=tmp_path)[1] < 1.1


def test_a_folder_that_cant_be_written_is_warned_of(read, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert read(SMALL, cache=tmp_path / "file")[1] > 1
    assert caplog.text.count("can't write to the cache") == 1


def test_users_share_a_folder_but_no_result(gateway, read, tmp_path, monkeypatch):
    other = gateway.new_token("other_reader")
    shares = [read(SMALL, cache=tmp_path, token=token)[1] for token in (gateway.token, other) * 2]
    assert min(shares[:2]) > 1
    assert max(shares[2:]) < 0.1
    monkeypatch.setattr("lakegate._client.holder", lambda _: gateway.token)
    assert read(SMALL, cache=tmp_path, token=other)[1] > 1


def test_jobs_share_a_folder_at_once(gateway, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        tables = list(pool.map(lambda _: gateway.connect(cache=tmp_path).sql(SMALL).to_arrow(), range(6)))
    assert all(table["n"].to_pylist() == list(range(3000)) and table.equals(tables[0]) for table in tables)


@pytest.mark.parametrize("in_folder", [False, True])
def test_the_oldest_result_makes_room(gateway, relay, read, tmp_path, in_folder):
    (tmp_path / "notes.txt").write_text("not the cache's")
    conn = gateway.connect(url=relay.url, cache=tmp_path if in_folder else None, cache_bytes=500_000)
    for n in range(3):
        read(f"{SMALL} -- {n}", conn)
    assert read(f"{SMALL} -- 2", conn)[1] < 0.1
    assert read(f"{SMALL} -- 0", conn)[1] > 1
    assert sum(path.stat().st_size for path in files(tmp_path)) < 500_000
    assert (tmp_path / "notes.txt").exists()


def test_a_restarted_gateway_goes_on_and_an_emptied_one_starts_again(stack, tmp_path):
    (tmp_path / "gateway").mkdir()
    own = Gateway(stack.url, tmp_path / "gateway")
    with contextlib.closing(Relay(own.port)) as link, contextlib.ExitStack() as cleanup:
        cleanup.callback(own.kill)

        def cost():
            before = link.carried
            rows = own.connect(url=link.url, cache=tmp_path / "cache").sql(SMALL).to_arrow()
            assert rows["n"].to_pylist() == list(range(3000))
            return link.carried - before

        full = cost()
        own.kill()
        own.start()
        assert cost() < full / 10
        own.kill()
        for folder in filter(Path.is_dir, list((tmp_path / "gateway").iterdir())):
            shutil.rmtree(folder)
        own.start()
        assert cost() > full / 2


def test_dbapi_repeats_and_no_cache_does_not(gateway, relay):
    for cache, small in ((None, True), (False, False)):
        with dbapi.connect(relay.url, gateway.token, cache=cache) as db:
            first = db.cursor().execute(SMALL).fetchall()
            before = relay.carried
            assert db.cursor().execute(SMALL).fetchall() == first
            assert (relay.carried - before < 20_000) == small


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"cache": "dbfs:/cache"}, "not a URL"), ({"cache": 5}, "folder's path"), ({"cache_bytes": "1GB"}, "of bytes")],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lakegate.connect("https://gateway.example.com", **settings)
