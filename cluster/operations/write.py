"""One write: a transaction that holds the ledger, takes the next index and stamps what it changes."""

import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from msgspec.structs import replace

from cluster import history, models
from cluster.history.chronicle import Chronicle
from cluster.history.tables import PAST_IS_READ_ONLY
from cluster.models import of_job
from cluster.models.stored import D, Stored, batches, to_text
from cluster.operations.job_rows import refresh_standings
from cluster.operations.records import StoredRecords
from cluster.spec.base import JobKey
from cluster.spec.cron import next_launch
from cluster.spec.errors import ReadOnly
from cluster.spec.evaluation import Evaluation
from cluster.spec.history import Event
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import ALL_POOLS, Namespace, NodePool, SchedulerConfig
from cluster.spec.standing import Outcome
from cluster.spec.volume import Volume, VolumeKey
from cluster.spec.writes.state import Effects, evaluations, stamped
from cluster.transactions import write_lock

Origin = Literal["user", "scheduler", "mirror"]

CONFIG_TABLE = "config"
VERSIONS_KEPT = 6  # as in Nomad

committed = Signal()  # sent with `ledger` and `origin` once a write that changed something is durable
actor: ContextVar[str] = ContextVar("actor", default="")  # the signed-in user, whom new evaluations name
_open: ContextVar["Write | None"] = ContextVar("open write", default=None)


