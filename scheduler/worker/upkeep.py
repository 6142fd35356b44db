"""Chores that run beside the passes, each in a thread, because each may have to wait for the database."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import Error, connection

from cluster import history
from cluster.operations.history import sweep_history
from cluster.operations.retention import sweep
from cluster.spec.base import HOUR
from scheduler.store.maintenance import checkpoint, end_sessions_frozen_for
from scheduler.store.studies.reports import forget_secrets_of_gone_jobs, sweep_studies
from scheduler.worker.chronicling import Chronicler

log = logging.getLogger(__name__)

_SWEEP_EVERY_SECONDS = 600
_CHRONICLE_EVERY_SECONDS = 5
_CHECKPOINT_EVERY_SECONDS = 0.5
_GAP_SECONDS = 0.05  # between two writes of a sweep


def start_retention() -> None:
    if settings.RETENTION_DAYS:
        _repeat(delete_expired, _sweep_period(settings.RETENTION_DAYS))
    _repeat(delete_old_history, _sweep_period(settings.HISTORY_DAYS or 1))
    _repeat(forget_secrets_of_gone_jobs, _SWEEP_EVERY_SECONDS)
    _repeat(Chronicler().keep_history, _CHRONICLE_EVERY_SECONDS)


def _sweep_period(days_kept: float) -> float:
    return min(_SWEEP_EVERY_SECONDS, max(days_kept * 86_400, 1))


def start_database_upkeep() -> None:
    if connection.vendor == "sqlite":
        _repeat(checkpoint, _CHECKPOINT_EVERY_SECONDS)
    if connection.vendor == "postgresql" and settings.FROZEN_SECONDS:
        _repeat(end_frozen_writers, max(settings.FROZEN_SECONDS / 4, 0.1))


def delete_expired() -> None:
    _sweep_slowly(sweep, settings.RETENTION_DAYS, "that ended")
    _sweep_slowly(sweep_studies, settings.RETENTION_DAYS, "of studies that ended")


def delete_old_history() -> None:
    """Where history is off, all of it goes."""
    if settings.HISTORY_DAYS or not history.beginning():
        _sweep_slowly(sweep_history, settings.HISTORY_DAYS, "of history from")


def _sweep_slowly(steps: Callable[[int], Iterator[int]], days: float, which: str) -> None:
    deleted = 0
    for count in steps(max(time.time_ns() - int(days * 24 * HOUR), 0)):
        deleted += count
        time.sleep(_GAP_SECONDS)
    if deleted:
        log.info("Deleted %d rows %s more than %g days ago", deleted, which, days)


def end_frozen_writers() -> None:
    for pid in end_sessions_frozen_for(settings.FROZEN_SECONDS):
        log.warning("Ended PostgreSQL session %d, whose process froze in a write", pid)


def _repeat(chore: Callable[[], None], every_seconds: float) -> None:
    def run() -> None:
        while True:
            time.sleep(every_seconds)
            try:
                chore()
            except Error as error:
                log.warning("%s will be tried again: %s", chore.__name__, error)
                connection.close()
            except Exception:
                log.exception("%s will be tried again", chore.__name__)

    threading.Thread(target=run, name=chore.__name__, daemon=True).start()
