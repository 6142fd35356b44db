"""Tasks that keep failing, and failed allocations that nothing will replace. No text here quotes a task's message."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.amounts import amount
from cluster.spec.crashes import (
    IN_A_ROW,
    STEADY_AFTER,
    failed_at,
    failed_for_now,
    failing_until,
    predecessors,
    restarts_until,
)
from cluster.spec.job import ReschedulePolicy
from cluster.spec.standing import counted
from scheduler.core.status import placement_in
from scheduler.engine.reconcile.rescheduling import can_be_forced, due_at, left_to_deployment, policy_for
from scheduler.explain.answers import Action, Stall
from scheduler.explain.assessment import failed_deployment
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene

_NOT_FORCED = ". Submit the job with a change to its tasks, or with an attempt so that it can be rescheduled"


class _Trouble(NamedTuple):
    allocation: Allocation
    text: str
    since: int
    witness: Allocation  # whose events tell why: itself, or the one that it replaced
    ends_at: int = 0  # by itself


def failure_of(allocations: Sequence[Allocation]) -> str:
    """A sentence about the latest failure among their tasks, after a space. Empty if none was reported."""
    found = [(allocation, *failure) for allocation in allocations if (failure := allocation.last_failure)]
    if not found:
        return ""
    allocation, name, event = max(found, key=lambda each: each[2].time)
    granted = allocation.allocated_resources.tasks.get(name) if event.cause == "oom" else None
    most_mb = max(granted.memory.memory_mb, granted.memory.memory_max_mb) if granted else 0
    limit = f": it may use {amount('memory', most_mb)}" if most_mb else ""
    return f" Task {name} {event.failure}{limit}."


def _failing(scene: Scene) -> Iterator[Stall]:
    troubles = [trouble for allocation in _troubled(scene) if (trouble := _trouble(scene, allocation))]
    if not troubles:
        return
    worst = min(troubles, key=lambda trouble: (trouble.ends_at, trouble.since))
    allocations = [worst.allocation, *(trouble.allocation for trouble in troubles if trouble is not worst)]
    waiting = [allocation for allocation in allocations if allocation.ended and _can_be_retried(scene, allocation)]
    yield scene.stall(
        "failing",
        worst.text + failure_of([worst.witness]) + _others(len(troubles) - 1, "failing"),
        since=min(trouble.since for trouble in troubles),
        until=worst.ends_at and max(trouble.ends_at for trouble in troubles),
        then="what has failed is rescheduled",
        allocations=allocations,
        actions=_offered(scene, worst.witness, retry=bool(waiting)),
    )


def _gave_up(scene: Scene) -> Iterator[Stall]:
    failed = [alloc for alloc in _troubled(scene) if failed_for_now(alloc) and _due(scene, alloc) is None]
    if not failed:
        yield from _left_short(scene)
        return
    failed.sort(key=failed_at, reverse=True)
    latest, policy = failed[0], _policy(scene, failed[0])
    if scene.job.on_every_node:
        why = f"a {scene.job.type} job is not rescheduled"
    elif policy and policy.attempts:
        why = f"its {counted(policy.attempts, 'reschedule attempt')} {'is' if policy.attempts == 1 else 'are'} used up"
    else:
        why = "its reschedule policy allows no attempt"
        why += "" if _can_be_retried(scene, latest) else _NOT_FORCED
    text = f"{latest.name} failed on {latest.node_name}, and nothing will replace it: {why}."
    yield scene.stall(
        "gave-up",
        text + failure_of([latest]) + _others(len(failed) - 1, "left failed"),
        since=failed_at(failed[-1]),
        allocations=failed,
        actions=_offered(scene, latest, retry=any(_can_be_retried(scene, allocation) for allocation in failed)),
    )


def _left_short(scene: Scene) -> Iterator[Stall]:
    """Once the failed allocation is collected, an evaluation fills its place. But nothing starts one."""
    job, deployment = scene.job, failed_deployment(scene.state)
    if job.runs_to_completion or deployment or any(map(failed_for_now, scene.state.allocations)):
        return
    placement = placement_in(scene.world, job)
    if placement.state == "failed" and not scene.world.outcome(job.key).error:
        yield scene.stall("gave-up", placement.summary, since=0, actions=[actions.evaluate(job)])


def _troubled(scene: Scene) -> list[Allocation]:
    """Without the failed ones whose place has been filled, or is no longer there."""
    job, allocations = scene.job, scene.state.allocations

    def place(allocation: Allocation) -> tuple[str, str]:
        return allocation.name, allocation.node_id if job.on_every_node else ""

    def is_missed(failed: Allocation) -> bool:
        node = scene.world.snapshot.fleet.node(failed.node_id)
        return (
            newest[place(failed)] <= failed.create_index
            and not (job.runs_to_completion and failed.job_version != job.version)
            and not (job.on_every_node and (node is None or node.state != "ready"))
        )

    newest = {
        place(allocation): allocation.create_index
        for allocation in sorted(allocations, key=lambda alloc: alloc.create_index)
    }
    recent = (
        alloc for alloc in allocations if not scene.has_come(failing_until(alloc)) and job.group(alloc.task_group)
    )
    return [allocation for allocation in recent if allocation.live or is_missed(allocation)]


def _trouble(scene: Scene, allocation: Allocation) -> _Trouble | None:
    """Failures from before the job last changed don't count against it."""
    name, earlier = allocation.name, predecessors(allocation, scene.job.submit_time)
    for task in (allocation.task_states or {}).values() if allocation.live else ():
        if not scene.has_come(restarts_until(task)):
            text = f"{name} keeps failing on {allocation.node_name}, with {counted(task.restarts, 'restart')}."
            since = min((event.time for event in task.events if event.cause), default=allocation.modify_time)
            return _Trouble(allocation, text, since, allocation)
    due = None if allocation.live else _due(scene, allocation)
    if allocation.ended and due is None:
        return None
    if (failures := len(earlier) + allocation.ended) >= IN_A_ROW:
        if allocation.live and scene.has_come(earlier[0].reschedule_time + STEADY_AFTER):
            return None
        replaced = () if allocation.ended else scene.world.allocations([earlier[0].prev_alloc_id]).values()
        text = f"{name} keeps failing: the last {failures} allocations failed, one after the other."
        return _Trouble(
            allocation, text, earlier[-1].reschedule_time - earlier[-1].delay, next(iter(replaced), allocation)
        )
    if due is None or scene.has_come(due) or _in_rollout(scene, allocation):
        return None
    text = f"{name} failed on {allocation.node_name}, and its replacement waits out the reschedule delay."
    return _Trouble(allocation, text, failed_at(allocation), allocation, due)


