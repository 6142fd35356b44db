"""Reads the world that dry runs and explanations work on."""

import time
from collections.abc import Collection

from django.db.models import Q

from cluster import models
from cluster.mirror.allowed import allowed
from cluster.models import select, select_of_jobs
from cluster.models.stored import batches
from cluster.operations.allocations import stored_allocations
from cluster.operations.jobs import check_job
from cluster.spec.base import JobKey
from cluster.spec.job import Job
from scheduler.engine.reconcile.changes import JobState
from scheduler.explain.world import Waiter, World
from scheduler.store.queue import read_demands
from scheduler.store.snapshots import snapshot_at
from scheduler.store.states import load_states

_BLOCKED = """
    SELECT job.namespace, job.job_id, job.priority, on_every_node, job.waiting_since, missing, demand
    FROM cluster_evaluation AS blocked JOIN cluster_job AS job USING (namespace, job_id)
    WHERE blocked.status = 'blocked' AND state = 'blocked'
"""
_SERVICES = "SELECT namespace, job_id FROM cluster_job WHERE {jobs} AND type = 'service'"


def read_world() -> World:
    """Call it, and use it, inside one `reading()`."""
    ledger = models.Ledger.read()
    as_stored = allowed if ledger.mirror_of else None
    return World(snapshot_at(ledger), time.time_ns(), load_states, _waiters, _owners, _services, as_stored)


def _waiters() -> list[Waiter]:
    system = {job.key: job for job in models.Job.where(~Q(state="stopped"), type="system")}
    waiters = {key: Waiter(key, job.priority, True, 0, 0, (), job) for key, job in system.items()}
    for namespace, id, priority, everywhere, since, missing, demand in select(_BLOCKED):
        key = namespace, id
        waiters[key] = Waiter(key, priority, bool(everywhere), since, missing, read_demands(demand), system.get(key))
    return list(waiters.values())


def _owners(allocation_ids: Collection[str]) -> list[JobKey]:
    return [one.job_key for one in stored_allocations(allocation_ids).values()]


def _services(keys: Collection[JobKey]) -> set[JobKey]:
    return {key for batch in batches(keys) for key in select_of_jobs(_SERVICES, batch)}


def draft_state(world: World, job: Job) -> tuple[JobState, list[str]]:
    """For a job from `admit`: refuses what registering would, and gives its warnings."""
    warnings = check_job(job, world.state(job.key).job, world.snapshot.config)
    return world.proposed(job), warnings
