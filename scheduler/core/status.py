"""A job's placement status in any world, by the rules that a write derives it with."""

from collections import Counter

from cluster.spec.base import JobKey
from cluster.spec.evaluation import DISCONNECT_TIMEOUT
from cluster.spec.job import Job
from cluster.spec.standing import Facts, Placement, Tally, placement_of
from scheduler.core.world import World
from scheduler.engine.reconcile import reconcile


def placement_in(world: World, job: Job) -> Placement:
    """`job` is the world's current version."""
    state, waiting = world.state(job.key), world.queue.of_job(job.key)
    alike = Counter(
        (alloc.task_group, alloc.job_version, alloc.desired_status, alloc.client_status) for alloc in state.allocations
    )
    pending = (
        evaluation
        for evaluation in waiting
        if evaluation.status == "pending" and evaluation.triggered_by != DISCONNECT_TIMEOUT
    )
    delays = [bool(evaluation.wait_until) for evaluation in pending]
    facts = Facts(
        job,
        world.outcome(job.key),
        [Tally(*kind, count) for kind, count in alike.items()],
        next((evaluation.id for evaluation in waiting if evaluation.status == "blocked"), ""),
        evaluating=not all(delays),
        delayed=any(delays),
        deployment=state.deployment.status if state.deployment and state.deployment.job_version == job.version else "",
    )
    return placement_of(facts)


def is_blocked(world: World, key: JobKey) -> bool:
    return any(evaluation.status == "blocked" for evaluation in world.queue.of_job(key))


def missing(world: World, key: JobKey) -> int:
    """How many allocations the job waits for: all that it lacks if it is blocked, else those that a halt holds back
    and those that are unknown, with no replacement.

    Work that has ended for good waits for nothing. A group that matches no node lacks one.
    """
    state = world.state(key)
    if state.job and (is_blocked(world, key) or (state.job.on_every_node and world.outcome(key).unmatched)):
        return sum(group.missing for group in placement_in(world, state.job).groups.values())
    unknown = 0
    if state.job and not state.job.on_every_node and any(allocation.unknown for allocation in state.allocations):
        unknown = sum(min(group.missing, group.unknown) for group in placement_in(world, state.job).groups.values())
    if state.deployment and state.deployment.status in ("paused", "failed"):
        return unknown + sum(group.held_back for group in reconcile(world.snapshot, state, world.moment).values())
    return unknown
