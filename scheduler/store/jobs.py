"""What is stored about where jobs stand, and how they got there."""

from typing import NamedTuple

from django.db.models import Count, Min, Q, QuerySet, Sum, Window
from django.db.models.functions import RowNumber

from cluster import models
from cluster.models import of_job
from cluster.spec.base import JobKey
from cluster.spec.sight import is_confined
from cluster.spec.standing import Placement
from scheduler.explain.answers import Attempt, CauseGroup, StuckJob
from scheduler.explain.roots.base import Blocked
from scheduler.store.wordings import sentence_of

_ATTEMPTS_SHOWN = 21


class Wait(NamedTuple):
    since: int
    retries: int
    last_tried: int


def stored_placement(key: JobKey) -> Placement | None:
    row = models.Job.objects.filter(of_job(key)).only("namespace", "job_id", "placement_document").first()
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
    newest = (records if is_confined() else records.defer("data"))[:_ATTEMPTS_SHOWN]
    latest = [Attempt(record.time, str(record.evaluation_id), sentence_of(record), record.cause) for record in newest][
        ::-1
    ]
    return [tried for number, tried in enumerate(latest) if not number or tried.summary != latest[number - 1].summary]


def _jobs_in(namespace: str) -> QuerySet[models.Job]:
    """Of all namespaces that are in sight, if it is empty."""
    return models.Job.seen().filter(namespace=namespace) if namespace else models.Job.seen()


def blocked_jobs(namespace: str) -> list[Blocked]:
    """The longest wait first."""
    rows = _jobs_in(namespace).filter(state="blocked").order_by("waiting_since", "pk")
    return [Blocked(row[:2], *row[2:]) for row in rows.values_list("namespace", "job_id", "waiting_since", "cause")]


def stuck_by_cause(jobs_named: int, namespace: str = "") -> list[CauseGroup]:
    """The commonest cause first, each with the jobs that have waited longest."""
    stuck = _jobs_in(namespace).filter(models.Job.STUCK)
    longest = stuck.annotate(place=Window(RowNumber(), partition_by="cause", order_by=["waiting_since", "pk"]))
    jobs: dict[str, list[StuckJob]] = {}
    named = longest.filter(place__lte=jobs_named).order_by("place")
    for row in named.only("cause", "placement_document", "job_id", "namespace", "missing", "waiting_since"):
        placement = row.placement
        jobs.setdefault(row.cause, []).append(
            StuckJob(row.job_id, row.namespace, row.missing, row.waiting_since, placement.summary, placement.state)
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
