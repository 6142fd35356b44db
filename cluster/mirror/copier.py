"""Brings the database in line with Nomad, from its lists and from its events."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from cluster import models
from cluster.mirror.batch import Batch, close_collected
from cluster.mirror.client import Client, Refused
from cluster.mirror.documents import from_events, missed_versions, read_each
from cluster.mirror.scopes import copy_scopes
from cluster.mirror.status import Gap, Progress
from cluster.mirror.stream import Event
from cluster.mirror.tables import ALLOCATIONS, DEPLOYMENTS, EVALUATIONS, JOBS, NODES, Known, Table
from cluster.models import of_job
from cluster.models.stored import batches
from cluster.operations import writing
from cluster.operations.jobs import forget_job
from cluster.spec.base import Json
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.node import Node


class Copier:
    """For one thread. Whatever it reads from Nomad is stored before the next event is, so a list is never behind."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._listed: dict[str, int] = {}  # by table, the index that its last whole list began at
        self._gaps: dict[str, list[Gap]] = {}

    @property
    def gaps(self) -> list[Gap]:
        return [gap for gaps in self._gaps.values() for gap in gaps]

    def relist_scopes(self) -> Iterator[Progress]:
        yield Progress("settings")
        self._gaps["scopes"] = copy_scopes(self._client)

    def relist(self, *tables: Table) -> Iterator[Progress]:
        """It pauses after each page, and events may be applied then."""
        for table in tables:
            try:
                yield from self._relist(table)
                self._gaps[table.name] = []
            except Refused as refusal:
                if refusal.status != 403:
                    raise
                self._gaps[table.name] = [table.gap]

    def _relist(self, table: Table) -> Iterator[Progress]:
        began, indexes, seen = models.Ledger.read().index, [], set[Any]()
        yield Progress(table.name)
        for page in self._client.pages(table.name, **table.parameters):
            items = {table.key(raw): raw for raw in page.items}
            known = table.stored(list(items))
            # Not only a higher index: Nomad may have been restored from a snapshot.
            changed = [raw for key, raw in items.items() if key not in known or _lead(raw, known[key])]
            if changed:
                _store(table.complete(self._client, changed, known))
            indexes.append(page.as_of)
            seen.update(items)
            yield Progress(table.name, len(seen))
        # A row that an event brought meanwhile may belong on a page that was read before it.
        for gone in batches(table.keys_untouched_since(began) - seen):
            with writing("mirror") as write:
                table.forget(write, list(table.stored(gone).values()))
        self._listed[table.name] = indexes[0]

    def apply(self, events: Sequence[Event]) -> None:
        for purges, run in groupby(
            events, key=lambda one: one.topic == JOBS.topic and bool(one.payload.get("Deleted"))
        ):
            if purges:
                _purge(list(run))
            else:
                _store(self._batch_of(list(run)))

    def _batch_of(self, events: list[Event]) -> Batch:
        jobs = read_each(self._news(JOBS, events)[0], Job)
        return Batch(
            nodes=read_each(self._news(NODES, events)[0], Node),
            jobs=jobs,
            versions=missed_versions(self._client, jobs),
            deployments=read_each(self._news(DEPLOYMENTS, events)[0], Deployment),
            allocations=from_events(self._client, *self._news(ALLOCATIONS, events)),
            evaluations=read_each(self._news(EVALUATIONS, events)[0], Evaluation),
        )

    def _news(self, table: Table, events: list[Event]) -> tuple[list[Json], Known]:
        """The last word on each row, unless the mirror knows better. A new stream begins with events of the past."""
        latest = {table.key(one.payload[one.topic]): one for one in events if one.topic == table.topic}
        known, listed = table.stored(list(latest)), self._listed.get(table.name, 0)
        news = [
            event.payload[table.topic]
            for key, event in latest.items()
            if (_lead(event.payload[table.topic], known[key]) >= 0 if key in known else event.index > listed)
        ]
        return news, known


def _lead(raw: Json, stored: Any) -> int:
    """How far Nomad's document is ahead of the stored one."""
    return int(raw["ModifyIndex"] - stored.modify_index)


def _store(batch: Batch) -> None:
    if batch != Batch():
        with writing("mirror") as write:
            batch.store(write)


def _purge(events: list[Event]) -> None:
    """Nomad deletes a purged job's allocations and evaluations with it, and has no event for those."""
    with writing("mirror") as write:
        for event in events:
            mine = of_job(JOBS.key(event.payload[JOBS.topic]))
            job = models.Job.find(mine)
            if job and job.create_index <= event.index:
                forget_job(write, job)
                close_collected(write, models.Evaluation.where(mine, create_index__lt=event.index))
