"""Chooses the allocations to evict, so that a job of higher priority fits."""

import math
from collections.abc import Sequence

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.base import JobKey
from cluster.spec.node import Node
from scheduler.engine.ask import Ask
from scheduler.engine.checks import devices
from scheduler.engine.cores import cpu_on
from scheduler.engine.fleet import Row
from scheduler.engine.ports import bindings_of
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey

PRIORITY_GAP = 10
_NEAREST_ASKED = 200  # nodes
Amounts = Sequence[int]  # cpu, memory, disk


def may_preempt(snapshot: Snapshot, ask: Ask) -> bool:
    return snapshot.config.preempts(ask.job_type) and _outranks_any(snapshot, ask.priority)


def would_evict(survey: Survey) -> list[Holding]:
    """Where preemption is off and no node has room: whom it would evict from one of the nearest."""
    snapshot, ask = survey.snapshot, survey.ask
    if snapshot.config.preempts(ask.job_type) or not _outranks_any(snapshot, ask.priority) or survey.fits.any():
        return []
    return next(iter(victims_by_node(survey, 1, _NEAREST_ASKED).values()), [])


def _outranks_any(snapshot: Snapshot, priority: int) -> bool:
    return any(other <= priority - PRIORITY_GAP for other in snapshot.usage.priorities)


def victims_by_node(survey: Survey, most: int | None = None, asked: int | None = None) -> dict[int, list[Holding]]:
    """For full nodes of the right kind, whom to evict. With `most`, for only so many, those least short first."""
    snapshot, ask = survey.snapshot, survey.ask
    hopeful = survey.passing(finding for finding in survey.findings if not finding.preemptible)
    full = snapshot.fleet.in_id_order(survey.feasible & ~survey.fits & hopeful)
    free = (snapshot.fleet.capacity - snapshot.usage.used)[: Row.DISK + 1, full]
    wanted = np.maximum([[ask.cpu(0)], [ask.memory_mb], [ask.disk_mb]], 1)
    nearest = np.argsort(np.maximum(1 - free / wanted, 0).sum(axis=0), kind="stable")[:asked]
    found = {}
    for at, room in zip(full[nearest].tolist(), free.T[nearest].tolist(), strict=True):
        if victims := _victims(snapshot.fleet.nodes[at], snapshot.holdings_at(at), room, ask):
            found[at] = victims
            if len(found) == most:
                break
    return found


def _victims(node: Node, holdings: Sequence[Holding], free: Amounts, ask: Ask) -> list[Holding] | None:
    lesser = [
        holding
        for holding in holdings
        if holding.priority <= ask.priority - PRIORITY_GAP and not holding.stopping and holding.job_key != ask.job_key
    ]
    if not lesser:
        return None
    lesser.sort(key=lambda holding: (holding.priority, _tie_break(holding)))
    forced = _port_holders(node, holdings, lesser, ask)
    forced += _device_holders(node, [holding for holding in holdings if holding not in forced], lesser, ask)
    needed = (cpu_on(node, holdings, ask), ask.memory_mb, ask.disk_mb)
    rest = [holding for holding in lesser if holding not in forced]
    chosen = _nearest_cover(rest, _plus(free, forced), needed)
    return None if chosen is None else forced + chosen


def _port_holders(node: Node, holdings: Sequence[Holding], lesser: Sequence[Holding], ask: Ask) -> list[Holding]:
    """For each static port, those on the one address that is the cheapest to clear."""
    victims: list[Holding] = []
    for port in (port for port, static in ask.ports() if static and not port.ignore_collision):
        ips = (binding.ip for binding in bindings_of(node, port.host_network) if binding.is_open(port.value))
        left = [holding for holding in holdings if holding not in victims]
        by_address = ([holding for holding in left if (ip, port.value) in holding.footprint.ports] for ip in ips)
        clearable = (holders for holders in by_address if all(holder in lesser for holder in holders))
        victims += min(
            clearable, key=lambda holders: sorted((holding.priority for holding in holders), reverse=True), default=[]
        )
    return [holding for holding in lesser if holding in victims]


def _device_holders(node: Node, holdings: list[Holding], lesser: Sequence[Holding], ask: Ask) -> list[Holding]:
    """The lowest in priority whose devices are enough, less any that turn out not to be needed."""
    requests = ask.devices

    def enough(victims: list[Holding]) -> bool:
        taken = devices.held_devices([holding for holding in holdings if holding not in victims])
        return devices.offers(node.node_resources.devices, requests, taken) is not None

    holders = [holding for holding in lesser if holding.footprint.devices and holding in holdings] if requests else []
    victims = next((holders[:count] for count in range(len(holders) + 1) if enough(holders[:count])), [])
    for victim in reversed(victims):
        if enough(spared := [other for other in victims if other is not victim]):
            victims = spared
    return victims


def _nearest_cover(candidates: list[Holding], free: Amounts, needed: Amounts) -> list[Holding] | None:
    def fits(victims: Sequence[Holding]) -> bool:
        return all(have >= need for have, need in zip(_plus(free, victims), needed, strict=True))

    if not fits(candidates):
        return None
    chosen: list[Holding] = []
    while not fits(chosen):
        uncovered = [need - covered for need, covered in zip(needed, _plus((0, 0, 0), chosen), strict=True)]
        chosen.append(_nearest(candidates, uncovered))
        candidates.remove(chosen[-1])
    chosen.sort(key=lambda holding: -_distance(needed, holding))
    return next(chosen[:count] for count in range(len(chosen) + 1) if fits(chosen[:count]))


def _nearest(candidates: list[Holding], needed: Amounts) -> Holding:
    """Among those of the lowest priority, which come first. Of those that are alike, only the first is measured."""
    lowest = {_held(holding): holding for holding in reversed(candidates) if holding.priority == candidates[0].priority}
    return min(lowest.values(), key=lambda holding: (_distance(needed, holding), _tie_break(holding)))


def _tie_break(holding: Holding) -> tuple[JobKey, str, str]:
    """IDs are random, and a dry run must choose the same job's allocation as the pass that follows it."""
    return holding.job_key, holding.group, holding.id


def _held(holding: Holding) -> Amounts:
    return holding.footprint.cpu, holding.footprint.memory_mb, holding.footprint.disk_mb


def _plus(amounts: Amounts, holdings: Sequence[Holding]) -> Amounts:
    cpu, memory, disk = amounts
    for holding in holdings:
        held = holding.footprint
        cpu, memory, disk = cpu + held.cpu, memory + held.memory_mb, disk + held.disk_mb
    return cpu, memory, disk


def _distance(needed: Amounts, holding: Holding) -> float:
    return math.hypot(*((need - held) / need for need, held in zip(needed, _held(holding), strict=True) if need > 0))