class Write(StoredRecords):
    """It is the `State` that the rules in `cluster.spec.writes` read, and it stores their effects."""

    def __init__(self, ledger: models.Ledger, now: int) -> None:
        self.ledger = ledger
        self.index = ledger.index + 1
        self.now = now
        self.tables: set[str] = set()
        self.chronicle = Chronicle(ledger, self.index)
        self._jobs: dict[JobKey, Outcome | None] = {}

    @property
    def config(self) -> SchedulerConfig:
        return self.ledger.config

    @property
    def user(self) -> str:
        return actor.get()

    def skip_past(self, index: int) -> None:
        """Before anything is stored: takes an index above that of documents which come from elsewhere."""
        self.index = self.chronicle.index = max(self.index, index + 1)

    def new_id(self) -> str:
        return str(uuid.uuid4())

    def namespace(self, name: str) -> Namespace | None:
        if models.Namespace.table in self.tables:
            return models.Namespace.known_as(name)
        return _namespace_at(name, self.ledger.epoch, self.ledger.index_of(models.Namespace.table))

    def pool(self, name: str) -> NodePool | None:
        return models.NodePool.known_as(name)

    def quota(self, name: str) -> Quota | None:
        return models.Quota.known_as(name)

    def volume(self, key: VolumeKey) -> Volume | None:
        return models.Volume.known_as(*key)

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        return {node.id: node for batch in batches(ids) for node in models.Node.where(uuid__in=batch)}

    def all_nodes(self) -> Sequence[Node]:
        return models.Node.where()

    def store(self, effects: Effects) -> None:
        if effects.config:
            self.ledger.config_document = to_text(effects.config)
            self.changed(CONFIG_TABLE, room=True)
            self.chronicle.tell(Event("configuration", "The scheduler's configuration was changed."))
        self.save(models.Quota, effects.quotas)
        self.save(models.NodePool, effects.pools)
        self.save(models.Node, effects.nodes)
        self._remove_nodes(effects.removed_nodes)
        self.save(models.Volume, effects.volumes)
        self.save(models.Allocation, effects.allocations)
        if marked := self.save(models.JobVersion, effects.marked):
            current = {(job.key, job.version) for job in self.jobs({job.key for job in marked})}
            self.copy(models.Job, [job for job in marked if (job.key, job.version) in current])
        for job in effects.jobs:
            self._store_version(job, to_text(effects.submission) if effects.submission else "")
        deployments = {deployment.id: deployment for deployment in effects.deployments}
        to_watch = [deployments.pop(id) for id in dict.fromkeys(effects.to_watch)]
        self.save(models.Deployment, deployments.values())
        self.save(models.Deployment, to_watch, stirred=True)
        self.save(models.Evaluation, effects.evaluations)
        if effects.room:
            self.changed(models.Allocation.table, room=True)

    def _remove_nodes(self, nodes: Sequence[Node]) -> None:
        """Leaves of each row what old records need to name the node."""
        gone = {"removed": True, "draining": False, "stamp": self.index}
        rows = [{**gone, "document": to_text(Node(node.id, node.name)), "uuid": node.id} for node in nodes]
        self.chronicle.before_storing(models.Node, rows, [None] * len(rows))
        models.Node.amend(rows)
        if nodes:
            self.changed(models.Node.table, room=True)

    def _store_version(self, job: Job, submission: str) -> None:
        launches = not job.stop and (job.dispatched or not job.parameterized_job)
        launch_at = next_launch(job.periodic, self.now) if job.periodic and job.periodic.enabled and launches else 0
        self.copy(models.Job, [job], launch_at=launch_at or None)
        self.copy(models.JobVersion, [job], submission=submission)
        if job.version >= VERSIONS_KEPT:
            self._forget_old_versions(job)

    def _forget_old_versions(self, job: Job) -> None:
        """The last stable one stays for auto-revert, and so do the last with a file and any that still runs."""
        stable = next((version.version for version in self.versions(job.key) if version.stable), -1)
        running = models.Allocation.objects.filter(of_job(job.key), desired_status="run", superseded=False)
        old = models.JobVersion.objects.filter(of_job(job.key), version__lte=job.version - VERSIONS_KEPT)
        with_file = models.JobVersion.objects.filter(of_job(job.key)).exclude(submission="").order_by("-version")
        old = old.exclude(version__in=with_file.values("version")[:1])
        self.delete(old.exclude(version=stable).exclude(version__in=running.values("job_version")))

    def save(self, model: type[Stored[D]], documents: Iterable[D], **columns: Any) -> list[D]:
        """Stores documents under this write's index and time, and returns them as stored."""
        stored = [stamped(document, self.index, self.now) for document in documents]
        self.copy(model, stored, **columns)
        return stored

    def copy(self, model: type[Stored[D]], documents: Sequence[D], **columns: Any) -> None:
        """Stores documents as they are."""
        if not documents:
            return
        rows = [
            {**model.columns(document), **columns, "stamp": self.index, "document": to_text(document)}
            for document in documents
        ]
        self.chronicle.before_storing(model, rows, documents)
        model.upsert(rows)
        self.changed(model.table, room=any(map(model.makes_room, documents)))
        if "job_id" in rows[0]:
            self.touch((row["namespace"], row["job_id"]) for row in rows)

    def delete(self, rows: QuerySet[Any]) -> int:
        """Not for nodes, whose rows stay: see `Effects.removed_nodes`."""
        model = rows.model
        if hasattr(model, "job_id"):
            self.touch(rows.values_list("namespace", "job_id").distinct())
        # One that has ended needs a tombstone too: a snapshot may be older than its end.
        gone = list(rows.values_list("uuid", "node_id", "holding")) if model is models.Allocation else []
        models.Tombstone.objects.bulk_create(
            models.Tombstone(stamp=self.index, allocation_id=id, node_id=node) for id, node, _ in gone
        )
        if model in (models.Job, models.NodePool):
            departures = [models.Departure.of(model.table, old, self.index, self.now) for old in model.specs(rows)]
            models.Departure.objects.bulk_create(departures)
        self.chronicle.before_deleting(rows)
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
        return self.queue(evaluations(self, jobs, trigger, **links))

    def queue(self, evaluations: Iterable[Evaluation]) -> list[Evaluation]:
        return self.save(models.Evaluation, [replace(evaluation, caused_by=actor.get()) for evaluation in evaluations])

    def _finish(self, origin: Origin) -> None:
        if moves := refresh_standings(self._jobs, self.chronicle, self.index, self.now):
            self.changed(models.Job.table)
        if self.tables:
            self.ledger.index, self.ledger.time = self.index, max(self.now, self.ledger.time)
            self.ledger.tables |= dict.fromkeys(self.tables, self.index)
            self.ledger.store()
            self.chronicle.finish(moves, self.user if origin == "user" else "")
            transaction.on_commit(partial(committed.send, Write, ledger=self.ledger, origin=origin))


@lru_cache(1024)
def _namespace_at(name: str, epoch: str, index: int) -> Namespace | None:
    """Every registration asks for its namespace's rules, which seldom change."""
    return models.Namespace.known_as(name)


@contextmanager
def writing(origin: Origin = "user", *, now: int = 0) -> Iterator[Write]:
    """Opens a write, or joins the one that is open."""
    if history.viewed():
        raise ReadOnly(PAST_IS_READ_ONLY)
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
