"""One driver for two servers: real Nomad as the reference, and Placewise.

Both are driven through Nomad's HTTP API. They differ only in how nodes appear and how
allocations report: Nomad takes those over its RPC port, Placewise over HTTP.
Everything listens on loopback, and no task is ever executed.
"""

from __future__ import annotations

import contextlib
import http.client
import itertools
import json
import os
import random
import shlex
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import msgpack

from tests.support.builders import SECOND, Json, node_id
from tests.support.programs import require

MANAGE = Path(__file__).resolve().parents[2] / "manage.py"
ENDED = {"complete", "failed", "lost"}

# Server only, so no cloud fingerprinting; no update check and no Consul, so no outside traffic.
# The long grace keeps synthetic nodes ready without heartbeats.
NOMAD_CONFIG = """
data_dir             = "{data}/state"
bind_addr            = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
advertise {{
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}}
ports {{
  http = {http}
  rpc  = {rpc}
  serf = {serf}
}}
limits {{
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 0
}}
consul {{
  address          = "unix://{data}/absent.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
server {{
  enabled          = true
  bootstrap_expect = 1
  heartbeat_grace  = "24h"
}}
"""
ACL_CONFIG = """
acl {
  enabled = true
}
"""
# For HTTP alone, so that synthetic nodes still register over plain RPC.
TLS_CONFIG = """
tls {{
  http                = true
  verify_https_client = true
  ca_file             = "{ca}"
  cert_file           = "{server_cert}"
  key_file            = "{server_key}"
}}
"""


class ApiError(Exception):
    def __init__(self, method: str, path: str, status: int, text: str) -> None:
        super().__init__(f"{method} {path}: {status} {text[:300]}")
        self.status, self.text = status, text


def _own_ports() -> Iterator[int]:
    """Below the kernel's ephemeral range, and shared with no parallel test, so none is taken before a server binds."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "0").removeprefix("gw"))
    ports = range(10_000 + worker, 30_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    return itertools.cycle(random.SystemRandom().sample(ports, len(ports)))


_PORTS = _own_ports()


def free_port() -> int:
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def eventually(check: Callable[[], Any], what: str, seconds: float = 10, every: float = 0.03) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {seconds} s: {what}")
        time.sleep(every)
    return result


class Certificates(NamedTuple):
    ca: str
    server_cert: str
    server_key: str
    client_cert: str
    client_key: str


def make_certificates(folder: Path) -> Certificates:
    """As Nomad's own `tls` command makes them. The server's names are server.global.nomad, localhost and 127.0.0.1."""
    for arguments in (["ca", "create"], ["cert", "create", "-server"], ["cert", "create", "-cli"]):
        subprocess.run([require("nomad"), "tls", *arguments], cwd=folder, check=True, capture_output=True)
    pairs = (f"global-{role}-nomad{part}" for role in ("server", "cli") for part in ("", "-key"))
    return Certificates(*(str(folder / f"{name}.pem") for name in ("nomad-agent-ca", *pairs)))


class Cluster:
    """What both servers share: Nomad's HTTP API."""

    name: str

    def __init__(self, port: int, process: subprocess.Popen[bytes]) -> None:
        self.port, self.process = port, process
        self.url = f"http://127.0.0.1:{port}"
        self.headers: dict[str, str] = {}
        self._connect = partial(http.client.HTTPConnection, "127.0.0.1", port, timeout=300)
        self._local = threading.local()
        self._connections: list[http.client.HTTPConnection] = []

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def raw(self, method: str, path: str, body: Any = None) -> bytes:
        local = self._local
        if not hasattr(local, "connection"):
            local.connection = self._connect()
            self._connections.append(local.connection)
        if time.monotonic() - getattr(local, "used", -1e9) > 1:  # servers close idle connections
            local.connection.close()
        local.used = -1e9
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        local.connection.request(method, path, payload, self.headers)  # no Content-Type, like Nomad's own CLI
        response = local.connection.getresponse()
        data = response.read()
        local.used = time.monotonic()
        if response.status != 200:
            raise ApiError(method, path, response.status, data.decode(errors="replace"))
        return data

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(self.raw(method, path, body).strip() or "null")

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def put(self, path: str, body: Any = None) -> Any:
        return self.call("PUT", path, body)

    def submit(self, job: Json) -> str:
        return self.put("/v1/jobs", {"Job": job})["EvalID"]

    def run(self, job: Json) -> Json:
        """Register a job and return its evaluation once the scheduler is idle."""
        evaluation = self.submit(job)
        self.settle()
        return self.get(f"/v1/evaluation/{evaluation}")

    def plan(self, job: Json) -> Json:
        return self.put(f"/v1/job/{quote(job['ID'])}/plan", {"Job": job, "Diff": False})

    def stop(self, job: str, *, purge: bool = False) -> None:
        self.call("DELETE", f"/v1/job/{quote(job)}?purge={str(purge).lower()}")
        self.settle()

    def evals(self, job: str, status: str | None = None) -> list[Json]:
        found = self.get(f"/v1/job/{quote(job)}/evaluations")
        return sorted((e for e in found if status in (None, e["Status"])), key=lambda e: e["CreateIndex"])

    def allocs(self, job: str) -> list[Json]:
        return self.get(f"/v1/job/{quote(job)}/allocations")

    def live(self, job: str) -> list[Json]:
        return [a for a in self.allocs(job) if a["DesiredStatus"] == "run" and a["ClientStatus"] not in ENDED]

    def where(self, job: str) -> list[str]:
        return sorted(a["NodeName"] for a in self.live(job))

    def idle(self) -> bool:
        """No evaluation waits for a worker. Delayed ones, which carry WaitUntil, don't count."""
        page = self.get("/v1/evaluations?namespace=*&status=pending&per_page=50")
        return all(not (e.get("WaitUntil") or "0001").startswith("0001") for e in page)

    def settle(self, seconds: float = 30) -> None:
        def calm() -> bool:
            return self.idle() and (time.sleep(0.06) or self.idle())

        eventually(calm, "the scheduler going idle", seconds)

    def add_nodes(self, nodes: list[Json]) -> None:
        raise NotImplementedError

    def set_node_status(self, name: str, status: str) -> None:
        raise NotImplementedError

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        """Say, as a node would, that allocations are running, complete or failed."""
        raise NotImplementedError


