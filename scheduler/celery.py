"""The Celery application, under the name that running installations know: `celery --app scheduler.celery`."""

from scheduler.worker.tasks import app, pulse, run_pass, schedule, wake

__all__ = ["app", "pulse", "run_pass", "schedule", "wake"]
