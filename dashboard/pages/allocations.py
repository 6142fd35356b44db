"""Allocations in a list, and why one of them got its node."""

from typing import Any

from django.core.paginator import Page
from django.db.models import Q
from django.db.models.functions import Length
from django.http import HttpRequest

from cluster import models
from cluster.spec.errors import NotFound
from dashboard.pages.listing import full_id, paged
from dashboard.pages.live import Context, live
from dashboard.pages.tables import allocation_table
from scheduler.queries import explain_allocation


def allocation_page(request: HttpRequest, which: Q) -> "Page[Any]":
    """Those that hold resources come first. Ordering by length puts `[2]` before `[10]`."""
    rows = models.Allocation.objects.filter(which).alias(ended=Q(holding=""))
    rows = rows.order_by("ended", "job_id", "task_group", Length("name"), "name", "-pk")
    return paged(request, rows, table=allocation_table(rows))


@live("allocation")
def allocation(request: HttpRequest, id: str) -> Context:
    found = models.Allocation.find(uuid=full_id(models.Allocation, id))
    if found is None:
        raise NotFound(f"There is no allocation {id}. Old ones are removed after a while.")
    return {"allocation": found, "choice": explain_allocation(found)}
