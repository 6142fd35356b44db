"""Keeps a deployment, a drain or a periodic job that raises from halting the others."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import OperationalError

from cluster.spec.base import SECOND

log = logging.getLogger(__name__)

PAUSE = 10 * SECOND


class Faults:
    """Those that raised lately, by name. Their work stays due in the database, and is tried again after a pause."""

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._until: dict[str, int] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._until

    def forget_old(self) -> None:
        self._until = {name: until for name, until in self._until.items() if until > self._clock()}

    @contextmanager
    def contained(self, what: str, name: str) -> Iterator[None]:
        try:
            yield
        except OperationalError:
            raise  # the database is at fault, so the whole pass is tried again
        except Exception:
            log.exception("%s %r failed, and will be tried again in %d s", what, name, PAUSE // SECOND)
            self._until[name] = self._clock() + PAUSE
