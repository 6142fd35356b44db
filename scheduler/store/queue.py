"""The database is the queue: what is due is a query, so no wake-up can be missed."""

from collections.abc import Collection
from typing import Any, NamedTuple

from cluster import models
from cluster.models import select, select_of_jobs
from cluster.models.stored import batches
from cluster.spec.base import SECOND, JobKey
from cluster.spec.evaluation import Evaluation
from scheduler.core.queue import Entry, rank_of

REFRESH_EVERY = 2 * SECOND  # at most, for a blocked evaluation that still can't fit

_DUE = """
    SELECT
        EXISTS (SELECT 1 FROM cluster_evaluation WHERE status = 'pending' AND wait_until <= %s),
        EXISTS (SELECT 1 FROM cluster_evaluation WHERE status = 'blocked' AND tried_index < %s),
        EXISTS (SELECT 1 FROM cluster_job WHERE launch_at <= %s),
        EXISTS (SELECT 1 FROM cluster_deployment WHERE stirred)
            OR EXISTS (SELECT 1 FROM cluster_deployment WHERE deadline <= %s),
        EXISTS (SELECT 1 FROM cluster_node WHERE draining AND (%s OR drain_deadline BETWEEN 1 AND %s))
"""
_ENTRIES = """
    SELECT priority, on_every_node, waiting_since, id, uuid, namespace, job_id, create_index, wait_until, tried_index,
        demand
    FROM cluster_evaluation WHERE
"""
_FIRST_PENDING = f"""{_ENTRIES} status = 'pending' AND wait_until <= %s
    ORDER BY priority DESC, on_every_node DESC, waiting_since, id LIMIT %s"""
_RETRIES = f"{_ENTRIES} status = 'blocked' AND tried_index < %s"
_OPEN = """
    SELECT document, attempts, retries, tried_at FROM cluster_evaluation
    WHERE {jobs} AND status IN ('pending', 'blocked') ORDER BY +id
"""
_DEPLOYMENTS = """
    SELECT uuid, namespace, job_id FROM cluster_deployment WHERE stirred
    UNION SELECT uuid, namespace, job_id FROM cluster_deployment WHERE deadline <= %s
"""


class Due(NamedTuple):
    pending: bool = False
    retries: bool = False
    launches: bool = False
    deployments: bool = False
    drains: bool = False


class Tries(NamedTuple):
    """What is noted beside an open evaluation."""

    attempts: int = 0  # runs that began and never committed
    retries: int = 0
    last_at: int = 0


def what_is_due(ledger: models.Ledger, now: int) -> Due:
    if ledger.mirror_of or ledger.config.pause_eval_broker:
        return Due()
    return Due(*map(bool, select(_DUE, now, ledger.room_index, now, now, drains_may_move(ledger), now)[0]))


def anything_due(now: int) -> bool:
    """Takes no lock."""
    return any(what_is_due(models.Ledger.read(), now))


def drains_may_move(ledger: models.Ledger) -> bool:
    return ledger.drain_index < ledger.index_of(models.Node.table, models.Allocation.table)


def _entries(sql: str, *parameters: Any) -> list[Entry]:
    return [
        Entry(rank_of(priority, bool(everywhere)), since, serial, id, (namespace, job_id), *rest)
        for priority, everywhere, since, serial, id, namespace, job_id, *rest in select(sql, *parameters)
    ]


def all_with_status(status: str) -> list[Entry]:
    return _entries(f"{_ENTRIES} status = %s", status)


def first_pending(now: int, most: int) -> list[Entry]:
    """Narrows down what a pass reads. Its order is that of `Entry`."""
    return _entries(_FIRST_PENDING, now, most)


def retries(ledger: models.Ledger) -> list[Entry]:
    return _entries(_RETRIES, ledger.room_index)


def stale_jobs(ledger: models.Ledger, now: int, most: int) -> list[JobKey]:
    """Blocked jobs whose reasons may have changed, for a pass with nothing better to do."""
    stale = f"{_RETRIES} AND tried_at <= %s ORDER BY tried_at LIMIT %s"
    return [entry.key for entry in _entries(stale, ledger.room_index, now - REFRESH_EVERY, most)]


def open_evaluations(keys: Collection[JobKey]) -> list[tuple[Evaluation, Tries]]:
    """Oldest first."""
    rows = (row for batch in batches(keys) for row in select_of_jobs(_OPEN, batch))
    return [(models.Evaluation.decoder.decode(document), Tries(*tries)) for document, *tries in rows]


def deployments_due(now: int) -> dict[str, JobKey]:
    return {id: (namespace, job_id) for id, namespace, job_id in select(_DEPLOYMENTS, now)}


def launches_due(now: int) -> list[models.Job]:
    return list(models.Job.objects.filter(launch_at__lte=now))


def queue_age_ns(now: int) -> int:
    """How long the oldest evaluation that is due has waited for a worker; 0 if none does."""
    later = "CASE WHEN wait_until > waiting_since THEN wait_until ELSE waiting_since END"
    [[since]] = select(
        f"SELECT min({later}) FROM cluster_evaluation WHERE status = 'pending' AND wait_until <= %s", now
    )
    return max(now - since, 0) if since else 0
