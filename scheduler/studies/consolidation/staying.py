"""The nodes that stay, however much room there is elsewhere."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cluster.spec.allocation import Allocation
from cluster.spec.job import Job
from cluster.spec.node import Node
from scheduler.core.plans import plan_now
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Positions
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.survey import Survey
from scheduler.explain.checks.availability import eligible


def staying(now: World, rest: World) -> dict[str, str]:
    """Why, by node ID. `rest` is where the cluster comes to rest."""
    reasons = {node.id: reason for node in now.all_nodes() if (reason := _of_node(node))}
    for state in rest.states(sorted(key for key, _ in rest.snapshot.usage.of_job.items())).values():
        for node_id, reason in _of_job(state):
            reasons.setdefault(node_id, reason)
    return reasons


def _of_node(node: Node) -> str:
    if node.status != "ready":
        return "Not ready, so no drain would be heard"
    if node.drain:
        return "Being drained already"
    return "Has a dynamic host volume" if any(volume.id for volume in node.host_volumes.values()) else ""


def _of_job(state: JobState) -> Iterator[tuple[str, str]]:
    if (job := state.job) and job.type != "system":
        live = [allocation for allocation in state.allocations if allocation.live]
        numbers = Counter(allocation.task_group for allocation in live)
        for allocation in live:
            if reason := _why_fixed(job, allocation, numbers[allocation.task_group]):
                yield allocation.node_id, reason


def _why_fixed(job: Job, allocation: Allocation, running: int) -> str:
    if job.type != "service":
        return "Runs batch work, which a drain would wait for"
    if any(mount.type == "host" and not mount.read_only for mount in allocation.mounts):
        return "Runs work that writes to a host volume, whose data would be left behind"
    if allocation.job_version != job.version:
        return "Runs an earlier version of a job, which a move would replace"
    group = job.group(allocation.task_group)
    if group and group.migrate and running <= group.count - group.migrate.max_parallel:
        return "Runs a job that lacks allocations, so a drain would not move it"
    return ""


def one_of_each(world: World) -> list[Positions]:
    """Sets of nodes that can't all go: those that run a system job, and those that a job could have which lacks one."""
    snapshot, sets = world.snapshot, []
    for job in world.system_jobs():
        for group in job.task_groups:
            hosts = (holding.node_id for holding in snapshot.usage.of_job[job.key] if holding.group == group.name)
            sets.append(
                np.array([snapshot.fleet.position[id] for id in hosts if id in snapshot.fleet.position], np.intp)
            )
    closed = (node for node in snapshot.fleet.nodes if node.state != "ready" and not node.drain)
    reopened = snapshot.with_nodes([eligible(node) for node in closed])  # as after their repair
    for ask in _homeless(world):
        now = Survey.of(snapshot, ask)
        places = next((mask for mask in (now.fits, now.feasible) if mask.any()), None)
        sets.append(np.flatnonzero(Survey.of(reopened, ask).feasible if places is None else places))
    return [some for some in sets if len(some)]


def _homeless(world: World) -> Iterator[Ask]:
    """The groups that wait for a node, or would if a silent one did not return."""
    snapshot = world.snapshot
    for state in world.states(sorted({entry.key for entry in world.queue.blocked.values()})).values():
        if state.job and not (state.job.on_every_node and snapshot.usage.of_job[state.key]):
            yield from (failure.survey.ask for failure in plan_now(world, state).failures.values())
    away = world.holdings_on([node for node in snapshot.fleet.nodes if node.silent])
    for key, name in sorted({(holding.job_key, holding.group) for holding in away if not holding.stopping}):
        if (job := world.job(key)) and not job.on_every_node and (group := job.group(name)):
            yield Ask.of(job, group)
