"""Limits on dry runs. They count work and not time, so that a busy machine gives the same answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scheduler.engine.snapshot import Snapshot


class OverBudget(Exception):
    """A search or a preview has done all the work that it may."""


class Unwanted(Exception):
    """Nobody waits for the answer any more."""


@dataclass
class Budget:
    """A unit is about a millisecond. Past 10,000 nodes it is longer, or a larger cluster would get too few dry runs."""

    left: float = math.inf
    is_wanted: Callable[[], bool] = lambda: True

    def spend(self, work: float) -> None:
        if not self.is_wanted():
            raise Unwanted
        self.left -= work
        if self.left < 0:
            raise OverBudget


def work_of(snapshot: Snapshot, surveys: float, allocations: float = 0) -> float:
    return surveys * (0.3 + min(len(snapshot.fleet) / 10_000, 1)) + allocations / 100
