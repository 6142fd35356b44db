"""The evidence for a root cause."""

from collections.abc import Sequence

from cluster import models
from cluster.models import select, select_of_jobs
from cluster.models.stored import batches
from cluster.spec.allocation import Allocation
from cluster.spec.base import SECOND, JobKey
from scheduler.explain.roots.base import Blocked
from scheduler.explain.roots.taker import JUST_BEFORE

_SLACK = 10 * SECOND  # between an allocation's stop and the start of the wait for its replacement
_MOST_RECENT = 2000
_STOPPED = """
    SELECT namespace, job_id, name, modify_time, uuid FROM cluster_allocation
    WHERE node_id IN (SELECT uuid FROM cluster_node WHERE state <> 'ready' AND NOT removed)
        AND desired_status = 'stop' AND NOT superseded
"""
_LIVE = (
    "SELECT namespace, job_id, name FROM cluster_allocation WHERE {jobs} AND desired_status = 'run' AND holding <> ''"
)


def vacancies(blocked: Sequence[Blocked]) -> list[Allocation]:
    """What these jobs had on nodes that now take no work, and have waited to replace ever since."""
    since = {job.key: job.since for job in blocked}
    stopped = {
        (namespace, job_id, name): id
        for namespace, job_id, name, time, id in sorted(select(_STOPPED), key=lambda row: row[3])
        if (namespace, job_id) in since and since[namespace, job_id] <= time + _SLACK
    }
    for keys in batches({place[:2] for place in stopped}):
        for place in select_of_jobs(_LIVE, keys):
            stopped.pop(tuple(place), None)
    return [found for ids in batches(stopped.values()) for found in models.Allocation.where(uuid__in=ids)]


def submitted_before(blocked: Sequence[Blocked]) -> set[JobKey]:
    """The jobs that were submitted or scaled about when these began to wait."""
    earliest = min(job.since for job in blocked) - JUST_BEFORE
    rows = models.Evaluation.objects.filter(triggered_by__in=("job-register", "job-scaling"), modify_time__gte=earliest)
    return set(rows.order_by("-create_index").values_list("namespace", "job_id")[:_MOST_RECENT])
