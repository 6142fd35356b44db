"""Brings the database in line with Nomad, from its lists and from its events."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from cluster import models
from cluster.mirror.batch import Batch, close_collected
from cluster.mirror.client import Client, Page, Refused
from cluster.mirror.documents import from_events, missed_versions, read_each
from cluster.mirror.scopes import copy_scopes
from cluster.mirror.status import Gap, Progress, note_removal
from cluster.mirror.stream import Event
from cluster.mirror.tables import ALLOCATIONS, DEPLOYMENTS, EVALUATIONS, JOBS, NODES, TABLES, Known, Table
from cluster.mirror.volumes import VolumeCopier
from cluster.models import of_job
from cluster.models.stored import batches
from cluster.operations import writing
from cluster.operations.jobs import forget_job
from cluster.spec.base import JobKey, Json
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.standing import counted

_DEREGISTRATIONS = ("JobDeregistered", "JobBatchDeregistered")


class Listing(NamedTuple):
    """The last time that a table was read whole."""

    began_at: int = 0
    as_of: int = 0  # the index of its first page


class Copier:
    """For one thread."""

    def __init__(self, client: Client, *, outdated: Collection[Table] = ()) -> None:
        """Rows of `outdated` tables are read again once, even if they are unchanged."""
        self._client, self._outdated = client, set(outdated)
        self.listings = dict.fromkeys(TABLES, Listing())
        self.streamed = 0  # the index of the last event
        self._purged: dict[JobKey, int] = {}  # since the latest listing began, with the index of each purge
        self._volumes = VolumeCopier(client)
        self._gaps: dict[str, list[Gap]] = {}
        self._left_out: dict[Table, set[Any]] = {table: set() for table in TABLES}

    @property
    def gaps(self) -> list[Gap]:
        unread = [_unreadable(table, len(keys)) for table, keys in self._left_out.items() if keys]
        return [*(gap for gaps in self._gaps.values() for gap in gaps), *unread]

    def copy_scopes(self) -> None:
        self._gaps["scopes"] = copy_scopes(self._client)
        self._gaps["volumes"] = self._volumes.copy()

    def relist(self, *tables: Table) -> Iterator[Progress]:
        """It pauses after each page, and events may be applied then."""
        for table in tables:
            began_at = time.time_ns()
            try:
                yield from self._relist(table, began_at)
                self._gaps[table.name] = []
            except Refused as refusal:
                if refusal.status != 403:
                    raise
                self._gaps[table.name], self.listings[table] = [table.gap], Listing(began_at)

    def _relist(self, table: Table, began_at: int) -> Iterator[Progress]:
        began, indexes, seen, left_out = models.Ledger.read().index, [], set[Any](), set[Any]()
        self._purged.clear()
        yield Progress(table.name)
        for page in self._client.pages(table.name, **table.parameters):
            left_out |= self._copy(table, page)
            indexes.append(page.as_of)
            seen.update(map(table.key, page.items))
            yield Progress(table.name, len(seen))
        # A row that an event brought meanwhile may belong on a page that was read before it.
        for gone in batches(table.keys_untouched_since(began) - seen):
            with writing("mirror") as write:
                table.forget(write, list(table.stored(gone).values()))
                if table in (NODES, JOBS, ALLOCATIONS):
                    note_removal(indexes[-1])
        self.listings[table] = Listing(began_at, indexes[0])
        self._left_out[table] = left_out - self._purged.keys()
        self._outdated.discard(table)

    def _copy(self, table: Table, page: Page) -> set[Any]:
        """Gives the keys of the rows that could not be read."""
        items = {table.key(raw): raw for raw in page.items if self._purged.get(table.job_key(raw), 0) <= page.as_of}
        known = table.stored(list(items))

        def is_news(raw: Json, stored: Any) -> bool:
            if stored is None or table in self._outdated:
                return True
            # Where no event explains why ours is ahead, Nomad was restored from a snapshot.
            return _lead(raw, stored) != 0 and not page.as_of < stored.modify_index <= self.streamed

        changed = {key: raw for key, raw in items.items() if is_news(raw, known.get(key))}
        if not changed:
            return set()
        batch = table.complete(self._client, list(changed.values()), known)
        _store(batch)
        return changed.keys() - {found.key if table is JOBS else found.id for found in getattr(batch, table.name)}

    def apply(self, events: Sequence[Event]) -> None:
        since: list[Event] = []
        for index, of_write in groupby((event for event in events if event.document), attrgetter("index")):
            written = list(of_write)
            if purged := _purged_by(written):
                _store(self._batch_of(since))
                _purge(purged, index)
                self._purged |= dict.fromkeys(purged, index)
                self._left_out[JOBS] -= purged
                since = []
            since += [event for event in written if event.topic != JOBS.topic or JOBS.key(event.document) not in purged]
        _store(self._batch_of(since))
        self.streamed = max([self.streamed, *(event.index for event in events)])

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
        latest = {table.key(event.document): event for event in events if event.topic == table.topic}
        known, listed = table.stored(list(latest)), self.listings[table].as_of
        news = [
            event.document
            for key, event in latest.items()
            if (_lead(event.document, known[key]) >= 0 if key in known else event.index > listed)
        ]
        return news, known


def _unreadable(table: Table, count: int) -> Gap:
    rows = counted(count, table.topic.lower())
    return Gap("", f"{rows} could not be read from Nomad, so what is shown may be missing or old. See the log.")


def _lead(raw: Json, stored: Any) -> int:
    """How far Nomad's document is ahead of the stored one."""
    return int(raw["ModifyIndex"] - stored.modify_index)


def _store(batch: Batch) -> None:
    if batch != Batch():
        with writing("mirror") as write:
            batch.store(write)


def _purged_by(events: list[Event]) -> set[JobKey]:
    """The jobs that one write deleted.

    Only since 1.11.3 does an event say so. Before, it holds the job as it was, and in 1.6 there is only the
    evaluation. A job that is merely stopped is stored by that very write.
    """
    tables = {table.topic: table for table in (JOBS, EVALUATIONS)}
    named, stored = set(), set()
    for event in events:
        if event.topic in tables and (event.type in _DEREGISTRATIONS or (event.payload or {}).get("Deleted")):
            key = tables[event.topic].job_key(event.document)
            if event.topic == JOBS.topic and event.document.get("ModifyIndex") == event.index:
                stored.add(key)
            elif event.topic == JOBS.topic or event.document.get("CreateIndex") == event.index:
                named.add(key)
    return named - stored


def _purge(keys: Collection[JobKey], index: int) -> None:
    """Nomad deletes a purged job's allocations with it, and has no event for those."""
    with writing("mirror") as write:
        for key in keys:
            job = models.Job.find(of_job(key))
            if job and job.create_index <= index:
                forget_job(write, job)
                close_collected(write, models.Evaluation.where(of_job(key), create_index__lt=index))
                note_removal(index)
