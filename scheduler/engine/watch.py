"""The next step of a running deployment."""

from collections.abc import Iterable
from enum import Enum

from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.reconcile.rescheduling import has_attempt_left


class RolloutStep(Enum):
    WAIT = "wait"
    EVALUATE = "evaluate"
    PROMOTE = "promote"
    SUCCEED = "succeed"
    FAIL_UNHEALTHY = "Failed due to unhealthy allocations"
    FAIL_LATE = "Failed due to progress deadline"


def unhealthy_in(deployment: Deployment, allocations: Iterable[Allocation]) -> list[Allocation]:
    """Until they are replaced, nothing more of their group is."""
    members = (allocation for allocation in allocations if allocation.deployment_id == deployment.id)
    return [member for member in members if member.healthy is False and not member.next_allocation]


def next_step(deployment: Deployment, state: JobState, now: int) -> RolloutStep:
    job, groups = state.job, deployment.task_groups
    if job is None or job.version != deployment.job_version or deployment.status != "running":
        return RolloutStep.WAIT  # the job's evaluation cancels it
    members = [one for one in state.allocations if one.deployment_id == deployment.id and one.task_group in groups]
    unhealthy = unhealthy_in(deployment, members)
    for one in unhealthy:
        group = job.group(one.task_group)
        policy = group.reschedule_policy if group else None
        if not groups[one.task_group].progress_deadline or not has_attempt_left(one, policy, now):
            return RolloutStep.FAIL_UNHEALTHY
    if 0 < deployment.deadline <= now:
        return RolloutStep.FAIL_LATE

    canaried = {name: group for name, group in groups.items() if group.awaits_promotion}
    outdated = {one.task_group for one in state.allocations if one.live and one.job_version != job.version}
    if not canaried and not deployment.awaits_health and not outdated & groups.keys():
        return RolloutStep.SUCCEED
    ready = [one.task_group for one in members if one.canary and one.live and one.healthy]
    if canaried and all(
        one.auto_promote and ready.count(name) >= one.desired_canaries for name, one in canaried.items()
    ):
        return RolloutStep.PROMOTE
    # A system job's canaries come in steps too, since each takes an old allocation's place.
    held = {
        name
        for name, one in canaried.items()
        if len(one.placed_canaries) >= one.desired_canaries or not job.on_every_node
    }
    failed = any(one.client_status == "failed" for one in unhealthy)
    ended = (one for one in state.allocations if one.ended and one.desired_status == "run")
    exited = any(one.job_version != job.version or one.client_status == "complete" for one in ended)
    return RolloutStep.EVALUATE if failed or exited or outdated - held else RolloutStep.WAIT
