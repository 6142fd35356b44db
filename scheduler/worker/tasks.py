"""The Celery application, and the passes' task. A task carries no state: it only says that work may be due."""

import logging
import threading
import time

from celery import Celery, Task
from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from scheduler.worker.passes import Scheduler
from scheduler.worker.pulse import Pulse

log = logging.getLogger(__name__)

app = Celery("placewise", fixups=[])  # the Django fixup would reopen the database for every task
app.config_from_object("django.conf:settings", namespace="CELERY")

pulse = Pulse()
_scheduler = Scheduler()
_FEW_WAKES, _GATHERING_SECONDS = 2, 0.1  # while writes stream in, fewer and fuller passes get more done
_SLOW_PASS_SECONDS = 2
_TASK_EXPIRES_SECONDS = 10  # by then a worker's tick has done the work
_MOST_QUEUED = 10


class Sender:
    """Sends a task from a thread of its own, so that a burst of writes sends few and none waits for the broker."""

    def __init__(self, task: Task, queue: str) -> None:
        self._task, self._queue = task, queue
        self.runs_here = False  # the worker is in this process, so a lone write's task need not go through the broker
        self.wanted, self.taken = threading.Event(), threading.Event()
        self._unstarted = threading.Lock()
        self._wakes = 0  # since the last task

    def wake(self) -> None:
        self._wakes += 1
        self.wanted.set()
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._send_for_ever, name="task sender", daemon=True).start()

    def _send_for_ever(self) -> None:
        reachable = True
        while self.wanted.wait():
            if in_a_burst := self._wakes > _FEW_WAKES:
                time.sleep(_GATHERING_SECONDS)
            self._wakes = 0
            self.wanted.clear()
            if self.runs_here and not in_a_burst:
                self._task()
                continue
            self.taken.clear()
            try:
                self._send_unless_queued()
                reachable = True
            except Exception as error:
                if reachable:
                    log.warning("The broker is away, so workers find new work on their own, once a second: %s", error)
                reachable = False
            # Only a worker in this process can say that it took the task.
            self.taken.wait(0.02 if reachable and settings.REDIS_URL else 1)

    def _send_unless_queued(self) -> None:
        """Only a worker discards an expired task, so without one the queue would grow for ever."""
        with app.producer_or_acquire() as producer:
            if producer.channel.queue_declare(self._queue).message_count < _MOST_QUEUED:
                self._task.apply_async(queue=self._queue, expires=_TASK_EXPIRES_SECONDS, retry=False, producer=producer)


def run_pass(*, spare_time: bool = False) -> bool:
    """A pass that fails leaves its work due, for the next tick."""
    started = time.monotonic()
    try:
        worked = _scheduler.run_pass(spare_time=spare_time)
    except (DatabaseError, InterfaceError) as error:
        log.error("A pass was rolled back, and will be tried again: %s", error)
        connection.close()
    except Exception:
        log.exception("A pass was rolled back, and will be tried again")
    else:
        _note_pass(worked, time.monotonic() - started)
        return worked
    pulse.failures += 1
    return False


def _note_pass(worked: bool, seconds: float) -> None:
    pulse.seen_at = time.time_ns()
    if worked:
        pulse.count_pass(seconds)
        log.log(logging.INFO if seconds > _SLOW_PASS_SECONDS else logging.DEBUG, "A pass took %.3f s", seconds)


@app.task(name="placewise.schedule", ignore_result=True)  # type: ignore[untyped-decorator]
def schedule() -> None:
    _sender.taken.set()
    if run_pass() and _scheduler.left_work:
        wake()


_sender = Sender(schedule, app.conf.task_default_queue)
wake = _sender.wake


def run_lone_passes_here() -> None:
    _sender.runs_here = True
