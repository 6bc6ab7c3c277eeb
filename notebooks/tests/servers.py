"""The real servers of the tests: the stack's Trino, and gateways started in front of it."""

import json
import os
import socket
import subprocess
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import trino

import lakegate

CHECKOUT = Path(__file__).resolve().parents[2]


def required(variable):
    if not os.environ.get(variable):
        raise RuntimeError(f"{variable} isn't set. Run `make test`, which builds lakegate and starts the stack.")
    return os.environ[variable]


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return outcome


class Stack:
    def __init__(self):
        self.description = json.loads(Path(required("LAKEGATE_STACK")).read_text())
        self.url = self.description["trino"]

    def rows(self, sql):
        """Ask Trino itself, with its own client."""
        address = urlsplit(self.url)
        with trino.dbapi.connect(address.hostname, address.port, user="reference", timezone="UTC") as conn:
            return [tuple(row) for row in conn.cursor().execute(sql).fetchall()]

    def runs(self, mark):
        """Return the state and text of each query that a gateway has sent Trino with `mark` in it."""
        return self.rows(
            f"SELECT state, query FROM system.runtime.queries WHERE strpos(query, '{mark}') > 0 "
            "AND \"user\" <> 'reference' ORDER BY created"
        )

    def jar(self, coordinate):
        command = ["go", "run", "./internal/dev/cmd/stack", "jar", coordinate]
        return subprocess.check_output(command, cwd=CHECKOUT, text=True).strip()


class Gateway:
    """A `lakegate gateway` process, with a token for the user `analyst`. Given an authority, it serves TLS."""

    def __init__(self, trino_url, folder, authority=None, config=None):
        self._folder = folder
        (folder / "lakegate.yaml").write_text(
            json.dumps({"gateway": {"spool": {"page_bytes": "1MiB"}}, **(config or {})})
        )
        self._flags = ["--trino", trino_url, "--data-dir", folder, "--config", folder / "lakegate.yaml"]
        self.port, self.ca = 0, None
        if authority is not None:
            self.ca, issued = str(folder / "ca.pem"), authority.issue_cert("127.0.0.1")
            authority.cert_pem.write_to_path(self.ca)
            issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
            issued.private_key_pem.write_to_path(folder / "key.pem")
            self._flags += ["--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]
        self.token = self.new_token("analyst")
        self.start()

    def new_token(self, user):
        command = [required("LAKEGATE_BIN"), "token", "create", user, "--write", "--data-dir", self._folder]
        return subprocess.check_output(command, text=True).strip()

    def start(self):
        log = self._folder / "gateway.log"
        command = [required("LAKEGATE_BIN"), "gateway", "--listen", f"127.0.0.1:{self.port}", *self._flags]
        with log.open("a") as sink:
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=sink, text=True)
        announced = self._process.stdout.readline()
        assert announced.startswith("listening on "), log.read_text()
        self.url = announced.split()[2]
        self.port = urlsplit(self.url).port

    @property
    def stopped(self):
        return self._process.returncode is not None

    def kill(self):
        self._process.kill()
        self._process.stdout.close()
        self._process.wait()

    def connect(self, **settings):
        return lakegate.connect(**{"url": self.url, "token": self.token, "ca": self.ca, **settings})
