"""Whether writes can proceed. A thread keeps trying one, so that the health can tell without waiting for it."""

import logging
import threading
import time

from django.db import Error, connection, transaction

from cluster.models import Ledger
from cluster.transactions import write_lock
from dashboard.models import Worker

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 3  # more than the slowest pass
_EVERY_SECONDS = 0.5
_STORE_EVERY_SECONDS = 5  # taking the lock is free, but only a commit shows a full disk


class WriteProbe:
    def __init__(self) -> None:
        self._waiting_since: float | None = None
        self._failed = False
        self._store_at = 0.0

    def trouble(self) -> str:
        """Empty if there is none."""
        since = self._waiting_since
        if since is not None and (waited := time.monotonic() - since) > PATIENCE_SECONDS:
            return f"writes have been waiting for {waited:.0f} seconds"
        return "the database refuses writes" if self._failed else ""

    def start(self) -> None:
        threading.Thread(target=self._try_for_ever, name="write probe", daemon=True).start()

    def _try_for_ever(self) -> None:
        while True:
            self.try_once()
            time.sleep(_EVERY_SECONDS)

    def try_once(self) -> None:
        now = self._waiting_since = time.monotonic()
        try:
            with write_lock, transaction.atomic():
                Ledger.stored(lock=True)
                if self._failed or now >= self._store_at:
                    self._store_at = now + _STORE_EVERY_SECONDS
                    Worker.objects.create(name="write probe", pulse_document="", seen_at=0).delete()
        except Error as error:
            if not self._failed:
                log.error("The database refuses writes: %s", error)
            self._failed = True
            connection.close()
        else:
            self._failed = False
        self._waiting_since = None


write_probe = WriteProbe()