def _go_time(unix_ns: int) -> bytes:
    """Go's binary form of a UTC time, which counts seconds from the year 1."""
    seconds, nanoseconds = divmod(unix_ns, SECOND)
    return struct.pack(">Bqih", 1, seconds + 62_135_596_800, nanoseconds, -1)


class Nomad(Cluster):
    name = "nomad"

    def __init__(self, port: int, rpc_port: int, process: subprocess.Popen[bytes]) -> None:
        super().__init__(port, process)
        self.rpc_port = rpc_port

    def use_tls(self, files: Certificates) -> None:
        context = ssl.create_default_context(cafile=files.ca)
        context.load_cert_chain(files.client_cert, files.client_key)
        self.url = f"https://127.0.0.1:{self.port}"
        self._connect = partial(http.client.HTTPSConnection, "127.0.0.1", self.port, timeout=300, context=context)

    def token_for(self, rules: str) -> str:
        """The secret of a new token that has this one policy."""
        name = str(uuid.uuid4())
        self.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
        return self.put("/v1/acl/token", {"Type": "client", "Policies": [name]})["SecretID"]

    def _rpc(self, method: str, node: str, body: Json) -> Json:
        request = {"Region": "global", "AuthToken": node_id(node), **body}
        with socket.create_connection(("127.0.0.1", self.rpc_port)) as link, link.makefile("rb", buffering=0) as stream:
            link.sendall(b"\x01" + msgpack.packb({"ServiceMethod": method, "Seq": 1}) + msgpack.packb(request))
            replies = msgpack.Unpacker(stream, unicode_errors="replace")
            header, reply = next(replies), next(replies)
        if header.get("Error"):
            raise RuntimeError(f"{method}: {header['Error']}")
        return reply

    def add_nodes(self, nodes: list[Json]) -> None:
        def register(node: Json) -> None:
            self._rpc("Node.Register", node["ID"], {"Node": {**node, "SecretID": node_id(node["ID"])}, "AuthToken": ""})

        with ThreadPoolExecutor(min(16, len(nodes))) as pool:
            list(pool.map(register, nodes))

    def set_node_status(self, name: str, status: str) -> None:
        self._rpc("Node.UpdateStatus", node_id(name), {"NodeID": node_id(name), "Status": status})

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        now = _go_time(time.time_ns())
        task = {"State": "running", "StartedAt": now}
        if status in ENDED:
            task = {**task, "State": "dead", "Failed": status == "failed", "FinishedAt": now}
        health = {} if healthy is None else {"DeploymentStatus": {"Healthy": healthy, "Timestamp": now}}
        by_node: dict[str, list[Json]] = {}
        for alloc in allocs:
            update = {"ID": alloc["ID"], "NodeID": alloc["NodeID"], "ClientStatus": status}
            by_node.setdefault(alloc["NodeID"], []).append({**update, "TaskStates": {"main": task}, **health})
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda node: self._rpc("Node.UpdateAlloc", node, {"Alloc": by_node[node]}), by_node))


