"""A table's changes through the gateway. A dict is the source table, and its events go through `lakegate ingest`."""

import collections
import datetime as dt
import json
import subprocess

import pytest

import lakegate
from servers import Gateway, eventually, required, unique


class Books:
    """A lake of its own, and a gateway that knows it."""

    def __init__(self, stack, folder):
        self.silver, self._folder = unique("silver"), folder
        config = {
            "catalogs": {"lake": stack.description["lake_catalog"]},
            "namespaces": {"bronze": unique("bronze"), "silver": self.silver},
            "retention": {"snapshots": 2},
        }
        self.gateway = Gateway(stack.url, folder, config=config)
        self.conn = self.gateway.connect()
        self.source = collections.defaultdict(dict)

    def run(self, *arguments, text=""):
        flags = ["--config", self._folder / "lakegate.yaml", "--data-dir", self._folder]
        subprocess.run([required("LAKEGATE_BIN"), *arguments, *flags], input=text, text=True, check=True)

    def post(self, table, rows):
        """Set each id to its row, or delete it for None."""
        events = []
        for key, row in rows.items():
            before, after = self.source[table].pop(key, None), row and {"id": key, **row}
            if after:
                self.source[table][key] = after
            events.append({"op": "d" if after is None else "u" if before else "c", "before": before, "after": after})
        self.run("ingest", "-", "--table", table, "--key", "id", text="".join(json.dumps(e) + "\n" for e in events))


@pytest.fixture(scope="module")
def books(stack, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in stack.description["env"].items():
            patch.setenv(name, value)
        made = Books(stack, tmp_path_factory.mktemp("books"))
        yield made
        made.gateway.kill()


def apply(copy, changes):
    """Bring a copy up to date. A change that comes twice fails, as does one that follows a missed one."""
    for row in sorted(changes, key=lambda row: row["_change_type"] in ("insert", "update_postimage")):
        values = {name: value for name, value in row.items() if value is not None and not name.startswith("_")}
        if row["_change_type"] in ("delete", "update_preimage"):
            assert copy.pop(row["id"]) == values
        else:
            assert copy.setdefault(row["id"], values) is values


def kinds(rows):
    return sorted((row["id"], row["_change_type"]) for row in rows)


def sql_of(changes):
    return changes._run._submission.body["sql"]


def test_a_job_gets_each_change_once(books):
    conn, copy = books.conn, {}

    def job(since):
        changes = conn.changes("ledger", since)
        rows = changes.to_arrow().to_pylist()
        apply(copy, rows)
        assert copy == books.source["ledger"]
        return changes, rows

    books.post("ledger", {n: {"amount": n + 0.5} for n in range(200)})
    first, rows = job(None)
    assert list(rows[0])[-3:] == ["_change_type", "_commit_version", "_commit_timestamp"]
    assert first.expires > dt.datetime.now(dt.timezone.utc) + dt.timedelta(days=7)

    # The first snapshot would now expire. One row comes and goes, and one is set to what it was.
    books.post("ledger", {1: {"amount": -1.5}, 2: None, 300: {"amount": 0.5}, 301: {"amount": 0.5}})
    books.post("ledger", {301: None, 3: {"amount": 3.5}, 1: {"amount": -2.5}})
    lost = conn.changes("ledger", first.position)  # by a run that dies before it has stored anything
    books.gateway.kill()
    books.gateway.start()
    second, rows = job(first.position)
    assert kinds(rows) == [(1, "update_postimage"), (1, "update_preimage"), (2, "delete"), (300, "insert")]
    assert lost.position != second.position
    assert "JOIN moved" in sql_of(second), "the rows were found by their __seq"

    books.run("reset", "ledger")
    books.run("trim", "ledger", "--keep", "0s")
    books.post("ledger", {4: {"amount": 4.5, "note": "a new column"}, 302: {"amount": 0.5}})
    third, rows = job(second.position)
    assert kinds(rows) == [(4, "update_postimage"), (4, "update_preimage"), (302, "insert")]

    # Trino leaves out the large file, and then every file.
    books.post("ledger", {302: {"amount": 7.5}})
    fourth, rows = job(third.position)
    assert kinds(rows) == [(302, "update_postimage"), (302, "update_preimage")]
    assert sql_of(fourth).count('WHERE "$path" IN') == 2
    idle, rows = job(fourth.position)
    assert (rows, sql_of(idle).count("WHERE false")) == ([], 2)

    assert conn.table("LEDGER", ["id"]).wait() == len(copy)
    assert conn.columns(f"{books.silver}.ledger_dedup")[0].name == "id"
    with pytest.raises(lakegate.GatewayError, match="start again without since") as refusal:
        conn.changes("ledger", since="pin_changes_of_last_year")
    assert refusal.value.code == "gone"
    with pytest.raises(lakegate.GatewayError, match="only the bridge's silver and history"):
        conn.changes("tpch.tiny.region")


def test_a_stream_gets_each_change_once_through_a_kill(books, classic, tmp_path):
    from pyspark.errors import StreamingQueryException

    books.conn.register_spark(classic, "books")
    batches, copy = collections.defaultdict(list), {}

    def start(sink):
        stream = classic.readStream.format("books").options(table="stock", readChangeFeed=True).load()
        return stream.writeStream.foreachBatch(sink).option("checkpointLocation", str(tmp_path)).start()

    def note(frame, number):
        batches[number].append(sorted((row.asDict() for row in frame.collect()), key=repr))

    def die_in_the_second_batch(frame, number):
        note(frame, number)
        if number == 0:
            books.post("stock", {1: {"qty": 10}, 2: None})
        else:
            books.gateway.kill()
            raise RuntimeError("killed")

    books.post("stock", {n: {"qty": n} for n in range(1, 5)})
    with pytest.raises(StreamingQueryException, match="killed"):
        start(die_in_the_second_batch).awaitTermination(120)
    books.gateway.start()
    books.post("stock", {1: {"qty": 11}, 5: {"qty": 5}})
    query = start(note)
    try:
        eventually(lambda: batches.get(2) or not query.isActive)
        assert query.exception() is None
    finally:
        query.stop()

    assert batches[1][0] == batches[1][1], "a batch that runs again has the same rows"
    for number in sorted(batches):
        apply(copy, batches[number][-1])
    assert copy == books.source["stock"]
