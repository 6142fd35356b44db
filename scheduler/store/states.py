"""Reads what is stored about jobs, many at a time."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import msgspec

from cluster import models
from cluster.models import of_job, select_of_jobs
from cluster.models.stored import batches
from cluster.spec.allocation import Allocation
from cluster.spec.base import Document, JobKey
from scheduler.engine.reconcile.changes import JobState

_JOBS_AT_ONCE = 20  # the text of their allocations is held together, and is several times what it decodes to
# Sorted afterwards, since the database would copy each document to sort it.
_ALLOCATIONS = "SELECT id, document FROM cluster_allocation WHERE {jobs} AND NOT superseded"
_LATEST_DEPLOYMENTS = """
    SELECT document FROM cluster_deployment AS latest WHERE {jobs} AND job_version = (
        SELECT max(job_version) FROM cluster_deployment WHERE namespace = latest.namespace AND job_id = latest.job_id
    ) ORDER BY +create_index
"""


class _Score(Document, frozen=True):
    norm_score: float = 0.0


class _Scores(Document, frozen=True):
    score_meta_data: list[_Score] | None = None


class _Abridged(Allocation, frozen=True):
    """Metrics are half of an allocation, and the scheduler reads only this of them."""

    metrics: _Scores | None = None  # type: ignore[assignment]


_ABRIDGED = msgspec.json.Decoder(_Abridged)


def load_states(keys: Iterable[JobKey], *, whole: bool) -> dict[JobKey, JobState]:
    """An unknown job's state has no job. Allocations must be `whole` to be stored again."""
    decode = (models.Allocation.decoder if whole else _ABRIDGED).decode
    return {state.key: state for batch in batches(dict.fromkeys(keys)) for state in _load(batch, decode)}


def _load(keys: Collection[JobKey], decode: Callable[[str], Allocation]) -> list[JobState]:
    jobs = {job.key: job for job in models.Job.of_keys(keys)}
    allocations: dict[JobKey, list[Allocation]] = {key: [] for key in keys}
    for some in batches(keys, _JOBS_AT_ONCE):
        for _, document in sorted(select_of_jobs(_ALLOCATIONS, some)):
            allocation = decode(document)
            allocations[allocation.job_key].append(allocation)
    deployments = {new.job_key: new for new in models.Deployment.decoded(select_of_jobs(_LATEST_DEPLOYMENTS, keys))}
    return [_with_versions(JobState(key, jobs.get(key), allocations[key], {}, deployments.get(key))) for key in keys]


def _with_versions(state: JobState) -> JobState:
    current = state.job.version if state.job else None
    if earlier := {alloc.job_version for alloc in state.allocations} - {current}:
        versions = models.JobVersion.where(of_job(state.key), version__in=earlier)
        return replace(state, versions={job.version: job for job in versions})
    return state
