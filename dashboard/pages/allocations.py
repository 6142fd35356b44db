"""Allocations in a list, and one of them: what its tasks did, and why it got its node."""

from typing import Any

from django.conf import settings
from django.core.paginator import Page
from django.db.models import Q
from django.db.models.functions import Length
from django.http import HttpRequest

from cluster import models
from cluster.spec.errors import NotFound
from dashboard.access import may, visible
from dashboard.access.redaction import SEES_SECRETS
from dashboard.pages.listing import full_id, paged
from dashboard.pages.live import Context, live
from dashboard.pages.tables import allocation_table
from scheduler.queries import explain_allocation

_TASKS_SHOWN = 50


def allocation_page(request: HttpRequest, which: Q) -> "Page[Any]":
    """Those that hold resources come first. Ordering by length puts `[2]` before `[10]`."""
    rows = models.Allocation.seen().filter(which).alias(ended=Q(holding=""))
    rows = rows.order_by("ended", "job_id", "task_group", Length("name"), "name", "-pk")
    return paged(request, rows, table=allocation_table(rows))


@live("allocation")
def allocation(request: HttpRequest, id: str) -> Context:
    found = models.Allocation.find(models.in_sight(), uuid=full_id(models.Allocation, id))
    if found is None:
        raise NotFound(f"There is no allocation {id}. Old ones are removed after a while.")
    found = visible(request, found)
    tasks = sorted((found.task_states or {}).items(), key=lambda task: (not task[1].failed, not task[1].last_failure))
    return {
        "allocation": found,
        "choice": explain_allocation(found),
        "tasks": tasks[:_TASKS_SHOWN],
        "more_tasks": len(tasks[_TASKS_SHOWN:]),
        "may_see_messages": may(request, SEES_SECRETS, found.namespace),
        "keeps_messages": settings.KEEP_TASK_MESSAGES,
    }
