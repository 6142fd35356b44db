"""Allocations whose node has gone silent: which are lost, which are unknown, and who stays when the node returns."""

from collections.abc import Collection, Sequence
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.blocks import Disconnect
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.times import unix_ns
from scheduler.engine.fleet import Fleet
from scheduler.engine.reconcile.changes import LOST, NOT_NEEDED, RECONNECTED, Changes, JobState, Stop, Timer
from scheduler.engine.reconcile.rescheduling import LONGEST_DELAY, SLACK, due_at, left_to_deployment

_INTOLERANT = Disconnect()


class Sorted(NamedTuple):
    """A group's allocations, as they are once their nodes' silence is taken into account."""

    kept: list[Allocation]
    lost: list[Allocation]  # just now, and with no replacement yet
    aside: Sequence[Allocation] = ()  # unknown, while a replacement stands for them
    away: Collection[str] = ()  # the IDs of those whose nodes are silent, and that are not lost yet


class Unreplaced(Enum):
    """Why an unknown allocation gets no replacement before it is lost."""

    EVERY_NODE = "a job on every node has no other node for it"
    FORBIDDEN = "its disconnect block has replace = false"
    BATCH = "it is batch work"
    DEPLOYMENT = "its deployment has not succeeded"
    NO_ATTEMPT = "its group has no reschedule attempt left"
    GAVE_UP = "Nomad found no node for a replacement, and does not try again"
    TOO_LATE = "no replacement was due when the node fell silent"


def block_of(state: JobState, allocation: Allocation) -> Disconnect:
    """That of the version which it runs."""
    current = state.job and state.job.version == allocation.job_version
    job = state.job if current else state.versions.get(allocation.job_version)
    group = job and job.group(allocation.task_group)
    return (group and group.disconnect) or _INTOLERANT


def lost_at(allocation: Allocation, block: Disconnect) -> int:
    """Of an unknown one."""
    return allocation.unknown_since + min(block.lost_after, LONGEST_DELAY)


def sort_out(fleet: Fleet, state: JobState, allocations: list[Allocation], now: int, changes: Changes) -> Sorted:
    """Notes in `changes` what is lost, what turns unknown, and who gives way after a return."""
    silent = fleet.silent_among({alloc.node_id for alloc in allocations})
    troubled = [
        alloc
        for alloc in allocations
        if (alloc.node_id in silent or alloc.next_allocation or alloc.unknown) and not alloc.ended
    ]
    if not troubled:
        return Sorted(allocations, [])
    group = _Group(state, allocations, changes)
    for alloc in troubled:
        if _is_lost(fleet, alloc, block_of(state, alloc), now):
            group.lose(alloc)
        elif alloc.node_id in silent:
            group.miss(alloc, now)
        elif alloc.unknown:
            changes.returned.append(alloc)
    for alloc in sorted(troubled, key=lambda alloc: alloc.create_index):
        if alloc.live and alloc.next_allocation and alloc.id in group.kept:
            group.settle(group.kept[alloc.id])
    return Sorted(list(group.kept.values()), list(group.lost.values()), group.aside, group.away)


class _Group:
    def __init__(self, state: JobState, allocations: list[Allocation], changes: Changes) -> None:
        self.state, self.changes = state, changes
        self.kept = {alloc.id: alloc for alloc in allocations}
        self.lost: dict[str, Allocation] = {}
        self.aside: list[Allocation] = []
        self.away: set[str] = set()
        self._replacements = replacements_among(allocations)

    def lose(self, alloc: Allocation) -> None:
        self.changes.stops.append(Stop(self.kept.pop(alloc.id), LOST, lost=True))
        if alloc.live and alloc.id not in self._replacements:
            self.lost[alloc.id] = alloc

    def miss(self, alloc: Allocation, now: int) -> None:
        """Its node is silent, and it is not lost yet."""
        self.away.add(alloc.id)
        if alloc.live and not alloc.unknown:
            self._amend(unknown := alloc.cut_off(now))
            self.changes.timers.append(Timer(lost_at(unknown, block_of(self.state, alloc)), DISCONNECT_TIMEOUT))

    def settle(self, original: Allocation) -> None:
        """While it is away, its replacement stands for it. Once it is back, only one of them goes on."""
        replacements = self._replacements.get(original.id, [])
        if original.id in self.away:
            self.aside += [self.kept.pop(original.id)] if replacements else []
            return
        rivals = [self.kept[other.id] for other in replacements if other.id in self.kept]
        best = next((rival for rival in reversed(rivals) if rival.id not in self.away), None)
        if best and not _original_stays(original, best, block_of(self.state, best).reconcile):
            self.changes.stops.append(Stop(self.kept.pop(original.id), NOT_NEEDED))
            return
        self.changes.stops += [Stop(self.kept.pop(rival.id), RECONNECTED) for rival in rivals]
        for other in replacements:
            self.lost.pop(other.id, None)
        self._amend(replace(original, next_allocation=""))

    def _amend(self, alloc: Allocation) -> None:
        self.kept[alloc.id] = self.changes.amended[alloc.id] = alloc


