"""What the export tests share: a lake of their own, Azurite behind a link that fails on cue, and rows in one form."""

import contextlib
import datetime as dt
import json
import os
import re
import select
import socket
import subprocess
import threading
from urllib.parse import urlsplit
from uuid import UUID

import pyarrow as pa
import pyarrow.fs
from deltalake import DeltaTable, QueryBuilder

from servers import required, unique

REQUEST = re.compile(rb"(GET|PUT|DELETE) /")


class Trap:
    """A relay that springs once, when the nth request from now has reached Azurite and before its reply is back."""

    def __init__(self, port):
        self._port, self._requests, self._trap, self._peers = port, 0, None, []
        self._counting = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def set(self, requests, action):
        self._trap = action and (self._requests + requests, action)

    def cut(self):
        while self._peers:
            with contextlib.suppress(OSError, IndexError):
                self._peers.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self._peers.append(self._listener)
        self.cut()
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self._port)) as server, contextlib.suppress(OSError):
            self._peers += [client, server]
            action, sent = None, 0
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (chunk := source.recv(1 << 16)):
                    return
                if source is client and REQUEST.match(chunk):
                    action, sent = self._due(), 0
                sent += len(chunk)
                # A large request is broken off in the middle. A small one takes effect, and its reply is lost.
                if action and (source is server or sent > 1 << 20):
                    action()
                    return
                (server if source is client else client).sendall(chunk)

    def _due(self):
        with self._counting:
            self._requests += 1
            if not self._trap or self._requests < self._trap[0]:
                return None
            (_, action), self._trap = self._trap, None
            return action


class Site:
    """A lakegate.yaml on the stack's lake, and a container in its Azurite."""

    def __init__(self, stack, folder):
        self.stack, self.folder, self.azure = stack, folder, stack.description["azure"]
        self.bronze, self.silver, self.container = unique("bronze"), unique("silver"), unique("copy").replace("_", "-")
        config = {
            "catalogs": {"lake": stack.description["lake_catalog"]},
            "namespaces": {"bronze": self.bronze, "silver": self.silver},
        }
        (folder / "lakegate.yaml").write_text(json.dumps(config))
        endpoint = urlsplit(self.azure["endpoint"])
        self.link = Trap(endpoint.port)
        self.to = f"{self.link.url}{endpoint.path}/{self.container}"
        self.blobs = pyarrow.fs.AzureFileSystem(
            self.azure["account"],
            account_key=self.azure["key"],
            blob_storage_authority=endpoint.netloc,
            dfs_storage_authority=endpoint.netloc,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        self.blobs.create_dir(self.container)

    def close(self):
        self.link.close()
        self.blobs.delete_dir(self.container)

    def start(self, *arguments):
        environment = {**os.environ, **self.stack.description["env"], "AZURE_STORAGE_KEY": self.azure["key"]}
        command = [required("LAKEGATE_BIN"), *map(str, arguments)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, stdout=pipe, stderr=pipe)

    def run(self, *arguments):
        process = self.start(*arguments)
        out, log = process.communicate()
        assert process.returncode == 0, out + log
        return out

    def ingest(self, table, events):
        path = self.folder / f"{unique('events')}.jsonl"
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        self.run("ingest", path, "--table", table, "--key", "id")

    def export(self, table, *flags):
        (report,) = json.loads(self.run(*self._export(table, *flags)))["tables"]
        return report

    def export_until(self, requests, kill, table, *flags):
        """Export, with kill -9 or a cut link at the given request. Returns whether it came to that."""
        sprung, started = [], threading.Event()

        def spring():
            sprung.append(True)
            started.wait()
            process.kill() if kill else self.link.cut()

        self.link.set(requests, spring)
        process = self.start(*self._export(table, *flags))
        started.set()
        process.communicate()
        self.link.set(0, None)
        return bool(sprung)

    def _export(self, table, *flags):
        return "export", table, "--to", self.to, "--auth", "key", "--json", *flags

    def delta_rs(self, table, sql):
        options = {"account_name": self.azure["account"], "account_key": self.azure["key"], "allow_http": "true"}
        options["endpoint"] = self.azure["endpoint"]
        copy = DeltaTable(f"az://{self.container}/{table}", storage_options=options)
        return pa.table(QueryBuilder().register("t", copy).execute(sql).read_all())

    def download(self, table):
        """Spark reads the blobs from disk: its abfss driver needs the Data Lake API, which Azurite lacks."""
        target = self.folder / "downloaded" / table
        for blob in self.blobs.get_file_info(pyarrow.fs.FileSelector(f"{self.container}/{table}", recursive=True)):
            path = self.folder / "downloaded" / blob.path.removeprefix(f"{self.container}/")
            if blob.is_file and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with self.blobs.open_input_stream(blob.path) as source:
                    path.write_bytes(source.read())
        return str(target)


def spell(value):
    """Give a value one exact spelling, whichever engine read it."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [spell(item) for item in value]
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.timezone.utc)
    if isinstance(value, dt.time):
        value = value.isoformat("microseconds")
    return repr(str(value) if isinstance(value, UUID) else value)


def spelled(rows):
    return sorted(json.dumps(spell(row)) for row in (rows.to_pylist() if isinstance(rows, pa.Table) else rows))
