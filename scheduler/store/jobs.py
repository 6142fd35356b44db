"""What is stored about where jobs stand, and how they got there."""

from typing import NamedTuple

import msgspec
from django.db.models import Count, Min, Q, QuerySet, Sum, Window
from django.db.models.functions import RowNumber

from cluster import models
from cluster.models import of_job
from cluster.spec.base import JobKey
from cluster.spec.standing import Placement
from scheduler.explain.answers import Attempt, CauseGroup, StuckJob
from scheduler.explain.roots.base import Blocked

_ATTEMPTS_SHOWN = 21


class Wait(NamedTuple):
    since: int
    retries: int
    last_tried: int


def stored_placement(key: JobKey) -> Placement | None:
    row = models.Job.objects.filter(of_job(key)).only("placement_document").first()
    return row.placement if row else None


def current_evaluation(key: JobKey) -> str:
    """The one that speaks for the job: the blocked one, else the latest that was not canceled."""
    ids = models.Evaluation.objects.filter(of_job(key)).order_by("-create_index", "-pk").values_list("uuid", flat=True)
    return ids.filter(status="blocked").first() or ids.exclude(status="canceled").first() or ""


def wait_of(blocked_id: str) -> Wait | None:
    row = models.Evaluation.objects.filter(uuid=blocked_id).first()
    return Wait(row.waiting_since, row.retries, row.tried_at or row.modify_time) if row else None


def attempts_of(key: JobKey) -> list[Attempt]:
    """Oldest first."""
    records = models.Record.objects.filter(evaluation__namespace=key[0], evaluation__job_id=key[1]).order_by("-pk")
    newest = records.defer("data")[:_ATTEMPTS_SHOWN]
    latest = [Attempt(record.time, str(record.evaluation_id), record.summary, record.cause) for record in newest][::-1]
    return [tried for number, tried in enumerate(latest) if not number or tried.summary != latest[number - 1].summary]


def _jobs_in(namespace: str) -> QuerySet[models.Job]:
    """Of all namespaces, if it is empty."""
    return models.Job.objects.filter(namespace=namespace) if namespace else models.Job.objects.all()


def blocked_jobs(namespace: str) -> list[Blocked]:
    """The longest wait first."""
    rows = _jobs_in(namespace).filter(state="blocked").order_by("waiting_since", "pk")
    return [Blocked(row[:2], *row[2:]) for row in rows.values_list("namespace", "job_id", "waiting_since", "cause")]


def stuck_by_cause(jobs_named: int, namespace: str = "") -> list[CauseGroup]:
    """The commonest cause first, each with the jobs that have waited longest."""
    stuck = _jobs_in(namespace).filter(models.Job.STUCK)
    longest = stuck.annotate(place=Window(RowNumber(), partition_by="cause", order_by=["waiting_since", "pk"]))
    columns = ("cause", "placement_document", "job_id", "namespace", "missing", "waiting_since")
    jobs: dict[str, list[StuckJob]] = {}
    named = longest.filter(place__lte=jobs_named).order_by("place")
    for cause, text, id, its_namespace, missing, since in named.values_list(*columns):
        placement = msgspec.json.decode(text, type=Placement)
        jobs.setdefault(cause, []).append(
            StuckJob(id, its_namespace, missing, since, placement.summary, placement.state)
        )
    tallies = stuck.values_list("cause").annotate(
        jobs=Count("*"), lack=Sum("missing"), since=Min("waiting_since"), failed=Count("pk", filter=Q(state="failed"))
    )
    rows = tallies.order_by("-jobs", "since")
    return [CauseGroup(cause, count, lack, since, jobs[cause], failed) for cause, count, lack, since, failed in rows]


def stuck_with_cause(cause: str, most: int, namespace: str = "") -> list[JobKey]:
    """The blocked ones that have waited longest, which one change may free together; else one that has failed."""
    alike = _jobs_in(namespace).filter(cause=cause).order_by("waiting_since", "pk").values_list("namespace", "job_id")
    return list(alike.filter(state="blocked")[:most]) or list(alike.filter(models.Job.STUCK)[:1])
