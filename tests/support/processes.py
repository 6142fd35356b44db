"""Ports for the programs that tests start, and an end to each when its test is over."""

import contextlib
import itertools
import os
import random
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path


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


@contextlib.contextmanager
def supervised(command: list[str], log: Path, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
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


def children_of(process: subprocess.Popen[bytes]) -> list[int]:
    """Their process IDs, on Linux."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == process.pid:
                found.append(int(stat.parent.name))
    return found
