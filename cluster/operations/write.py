"""One write: a transaction that holds the ledger, takes the next index and stamps what it changes."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import D, Stored, to_text
from cluster.operations.job_rows import refresh_standings
from cluster.spec.base import JobKey
from cluster.spec.errors import ReadOnly
from cluster.spec.evaluation import Evaluation, evaluation_of
from cluster.spec.job import Job
from cluster.spec.scopes import ALL_POOLS, Namespace, NodePool
from cluster.spec.standing import Outcome
from cluster.transactions import write_lock

Origin = Literal["user", "scheduler", "mirror"]

committed = Signal()  # sent with `ledger` and `origin` once a write that changed something is durable
actor: ContextVar[str] = ContextVar("actor", default="")  # the signed-in user, whom new evaluations name
_open: ContextVar["Write | None"] = ContextVar("open write", default=None)


class Write:
    def __init__(self, ledger: models.Ledger, now: int) -> None:
        self.ledger = ledger
        self.index = ledger.index + 1
        self.now = now
        self.tables: set[str] = set()
        self._jobs: dict[JobKey, Outcome | None] = {}

    def save(self, model: type[Stored[D]], documents: Iterable[D], **columns: Any) -> list[D]:
        """Stores documents under this write's index and time, and returns them as stored."""
        stamped = [self._stamped(document) for document in documents]
        self.copy(model, stamped, **columns)
        return stamped

    def copy(self, model: type[Stored[D]], documents: Sequence[D], **columns: Any) -> None:
        """Stores documents as they are."""
        if not documents:
            return
        rows = [{**model.columns(one), **columns, "stamp": self.index, "document": to_text(one)} for one in documents]
        model.upsert(rows)
        self.changed(model.table, room=any(map(model.makes_room, documents)))
        if "job_id" in rows[0]:
            self.touch((row["namespace"], row["job_id"]) for row in rows)

    def delete(self, rows: QuerySet[Any]) -> int:
        """Not for nodes, whose rows stay: see `remove_nodes`."""
        model = rows.model
        if hasattr(model, "job_id"):
            self.touch(rows.values_list("namespace", "job_id").distinct())
        # One that has ended needs a tombstone too: a snapshot may be older than its end.
        gone = list(rows.values_list("uuid", "node_id", "holding")) if model is models.Allocation else []
        models.Tombstone.objects.bulk_create(
            models.Tombstone(stamp=self.index, allocation_id=id, node_id=node) for id, node, _ in gone
        )
        deleted = rows.only(*model.identity).delete()[0]
        if deleted:
            self.changed(model.table, room=any(holding for *_, holding in gone) or not hasattr(model, "job_id"))
        return deleted

    def changed(self, table: str, *, room: bool = False) -> None:
        self.tables.add(table)
        if room:
            self.ledger.room_index = self.index

    def touch(self, jobs: Iterable[JobKey]) -> None:
        """Has these jobs' standings derived anew before the commit."""
        for key in jobs:
            self._jobs.setdefault(key, None)

    def conclude(self, job: JobKey, outcome: Outcome) -> None:
        self._jobs[job] = outcome

    def evaluate(self, jobs: Iterable[Job], trigger: str, **links: str) -> list[Evaluation]:
        return self.queue(evaluation_of(job, trigger, str(uuid.uuid4()), **links) for job in jobs)

    def queue(self, evaluations: Iterable[Evaluation]) -> list[Evaluation]:
        return self.save(models.Evaluation, [replace(one, caused_by=actor.get()) for one in evaluations])

    def _stamped(self, document: Any) -> Any:
        marks = {"create_index": document.create_index or self.index, "modify_index": self.index}
        if hasattr(document, "modify_time"):
            marks |= {"create_time": document.create_time or self.now, "modify_time": self.now}
        return replace(document, **marks)

    def _finish(self, origin: Origin) -> None:
        if self._jobs and refresh_standings(self._jobs, self.index):
            self.changed(models.Job.table)
        if self.tables:
            self.ledger.index = self.index
            self.ledger.tables |= dict.fromkeys(self.tables, self.index)
            self.ledger.store()
            transaction.on_commit(partial(committed.send, Write, ledger=self.ledger, origin=origin))


@contextmanager
def writing(origin: Origin = "user", *, now: int = 0) -> Iterator[Write]:
    """Opens a write, or joins the one that is open."""
    if joined := _open.get():
        yield joined
        return
    with write_lock, transaction.atomic():
        ledger = _locked_ledger()
        if ledger.mirror_of and origin == "user":
            raise ReadOnly(f"Placewise mirrors the Nomad at {ledger.mirror_of} and is read-only: make the change there")
        write = Write(ledger, now or time.time_ns())
        token = _open.set(write)
        try:
            yield write
            write._finish(origin)
        finally:
            _open.reset(token)


def _locked_ledger() -> models.Ledger:
    if found := models.Ledger.stored(lock=True):
        return found
    ledger, created = models.Ledger.objects.select_for_update().get_or_create(pk=1, defaults={"index": 0})
    if created:
        first = Write(ledger, 0)
        first.save(models.Namespace, [Namespace("default", "Default shared namespace")])
        first.save(
            models.NodePool, [NodePool(ALL_POOLS, "Every node."), NodePool("default", "Nodes that name no pool.")]
        )
        ledger.index = first.index
        ledger.save()
    return ledger