def _policy(scene: Scene, allocation: Allocation) -> ReschedulePolicy | None:
    return None if scene.job.on_every_node else policy_for(scene.state, allocation)


def _due(scene: Scene, failed: Allocation) -> int | None:
    return due_at(failed, _policy(scene, failed), failed_at(failed))


def _in_rollout(scene: Scene, allocation: Allocation) -> bool:
    """Then the rollout's own stall tells of it."""
    deployment = scene.state.deployment
    if deployment is None or deployment.id != allocation.deployment_id:
        return False
    return deployment.active or deployment.status == "failed"


def _can_be_retried(scene: Scene, failed: Allocation) -> bool:
    group = scene.job.group(failed.task_group)
    forced = group and not scene.job.on_every_node and can_be_forced(group.reschedule_policy)
    allowed = scene.job.type == "system" or bool(forced)
    return allowed and not left_to_deployment(scene.state, failed)


def _offered(scene: Scene, witness: Allocation, *, retry: bool) -> list[Action]:
    again = actions.evaluate(scene.job) if scene.job.on_every_node else actions.reschedule(scene.job)
    return [*([again] if retry else []), *actions.way_back(scene.world, scene.job), actions.inspect(witness)]


def _others(number: int, fate: str) -> str:
    return f" {counted(number, 'more allocation')} {'is' if number == 1 else 'are'} {fate} too." if number else ""


FAILING = Kind("failing", "Tasks failing", _failing, steady=True)
GAVE_UP = Kind("gave-up", "Failed for good", _gave_up, steady=True)
