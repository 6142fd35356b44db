"""Waiting for a service that vouches for people, without letting it take every thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

WAIT_SECONDS = 5


class Unreachable(Exception):
    """It gave no usable answer. The message is a sentence for whoever is signing in."""


class TurnedAway(Exception):
    """It does not vouch for this person. The message says why."""


class Breaker:
    """While a service is failing, one request at a time tries it. The others get its last error at once."""

    def __init__(self) -> None:
        self._error = ""
        self._trial = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        error = self._error
        if error and not self._trial.acquire(blocking=False):
            raise Unreachable(error)
        latest = ""
        try:
            yield
        except Unreachable as failure:
            latest = str(failure)
            raise
        finally:
            self._error = latest
            if error:
                self._trial.release()
