"""Reads what happened: stored events, and those that a node's allocations tell."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import Q, QuerySet
from msgspec.structs import replace

from cluster import history, models
from cluster.models.stored import batches
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.events import of_allocations
from cluster.spec.history import ACCESS, BEGINNING, Event
from cluster.spec.sight import is_confined

_FIELDS = ("kind", "text", "time", "namespace", "job_id", "node_id", "user")
_MOST_ALLOCATIONS = 2000  # that are read for one timeline


def _between(since: int, until: int) -> QuerySet[models.Event]:
    return models.Event.objects.filter(models.Event.in_sight(), time__gte=since, time__lte=until).order_by(
        "-time", "-pk"
    )


def _read(rows: QuerySet[models.Event], most: int | None = None) -> list[Event]:
    events = [Event(*row) for row in rows.values_list(*_FIELDS)[:most]]
    # Who runs the cluster is none of a namespace's business.
    return [event if event.namespace else replace(event, user="") for event in events] if is_confined() else events


def of_cluster(since: int, until: int, most: int, namespace: str = "", kinds: Collection[str] = ()) -> list[Event]:
    """Newest first, as are the others. A namespace's come with those of no namespace."""
    rows = _between(since, until).exclude(kind=ACCESS).filter(Q(namespace__in=(namespace, "")) if namespace else Q())
    return _read(rows.filter(kind__in=kinds) if kinds else rows, most)


def of_job(key: JobKey, since: int, until: int, most: int, kinds: Collection[str] = ()) -> list[Event]:
    rows = _between(since, until).filter(models.of_job(key), ~Q(job_id=""))  # which lets it use the partial index
    return _read(rows.filter(kind__in=kinds) if kinds else rows, most)


def of_nodes(ids: Collection[str], since: int, until: int, most: int | None = None) -> list[Event]:
    rows = _between(since, until).exclude(node_id="")
    found = [event for batch in batches(ids) for event in _read(rows.filter(node_id__in=batch), most)]
    return sorted(found, key=lambda event: -event.time)[:most]


def at_the_beginning(key: JobKey | None, node_id: str) -> list[Event]:
    """So that a timeline which has been cut off does not pass for the whole story."""
    if not (began := history.beginning()):
        return []
    with history.at(history.moment_at(began)):
        if key:
            row = models.Job.objects.filter(models.of_job(key)).only("state").first()
            return (
                [Event(BEGINNING, f"History begins, with {key[1]} {row.state}.", began, *key, node_id)] if row else []
            )
        if not node_id:
            return [Event(BEGINNING, "History begins.", began)]
        node = models.Node.known_as(node_id)
    return [Event(BEGINNING, f"History begins, with {node.name} {node.state}.", began, node_id=node_id)] if node else []


def of_allocations_on(node_ids: Collection[str], since: int, until: int) -> list[Event]:
    """What came and went there. No write records these, since a wide job would make thousands."""
    began = history.beginning()
    times = Counter(
        (time, kind, allocation.job_key, allocation.node_id, allocation.node_name)
        for allocation, deleted_at in _last_seen_on(node_ids, since)
        for time, kind in _turns(allocation, deleted_at)
        if max(since, began) <= time <= until
    )
    return [of_allocations(*alike, count) for alike, count in sorted(times.items(), reverse=True)]


def _turns(allocation: Allocation, deleted_at: int) -> Iterator[tuple[int, str]]:
    yield allocation.create_time, "placed"
    if allocation.ended:
        fate = "evicted" if allocation.desired_status == "evict" else allocation.client_status
        yield max(allocation.finish_time or allocation.modify_time, allocation.create_time + 1), fate
    elif deleted_at:
        yield deleted_at, "removed"


def _last_seen_on(node_ids: Collection[str], since: int) -> list[tuple[Allocation, int]]:
    """Each with the time of its deletion, if any."""

    def newest(rows: QuerySet[Any], *columns: str) -> list[Any]:
        on_them = rows.filter(node_id__in=list(node_ids))
        return list(on_them.order_by("-pk").values_list("uuid", "document", *columns)[:_MOST_ALLOCATIONS])

    with history.present():
        current = dict(newest(models.Allocation.objects.filter(modify_time__gte=since)))
        kept = models.PAST[models.Allocation]._default_manager.exclude(row__in=_still_on(node_ids))
        gone = {id: (text, until) for id, text, until in reversed(newest(kept, "until"))}
    deleted_at = dict(_commits({until for _, until in gone.values()}))
    found = [(text, 0) for text in current.values()] + [
        (text, deleted_at.get(until, 0)) for text, until in gone.values()
    ]
    return [(models.Allocation.decoder.decode(text), time) for text, time in found]


def _still_on(node_ids: Collection[str]) -> QuerySet[Any, Any]:
    return models.Allocation.objects.filter(node_id__in=list(node_ids)).values("pk")


def _commits(indexes: Collection[int]) -> Iterator[tuple[int, int]]:
    for batch in batches(indexes):
        yield from models.Commit.objects.filter(index__in=batch).values_list("index", "time")
