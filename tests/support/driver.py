"""One driver for two servers: real Nomad as the reference, and Placewise.

Both are driven through Nomad's HTTP API. They differ only in how nodes appear and how
allocations report: Nomad takes those over its RPC port, Placewise over HTTP.
"""

import http.client
import json
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from tests.support.builders import Json, node_id

ENDED = {"complete", "failed", "lost"}


class Reply(NamedTuple):
    status: int
    headers: Any
    body: bytes


class _BadStatus(Exception):
    def __init__(self, method: str, path: str, status: int, text: str) -> None:
        super().__init__(f"{method} {path}: {status} {text[:300]}")
        self.status, self.text = status, text


class ApiError(_BadStatus):
    """A refusal. Nomad answers 500 to most requests that break a rule, so from Nomad that is a refusal too."""


class ServerError(_BadStatus):
    """A 5xx from Placewise. It is no ApiError, so that a test which allows a refusal can't let it pass."""


class Unavailable(ServerError):
    """A 503 from Placewise, for the tests that take its database or its workers away."""


def eventually(check: Callable[[], Any], what: str, seconds: float = 10, every: float = 0.03) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {seconds} s: {what}")
        time.sleep(every)
    return result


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

    def _send(self, method: str, path: str, payload: bytes | None) -> Reply:
        local = self._local
        if not hasattr(local, "connection"):
            local.connection = self._connect()
            self._connections.append(local.connection)
        if time.monotonic() - getattr(local, "used", -1e9) > 1:  # servers close idle connections
            local.connection.close()
        local.used = -1e9
        local.connection.request(method, path, payload, self.headers)  # no Content-Type, like Nomad's own CLI
        response = local.connection.getresponse()
        data = response.read()
        local.used = time.monotonic()
        return Reply(response.status, response.headers, data)

    def _error_for(self, status: int) -> type[_BadStatus]:
        return ApiError

    def request(self, method: str, path: str, body: Any = None) -> Reply:
        """Raises unless the status is 200."""
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        reply = self._send(method, path, payload)
        if reply.status != 200:
            raise self._error_for(reply.status)(method, path, reply.status, reply.body.decode(errors="replace"))
        return reply

    def raw(self, method: str, path: str, body: Any = None) -> bytes:
        return self.request(method, path, body).body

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

    def eventually(self, check: Callable[[], Any], what: str, seconds: float = 10) -> Any:
        """What `check` gives once it is true, which must be within so many seconds on this cluster's clock."""
        return eventually(check, what, seconds)

    def add_nodes(self, nodes: list[Json]) -> None:
        raise NotImplementedError

    def set_node_status(self, name: str, status: str) -> None:
        raise NotImplementedError

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        """Say, as a node would, that allocations are running, complete or failed."""
        raise NotImplementedError


class Placewise(Cluster):
    name = "placewise"
    log: Path  # all that the server printed

    def _error_for(self, status: int) -> type[_BadStatus]:
        return ApiError if status < 500 else Unavailable if status == 503 else ServerError

    def add_nodes(self, nodes: list[Json]) -> None:
        for start in range(0, len(nodes), 500):
            self.put("/v1/nodes", {"Nodes": nodes[start : start + 500]})

    def set_node_status(self, name: str, status: str) -> None:
        self.put(f"/v1/node/{node_id(name)}/status", {"Status": status})

    def report(self, allocs: list[Json], status: str, healthy: bool | None = None) -> None:
        updates = [{"ID": a["ID"], "ClientStatus": status, "Healthy": healthy} for a in allocs]
        self.put("/v1/allocations/status", {"Allocs": updates})
