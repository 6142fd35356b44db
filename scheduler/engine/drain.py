"""The next step of the drains in progress."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.node import Node
from cluster.spec.times import unix_ns
from scheduler.engine.reconcile.changes import JobState


class Stays(Enum):
    TURN = "until more of their group run elsewhere, with their health reported"
    BATCH = "until they finish"
    ENDING = "they were told to stop, and have not reported their end"


class DrainWait(NamedTuple):
    """A group's allocations that stay on a draining node for now."""

    node: Node
    key: JobKey
    group: str
    stays: Stays
    allocations: list[Allocation]
    unreported: list[Allocation]  # of the group, on any node: they would count if their health were known


@dataclass
class DrainStep:
    move: list[Allocation] = field(default_factory=list)  # to stop and, if they are services, to place elsewhere
    finished: list[Node] = field(default_factory=list)
    waits: list[DrainWait] = field(default_factory=list)


def drain_step(nodes: Sequence[Node], states: Mapping[JobKey, JobState], now: int) -> DrainStep:
    """`states` are those of the jobs with allocations on these draining nodes."""
    on_node: dict[str, list[Allocation]] = {node.id: [] for node in nodes}
    unreported: dict[tuple[JobKey, str], list[Allocation]] = {}
    allowance: Counter[tuple[JobKey, str]] = Counter()
    for state in states.values():
        steady = []
        for alloc in state.allocations:
            if alloc.node_id in on_node and not alloc.ended:
                on_node[alloc.node_id].append(alloc)
            if alloc.live and not alloc.desired_transition.migrate:
                if alloc.healthy is None:
                    unreported.setdefault((state.key, alloc.task_group), []).append(alloc)
                else:
                    steady.append(alloc.task_group)
        allowance.update(_allowance(state, Counter(steady)))

    step = DrainStep()
    for node in nodes:
        drain, present = node.drain_strategy, on_node[node.id]
        if drain is None:
            continue
        movable = [alloc for alloc in present if alloc.live and not alloc.desired_transition.migrate]
        if 0 < unix_ns(drain.force_deadline) <= now or all(allocation.job_type == "system" for allocation in present):
            step.move += [alloc for alloc in movable if not (drain.ignore_system_jobs and alloc.job_type == "system")]
            step.finished.append(node)
            continue
        staying: dict[tuple[JobKey, str, Stays], list[Allocation]] = {}
        for alloc in present:
            if alloc.desired_status != "run" or (alloc.unknown and alloc.desired_transition.migrate):
                staying.setdefault((alloc.job_key, alloc.task_group, Stays.ENDING), []).append(alloc)
        for alloc in movable:
            if alloc.job_type == "service" and allowance[alloc.job_key, alloc.task_group] > 0:
                allowance[alloc.job_key, alloc.task_group] -= 1
                step.move.append(alloc)
            elif alloc.job_type != "system":
                stays = Stays.TURN if alloc.job_type == "service" else Stays.BATCH
                staying.setdefault((alloc.job_key, alloc.task_group, stays), []).append(alloc)
        step.waits += [DrainWait(node, *what, some, unreported.get(what[:2], [])) for what, some in staying.items()]
    return step


def _allowance(state: JobState, steady: Counter[str]) -> dict[tuple[JobKey, str], int]:
    """How many of each group may move now, leaving Count less MaxParallel with reported health."""
    return {
        (state.key, group.name): steady[group.name] - (group.count - group.migrate.max_parallel)
        for group in (state.job.task_groups if state.job else [])
        if group.migrate
    }
