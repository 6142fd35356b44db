"""The database as the source of a world. Each thing is read once, when it is first needed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from random import Random

from cluster import history, models
from cluster.mirror.allowed import allowed
from cluster.models import of_job, select
from cluster.operations.records import StoredRecords
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.standing import Outcome
from scheduler.core.queue import Entry
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
from scheduler.store import queue
from scheduler.store.snapshots import snapshot_at
from scheduler.store.states import load_states
from scheduler.store.wordings import sentence_of

_PENDING_A_PASS = 64
_ROLLOUTS = """
    SELECT rollout.document, state FROM cluster_job JOIN cluster_deployment AS rollout USING (namespace, job_id)
    WHERE state IN ('pending', 'blocked') AND version > 0 AND job_version = version
        AND rollout.status IN ('running', 'paused')
"""


def read_world() -> World:
    """For a question. Call it, and use it, inside one `reading()`."""
    ledger, now = models.Ledger.read(), history.now()
    return World(Database(ledger, now), snapshot_at(ledger), now, Random(0))


class Database(StoredRecords):
    """See `scheduler.core.source.Source`."""

    is_for_storing = False

    def __init__(self, ledger: models.Ledger, now: int) -> None:
        self.ledger, self.now = ledger, now
        self.room_index, self.is_mirror = ledger.room_index, bool(ledger.mirror_of)
        self.nodes_index, self.drains_due = ledger.index_of(models.Node.table), queue.drains_may_move(ledger)
        self.tries: dict[str, queue.Tries] = {}  # of the open evaluations that have been read
        self._states: dict[JobKey, JobState] = {}
        self._open: dict[JobKey, list[Evaluation]] = {}
        self._outcomes: dict[JobKey, Outcome] = {}

    def states(self, keys: Collection[JobKey]) -> Mapping[JobKey, JobState]:
        if unread := [key for key in keys if key not in self._states]:
            self._states |= load_states(unread, whole=self.is_for_storing)
        return self._states

    def job(self, key: JobKey) -> Job | None:
        return self._states[key].job if key in self._states else super().job(key)

    def jobs(self, keys: Collection[JobKey]) -> list[Job]:
        known = (self._states[key].job for key in keys if key in self._states)
        return [*filter(None, known), *super().jobs([key for key in keys if key not in self._states])]

    def system_jobs(self) -> list[Job]:
        return self._system_jobs

    @cached_property
    def _system_jobs(self) -> list[Job]:
        return super().system_jobs()

    def deployments(self, ids: Collection[str]) -> dict[str, Deployment]:
        latest = (state.deployment for state in self._states.values()) if ids else ()
        known = {deployment.id: deployment for deployment in latest if deployment and deployment.id in ids}
        return known | super().deployments([id for id in ids if id not in known])

    def open_evaluations(self, key: JobKey) -> Sequence[Evaluation]:
        self._read_open([key])
        return self._open[key]

    def _read_open(self, keys: Collection[JobKey]) -> None:
        unread: dict[JobKey, list[Evaluation]] = {key: [] for key in keys if key not in self._open}
        for evaluation, tries in queue.open_evaluations(unread):
            unread[evaluation.job_key].append(evaluation)
            self.tries[evaluation.id] = tries
        self._open |= unread

    def read_ahead(self, keys: Collection[JobKey]) -> None:
        if len(keys) > 1:
            with suppress(Exception):  # it is raised again for the one job that is at fault
                self._read_open(keys)
                self.states(keys)

    def pending(self) -> Sequence[Entry]:
        return queue.all_with_status("pending")

    def blocked(self) -> Sequence[Entry]:
        """Nomad tries a mirror's again when room is next made."""
        entries = queue.all_with_status("blocked")
        return [entry._replace(tried_index=self.ledger.index) for entry in entries] if self.is_mirror else entries

    def deployments_due(self) -> Mapping[str, JobKey]:
        return self._deployments_due

    @cached_property
    def _deployments_due(self) -> Mapping[str, JobKey]:
        """Nothing marks a mirror's, so any that has work to do may have a step to take."""
        return queue.deployments_due(self.now) | (self._rollouts if self.is_mirror else {})

    def rollouts(self) -> Sequence[JobKey]:
        return list(self._rollouts.values())

    @cached_property
    def _rollouts(self) -> dict[str, JobKey]:
        found = ((models.Deployment.decoder.decode(text), state) for text, state in select(_ROLLOUTS))
        return {rollout.id: rollout.job_key for rollout, state in found if state == "pending" or rollout.awaits_reports}

    def outcome(self, key: JobKey) -> Outcome:
        if key not in self._outcomes:
            row = models.Job.objects.filter(of_job(key)).only("job_id", "outcome_document").first()
            self._outcomes[key] = row.outcome if row else Outcome()
        return self._outcomes[key]

    def deployment_of(self, key: JobKey, version: int) -> Deployment | None:
        return models.Deployment.find(of_job(key), job_version=version)

    def members_of(self, deployment: Deployment) -> Sequence[Allocation]:
        return models.Allocation.where(of_job(deployment.job_key), deployment_id=deployment.id)

    def last_shortfall(self, deployment: Deployment) -> str:
        during = deployment.job_spec_modify_index, deployment.modify_index - 1
        evaluations = models.Evaluation.objects.filter(of_job(deployment.job_key), create_index__range=during)
        records = models.Record.objects.filter(evaluation__in=evaluations.values("uuid")).order_by("pk")
        return sentence_of(last) if (last := records.defer("data").last()) else ""

    def unfinished_children(self, key: JobKey) -> Sequence[Job]:
        return models.Job.where(namespace=key[0], parent_id=key[1], status__in=["pending", "running"])

    def as_stored(self, job: Job) -> Job:
        return allowed(job) if self.is_mirror else job


class DatabaseForPass(Database):
    """Of the queue it reads only the head. A pass ends before it could need more."""

    is_for_storing = True

    def __init__(self, ledger: models.Ledger, now: int, due: queue.Due) -> None:
        super().__init__(ledger, now)
        self.drains_due, self._due = due.drains, due
        self._pending = queue.first_pending(now, _PENDING_A_PASS) if due.pending else []

    def pending(self) -> Sequence[Entry]:
        return self._pending

    def blocked(self) -> Sequence[Entry]:
        retries = queue.retries(self.ledger) if self._due.retries else []
        if len(self._pending) < _PENDING_A_PASS:
            return retries
        return [entry for entry in retries if entry < self._pending[-1]]  # the others are behind some that are unread

    def deployments_due(self) -> Mapping[str, JobKey]:
        return super().deployments_due() if self._due.deployments else {}
