"""Whether a node has enough free of what allocations use up. Reservations count, not live use."""

from collections.abc import Iterator

import numpy as np

from cluster.spec.job import DeviceRequest
from scheduler.engine.ask import Ask
from scheduler.engine.checks import devices
from scheduler.engine.findings import Finding, Need, shortage
from scheduler.engine.fleet import Column, Fleet, Numbers, Row
from scheduler.engine.snapshot import Snapshot


def devices_and_cores(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    """Task by task, each on top of those before it."""
    requests: list[DeviceRequest] = []
    cores = 0
    for task in ask.tasks:
        if task.devices:
            requests = [*requests, *task.devices]
            yield devices.free(snapshot, requests)
        if task.cores:
            cores += task.cores
            need = Need("cores", "exhausted", "cores", needed=cores)
            yield shortage(need, snapshot.free(Row.CORES), preemptible=False)


def allocations(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    yield shortage(
        Need("allocations", "exhausted", "max allocation exceeded", needed=1), snapshot.free(Row.ALLOCATIONS)
    )


def core_speeds(fleet: Fleet) -> Column[int]:
    return fleet.column("core MHz", lambda node: node.core_mhz)


def cpu_by_node(fleet: Fleet, ask: Ask) -> Numbers:
    speeds = core_speeds(fleet)
    return np.array([ask.cpu(mhz) for mhz in speeds.values], dtype=np.int64)[speeds.codes]


def cpu(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    each = cpu_by_node(snapshot.fleet, ask) if ask.cores else None
    yield shortage(Need("cpu", "exhausted", "cpu", needed=ask.cpu(0)), snapshot.free(Row.CPU), each)


def memory(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    yield shortage(Need("memory", "exhausted", "memory", needed=ask.memory_mb), snapshot.free(Row.MEMORY))


def disk(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    yield shortage(Need("disk", "exhausted", "disk", needed=ask.disk_mb), snapshot.free(Row.DISK))