def _is_lost(fleet: Fleet, allocation: Allocation, block: Disconnect, now: int) -> bool:
    node = fleet.node(allocation.node_id)
    if node is None or (allocation.unknown and lost_at(allocation, block) <= now + SLACK):
        return True
    outlasts = block.lost_after > 0 and allocation.client_status != "pending"
    if node.status == "down":
        return not (outlasts and not block.replace and not allocation.on_every_node and allocation.live)
    return node.status == "disconnected" and allocation.live and not outlasts


def replacements_among(allocations: Sequence[Allocation]) -> dict[str, list[Allocation]]:
    """By the ID of each that was replaced while it was unknown: those that hold its name now, the latest last."""
    namesakes: dict[str, list[Allocation]] = {}
    replaced = {alloc.name for alloc in allocations if alloc.next_allocation}
    for alloc in sorted((alloc for alloc in allocations if alloc.name in replaced), key=attrgetter("create_index")):
        if alloc.desired_status == "run" and not alloc.superseded and not alloc.on_every_node:
            namesakes.setdefault(alloc.name, []).append(alloc)
    return {
        original.id: later
        for alike in namesakes.values()
        for at, original in enumerate(alike, 1)
        if original.next_allocation and (later := [other for other in alike[at:] if other.canary <= original.canary])
    }


def _original_stays(original: Allocation, replacement: Allocation, strategy: str) -> bool:
    if replacement.ended:
        return not (replacement.client_status == "complete" and replacement.job_type == "batch")
    if replacement.job_version > original.job_version:
        return False
    match strategy:
        case "keep_original" | "keep_replacement":
            return strategy == "keep_original"
        case "longest_running":
            return replacement.client_status != "running" or _running_since(original) <= _running_since(replacement)
    return _score(original) >= _score(replacement)


def _running_since(allocation: Allocation) -> int:
    restarts = (unix_ns(task.last_restart) for task in (allocation.task_states or {}).values())
    return max((allocation.create_time, *restarts))


def _score(allocation: Allocation) -> float:
    """That of its node, when it was placed."""
    scored = (allocation.metrics and allocation.metrics.score_meta_data) or []
    return max((node.norm_score for node in scored), default=-1.0)


def replacement_due(state: JobState, allocation: Allocation, now: int) -> int | Unreplaced:
    """When an unknown allocation of one of the job's groups is to be replaced, or why it is not."""
    group = state.job and state.job.group(allocation.task_group)
    if allocation.on_every_node:
        return Unreplaced.EVERY_NODE
    if not block_of(state, allocation).replace:
        return Unreplaced.FORBIDDEN
    if allocation.job_type == "batch":
        return Unreplaced.BATCH
    if allocation.found_no_replacement:
        return Unreplaced.GAVE_UP
    due = due_at(allocation, group.reschedule_policy if group else None, now)
    if due is None:
        return Unreplaced.NO_ATTEMPT
    if left_to_deployment(state, allocation):
        return Unreplaced.DEPLOYMENT
    return due if allocation.followup_eval_id or allocation.unknown_since > now - SLACK else Unreplaced.TOO_LATE


def stopped_on_node_at(state: JobState, lost: Allocation, now: int) -> int:
    """A node that has lost touch stops it after stop_on_client_after, and no replacement may run before."""
    wait = min(block_of(state, lost).stop_on_client_after or 0, LONGEST_DELAY)
    return wait + ((lost.finish_time or lost.modify_time) if lost.ended else now)
