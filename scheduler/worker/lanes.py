"""Slow work, which must hold up neither a pass nor other slow work: each kind has a Celery queue and a thread.

As with passes, what is due is in the database, and a task only says that something may be. A lost task costs a second.
"""

import logging
import threading
from collections.abc import Callable

from django.db import Error, connection

from scheduler.worker.tasks import Sender, app

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1


class Lane:
    """`work` does a piece of what is due, and says whether there was any. List a lane in `process.LANES`.

    Every worker calls it, so it claims its rows with a lease. It holds no transaction open while it is slow.
    """

    def __init__(self, name: str, work: Callable[[], bool]) -> None:
        self.name, self.queue, self._work = name, f"placewise.{name}", work
        self._roused, self._unstarted = threading.Event(), threading.Lock()

        def task() -> None:
            self._sender.taken.set()
            self.rouse()

        self.task = app.task(task, name=self.queue, ignore_result=True)
        self._sender = Sender(self.task, self.queue)

    def wake(self) -> None:
        """Tells some worker to look now. Call it once the work is committed."""
        self._sender.wake()

    def rouse(self) -> None:
        """Has this process look now, and once a second from then on."""
        self._roused.set()
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work_for_ever, name=self.name, daemon=True).start()

    def _work_for_ever(self) -> None:
        while True:
            self._roused.clear()
            if not self._work_once():
                self._roused.wait(_LOOK_SECONDS)

    def _work_once(self) -> bool:
        try:
            return self._work()
        except Error as error:
            log.warning("The %s will be tried again: %s", self.name, error)
            connection.close()
        except Exception:
            log.exception("The %s will be tried again", self.name)
        return False
