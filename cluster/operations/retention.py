"""Deletes what has ended and is needed no more, in writes short enough to let others in between them."""

import time
from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from cluster import models
from cluster.models import of_job
from cluster.operations.jobs import forget_job
from cluster.operations.write import writing
from cluster.spec.base import HOUR, JobKey
from cluster.spec.evaluation import OPEN
from cluster.spec.writes.state import Effects

_ROWS_A_WRITE, _JOBS_A_WRITE = 500, 10
_DEPARTURES_KEPT = 24 * HOUR
_SAME_JOB = Q(namespace=OuterRef("namespace"), job_id=OuterRef("job_id"))
_OVER = Q(status__in=("successful", "failed", "cancelled"))  # of a deployment


def collect_garbage() -> int:
    """`nomad system gc`: all that has ended, however recently, and the empty nodes that are down."""
    with writing() as write:
        occupied = models.Allocation.objects.filter(node_id=OuterRef("uuid")).exclude(holding="")
        down = [node for node in models.Node.where(~Q(Exists(occupied)), state="down") if node.status == "down"]
        write.store(Effects(removed_nodes=down))
    return len(down) + sum(sweep(time.time_ns()))


def sweep(before: int) -> Iterator[int]:
    """Deletes what ended before this time. Makes one write for each step, and yields how much it deleted."""
    yield from _sweep_tombstones()  # first, so that snapshots have until the next sweep to read this one's
    yield from _sweep_departures()
    if not models.Ledger.read().mirror_of:  # a mirror loses these when Nomad does
        yield from _sweep_jobs(before)
        yield from _sweep_rows(_spent_allocations(before))
        yield from _sweep_rows(_replaced_deployments(before))
    yield from _sweep_evaluations(before)


def _pages(rows: QuerySet[Any], size: int) -> Iterator[QuerySet[Any]]:
    """Found without the write lock. Each page keeps the conditions, so a write sees only rows that still meet them."""
    last = 0
    while ids := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True)[:size]):
        yield rows.filter(pk__in=ids)
        last = ids[-1]


def _delete(rows: QuerySet[Any]) -> int:
    with writing("scheduler") as write:
        return write.delete(rows)


def _sweep_rows(rows: QuerySet[Any]) -> Iterator[int]:
    return map(_delete, _pages(rows, _ROWS_A_WRITE))


def _sweep_jobs(before: int) -> Iterator[int]:
    recent = Q(modify_time__gte=before)
    finished = models.Job.objects.filter(
        Q(state="stopped") | Q(type__in=("batch", "sysbatch")),
        ~Exists(models.Allocation.objects.filter(_SAME_JOB, recent | ~Q(holding=""))),
        ~Exists(models.Evaluation.objects.filter(_SAME_JOB, recent | Q(status__in=OPEN))),
        ~Exists(models.Job.objects.filter(namespace=OuterRef("namespace"), parent_id=OuterRef("job_id"))),
        status="dead",
    )
    for page in _pages(finished, _JOBS_A_WRITE):
        with writing("scheduler") as write:
            jobs = [job for job in models.Job.specs(page) if job.submit_time < before]
            for job in jobs:
                forget_job(write, job)
        yield len(jobs)


def _spent_allocations(before: int) -> QuerySet[models.Allocation]:
    """One that ended by itself stays until it is replaced: it says that batch work is done, or a reschedule is owed."""
    batch_job = Exists(models.Job.objects.filter(_SAME_JOB, type="batch"))
    newer_version = Exists(models.JobVersion.objects.filter(_SAME_JOB, version__gt=OuterRef("job_version")))
    return models.Allocation.objects.filter(
        Q(superseded=True) | ~Q(desired_status="run") | (batch_job & newer_version),
        ~Exists(models.Deployment.objects.filter(~_OVER, uuid=OuterRef("deployment_id"))),
        holding="",
        modify_time__lt=before,
    )


def _replaced_deployments(before: int) -> QuerySet[models.Deployment]:
    later = Exists(models.Deployment.objects.filter(_SAME_JOB, create_index__gt=OuterRef("create_index")))
    return models.Deployment.objects.filter(_OVER, later, modify_time__lt=before)


def _sweep_evaluations(before: int) -> Iterator[int]:
    """An evaluation that is not needed never is again, so that needs no second look under the lock."""
    needed: dict[JobKey, set[str]] = {}
    for page in _pages(
        models.Evaluation.objects.filter(modify_time__lt=before).exclude(status__in=OPEN), _ROWS_A_WRITE
    ):
        rows = list(page.values_list("namespace", "job_id", "uuid"))
        needed |= {key: _needed_evaluations(key) for key in {row[:2] for row in rows} - needed.keys()}
        spent = [id for namespace, job_id, id in rows if id not in needed[namespace, job_id]]
        yield _delete(page.filter(uuid__in=spent)) if spent else 0


def _needed_evaluations(key: JobKey) -> set[str]:
    """The chain of each open one and of the one that speaks for the job, and those that its allocations name."""
    own = models.Evaluation.objects.filter(of_job(key))
    last = models.Evaluation.specs(own.filter(status__in=OPEN))
    if models.Job.objects.filter(of_job(key)).exists():
        last += models.Evaluation.specs(own.exclude(status="canceled").order_by("-create_index", "-pk")[:1])
    chain = {evaluation.id for evaluation in last}
    while links := {id for evaluation in last for id in evaluation.links} - chain:
        chain |= links
        last = models.Evaluation.specs(own.filter(uuid__in=links))
    return chain | set(models.Allocation.objects.filter(of_job(key)).values_list("eval_id", flat=True).distinct())


def _sweep_departures() -> Iterator[int]:
    for page in _pages(models.Departure.objects.filter(time__lt=time.time_ns() - _DEPARTURES_KEPT), _ROWS_A_WRITE):
        with writing("scheduler"):
            page.delete()
        yield 0


def _sweep_tombstones() -> Iterator[int]:
    """A snapshot from before the horizon is then read anew, and not brought up to date."""
    for page in _pages(models.Tombstone.objects.all(), _ROWS_A_WRITE):
        with writing("scheduler") as write:
            write.ledger.horizon = max(write.ledger.horizon, page.aggregate(last=Max("stamp"))["last"] or 0)
            page.delete()
            write.changed("tombstones")
        yield 0
