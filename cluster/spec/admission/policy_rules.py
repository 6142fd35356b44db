"""Validation of a group's policies: update, migrate, reschedule, restart, scaling and disconnect."""

from collections.abc import Iterator

from cluster.spec.admission.wording import duration
from cluster.spec.base import SECOND, Json
from cluster.spec.blocks import Disconnect, RestartPolicy
from cluster.spec.job import Job, MigrateStrategy, ReschedulePolicy, TaskGroup, UpdateStrategy

_DELAY_FUNCTIONS = ("constant", "exponential", "fibonacci")
_LEAST_DELAY = 5 * SECOND


def policy_problems(job: Job, group: TaskGroup) -> Iterator[str]:
    if group.update:
        if job.runs_to_completion:
            yield f'Job type "{job.type}" does not allow update block'
        yield from _update_problems(group.update)
    if group.migrate:
        if job.type != "service":
            yield f'Job type "{job.type}" does not allow migrate block'
        yield from _migrate_problems(group.migrate)
    if group.reschedule_policy and job.on_every_node:
        yield "System or sysbatch jobs should not have a reschedule policy"
    elif group.reschedule_policy:
        yield from _reschedule_problems(group.reschedule_policy)
    if group.restart_policy:
        yield from _restart_problems(group.restart_policy)
    if group.scaling:
        if job.type == "system":
            yield "Task groups with job type system do not support scaling blocks"
        yield from (f"Scaling policy invalid: {problem}" for problem in _scaling_problems(group.scaling, group.count))
    if group.disconnect:
        yield from _disconnect_problems(group.disconnect)


def _update_problems(update: UpdateStrategy) -> Iterator[str]:
    healthy, deadline, progress = update.min_healthy_time, update.healthy_deadline, update.progress_deadline
    if update.health_check not in ("checks", "task_states", "manual"):
        yield f'Invalid health check given: "{update.health_check}"'
    if update.max_parallel < 0:
        yield f"Max parallel can not be less than zero: {update.max_parallel} < 0"
    if update.canary < 0:
        yield f"Canary count can not be less than zero: {update.canary} < 0"
    if update.auto_promote and update.canary == 0:
        yield "Auto Promote requires a Canary count greater than zero"
    if healthy < 0:
        yield f"Minimum healthy time may not be less than zero: {duration(healthy)}"
    if deadline <= 0:
        yield f"Healthy deadline must be greater than zero: {duration(deadline)}"
    if progress < 0:
        yield f"Progress deadline must be zero or greater: {duration(progress)}"
    if healthy >= deadline:
        yield f"Minimum healthy time must be less than healthy deadline: {duration(healthy)} > {duration(deadline)}"
    if progress and deadline >= progress:
        yield f"Healthy deadline must be less than progress deadline: {duration(deadline)} > {duration(progress)}"
    if update.stagger <= 0:
        yield f"Stagger must be greater than zero: {duration(update.stagger)}"


def _migrate_problems(migrate: MigrateStrategy) -> Iterator[str]:
    if migrate.max_parallel < 0:
        yield f"MaxParallel must be >= 0 but found {migrate.max_parallel}"
    if migrate.health_check not in ("checks", "task_states", ""):
        yield f'Invalid HealthCheck: "{migrate.health_check}"'
    if not migrate.health_check and migrate.max_parallel > 0:
        yield "Missing HealthCheck"
    if migrate.min_healthy_time < 0:
        yield f"MinHealthyTime is {duration(migrate.min_healthy_time)} and must be >= 0"
    if migrate.min_healthy_time > migrate.healthy_deadline:
        yield "MinHealthyTime must be less than HealthyDeadline"


def _reschedule_problems(policy: ReschedulePolicy) -> Iterator[str]:
    if policy.attempts <= 0 and not policy.unlimited:
        return
    if policy.attempts > 0 and policy.unlimited:
        yield "If Attempts >0, Unlimited cannot also be set to true"
    if not policy.unlimited and policy.interval < 15 * SECOND:
        yield f"Interval cannot be less than 15s (got {duration(policy.interval)})"
    if policy.delay < _LEAST_DELAY:
        yield f"Delay cannot be less than 5s (got {duration(policy.delay)})"
    elif policy.delay_function not in _DELAY_FUNCTIONS:
        yield f'Invalid delay function "{policy.delay_function}", must be one of {", ".join(_DELAY_FUNCTIONS)}'
    elif policy.delay_function != "constant" and policy.max_delay < policy.delay:
        yield f"Max Delay cannot be less than Delay {duration(policy.delay)} (got {duration(policy.max_delay)})"
    elif not policy.unlimited and policy.interval < (needed := _least_interval(policy)):
        yield f"Set the interval to at least {duration(needed)} to accommodate {policy.attempts} attempts"


def _least_interval(policy: ReschedulePolicy) -> int:
    """Nomad's measure: the last attempt's delay, plus the ceiling for every attempt after it is reached."""
    if policy.delay_function == "constant":
        return policy.attempts * policy.delay
    before, delay, doubling = 0, policy.delay, policy.delay_function == "exponential"
    for made in range(1, policy.attempts):
        following = delay * 2 if doubling else before + delay
        if following > policy.max_delay:
            return (policy.attempts - made) * policy.max_delay + (delay if doubling else 0)
        before, delay = delay, following
    return delay


def _restart_problems(policy: RestartPolicy) -> Iterator[str]:
    if policy.mode not in ("delay", "fail"):
        yield f'Unsupported restart mode: "{policy.mode}"'
    if policy.attempts == 0 and policy.mode == "delay":
        yield 'Restart policy "delay" with 0 attempts is ambiguous'
    if policy.interval < _LEAST_DELAY:
        yield f"Interval can not be less than 5s (got {duration(policy.interval)})"
    if policy.attempts * policy.delay > policy.interval:
        yield (
            f"Nomad can't restart the TaskGroup {policy.attempts} times "
            f"in an interval of {duration(policy.interval)} with a delay of {duration(policy.delay)}"
        )


def _scaling_problems(scaling: Json, count: int) -> Iterator[str]:
    least, most = scaling["Min"], scaling["Max"]
    if most < 0:
        yield "maximum count must be specified and non-negative"
    elif most < least:
        yield "maximum count must not be less than minimum count"
    elif most < count:
        yield "task group count must not be greater than maximum count in scaling policy"
    if least < 0:
        yield "minimum count must be specified and non-negative"
    if count < least:
        yield "task group count must not be less than minimum count in scaling policy"


def _disconnect_problems(disconnect: Disconnect) -> Iterator[str]:
    if disconnect.lost_after < 0:
        yield "lost_after cannot be a negative duration"
    if disconnect.lost_after and disconnect.stop_on_client_after:
        yield "Disconnect cannot be configured with both lost_after and stop_after"
    if disconnect.reconcile not in ("", "best_score", "keep_original", "keep_replacement", "longest_running"):
        yield f"reconcile option is invalid: {disconnect.reconcile}"
