"""One write's part in history: the rows that it replaces, its events, and the episodes that it moves."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from django.db.models import Model, QuerySet
from msgspec.structs import replace

from cluster import models
from cluster.history import waits
from cluster.history.tables import keep
from cluster.models.past import PAST
from cluster.models.stored import Columns, Stored, run_each, to_text
from cluster.spec import events
from cluster.spec.base import JobKey
from cluster.spec.history import ASKED_FOR, PLACEMENT, Event
from cluster.spec.standing import Facts

_TOLD: dict[type[Model], Callable[[Any, Any], Iterable[Event]]] = {
    models.Node: events.of_node,
    models.Quota: events.of_quota,
    models.Namespace: events.of_namespace,
    models.NodePool: events.of_pool,
    models.Volume: events.of_volume,
    models.Deployment: events.of_deployment,
}
_EVENT = """
    INSERT INTO cluster_event (time, "user", kind, text, namespace, job_id, node_id) VALUES (%s, %s, %s, %s, %s, %s, %s)
"""
_COMMIT = """
    INSERT INTO cluster_commit ("index", time, tables, room_index, config_document, wait_for_reports)
    VALUES (%s, %s, %s, %s, %s, %s)
"""


class Move(NamedTuple):
    """A job whose standing has changed."""

    facts: Facts
    before: events.Standing | None
    after: events.Standing
    cause: str  # if it is stuck
    since: int

    @property
    def plight(self) -> waits.Plight | None:
        after = self.after
        return waits.Plight(self.cause, after.missing, after.placement.summary, self.since) if self.cause else None

    @property
    def undecided(self) -> bool:
        """A job that is being tried again has not stopped waiting."""
        return not self.cause and not self.facts.job.stop and bool(self.facts.evaluating or self.facts.blocked_eval)


class Chronicle:
    """It does nothing while history is off."""

    def __init__(self, ledger: models.Ledger, index: int) -> None:
        self._ledger, self.index, self._on = ledger, index, bool(ledger.history_from)
        self._stored: dict[Any, dict[Any, Any]] = {}  # by model and identity; None for what was deleted
        self._deleted_jobs: list[JobKey] = []
        self._events: list[Event] = []

    def tell(self, event: Event) -> None:
        self._events.append(event)

    def asked_for(self, text: str, job: JobKey = ("", ""), node_id: str = "") -> None:
        """For a request whose effects look like the scheduler's own."""
        self.tell(Event(ASKED_FOR, text, namespace=job[0], job_id=job[1], node_id=node_id))

    def before_storing(self, model: type[Stored[Any]], rows: Sequence[Columns], documents: Sequence[Any] = ()) -> None:
        """With the documents that the rows will hold, where those change. None is for a removed node."""
        if not self._on or not rows:
            return
        identities = [tuple(row[name] for name in model.identity) for row in rows]
        keep(model, model.identity, dict.fromkeys(identities), self.index)
        if model in _TOLD and documents:
            self._stored.setdefault(model, {}).update(zip(identities, documents, strict=True))

    def before_deleting(self, rows: QuerySet[Any]) -> None:
        if not self._on:
            return
        model, index = rows.model, self.index
        key = getattr(model, "identity", ("id",))
        identities = list(rows.values_list(*key))
        keep(model, key, identities, index)
        if model is models.Evaluation:
            keep(models.Record, ("evaluation_id",), identities, index)
        elif model is models.Job:
            self._deleted_jobs += identities
        elif model in _TOLD:
            self._stored.setdefault(model, {}).update(dict.fromkeys(identities))

    def finish(self, moves: Collection[Move], user: str) -> None:
        """Once the ledger has this write's index and time."""
        ledger = self._ledger
        if not ledger.history_from:
            return
        if self._on:
            told = [*self._events, *self._of_documents(), *self._of_jobs(moves)]
            rows = [(ledger.time, user, it.kind, it.text, it.namespace, it.job_id, it.node_id) for it in told]
            run_each(_EVENT, rows)
        state = (to_text(ledger.tables), ledger.room_index, ledger.config_document, ledger.wait_for_reports)
        run_each(_COMMIT, [(ledger.index, ledger.time, *state)])

    def _of_documents(self) -> Iterator[Event]:
        for model, stored in self._stored.items():
            if model is models.Deployment and not any(map(_is_worth_telling, stored.values())):
                continue
            columns = ", ".join([*model.identity, "document"])
            present = " AND NOT removed" if model is models.Node else ""
            query = f"SELECT {columns} FROM {PAST[model]._meta.db_table} WHERE until = %s{present}"
            before = {
                tuple(row[:-1]): model.decoder.decode(row[-1]) for row in models.select(query, self._ledger.index)
            }
            for identity, new in stored.items():
                old = before.get(identity)
                if _differ(old, new) and (model is not models.Deployment or _is_worth_telling(new)):
                    yield from _TOLD[model](old, new)

    def _of_jobs(self, moves: Collection[Move]) -> Iterator[Event]:
        plights: dict[JobKey, waits.Plight | None] = dict.fromkeys(self._deleted_jobs)
        yield from map(events.of_deleted_job, self._deleted_jobs)
        for move in moves:
            yield from events.of_job(move.before, move.after, move.facts.job.version)
            if move.cause or (move.before and not move.undecided):
                plights[move.facts.job.key] = move.plight
        by_kind = {(*key, PLACEMENT): plight for key, plight in plights.items()}
        for key in waits.note(waits.open_for_placement(plights), by_kind, self._ledger.time):
            yield events.of_wait(key[:2], plight.cause if (plight := by_kind[key]) else "")


def _is_worth_telling(deployment: Any) -> bool:
    """That a first version came up is told by its allocations."""
    return bool(deployment and (deployment.job_version or deployment.status != "successful"))


def _differ(old: msgspec.Struct | None, new: Any) -> bool:
    return bool(replace(old, modify_index=new.modify_index) != new if old and new else old or new)
