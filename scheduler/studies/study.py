"""The shape of a study: parts that need nothing of each other, and a result made from what they found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from scheduler.core.budget import Budget, Unwanted
from scheduler.core.world import World
from scheduler.studies.shapes.base import BaseQuestion, BaseResult

Q = TypeVar("Q", bound=BaseQuestion)
R = TypeVar("R", bound=BaseResult)
F = TypeVar("F")
Part = list[str]  # what it is to look at, such as some racks; empty for the only part of a study


class Progress:
    """`tell` is given the share that is done, and says whether the answer is still wanted.

    It is called at every step of a dry run, thousands of times a second. Once it says no, `Unwanted` is raised.
    """

    def __init__(self, tell: Callable[[float], bool] = lambda share: True) -> None:
        self._tell, self._share = tell, 0.0

    def reach(self, share: float) -> None:
        self._share = min(max(share, self._share), 1)
        if not self._tell(self._share):
            raise Unwanted

    def between(self, start: float, end: float) -> "Progress":
        """For one stage of the work, which counts from 0 to 1 itself."""

        def tell(share: float) -> bool:
            self.reach(start + share * (end - start))
            return True

        return Progress(tell)

    def budget(self, work: float) -> Budget:
        """For dry runs that end when the study is cancelled."""
        return Budget(work, lambda: self._tell(self._share))


@dataclass(frozen=True)
class Study(Generic[Q, F, R]):
    """Each function is given the same world, and leaves it as it is."""

    split: Callable[[World, Q], list[Part]]  # quick; it refuses a question that makes no sense on this cluster
    run: Callable[[World, Q, Part, Progress], F]
    found: type[F]  # what `run` gives
    join: Callable[[World, Q, Sequence[F], Progress], R]  # in the order of the parts; it may make dry runs too


def in_one_part(
    run: Callable[[World, Q, Progress], R], result: type[R], check: Callable[[World, Q], object] | None = None
) -> Study[Q, R, R]:
    """`check` is quick, and refuses a question that makes no sense on this cluster."""

    def split(world: World, question: Q) -> list[Part]:
        if check:
            check(world, question)
        return [[]]

    return Study(
        split,
        lambda world, question, part, progress: run(world, question, progress),
        result,
        lambda world, question, found, progress: found[0],
    )
