"""Which of a mirror's failures are still to be compared with Nomad's metrics, and how the others came out."""

from collections.abc import Collection, Mapping

from django.db.models import Count, QuerySet

from cluster import models
from cluster.models import of_job
from cluster.operations import Write
from cluster.spec.allocation import Allocation
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from scheduler.explain.agreement import RESULTS, Comparison

_MOST_CHANGED = 500  # allocations. After more, the cluster is taken to be another


def _failures() -> QuerySet[models.Evaluation]:
    """A blocked evaluation that fails again keeps its old metrics, so only those that ran to their end count."""
    return models.Evaluation.objects.filter(has_failures=True, status="complete")


def not_compared(most: int, leaving: Collection[str] = ()) -> list[Evaluation]:
    """Newest first."""
    rows = _failures().filter(agreement="").exclude(uuid__in=leaving)
    return models.Evaluation.specs(rows.order_by("-create_index")[:most])


def latest_allocations() -> list[Allocation]:
    return models.Allocation.specs(models.Allocation.objects.order_by("-stamp")[: 2 * _MOST_CHANGED])


def changed_after(index: int, latest: list[Allocation]) -> list[Allocation] | None:
    """None if there may be more. Rows are stored in about the order that Nomad wrote them, hence the margin."""
    changed = [allocation for allocation in latest if allocation.modify_index > index]
    return None if any(allocation.modify_index > index for allocation in latest[_MOST_CHANGED:]) else changed


def keep(write: Write, comparisons: Mapping[str, Comparison]) -> None:
    rows = [
        {"agreement": result, "differences": " ".join(differences), "uuid": id}
        for id, (result, differences) in comparisons.items()
    ]
    models.Evaluation.amend(rows)
    write.changed(models.Evaluation.table)


def counts() -> dict[str, int]:
    found = dict(_failures().values_list("agreement").annotate(Count("pk")))
    return {result: found.get(result, 0) for result in RESULTS}


def differing(most: int) -> list[models.Evaluation]:
    return list(_failures().filter(models.in_sight(), agreement="differs").order_by("-create_index")[:most])


def differences_of(evaluation_id: str) -> str:
    return models.Evaluation.objects.filter(uuid=evaluation_id).values_list("differences", flat=True).first() or ""


def latest_differences(job: Job) -> str:
    """Of the last failure of this version that could be compared."""
    rows = _failures().filter(of_job(job.key), create_index__gte=job.job_modify_index)
    compared = rows.filter(agreement__in=["agrees", "differs"]).order_by("-create_index")
    return compared.values_list("differences", flat=True).first() or ""
