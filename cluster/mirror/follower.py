"""Keeps the mirror current for as long as the process lives."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

from django.db import Error, connection

from cluster import models
from cluster.mirror.client import Client, LinkError, Refused
from cluster.mirror.copier import Copier
from cluster.mirror.status import Gap, Progress, read_status, update_status
from cluster.mirror.stream import Event, Stream
from cluster.mirror.tables import NODES, READ_JOB, TABLES
from cluster.mirror.target import Target

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 30
_POLL_SECONDS = 1.5  # for what has no events
_RELIST_SECONDS = 60  # for what has, since Nomad collects garbage in silence
_REST = 15  # a list is read again no sooner than this many times as long as it took
_MOST_SLOWED = 20  # but no later than this many times its period
_HEARD_SECONDS = 5
_NO_STREAM = Gap(
    f'{READ_JOB} and node {{ policy = "read" }}',
    "Nomad refuses its event stream, so changes show late. Work in namespaces that the token can't read is missing, "
    "and nodes look emptier than they are.",
)


@dataclass
class _Chore:
    """Lists that are read again and again: often in a small cluster, and seldom enough in a large one."""

    relist: Callable[[], Iterator[Progress]]
    seconds: float

    def __post_init__(self) -> None:
        self.due = time.monotonic() + self.seconds

    def steps(self) -> Iterator[Progress]:
        took, resumed = 0.0, time.monotonic()
        for progress in self.relist():
            took += time.monotonic() - resumed
            yield progress
            resumed = time.monotonic()
        now = time.monotonic()
        self.due = now + min(max(self.seconds, _REST * (took + now - resumed)), _MOST_SLOWED * self.seconds)


class Follower:
    def __init__(self, target: Target, on_current: Callable[[], None]) -> None:
        """`on_current` is called whenever the mirror may have changed, and is whole."""
        self._target, self._on_current = target, on_current
        self._report = partial(update_status, target.address)
        self._problem = ""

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
            self._report(connected=False, problem=problem, progress=None)
        except Error:
            connection.close()  # the next try reports

    def _follow(self) -> None:
        """The stream is opened before the lists are read, so that no change falls between them."""
        with closing(Client(self._target)) as client:
            namespaces = self._readable_namespaces(client)
            with closing(Stream(client)) as stream:
                copier = Copier(client)
                self._catch_up(copier, stream)
                chores = [
                    _Chore(copier.relist_scopes, _POLL_SECONDS),
                    _Chore(partial(copier.relist, NODES), _POLL_SECONDS),
                    _Chore(partial(copier.relist, *TABLES[1:]), _RELIST_SECONDS if stream.live else _POLL_SECONDS),
                ]
                # A stream covers only the namespaces that existed when it was opened. A refused one is asked for again.
                ask_again = time.monotonic() + _RELIST_SECONDS
                while namespaces.issuperset(_stored_namespaces()) if stream.live else time.monotonic() < ask_again:
                    self._keep_up(copier, stream, chores)

    def _readable_namespaces(self, client: Client) -> set[str]:
        """Any valid token may ask, and so may none: this is also the test of the token."""
        try:
            names = {one["Name"] for one in client.get("namespaces")}
        except Refused as refusal:
            if refusal.status == 403 and self._target.token:
                raise LinkError("Nomad does not accept NOMAD_TOKEN: it is wrong, expired or deleted.") from None
            raise
        if not names and not self._target.token:
            raise LinkError("Nomad has ACLs enabled, and NOMAD_TOKEN is not set.")
        return names

    def _catch_up(self, copier: Copier, stream: Stream) -> None:
        status, began = read_status(), time.monotonic()
        first = not (status and status.heard_at)
        for progress in chain(copier.relist_scopes(), copier.relist(*TABLES)):
            if first:
                self._report(connected=True, problem="", progress=progress)
        self._heard(copier, stream)
        if first or self._problem:
            log.info("In step with %s after %.1f s.", self._target.address, time.monotonic() - began)
        self._problem = ""

    def _keep_up(self, copier: Copier, stream: Stream, chores: list[_Chore]) -> None:
        def apply(events: list[Event]) -> None:
            if events:
                copier.apply(events)
                self._on_current()

        apply(stream.take(max(min(chore.due for chore in chores) - time.monotonic(), 0)))
        for chore in chores:
            if chore.due <= time.monotonic():
                for _ in chore.steps():
                    apply(stream.take())
                self._heard(copier, stream)

    def _heard(self, copier: Copier, stream: Stream) -> None:
        status, now = read_status(), time.time_ns()
        gaps = [*copier.gaps, _NO_STREAM] if stream.denied else copier.gaps
        known = status.gaps if status and status.heard_at else []
        for gap in gaps:
            if gap not in known:
                log.warning("The token lacks %s. %s", gap.permission, gap.view)
        heard_at = status.heard_at if status and now - status.heard_at < _HEARD_SECONDS * 10**9 else now
        self._report(connected=True, problem="", progress=None, heard_at=heard_at, gaps=gaps)
        self._on_current()


def _stored_namespaces() -> list[str]:
    return list(models.Namespace.objects.values_list("name", flat=True))
