"""What reserved cores count as cpu. A task gets the free cores with the lowest numbers, each at its own speed."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, takewhile

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Column, Fleet, Mask, Numbers, Row
from scheduler.engine.snapshot import Snapshot


def free_cores(node: Node, holdings: Iterable[Holding]) -> dict[int, int]:
    """The MHz of each, in the order that they are given out."""
    held = {core for holding in holdings for core in holding.footprint.cores}
    return {core: mhz for core, mhz in node.mhz_by_core.items() if core not in held}


def cpu_on(node: Node, holdings: Iterable[Holding], ask: Ask) -> int:
    """Of the next allocation there. A core that the node lacks counts as an average one."""
    speeds = list(free_cores(node, holdings).values())[: ask.cores] if ask.cores else []
    return ask.cpu(0) + sum(speeds) + (ask.cores - len(speeds)) * node.core_mhz


def cpu_by_node(snapshot: Snapshot, ask: Ask) -> Numbers:
    """`cpu_on` for every node."""
    fleet, speeds = snapshot.fleet, core_speeds(snapshot.fleet)
    each = np.array([ask.cpu(mhz) for mhz in speeds.values], dtype=np.int64)[speeds.codes]
    for at in np.flatnonzero(uneven(fleet)).tolist():
        each[at] = cpu_on(fleet.nodes[at], snapshot.holdings_at(at), ask)
    return each


def cpu_room(snapshot: Snapshot, at: int, ask: Ask) -> int:
    """How many allocations a node's free cpu is enough for, where each gets cores of other speeds than the last."""
    speeds = list(free_cores(snapshot.fleet.nodes[at], snapshot.holdings_at(at)).values())
    free = snapshot.fleet.capacity[Row.CPU, at] - snapshot.usage.used[Row.CPU, at]

    def needs() -> Iterator[int]:
        for end in range(ask.cores, len(speeds) + 1, ask.cores):
            yield ask.cpu(0) + sum(speeds[end - ask.cores : end])

    return sum(1 for _ in takewhile(lambda total: total <= free, accumulate(needs())))


def core_speeds(fleet: Fleet) -> Column[int]:
    """Of each node's slowest usable core."""
    return fleet.column("core MHz", lambda node: min(node.mhz_by_core.values(), default=node.core_mhz))


def uneven(fleet: Fleet) -> Mask:
    return fleet.column("uneven cores", lambda node: len(set(node.mhz_by_core.values())) > 1).where(bool)
