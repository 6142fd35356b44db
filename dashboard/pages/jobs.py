"""The list of jobs."""

from collections.abc import Collection, Sequence
from typing import Any

from django.core.paginator import Page
from django.db.models import Case, Count, Q, QuerySet, When
from django.http import HttpRequest

from cluster import models
from cluster.spec.base import JobKey
from dashboard.pages.listing import asked, filters, menu, paged
from dashboard.pages.live import Context, live
from dashboard.pages.stalls import chosen, gravest, stall_menu
from dashboard.pages.tables import job_table
from scheduler.explain.answers import Stall
from scheduler.queries import all_stalls

_WORST_FIRST = ("blocked", "failed", "pending", "placed", "stopped")


def count_by_state(jobs: QuerySet[models.Job]) -> dict[str, int]:
    counts = dict(jobs.values_list("state").annotate(n=Count("*")))
    return {state: counts[state] for state in _WORST_FIRST if state in counts}


def worst_first(jobs: QuerySet[models.Job], stalled: Collection[JobKey] = ()) -> QuerySet[models.Job]:
    """One that is stalled ranks at least with those that are pending."""
    ranks = [When(state=state, then=number) for number, state in enumerate(_WORST_FIRST)]
    pending = _WORST_FIRST.index("pending")
    rank = Case(*ranks[:pending], When(models.of_jobs(stalled), then=pending), *ranks[pending:])
    return jobs.defer("document", "listing_document", "outcome_document").order_by(rank, "job_id", "namespace")


def job_page(request: HttpRequest, jobs: QuerySet[models.Job], stalls: Sequence[Stall] = ()) -> "Page[Any]":
    """Each row has its job's gravest `stall`, if any."""
    stalled = gravest(stalls)
    rows = worst_first(jobs, stalled)
    page = paged(request, rows, table=job_table(rows, stalled))
    for row in page:
        row.stall = stalled.get(row.key)
    return page


@live("jobs", stalls=True)
def job_list(request: HttpRequest) -> Context:
    jobs = models.Job.seen().filter(**filters(request, "namespace", "type", "cause", "parent_id"))
    if words := asked(request, "q").strip():
        jobs = jobs.filter(Q(job_id__icontains=words) | Q(cause__icontains=words))
    stalls = all_stalls(asked(request, "namespace"))
    wanted = chosen(request, stalls)
    if asked(request, "stall"):
        jobs = jobs.filter(models.of_jobs(gravest(wanted)))
    counts = count_by_state(jobs)
    return {
        "counts": counts,
        "total": sum(counts.values()),
        "page": job_page(request, jobs.filter(**filters(request, "state")), wanted),
        "kept": filters(request, "state", "cause", "parent_id"),
        "menus": [
            menu(request, "namespace", "All namespaces", models.Namespace.seen().values_list("name", flat=True)),
            menu(request, "type", "All types", ["service", "batch", "system", "sysbatch"]),
            stall_menu(request, stalls),
        ],
    }
