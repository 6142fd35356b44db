"""Turns a plan into the allocations, deployments and follow-up evaluations to store."""

from dataclasses import dataclass

from msgspec.structs import replace

from cluster.spec.allocation import Allocation, Health
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import DISCONNECT_TIMEOUT, Evaluation, evaluation_of
from cluster.spec.job import Job
from cluster.spec.times import rfc3339
from scheduler.engine.moment import Moment
from scheduler.engine.placer import NewAllocation
from scheduler.engine.plan import Plan
from scheduler.engine.reconcile.changes import RESCHEDULED, UPDATED, Stop, Timer
from scheduler.engine.reconcile.rescheduling import SLACK, tracker_after


@dataclass(frozen=True)
class Enactment:
    allocations: list[Allocation]
    deployments: list[Deployment]
    followups: list[Evaluation]
    deployment_id: str


def enact(plan: Plan, evaluation: Evaluation, moment: Moment) -> Enactment:
    job, before = plan.state.job, {allocation.id: allocation for allocation in plan.state.allocations}
    cancelled, deployment = _cancelled(plan), _deployment(plan, moment)
    after = {id: allocation for changes in plan.changes.values() for id, allocation in changes.amended.items()}
    after |= {
        stop.allocation.id: _stopped(stop, moment.now) for changes in plan.changes.values() for stop in changes.stops
    }
    if job:
        in_place = (allocation for changes in plan.changes.values() for allocation in changes.in_place)
        after |= {allocation.id: _updated(allocation, job, evaluation, deployment) for allocation in in_place}
    followups = _followups(plan, evaluation, moment, after)
    for placement in plan.placements:
        new = after[placement.holding.id] = _placed(placement, evaluation, deployment, moment.now)
        if previous := placement.slot.previous:
            after[previous.id] = _succeeded(after.get(previous.id, previous), placement.slot.relation, new.id)
    if not plan.placer.wait_for_reports:
        returned = {allocation.id: allocation for changes in plan.changes.values() for allocation in changes.returned}
        after = {
            id: alloc if alloc.unknown and id not in returned else alloc.as_if_reported(moment.now)
            for id, alloc in (returned | after).items()
        }
    if deployment:
        deployment = deployment.counting(((before.get(id), allocation) for id, allocation in after.items()), moment.now)
    deployments = [new for new in (cancelled, deployment) if new and (after or new != plan.state.deployment)]
    return Enactment(list(after.values()), deployments, followups, deployment.id if deployment else "")


def evicted(victim: Allocation, by: str) -> Allocation:
    description = f"Preempted by alloc ID {by}"
    return replace(victim, desired_status="evict", desired_description=description, preempted_by_allocation=by)


def _cancelled(plan: Plan) -> Deployment | None:
    job, latest = plan.state.job, plan.state.deployment
    if latest is None or not latest.active:
        return None
    if job is None or job.stop:
        return replace(latest, status="cancelled", status_description="Cancelled because job is stopped")
    if job.version != latest.job_version:
        return replace(latest, status="cancelled", status_description="Cancelled due to newer version of job")
    return None


def _deployment(plan: Plan, moment: Moment) -> Deployment | None:
    """The active deployment that this plan's allocations join."""
    job, latest = plan.state.job, plan.state.deployment
    if job is None or job.stop:
        return None
    ongoing = latest if latest and latest.active and latest.job_version == job.version else None
    groups = (
        ongoing.task_groups
        if ongoing
        else {name: changes.rollout for name, changes in plan.changes.items() if changes.rollout}
    )
    if job.on_every_node:
        sized = {name: replace(group, desired_total=plan.live_in(name)) for name, group in groups.items()}
        groups = {name: group for name, group in sized.items() if ongoing or plan.unfinished or group.desired_total}
    if ongoing:
        return replace(ongoing, task_groups=groups)
    if not groups:
        return None
    return Deployment(
        id=moment.new_id(),
        namespace=job.namespace,
        job_id=job.id,
        job_version=job.version,
        job_modify_index=job.modify_index,
        job_spec_modify_index=job.job_modify_index,
        job_create_index=job.create_index,
        eval_priority=job.priority,
        task_groups=groups,
    ).running()


def _stopped(stop: Stop, now: int) -> Allocation:
    stopped = replace(stop.allocation, desired_status="stop", desired_description=stop.description)
    return stopped.reported("lost", None, now) if stop.lost else stopped


def _succeeded(previous: Allocation, relation: str, successor: str) -> Allocation:
    previous = replace(previous, next_allocation=successor)
    if not relation or (relation == "reschedule" and previous.unknown):
        return previous
    return replace(
        previous, desired_status="stop", desired_description=UPDATED if relation == "update" else RESCHEDULED
    )


def _membership(deployment: Deployment | None, job: Job, group: str) -> str:
    member = deployment and deployment.job_version == job.version and group in deployment.task_groups
    return deployment.id if deployment and member else ""


def _updated(one: Allocation, job: Job, evaluation: Evaluation, deployment: Deployment | None) -> Allocation:
    one = replace(one, job_version=job.version, job_priority=job.priority, eval_id=evaluation.id)
    joined = _membership(deployment, job, one.task_group)
    return replace(one, deployment_id=joined, deployment_status=None) if joined else one


def _placed(placement: NewAllocation, evaluation: Evaluation, deployment: Deployment | None, now: int) -> Allocation:
    slot, holding = placement.slot, placement.holding
    job, previous, tracker = slot.job, slot.previous, None
    if previous and slot.relation == "reschedule":
        group = job.group(holding.group)
        tracker = tracker_after(previous, group.reschedule_policy if group else None, now)
    return Allocation(
        id=holding.id,
        name=f"{job.id}.{holding.group}[{slot.number}]",
        namespace=job.namespace,
        job_id=job.id,
        job_type=job.type,
        job_version=job.version,
        job_priority=job.priority,
        task_group=holding.group,
        eval_id=evaluation.id,
        node_id=placement.node.id,
        node_name=placement.node.name,
        allocated_resources=placement.grant.resources,
        metrics=placement.metrics,
        deployment_id=_membership(deployment, job, holding.group),
        deployment_status=Health(canary=True) if slot.canary else None,
        previous_allocation=previous.id if previous else "",
        reschedule_tracker=tracker,
        mounts=holding.mounts,
        preempted_allocations=[victim.id for victim in placement.victims] or None,
    )


def _followups(plan: Plan, cause: Evaluation, moment: Moment, after: dict[str, Allocation]) -> list[Evaluation]:
    """One delayed evaluation for all that fall due together for one reason. Links their allocations in `after`."""
    job, timers = plan.state.job, list[Timer]()
    for changes in plan.changes.values():
        timers += changes.timers
        for allocation, due in changes.delayed:
            timers.append(Timer(due, "alloc-reschedule", after.setdefault(allocation.id, allocation).id))
    followups: list[Evaluation] = []
    covered_until: dict[str, int] = {}
    for due, trigger, allocation_id in sorted(timers, key=lambda timer: (timer.trigger, timer.due)):
        if job and due > covered_until.get(trigger, 0):
            covered_until[trigger] = due + SLACK
            purpose = "disconnect timeout" if trigger == DISCONNECT_TIMEOUT else "rescheduling"
            followups.append(
                replace(
                    evaluation_of(job, trigger, moment.new_id()),
                    wait_until=rfc3339(due + 1000),
                    previous_eval=cause.id,
                    status_description=f"created for delayed {purpose}",
                )
            )
        if allocation_id:
            after[allocation_id] = replace(after[allocation_id], followup_eval_id=followups[-1].id)
    return followups
