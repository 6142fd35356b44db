"""The demo cluster: an online shop, three days old, with a stuck job for each kind of cause, and some stalls."""

from django.db import transaction

from cluster.operations import open_cluster
from cluster.transactions import write_lock
from dashboard.demo.history import live_through
from dashboard.demo.past import Past
from scheduler.studies.shapes.survival import SurvivalQuestion
from scheduler.worker.studying import start_study


def load_demo() -> None:
    """Into an empty database: all of it, or none."""
    with write_lock, transaction.atomic():
        past = Past()
        with past.ago(days=3, hours=1):
            open_cluster()
        live_through(past)
        for by in ("${meta.zone}", "${node.unique.id}"):  # so that the Capacity page has its pictures
            start_study(SurvivalQuestion(by=by))
