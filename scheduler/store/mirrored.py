"""Which of a mirror's jobs need explaining, and where their records go."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q

from cluster import models
from cluster.models import of_job
from cluster.spec.base import JobKey
from cluster.spec.evaluation import Evaluation
from scheduler.store.explained import BEARING_ON_REASONS, MAY_BE_STUCK

_NEWEST_EVALUATIONS = 200
# A job that keeps an outcome is looked at too, since its cause may be over.
_EXPLAINED = MAY_BE_STUCK | Q(type__in=["system", "sysbatch"]) & ~Q(status="dead") | ~Q(outcome_document="{}")


class Indexes(NamedTuple):
    latest: int
    of_jobs: int  # and of their evaluations
    of_room: int  # of all that may change a job's reasons


class Status(NamedTuple):
    key: JobKey
    blocked: bool  # it has a blocked evaluation
    worth_planning: bool


def read_indexes() -> Indexes:
    ledger = models.Ledger.read()
    return Indexes(
        ledger.index,
        ledger.index_of(models.Job.table, models.Evaluation.table),
        ledger.index_of(*BEARING_ON_REASONS),
    )


def jobs_to_explain(changed_since: int = 0) -> list[JobKey]:
    return list(models.Job.objects.filter(_EXPLAINED, stamp__gt=changed_since).values_list("namespace", "job_id"))


def newly_failed(since: int) -> list[JobKey]:
    """Only the newest evaluations are read, since no index finds them by stamp. A refresh comes to any others."""
    newest = models.Evaluation.objects.order_by("-create_index")[:_NEWEST_EVALUATIONS]
    rows = newest.values_list("namespace", "job_id", "has_failures", "stamp")
    return [(namespace, id) for namespace, id, failed, stamp in rows if failed and stamp > since]


def statuses_of(keys: Collection[JobKey]) -> list[Status]:
    rows = models.Job.objects.filter(models.of_jobs(keys))
    suspects = set(rows.filter(MAY_BE_STUCK).values_list("pk", flat=True))
    suspects |= {row.pk for row in rows if row.spec.on_every_node and row.status != "dead"}
    return [Status(row.key, bool(row.placement.blocked_eval), row.pk in suspects) for row in rows]


def evaluations_to_record(key: JobKey) -> list[Evaluation]:
    """The job's newest failure, once; and its blocked evaluation, whose reasons may change."""
    failures = models.Evaluation.objects.filter(of_job(key), has_failures=True).order_by("-create_index")
    ran, blocked = failures.filter(status="complete").first(), failures.filter(status="blocked").first()
    return [row.spec for row in (None if ran and ran.records.exists() else ran, blocked) if row]
