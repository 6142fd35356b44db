"""A world that outlasts its transaction. One left open for a whole study would keep SQLite's log from being reused."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from random import Random

from django.db.models import Q

from cluster import history, models
from cluster.models.stored import batches
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.standing import Outcome
from cluster.transactions import reading
from scheduler.core.queue import Entry
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
from scheduler.store.snapshots import snapshot_at
from scheduler.store.source import Database


def world_at(index: int, unix_ns: int) -> World:
    """As it was then. Where history does not have that, as it is now."""
    with reading():
        if models.Ledger.read().index == index:
            return _held(unix_ns)
        with suppress(Invalid), history.at(history.moment_of(index)._replace(time=unix_ns)):
            return _held(unix_ns)
        return _held(time.time_ns())


def _held(now: int) -> World:
    ledger = models.Ledger.read()
    return World(HeldDatabase(ledger, now), snapshot_at(ledger), now, Random(0))


class HeldDatabase(Database):
    """Reads at once all that can still change. What had ended by then, such as a dead job, is read when needed."""

    def __init__(self, ledger: models.Ledger, now: int) -> None:
        super().__init__(ledger, now)
        self._pending, self._blocked = super().pending(), super().blocked()
        self.deployments_due()
        self.rollouts()
        self.system_jobs()
        jobs = models.Job.objects
        self._known = set(jobs.values_list("namespace", "job_id"))
        live = jobs.exclude(status="dead").values_list("namespace", "job_id", "outcome_document")
        self._outcomes = {(namespace, id): models.Job(outcome_document=text).outcome for namespace, id, text in live}
        current = models.Allocation.objects.filter(~Q(holding="") | Q(desired_status="run", superseded=False))
        on_nodes = sorted(current.values_list("pk", "uuid", "namespace", "job_id"))
        keys = dict.fromkeys([*self._outcomes, *((namespace, job_id) for _, _, namespace, job_id in on_nodes)])
        for batch in batches(keys):
            self._read_open(batch)
        states = super().states(keys).values()
        self._allocations = {allocation.id: allocation for state in states for allocation in state.allocations}
        self._on_node: dict[str, list[Allocation]] = {}
        for allocation in self.allocations([id for _, id, _, _ in on_nodes]).values():
            self._on_node.setdefault(allocation.node_id, []).append(allocation)

    def pending(self) -> Sequence[Entry]:
        return self._pending

    def blocked(self) -> Sequence[Entry]:
        return self._blocked

    def _hide_if_newer(self, keys: Collection[JobKey]) -> None:
        """A job that was registered since is not there."""
        for key in keys:
            if key not in self._known and key not in self._states:
                self._states[key], self._open[key] = JobState(key, None, [], {}, None), []

    def states(self, keys: Collection[JobKey]) -> Mapping[JobKey, JobState]:
        self._hide_if_newer(keys)
        return super().states(keys)

    def _read_open(self, keys: Collection[JobKey]) -> None:
        self._hide_if_newer(keys)
        super()._read_open(keys)

    def job(self, key: JobKey) -> Job | None:
        return self.states([key])[key].job

    def jobs(self, keys: Collection[JobKey]) -> list[Job]:
        self.states(keys)
        return super().jobs(keys)

    def versions(self, key: JobKey) -> list[Job]:
        job = self.job(key)
        return [job, *(old for old in super().versions(key) if old.version < job.version)] if job else []

    def allocations(self, ids: Collection[str]) -> dict[str, Allocation]:
        self._allocations |= super().allocations([id for id in ids if id not in self._allocations])
        return {id: self._allocations[id] for id in ids if id in self._allocations}

    def allocations_on(self, node_ids: Collection[str]) -> list[Allocation]:
        return [allocation for id in dict.fromkeys(node_ids) for allocation in self._on_node.get(id, ())]

    def outcome(self, key: JobKey) -> Outcome:
        return self._outcomes.get(key, Outcome())

    def deployment_of(self, key: JobKey, version: int) -> Deployment | None:
        latest = self.states([key])[key].deployment
        if latest is None or version >= latest.job_version:
            return latest if latest and version == latest.job_version else None
        return super().deployment_of(key, version)