class Placewise(Cluster):
    name = "placewise"
    log: Path  # all that the server printed

    def add_nodes(self, nodes: list[Json]) -> None:
        for start in range(0, len(nodes), 500):
            self.put("/v1/nodes", {"Nodes": nodes[start : start + 500]})

    def set_node_status(self, name: str, status: str) -> None:
        self.put(f"/v1/node/{node_id(name)}/status", {"Status": status})

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        updates = [{"ID": a["ID"], "ClientStatus": status, "Healthy": healthy} for a in allocs]
        self.put("/v1/allocations/status", {"Allocs": updates})


@contextlib.contextmanager
def _supervised(command: list[str], log: Path, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """The settings for the developer's own Nomad are not handed on."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("NOMAD_")} | (env or {})
    with log.open("ab") as out:
        process = subprocess.Popen(
            command, env=env, stdout=out, stderr=out, stdin=subprocess.DEVNULL, start_new_session=True
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_until_up(cluster: Cluster, path: str, log: Path) -> None:
    def up() -> bool:
        if cluster.process.poll() is not None:
            raise RuntimeError(f"{cluster.name} exited: {log.read_text()[-600:].strip()}")
        try:
            return bool(cluster.get(path))
        except (OSError, ApiError):
            return False

    eventually(up, f"{cluster.name} starting", 60, 0.05)


@contextlib.contextmanager
def nomad(*, acl: bool = False, tls: Certificates | None = None) -> Iterator[Nomad]:
    """A new, empty Nomad server that writes its log to disk, as in production."""
    with tempfile.TemporaryDirectory() as data:
        ports = {"http": free_port(), "rpc": free_port(), "serf": free_port()}
        config, log = Path(data, "server.hcl"), Path(data, "log")
        security = (ACL_CONFIG if acl else "") + (TLS_CONFIG.format(**tls._asdict()) if tls else "")
        config.write_text(NOMAD_CONFIG.format(data=data, **ports) + security)
        with (
            _supervised([require("nomad"), "agent", f"-config={config}"], log) as process,
            contextlib.closing(Nomad(ports["http"], ports["rpc"], process)) as cluster,
        ):
            if tls:
                cluster.use_tls(tls)
            if acl:
                _wait_until_up(cluster, "/v1/status/leader", log)
                cluster.headers["X-Nomad-Token"] = cluster.put("/v1/acl/bootstrap")["SecretID"]
            _wait_until_up(cluster, "/v1/operator/keyring/keys", log)  # nodes can't register before the keyring
            yield cluster


def placewise_command() -> list[str]:
    """How to call the product: $PLACEWISE, else this checkout's manage.py."""
    return shlex.split(os.environ.get("PLACEWISE", "")) or [sys.executable, str(MANAGE)]


@contextlib.contextmanager
def placewise(*flags: str, data_dir: str | None = None, env: dict[str, str] | None = None) -> Iterator[Placewise]:
    """A Placewise server, new and empty unless `data_dir` holds an earlier one's state."""
    with tempfile.TemporaryDirectory() as scratch:
        port, log = free_port(), Path(scratch, "log")
        serve = ["serve", "--port", str(port), "--data-dir", data_dir or f"{scratch}/state", "--wait-for-reports"]
        with (
            _supervised([*placewise_command(), *serve, *flags], log, env) as process,
            contextlib.closing(Placewise(port, process)) as cluster,
        ):
            cluster.log = log
            _wait_until_up(cluster, "/v1/status/leader", log)
            try:
                yield cluster
            finally:
                sys.stderr.write(log.read_text(errors="replace")[-5000:])  # pytest shows it if the test failed


SERVERS = {"nomad": nomad, "placewise": placewise}
AGAINST = os.environ.get("AGAINST", "placewise")
