"""The little that alerts read of jobs, every second."""

from collections.abc import Iterable

from cluster import models
from cluster.models import select_of_jobs
from cluster.models.stored import batches
from cluster.spec.base import JobKey


def stuck_causes() -> dict[JobKey, tuple[str, int]]:
    """Of each stuck job in sight, its cause, and since when it waits. The longest wait first."""
    rows = models.Job.seen().filter(models.Job.STUCK).order_by("waiting_since", "pk")
    return {row[:2]: row[2:] for row in rows.values_list("namespace", "job_id", "cause", "waiting_since")}


def states_of(keys: Iterable[JobKey]) -> dict[JobKey, str]:
    """Of those that exist."""
    query = "SELECT namespace, job_id, state FROM cluster_job WHERE {jobs}"
    return {(namespace, id): state for batch in batches(keys) for namespace, id, state in select_of_jobs(query, batch)}
