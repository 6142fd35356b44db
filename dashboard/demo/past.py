"""Real writes and real passes, on a clock that is set back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from cluster.operations import writing
from cluster.spec.base import SECOND
from scheduler.worker.passes import Scheduler

_TICK = SECOND // 50


class Past:
    def __init__(self) -> None:
        self._present, self._now = time.time_ns(), 0
        self._scheduler = Scheduler(self._tick)

    def _tick(self) -> int:
        self._now += _TICK
        return self._now

    @contextmanager
    def ago(self, **span: float) -> Iterator[None]:
        """One write at that time, and the passes that follow from it. `span` is as for `timedelta`."""
        then = self._present - int(timedelta(**span).total_seconds() * SECOND)
        if then < self._now:
            raise ValueError(f"{timedelta(**span)} ago is before the last write, and history only runs forward")
        self._now = then
        with writing(now=self._now):
            yield
        self._scheduler.settle()

    def refresh_reasons(self) -> None:
        """What a worker does in its spare time."""
        self._now = self._present - 10 * SECOND
        while self._scheduler.run_pass(spare_time=True):
            pass
