"""Each question has one world, and one budget for all the dry runs on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from scheduler.core.budget import Budget
from scheduler.core.world import World
from scheduler.store.source import read_world

STUCK_WORK = 3_000  # for the fixes of all causes
REMEDIES_WORK = 10_000  # for one job or one cause
PREVIEW_WORK = 30_000  # for a change, for the same cluster without it, and for a fix

_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is wanted", default=lambda: True)


@contextmanager
def while_wanted(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """Dry runs inside raise `Unwanted` soon after it turns false."""
    token = _is_wanted.set(is_wanted)
    try:
        yield
    finally:
        _is_wanted.reset(token)


def world_for(most_work: float) -> World:
    world = read_world()
    world.budget = Budget(most_work, _is_wanted.get())
    return world
