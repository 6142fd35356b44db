"""The workers' signs of life. They go through the database, because a server may run no worker itself."""

import logging
import os
import socket
import time

import msgspec
from django.db import Error, connection

from cluster.models.stored import to_text
from cluster.spec.base import HOUR, SECOND
from cluster.transactions import write_lock
from dashboard.models import Worker
from scheduler.worker.pulse import Pulse

log = logging.getLogger(__name__)

SILENCE = 30 * SECOND  # after which a worker counts as gone
_BEAT_SECONDS = 5


class Heartbeat:
    def __init__(self) -> None:
        self._name, self._next = f"{socket.gethostname()}:{os.getpid()}", 0.0

    def __call__(self, pulse: Pulse) -> None:
        if time.monotonic() < self._next or not pulse.seen_at:
            return
        self._next = time.monotonic() + _BEAT_SECONDS
        try:
            with write_lock:
                Worker(self._name, to_text(pulse), pulse.seen_at).save()
                Worker.objects.filter(seen_at__lt=pulse.seen_at - HOUR).delete()
        except Error as error:
            log.debug("The heartbeat was not stored: %s", error)
            connection.close()


def living_workers() -> dict[str, Pulse]:
    rows = Worker.objects.filter(seen_at__gt=time.time_ns() - SILENCE).values_list("name", "pulse_document")
    return {name: msgspec.json.decode(text, type=Pulse) for name, text in rows}
