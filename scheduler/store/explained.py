"""Which jobs have stored words about why they are stuck, and when those may have become untrue."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q

from cluster import models
from cluster.operations.write import CONFIG_TABLE
from cluster.spec.base import JobKey
from cluster.spec.standing import Outcome

_BEARING = (
    models.Node,
    models.Allocation,
    models.Quota,
    models.Namespace,
    models.NodePool,
    models.Evaluation,
    models.Volume,
)
# A job's own changes come with an evaluation.
BEARING_ON_REASONS = (CONFIG_TABLE, *(model.table for model in _BEARING))
# Also those whose cause may not have been looked for yet: a failed deployment, and a job on every node that has none.
MAY_BE_STUCK = (
    models.Job.STUCK
    | Q(state="failed", type__in=["service", "system"])
    | Q(type__in=["system", "sysbatch"], state="placed", placement_document__contains='"Desired":0,')
)


class Standing(NamedTuple):
    blocked: bool
    outcome: Outcome


def last_bearing_change() -> tuple[str, int]:
    ledger = models.Ledger.read()
    return ledger.epoch, ledger.index_of(*BEARING_ON_REASONS)


def jobs_to_refresh() -> list[JobKey]:
    """The longest wait first, as on the front page. A mirror's are explained by the process that follows it."""
    if models.Ledger.read().mirror_of:
        return []
    return list(models.Job.objects.filter(MAY_BE_STUCK).order_by("waiting_since").values_list("namespace", "job_id"))


def standings_of(keys: Collection[JobKey]) -> dict[JobKey, Standing]:
    """Of those that may still be stuck."""
    rows = models.Job.objects.filter(MAY_BE_STUCK, models.of_jobs(keys))
    return {
        row.key: Standing(row.state == "blocked", row.outcome)
        for row in rows.only("namespace", "job_id", "state", "outcome_document")
    }


def unchanged_since(keys: Collection[JobKey], index: int) -> list[JobKey]:
    return list(models.Job.objects.filter(models.of_jobs(keys), stamp__lte=index).values_list("namespace", "job_id"))
