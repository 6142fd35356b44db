"""The list of jobs."""

from typing import Any

from django.core.paginator import Page
from django.db.models import Case, Count, Q, QuerySet, When
from django.http import HttpRequest

from cluster import models
from dashboard.pages.listing import asked, filters, menu, paged
from dashboard.pages.live import Context, live
from dashboard.pages.tables import job_table

_WORST_FIRST = ("blocked", "failed", "pending", "placed", "stopped")


def count_by_state(jobs: QuerySet[models.Job]) -> dict[str, int]:
    counts = dict(jobs.values_list("state").annotate(n=Count("*")))
    return {state: counts[state] for state in _WORST_FIRST if state in counts}


def worst_first(jobs: QuerySet[models.Job]) -> QuerySet[models.Job]:
    rank = Case(*(When(state=state, then=number) for number, state in enumerate(_WORST_FIRST)))
    return jobs.defer("document", "listing_document", "outcome_document").order_by(rank, "job_id", "namespace")


def job_page(request: HttpRequest, jobs: QuerySet[models.Job]) -> "Page[Any]":
    rows = worst_first(jobs)
    return paged(request, rows, table=job_table(rows))


@live("jobs")
def job_list(request: HttpRequest) -> Context:
    jobs = models.Job.objects.filter(**filters(request, "namespace", "type", "cause", "parent_id"))
    if words := asked(request, "q").strip():
        jobs = jobs.filter(Q(job_id__icontains=words) | Q(cause__icontains=words))
    counts = count_by_state(jobs)
    return {
        "counts": counts,
        "total": sum(counts.values()),
        "page": job_page(request, jobs.filter(**filters(request, "state"))),
        "kept": filters(request, "state", "cause", "parent_id"),
        "menus": [
            menu(request, "namespace", "All namespaces", models.Namespace.objects.values_list("name", flat=True)),
            menu(request, "type", "All types", ["service", "batch", "system", "sysbatch"]),
        ],
    }
