"""Launches the periodic jobs that are due."""

from django.db import transaction

from cluster.operations import Write
from cluster.operations.launches import launch_due_job
from scheduler.store.queue import launches_due
from scheduler.worker.faults import Faults


def launch_due_jobs(write: Write, faults: Faults) -> None:
    for row in launches_due(write.now):
        name = f"{row.namespace}/{row.job_id}"
        if name not in faults:
            with faults.contained("The launch of", name), transaction.atomic():
                launch_due_job(write, row)
