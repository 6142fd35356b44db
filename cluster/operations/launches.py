"""Launching the children of periodic and parameterized jobs."""

import secrets

from django.db.models import QuerySet

from cluster import models
from cluster.models import of_job
from cluster.operations.jobs import Receipt, add_version
from cluster.operations.write import Write, writing
from cluster.spec.base import SECOND, JobKey
from cluster.spec.children import Dispatch, dispatched_child, periodic_child
from cluster.spec.cron import next_launch
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.job import Job
from cluster.spec.writes.jobs import check_accepting, stored_job

_OVERLAP_RECHECK = 5 * SECOND


def _children(parent: Job) -> QuerySet[models.Job]:
    return models.Job.objects.filter(namespace=parent.namespace, parent_id=parent.id)


def dispatch_job(key: JobKey, request: Dispatch, token: str = "") -> Receipt:
    """A repeated idempotency `token` gives the same child, and no evaluation."""
    with writing() as write:
        check_accepting(write)
        parent = models.Job.find(of_job(key))
        if parent is None:
            raise NotFound(f'parameterized job not found: "{key[1]}"')
        child = dispatched_child(parent, request, token, write.now, secrets.token_hex(4))
        for earlier in models.Job.specs(_children(parent)) if token else []:
            if earlier.dispatch_idempotency_token == token:
                return Receipt(earlier, earlier.create_index)
        return add_version(write, child, None, "job-register")


def force_periodic(key: JobKey) -> Receipt:
    with writing() as write:
        parent = stored_job(write, key)
        if parent.periodic is None:
            raise Invalid("can't force launch non-periodic job")
        if parent.stop or not parent.periodic.enabled:
            raise Invalid(f'can\'t force run non-tracked job "{parent.id}": it is stopped, or its schedule is disabled')
        return _launch(write, parent, write.now)


def launch_due_job(write: Write, row: models.Job) -> None:
    """Launches missed while the server was away become one."""
    parent, launch_at = row.spec, 0
    if parent.periodic and parent.periodic.prohibit_overlap and _children(parent).exclude(status="dead").exists():
        launch_at = write.now + _OVERLAP_RECHECK
    elif parent.periodic:
        _launch(write, parent, row.launch_at or write.now)
        launch_at = next_launch(parent.periodic, write.now)
    models.Job.objects.filter(pk=row.pk).update(launch_at=launch_at or None)


def _launch(write: Write, parent: Job, launch_ns: int) -> Receipt:
    child = periodic_child(parent, launch_ns)
    return add_version(write, child, models.Job.find(of_job(child.key)), "periodic-job")
