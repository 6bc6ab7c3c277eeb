"""A table of an embedded lake, for tests of exports and shares that need no server."""

import datetime as dt
import json
import subprocess

from servers import required

FIELDS = [
    {"field": "id", "type": "int64"},
    {"field": "qty", "type": "int32"},
    {"field": "due", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
]
SCHEMA = {"type": "struct", "fields": [{"field": s, "type": "struct", "fields": FIELDS} for s in ("before", "after")]}
DUE, DUE_MICROS = dt.datetime(2024, 2, 29, 12), 1709208000000000


class Stock:
    """The table `stock`, and its quantities by id as the source has them."""

    def __init__(self, folder):
        self.folder, self.rows = folder, {}

    def start(self, *arguments):
        command = [required("LAKEGATE_BIN"), *map(str, arguments), "--data-dir", "embedded"]
        return subprocess.Popen(command, cwd=self.folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def run(self, *arguments):
        process = self.start(*arguments)
        out, log = process.communicate()
        assert process.returncode == 0, out + log

    def change(self, rows):
        """Upsert quantities by id, where None deletes."""
        events = self.folder / "events.jsonl"
        with events.open("w") as out:
            for key, qty in rows.items():
                op, side = ("d", "before") if qty is None else ("u", "after")
                payload = {"op": op, side: {"id": key, "qty": qty, "due": DUE_MICROS}, "source": {}}
                print(json.dumps({"schema": SCHEMA, "payload": payload}), file=out)
        self.rows = {key: qty for key, qty in (self.rows | rows).items() if qty is not None}
        self.run("ingest", events, "--table", "stock", "--key", "id")
