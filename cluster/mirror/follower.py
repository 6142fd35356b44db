"""Keeps the mirror current for as long as the process lives."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from django.db import Error, connection

from cluster.mirror.client import Client, LinkError
from cluster.mirror.link import Link
from cluster.mirror.status import update_status
from cluster.mirror.target import Target

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 30


class Follower:
    def __init__(self, target: Target, on_current: Callable[[], None]) -> None:
        """`on_current` is called whenever the mirror may have changed, and is whole."""
        self._target, self._on_current = target, on_current
        self._problem: str | None = ""  # None once it is in step

    def run(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            try:
                self._follow()
                continue
            except LinkError as error:
                self._lost(str(error))
            except Exception as error:
                log.exception("The mirror starts over")
                connection.close()
                self._lost(f"Placewise failed with {type(error).__name__}. Its log has the details.")
            lasted = time.monotonic() - began > 2 * _LAST_RETRY_SECONDS
            delay = _FIRST_RETRY_SECONDS if lasted else min(1.5 * delay, _LAST_RETRY_SECONDS)
            time.sleep(delay)

    def _lost(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("Can't follow %s, and will keep trying. %s", self._target.address, problem)
        self._problem = problem
        try:
            update_status(self._target.address, connected=False, problem=problem, progress=None)
        except Error:
            connection.close()  # the next try reports

    def _follow(self) -> None:
        began = time.monotonic()
        with closing(Client(self._target)) as client, closing(Link(self._target, client, self._on_current)) as link:
            link.catch_up()
            if self._problem is not None:
                log.info("In step with %s after %.1f s.", self._target.address, time.monotonic() - began)
            self._problem = None
            while link.keep_up():
                pass
