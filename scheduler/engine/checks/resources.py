"""Whether a node has enough free of what allocations use up. Reservations count, not live use."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cluster.spec.job import DeviceRequest
from scheduler.engine.ask import Ask
from scheduler.engine.checks import devices
from scheduler.engine.cores import cpu_by_node, cpu_room, uneven
from scheduler.engine.findings import Finding, Need, shortage
from scheduler.engine.fleet import Numbers, Positions, Row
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


def cpu(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    need, free = Need("cpu", "exhausted", "cpu", needed=ask.cpu(0)), snapshot.free(Row.CPU)
    if not ask.cores:
        yield shortage(need, free)
        return
    each = cpu_by_node(snapshot, ask)

    def room(at: Positions) -> Numbers:
        counts = free[at] // np.maximum(each[at], 1)
        for candidate in np.flatnonzero(uneven(snapshot.fleet)[at]).tolist():
            counts[candidate] = cpu_room(snapshot, int(at[candidate]), ask)
        return counts

    yield replace(shortage(need, free, each), room=room)


def memory(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    yield shortage(Need("memory", "exhausted", "memory", needed=ask.memory_mb), snapshot.free(Row.MEMORY))


def disk(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    yield shortage(Need("disk", "exhausted", "disk", needed=ask.disk_mb), snapshot.free(Row.DISK))
