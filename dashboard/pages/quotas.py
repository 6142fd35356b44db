"""Quotas: use against limit, by job, and who waits."""

from collections import Counter

from django.db.models import Count, QuerySet
from django.http import HttpRequest

from cluster import models
from cluster.spec.errors import NotFound
from dashboard.pages.gauges import quota_gauges
from dashboard.pages.jobs import worst_first
from dashboard.pages.listing import paged
from dashboard.pages.live import Context, current_snapshot, live
from scheduler.queries import quota_holders

_HOLDERS_SHOWN = 12


def _blocked() -> QuerySet[models.Job]:
    return models.Job.objects.filter(state="blocked")


@live("quotas")
def quota_list(request: HttpRequest) -> Context:
    snapshot = current_snapshot()
    blocked = Counter(dict(_blocked().values_list("namespace").annotate(n=Count("*"))))
    page = paged(request, models.Quota.objects.order_by("name"))
    rows = []
    for row in page:
        namespaces = snapshot.namespaces_under(row.name)
        rows.append((row, namespaces, quota_gauges(snapshot, row.spec), sum(blocked[name] for name in namespaces)))
    return {"page": page, "rows": rows}


@live("quota")
def quota(request: HttpRequest, name: str) -> Context:
    row = models.Quota.objects.filter(name=name).first()
    if row is None:
        raise NotFound(f'There is no quota "{name}".')
    snapshot = current_snapshot()
    namespaces = snapshot.namespaces_under(name)
    shares = []
    for gauge in quota_gauges(snapshot, row.spec):
        holders = quota_holders(snapshot, name, gauge.dimension)
        shares.append((gauge, holders[:_HOLDERS_SHOWN], len(holders[_HOLDERS_SHOWN:])))
    waiting = worst_first(_blocked().filter(namespace__in=namespaces))
    return {"row": row, "namespaces": namespaces, "shares": shares, "page": paged(request, waiting)}
