"""The work that a search has done. It is counted as a `Budget` does, so a busy machine gives the same answer."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.core.budget import Budget, work_of
from scheduler.core.world import World
from scheduler.studies.study import Progress

SURVEYS_OF_A_FORK = 10  # what it takes to copy a world and change its nodes, which a simulation does not count


class Effort:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.spent = 0.0
        self.allowed = math.inf  # for trying to do better; what it takes to have an answer at all may come on top

    @property
    def left(self) -> float:
        return self.allowed - self.spent

    def spend(self, work: float) -> None:
        self.spent += work
        self._progress.reach(self.spent / (self.spent + max(self.left, self.allowed / 10, 1)))

    @contextmanager
    def dry_run(self, world: World, most_work: float) -> Iterator[Budget]:
        budget = self._progress.budget(most_work)
        try:
            yield budget
        finally:
            self.spend(most_work - budget.left + work_of(world.snapshot, SURVEYS_OF_A_FORK))
