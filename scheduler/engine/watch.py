"""The next step of a running deployment, and what one waits for that takes none."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.base import MINUTE
from cluster.spec.deployment import Deployment
from cluster.spec.job import Job, MigrateStrategy, UpdateStrategy
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.reconcile.rescheduling import has_attempt_left

_MOST_PATIENCE = 2 * MINUTE


class RolloutStep(Enum):
    WAIT = "wait"
    EVALUATE = "evaluate"
    PROMOTE = "promote"
    SUCCEED = "succeed"
    FAIL_UNHEALTHY = "Failed due to unhealthy allocations"
    FAIL_LATE = "Failed due to progress deadline"


class Awaits(Enum):
    PROMOTION = "a person, to promote these canaries"
    RESUMPTION = "a person, to resume it"
    REPLACEMENT = "others in the place of these, which are unhealthy or have failed"
    HEALTH = "reports about these, which are overdue"
    NEW_VERSION = "a change to the job, having failed with these still to replace"


class RolloutWait(NamedTuple):
    awaits: Awaits
    deployment: Deployment
    allocations: list[Allocation]


def unhealthy_in(deployment: Deployment, allocations: Iterable[Allocation]) -> list[Allocation]:
    """Until they are replaced, nothing more of their group is."""
    members = (allocation for allocation in allocations if allocation.deployment_id == deployment.id)
    return [member for member in members if member.healthy is False and not member.next_allocation]


def next_step(deployment: Deployment, state: JobState, now: int) -> RolloutStep:
    job, groups = state.job, deployment.task_groups
    if job is None or job.version != deployment.job_version or deployment.status != "running":
        return RolloutStep.WAIT  # the job's evaluation cancels it
    members = [
        alloc for alloc in state.allocations if alloc.deployment_id == deployment.id and alloc.task_group in groups
    ]
    unhealthy = unhealthy_in(deployment, members)
    for alloc in unhealthy:
        group = job.group(alloc.task_group)
        policy = group.reschedule_policy if group else None
        if not groups[alloc.task_group].progress_deadline or not has_attempt_left(alloc, policy, now):
            return RolloutStep.FAIL_UNHEALTHY
    if 0 < deployment.deadline <= now:
        return RolloutStep.FAIL_LATE

    canaried = {name: group for name, group in groups.items() if group.awaits_promotion}
    to_update = (alloc for alloc in state.allocations if alloc.live and not alloc.replaced_while_unknown)
    outdated = {allocation.task_group for allocation in to_update if allocation.job_version != job.version}
    if not canaried and not deployment.awaits_health and not outdated & groups.keys():
        return RolloutStep.SUCCEED
    if all(rollout.auto_promote for rollout in canaried.values()) and _ready_canaries(deployment, members):
        return RolloutStep.PROMOTE
    # A system job's canaries come in steps too, since each takes an old allocation's place.
    held = {
        name
        for name, rollout in canaried.items()
        if len(rollout.placed_canaries) >= rollout.desired_canaries or not job.on_every_node
    }
    failed = any(allocation.client_status == "failed" for allocation in unhealthy)
    ended = (allocation for allocation in state.allocations if allocation.ended and allocation.desired_status == "run")
    exited = any(alloc.job_version != job.version or alloc.client_status == "complete" for alloc in ended)
    return RolloutStep.EVALUATE if failed or exited or outdated - held else RolloutStep.WAIT


def exceeds_count(state: JobState) -> bool:
    """As a group may after a reschedule that came with a lower Count. Only an evaluation stops the surplus."""
    if state.job is None or state.job.on_every_node:
        return False
    live = Counter(alloc.task_group for alloc in state.allocations if alloc.live and alloc.client_status != "unknown")
    return any(live[group.name] > group.count for group in state.job.task_groups)


def _ready_canaries(deployment: Deployment, members: Iterable[Allocation]) -> list[Allocation]:
    """None until every group that awaits promotion has all of its own."""
    wanted = {name: group.desired_canaries for name, group in deployment.task_groups.items() if group.awaits_promotion}
    ready = [alloc for alloc in members if alloc.canary and alloc.live and alloc.healthy and alloc.task_group in wanted]
    groups = [allocation.task_group for allocation in ready]
    return ready if all(groups.count(name) >= number for name, number in wanted.items()) else []


def waits_of(state: JobState, has_come: Callable[[int], bool]) -> Iterator[RolloutWait]:
    """Of the current version's deployment. One that is moving along has none."""
    job, deployment = state.job, state.deployment
    if job is None or deployment is None or deployment.job_version != job.version:
        return
    members = [allocation for allocation in state.allocations if allocation.deployment_id == deployment.id]
    unreplaced = (alloc for alloc in members if alloc.desired_status == "run" and not alloc.next_allocation)
    broken = [
        alloc
        for alloc in unreplaced
        if alloc.healthy is False or alloc.client_status == "failed" or _exited_canary(alloc)
    ]
    unreported = [alloc for alloc in members if alloc.live and alloc.healthy is None and not alloc.unknown]
    found: dict[Awaits, list[Allocation]] = {}
    if deployment.status == "paused":
        yield RolloutWait(Awaits.RESUMPTION, deployment, [])
        found = {Awaits.REPLACEMENT: broken}
    elif deployment.status == "running":
        manual = not all(group.auto_promote for group in deployment.task_groups.values() if group.awaits_promotion)
        found = {
            Awaits.REPLACEMENT: broken,
            Awaits.HEALTH: [alloc for alloc in unreported if has_come(_overdue_at(alloc, job, deployment))],
            Awaits.PROMOTION: _ready_canaries(deployment, members) if manual else [],
        }
    elif deployment.status == "failed":
        late = RolloutStep.FAIL_LATE.value in deployment.status_description
        found = {Awaits.REPLACEMENT: broken, Awaits.HEALTH: unreported if late else []}
        outdated = [alloc for alloc in state.allocations if alloc.live and alloc.job_version != job.version]
        lacking = sum(allocation.live for allocation in state.allocations) < sum(
            group.count for group in job.task_groups
        )
        if not any(found.values()) and (outdated or (lacking and not job.on_every_node)):
            yield RolloutWait(Awaits.NEW_VERSION, deployment, outdated)
    yield from (RolloutWait(awaits, deployment, some) for awaits, some in found.items() if some)


def no_wait_before(job: Job, deployment: Deployment) -> int:
    """Until then `waits_of` finds nothing in a running deployment, unless a member has ended. 0 if it may already."""
    updates = [group.update or UpdateStrategy() for group in job.task_groups]
    needs_someone = any(group.unhealthy_allocs or group.awaits_promotion for group in deployment.task_groups.values())
    if needs_someone or any(update.health_check == "manual" for update in updates):
        return 0
    return deployment.create_time + min(map(patience, updates), default=0)


def _exited_canary(allocation: Allocation) -> bool:
    return allocation.canary and allocation.client_status == "complete" and not allocation.on_every_node


def patience(strategy: UpdateStrategy | MigrateStrategy) -> int:
    """How long a report of health may take before that is unusual: well short of the node's own deadline for it."""
    spare = max(strategy.healthy_deadline - strategy.min_healthy_time, 0)
    return strategy.min_healthy_time + min(spare // 2, _MOST_PATIENCE)


def _overdue_at(allocation: Allocation, job: Job, deployment: Deployment) -> int:
    group = job.group(allocation.task_group)
    update = (group and group.update) or UpdateStrategy()
    if update.health_check == "manual" and allocation.client_status == "running":
        return 0  # no node will report it
    # One that was updated in place is older than its deployment.
    return max(allocation.create_time, deployment.create_time) + patience(update)
