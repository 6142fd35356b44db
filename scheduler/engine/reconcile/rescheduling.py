"""When an allocation that has failed, or is unknown, is replaced."""

from cluster.spec.allocation import Allocation, RescheduleEvent, RescheduleTracker
from cluster.spec.base import SECOND
from cluster.spec.job import ReschedulePolicy
from scheduler.engine.reconcile.changes import JobState

SLACK = SECOND  # one that is due this soon is replaced now
_EVENTS_KEPT = 5
LONGEST_DELAY = 10**18  # a time plus a delay must fit in 64 bits


def events_of(allocation: Allocation) -> list[RescheduleEvent]:
    return allocation.reschedule_tracker.events if allocation.reschedule_tracker else []


def policy_for(state: JobState, failed: Allocation) -> ReschedulePolicy | None:
    """As in Nomad, that of the version which it ran. Only a forced reschedule goes by the current one."""
    ran = None if failed.desired_transition.force_reschedule else state.versions.get(failed.job_version)
    job = ran or state.job
    group = job.group(failed.task_group) if job else None
    return group.reschedule_policy if group else None


def has_attempt_left(allocation: Allocation, policy: ReschedulePolicy | None, now: int) -> bool:
    if policy is None:
        return False
    failed_at = allocation.finish_time or now
    recent = sum(failed_at - event.reschedule_time < policy.interval for event in events_of(allocation))
    return policy.unlimited or recent < policy.attempts


def can_be_forced(policy: ReschedulePolicy | None) -> bool:
    """Past its delay and its attempts. As in Nomad, not where it allows none at all."""
    return policy is not None and (policy.unlimited or policy.attempts > 0)


def next_delay(allocation: Allocation, policy: ReschedulePolicy) -> int:
    earlier = [event.delay for event in events_of(allocation)]
    if policy.delay_function == "exponential" and earlier:
        delay = 2 * earlier[-1]
    elif policy.delay_function == "fibonacci" and len(earlier) > 1:
        delay = earlier[-1] + earlier[-2]
    else:
        return min(policy.delay, LONGEST_DELAY)
    return min(delay, policy.max_delay or delay, LONGEST_DELAY)


def due_at(allocation: Allocation, policy: ReschedulePolicy | None, now: int) -> int | None:
    """None if it is never to be replaced."""
    if allocation.desired_transition.force_reschedule and can_be_forced(policy):
        return now
    if policy is None or not has_attempt_left(allocation, policy, now):
        return None
    since = allocation.unknown_since if allocation.unknown else allocation.finish_time or allocation.modify_time
    return since + next_delay(allocation, policy)


def left_to_deployment(state: JobState, allocation: Allocation) -> bool:
    job, deployment = state.job, state.deployment
    if not (job and deployment and deployment.job_version == job.version and allocation.deployment_id == deployment.id):
        return False
    return deployment.status == "failed" or (deployment.active and allocation.healthy is not False)


def tracker_after(failed: Allocation, policy: ReschedulePolicy | None, now: int) -> RescheduleTracker:
    """The history that the replacement carries."""
    policy = policy or ReschedulePolicy()
    kept = events_of(failed)[-max(_EVENTS_KEPT, policy.attempts) :]
    return RescheduleTracker([*kept, RescheduleEvent(now, failed.id, failed.node_id, next_delay(failed, policy))])
