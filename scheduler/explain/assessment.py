"""Why a job is stuck, also where the scheduler has given up on it and so plans nothing."""

from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.deployment import Deployment
from cluster.spec.job import Job, TaskGroup
from cluster.spec.standing import Outcome
from scheduler.core.plans import plan_now, proposed, unmatched
from scheduler.core.world import World
from scheduler.engine.plan import Plan
from scheduler.engine.reconcile.changes import JobState
from scheduler.explain.account import Account
from scheduler.explain.outcome import accounts_of, outcome_of

FITS_NOW = "Has room now, but is not tried again"
_ONLY_ONCE = "a sysbatch job is not tried again until it is submitted again"


class Assessment(NamedTuple):
    outcome: Outcome
    accounts: list[Account]
    rerun: Job | None = None  # what must be submitted before any room is of use, if anything


def assess(world: World, plan: Plan, *, unsubmitted: bool = False) -> Assessment:
    """`plan` is the job's next in this world."""
    job, accounts = plan.state.job, accounts_of(plan, unsubmitted=unsubmitted)
    if job is None or job.stop or job.is_template or plan.missing:
        return Assessment(outcome_of(plan, accounts), accounts)
    if job.type == "sysbatch" and not unsubmitted:
        return _of_sysbatch(world, plan, job, accounts)
    if not accounts and (deployment := failed_deployment(plan.state)):
        return _after_failure(world, plan, job, deployment)
    return Assessment(outcome_of(plan, accounts), accounts)


def failed_deployment(state: JobState) -> Deployment | None:
    """That of the current version."""
    job, latest = state.job, state.deployment
    return latest if job and latest and latest.job_version == job.version and latest.status == "failed" else None


def _after_failure(world: World, plan: Plan, job: Job, deployment: Deployment) -> Assessment:
    """What holds the job up shows in the plan of its next version."""
    rerun = _with_more_time(job)
    anew = plan_now(world, proposed(world, rerun))
    accounts = accounts_of(anew)
    outcome = outcome_of(plan, accounts)
    halt = f'its deployment has failed ("{deployment.status_description}"), and nothing is placed until the job changes'
    if accounts:
        return Assessment(outcome.besides(halt), accounts, rerun)
    all_healthy = all(group.placed_allocs <= group.healthy_allocs for group in deployment.task_groups.values())
    if anew.placements and all_healthy and "progress deadline" in deployment.status_description:
        summary = f"{job.id} has room to go on now, but {halt}."
        return Assessment(outcome.saying(FITS_NOW, summary), [], rerun)
    return Assessment(outcome, [])


def _with_more_time(job: Job) -> Job:
    """The least that makes a new version, and so a new deployment. It restarts nothing."""

    def patient(group: TaskGroup) -> TaskGroup:
        if group.update is None:
            return group
        field = "progress_deadline" if group.update.progress_deadline else "healthy_deadline"
        return replace(group, update=replace(group.update, **{field: 2 * getattr(group.update, field)}))

    return replace(job, task_groups=list(map(patient, job.task_groups)))


def _of_sysbatch(world: World, plan: Plan, job: Job, accounts: list[Account]) -> Assessment:
    outcome = outcome_of(plan, accounts)
    if unmatched(plan):
        return Assessment(outcome.besides(_ONLY_ONCE), accounts, job)
    never_ran = sorted(plan.placed.keys() - {allocation.task_group for allocation in plan.state.allocations})
    if never_ran and not world.queue.of_job(job.key):
        summary = f"{job.id} matched no node when it was run. It would fit now, but {_ONLY_ONCE}."
        return Assessment(Outcome(unmatched=never_ran).saying(FITS_NOW, summary), [], job)
    return Assessment(outcome, accounts)
