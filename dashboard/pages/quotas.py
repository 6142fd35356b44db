"""Quotas and namespaces: their use, by job, and who waits."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

from django.db.models import Count, QuerySet
from django.http import HttpRequest

from cluster import models
from cluster.models.regions import enforcement
from cluster.spec.errors import NotFound
from cluster.spec.sight import sees, veiled
from dashboard.pages.gauges import Gauge, namespace_gauges, quota_gauges
from dashboard.pages.jobs import job_page
from dashboard.pages.listing import asked, paged
from dashboard.pages.live import Context, current_snapshot, live
from dashboard.pages.tables import quota_table
from scheduler.queries import Snapshot, holders_in

T = TypeVar("T")
_HOLDERS_SHOWN, _NAMESPACES_SHOWN = 12, 50


def _blocked() -> QuerySet[models.Job]:
    return models.Job.seen().filter(models.Job.STUCK)


@live("quotas")
def quota_list(request: HttpRequest) -> Context:
    snapshot = current_snapshot()
    blocked = Counter(dict(_blocked().values_list("namespace").annotate(n=Count("*"))))
    quotas = models.Quota.seen().order_by("name")
    page = paged(request, quotas, table=quota_table(snapshot, quotas))
    rows = []
    for row in page:
        namespaces = snapshot.namespaces_under(row.name)
        idle, waiting = enforcement(row.spec, namespaces).idle, sum(blocked[name] for name in namespaces)
        rows.append((row, list(filter(sees, namespaces)), quota_gauges(snapshot, row.spec), idle, waiting))
    gauges = namespace_gauges(snapshot)
    ranked = sorted(gauges, key=lambda name: (-gauges[name]["memory"].used, name))
    names, more = _first(request, "namespaces", ranked, _NAMESPACES_SHOWN)
    uses = [(name, snapshot.quota_of(name), gauges[name].values(), blocked[name]) for name in names]
    return {"page": page, "rows": rows, "uses": uses, "more_uses": more}


def _first(request: HttpRequest, name: str, items: Sequence[T], most: int) -> tuple[Sequence[T], int]:
    """With the number that are left out, unless the address asks for all of this list."""
    shown = items if asked(request, "all") == name else items[:most]
    return shown, len(items) - len(shown)


@live("quota")
def quota(request: HttpRequest, name: str) -> Context:
    row = models.Quota.seen().filter(name=name).first()
    if row is None:
        raise NotFound(f'There is no quota "{name}".')
    snapshot = current_snapshot()
    namespaces = snapshot.namespaces_under(name)
    use = _use(request, snapshot, namespaces, quota_gauges(snapshot, row.spec))
    return {
        "row": row,
        "namespaces": list(filter(sees, namespaces)),
        "idle": enforcement(row.spec, namespaces).idle,
    } | use


@live("namespace")
def namespace(request: HttpRequest, name: str) -> Context:
    snapshot = current_snapshot()
    if name not in snapshot.namespaces:
        raise NotFound(f'There is no namespace "{name}".')
    use = _use(request, snapshot, [name], namespace_gauges(snapshot)[name].values())
    return {"namespace": snapshot.namespaces[name], "limited_by": snapshot.quota_of(name)} | use


def _use(request: HttpRequest, snapshot: Snapshot, namespaces: list[str], gauges: Collection[Gauge]) -> Context:
    holders = {gauge: veiled(holders_in(snapshot, set(namespaces), gauge.dimension)) for gauge in gauges}
    return {
        "shares": [(gauge, *_first(request, gauge.dimension, holders[gauge], _HOLDERS_SHOWN)) for gauge in gauges],
        "page": job_page(request, _blocked().filter(namespace__in=namespaces)),
    }
