"""Plans a job without storing anything, as `nomad job plan` does."""

from datetime import datetime

import msgspec

from cluster.spec.base import SECOND, Document
from cluster.spec.cron import next_launch, time_zone
from cluster.spec.diff import JobDiff, annotate, diff_jobs
from cluster.spec.errors import Invalid
from cluster.spec.evaluation import Evaluation, GroupUpdates, evaluation_of
from cluster.spec.job import Job
from cluster.spec.metrics import Metrics
from cluster.spec.sight import veiled
from cluster.spec.times import NEVER
from cluster.spec.writes.jobs import check_job
from cluster.transactions import reading
from scheduler.core.plans import as_stored, plan_now, proposed
from scheduler.engine.plan import Plan
from scheduler.explain.outcome import plan_warnings, unmatched_warnings
from scheduler.store.source import read_world

_TOO_LONG = "that would take too long. It can be run, and is then placed in parts"


class Victim(Document, frozen=True):
    id: str
    namespace: str
    job_id: str
    task_group: str
    node_id: str
    job_type: str

    def nameless(self) -> "Victim":
        return Victim("", "", "", "", self.node_id, self.job_type)


class Annotations(Document, frozen=True):
    desired_tg_updates: dict[str, GroupUpdates]
    preempted_allocs: list[Victim] | None


class JobPlan(Document, frozen=True):
    job_modify_index: int
    annotations: Annotations
    failed_tg_allocs: dict[str, Metrics] | None
    created_evals: list[Evaluation] | None
    diff: JobDiff | None
    next_periodic_launch: str
    warnings: str = ""
    unreplaced: dict[str, int] = {}  # by group, as in an evaluation


def plan_draft(job: Job, *, diff: bool = False) -> tuple[JobPlan, list[str]]:
    """The plan for a job from `admit`, and warnings. A periodic or parameterized job is planned as one launch."""
    with reading():
        world = read_world()
        current = world.state(job.key).job
        warnings, stored = check_job(world, job, current), as_stored(world, job)
        plan = plan_now(world, proposed(world, job))
        if plan.unfinished:
            raise Invalid(f"{job.id} can't be planned: {plan.error or _TOO_LONG}")
        victims = [
            Victim(
                holding.id,
                holding.namespace,
                holding.job_id,
                holding.group,
                holding.node_id,
                owner.type if owner else "",
            )
            for holding in plan.victims
            for owner in [world.job(holding.job_key)]
        ]
    updates = plan.updates()
    reply = JobPlan(
        job_modify_index=current.job_modify_index if current else 0,
        annotations=Annotations(updates, veiled(victims) or None),
        failed_tg_allocs={name: failure.metrics for name, failure in plan.failures.items()} or None,
        created_evals=[_would_block(job, plan)] if plan.missing else None,
        diff=annotate(diff_jobs(current, stored), msgspec.to_builtins(updates)) if diff else None,
        unreplaced=dict(plan.unreplaced()),
        next_periodic_launch=_next_launch(job, world.now),
    )
    return reply, warnings + plan_warnings(plan) + unmatched_warnings(plan)


@reading()
def validate_draft(job: Job) -> list[str]:
    """Refuses what registering it as a new job would, and gives its warnings."""
    return check_job(read_world(), job, None)


def _would_block(job: Job, plan: Plan) -> Evaluation:
    evaluation = evaluation_of(job, "queued-allocs", plan.placer.moment.new_id())
    return msgspec.structs.replace(
        evaluation, status="blocked", status_description="created to place remaining allocations"
    )


def _next_launch(job: Job, now: int) -> str:
    if job.periodic is None or not (launch := next_launch(job.periodic, now)):
        return NEVER
    return (
        datetime.fromtimestamp(launch // SECOND, time_zone(job.periodic.time_zone)).isoformat().replace("+00:00", "Z")
    )
