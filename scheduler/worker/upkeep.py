"""Chores that run beside the passes, each in a thread, because each may have to wait for the database."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import Error, connection

from cluster.operations.retention import sweep
from cluster.spec.base import HOUR
from scheduler.store.maintenance import checkpoint, end_sessions_frozen_for

log = logging.getLogger(__name__)

_SWEEP_EVERY_SECONDS = 600
_CHECKPOINT_EVERY_SECONDS = 0.5
_GAP_SECONDS = 0.05  # between two writes of a sweep


def start_retention() -> None:
    if settings.RETENTION_DAYS:
        _repeat(delete_expired, min(_SWEEP_EVERY_SECONDS, max(settings.RETENTION_DAYS * 86_400, 1)))


def start_database_upkeep() -> None:
    if connection.vendor == "sqlite":
        _repeat(checkpoint, _CHECKPOINT_EVERY_SECONDS)
    if connection.vendor == "postgresql" and settings.FROZEN_SECONDS:
        _repeat(end_frozen_writers, max(settings.FROZEN_SECONDS / 4, 0.1))


def delete_expired() -> None:
    deleted = 0
    for count in sweep(time.time_ns() - int(settings.RETENTION_DAYS * 24 * HOUR)):
        deleted += count
        time.sleep(_GAP_SECONDS)
    if deleted:
        log.info("Deleted %d rows that ended more than %g days ago", deleted, settings.RETENTION_DAYS)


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
