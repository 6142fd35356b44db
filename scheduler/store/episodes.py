"""Reads who waited, when and for what."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from django.db.models import F, Q, QuerySet

from cluster import history, models
from cluster.models import of_job
from cluster.models.stored import to_text, update_each
from cluster.operations import writing
from cluster.spec.allocation import Allocation
from cluster.spec.base import SECOND, JobKey
from cluster.spec.history import PLACEMENT, Event
from scheduler.explain.waiting import Wait

_COLUMNS = ("pk", "namespace", "job_id", "kind", "began", "start", "end", "noted_at", "cause", "missing")
_MOST_ALLOCATIONS, _MOST_NODES_NAMED = 1000, 500


class Words(NamedTuple):
    summary: str
    led_up_to: list[Event] | None  # None until it is worked out


def _overlapping(since: int, until: int, key: JobKey | None, namespace: str) -> QuerySet[models.Wait]:
    rows = models.Wait.objects.filter(models.in_sight(), Q(end=0) | Q(end__gt=since), start__lte=until)
    rows = rows.filter(of_job(key)) if key else rows.filter(namespace=namespace) if namespace else rows
    return rows.filter(noted_at__lte=history.now()) if history.viewed() else rows


def _read(rows: QuerySet[models.Wait]) -> list[Wait]:
    """Oldest first. Seen from a past moment, what ended later still lasts."""
    waits = [Wait(*row) for row in rows.order_by("start", "pk").values_list(*_COLUMNS)]
    now = history.now()
    return [wait._replace(end=0) if wait.end > now else wait for wait in waits] if history.viewed() else waits


def waits_between(since: int, until: int, key: JobKey | None = None, namespace: str = "") -> list[Wait]:
    return _read(_overlapping(since, until, key, namespace))


def episodes_between(since: int, until: int, key: JobKey | None, namespace: str, page: slice) -> list[list[Wait]]:
    """The latest to begin comes first, each with all of its stretches."""
    names = ("namespace", "job_id", "kind", "began")
    found = _overlapping(since, until, key, namespace).order_by("-began", *names[:3]).values(*names).distinct()
    return [_read(_overlapping(0, history.now(), None, "").filter(**episode)) for episode in found[page]]


def words_of(ids: Collection[int]) -> dict[int, Words]:
    rows = models.Wait.objects.filter(pk__in=ids).values_list("pk", "summary", "led_up_to")
    return {
        id: Words(summary, msgspec.json.decode(led, type=list[Event]) if led else None) for id, summary, led in rows
    }


def untraced(after_id: int, noted_before: int, most: int) -> list[Wait]:
    """First stretches, of which it is not yet known what led up to them."""
    rows = models.Wait.objects.filter(pk__gt=after_id, kind=PLACEMENT, start=F("began"), led_up_to="")
    return [Wait(*row) for row in rows.filter(noted_at__lt=noted_before).order_by("pk").values_list(*_COLUMNS)[:most]]


def store_traces(traces: Mapping[int, list[Event]]) -> None:
    with writing("scheduler"):
        rows = [{"led_up_to": to_text(events), "id": id} for id, events in traces.items()]
        update_each(models.Wait._meta.db_table, ("id",), rows)


def newest_holding(node_ids: Collection[str] = (), namespaces: Collection[str] = ()) -> list[Allocation]:
    """On these nodes or in these namespaces. Where the nodes are many, the newest anywhere stand for theirs."""
    where = Q(namespace__in=namespaces) if namespaces else Q(node_id__in=list(node_ids))
    rows = models.Allocation.objects.filter(where if len(node_ids) <= _MOST_NODES_NAMED else Q()).exclude(holding="")
    return models.Allocation.specs(rows.order_by("-pk")[:_MOST_ALLOCATIONS])


def nodes_last_given(key: JobKey, since: int) -> set[str]:
    """By the last evaluation that placed anything of the job, if that was since this time."""
    newest = _newest_of(key, Q(desired_status="run", modify_time__gte=since))
    last = max(newest, key=lambda allocation: allocation.create_time, default=None)
    return {alloc.node_id for alloc in newest if last and alloc.create_time >= max(last.create_time - SECOND, since)}


def nodes_left(key: JobKey, since: int) -> set[str]:
    ended = ~Q(desired_status="run") | Q(holding="")
    return {allocation.node_id for allocation in _newest_of(key, ended & Q(modify_time__gte=since))}


def _newest_of(key: JobKey, condition: Q) -> list[Allocation]:
    return models.Allocation.specs(
        models.Allocation.objects.filter(of_job(key), condition).order_by("-pk")[:_MOST_NODES_NAMED]
    )
