"""One connection to Nomad: it reads everything, then keeps up by events and by polls."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass

from django.conf import settings

from cluster.mirror.client import Client, LinkError, Refused
from cluster.mirror.copier import Copier
from cluster.mirror.freshness import Freshness
from cluster.mirror.status import STALE_AFTER, Gap, MirrorStatus, Progress, read_status, update_status
from cluster.mirror.stream import Stream
from cluster.mirror.tables import ALLOCATIONS, NODES, READ_JOB, TABLES, Table
from cluster.mirror.target import Target
from cluster.models import Namespace
from cluster.operations.history import forget_mirrored_messages, keep_history, note_absence
from cluster.spec.base import SECOND

log = logging.getLogger(__name__)

# Since 1, nodes have their cores, jobs a digest of all that is left out, and holdings a task's ports.
# Since 2, allocations have their tasks' states.
FORMAT = 3  # raised when more is kept of a document, so that every row is read again
POLL_SECONDS = 1.5  # for what has no events, and to learn that Nomad is there
RELIST_SECONDS = 60  # for what has, since Nomad collects garbage in silence
_REST = 15  # a list is read again no sooner than this many times as long as it took
_MOST_SLOWED = 20  # but no later than this many times its period
_STREAM_DENIED = Gap(
    f'{READ_JOB} and node {{ policy = "read" }}',
    "Nomad refuses its event stream, so changes show late. Work in namespaces that the token can't read is missing, "
    "and nodes look emptier than they are.",
)
_POLLS = f"so the mirror polls, and changes show after {POLL_SECONDS} s or more"
_STREAM_OFF = (
    f"Nomad sends no events, {_POLLS}. Check `enable_event_broker` in its `server` block, and that no proxy buffers."
)


class _Reconnect(Exception):
    """Nothing is wrong, but a new stream would give more than this one."""


@dataclass
class _Read:
    """When a list was last read, and how long that took."""

    ended: float = 0
    seconds: float = 0

    def is_due(self, period: float, rest: float = _REST) -> bool:
        return time.monotonic() >= self.ended + min(max(period, rest * self.seconds), _MOST_SLOWED * (period or 1))


def _outdated(status: MirrorStatus | None) -> Collection[Table]:
    """The tables whose rows would be stored otherwise today."""
    if status is None or status.format < FORMAT:
        return TABLES
    return [ALLOCATIONS] if status.keeps_task_messages != settings.KEEP_TASK_MESSAGES else []


class Link:
    def __init__(self, target: Target, client: Client, on_current: Callable[[], None]) -> None:
        """The stream is opened before the lists are read, so that no change falls between them."""
        self._target, self._client, self._on_current = target, client, on_current
        self._status = read_status()
        self._copier = Copier(client, outdated=_outdated(self._status))
        self._freshness = Freshness(client, self._copier)
        self._reads = {table: _Read() for table in TABLES}
        self._poll_due = self._event_at = 0.0
        self._namespaces = self._readable_namespaces()
        self._stream, self._stream_at = Stream(client), time.monotonic()
        self._streams = self._stream.greets()
        self._stream_gaps: list[Gap] = []

    def close(self) -> None:
        self._stream.close()

    def catch_up(self) -> None:
        first = not (self._status and self._status.heard_at)
        polling = "" if self._streams else self._why_no_stream()
        if first:
            self._report(connected=True, problem="", progress=Progress("settings"))
        self._poll()
        for table in TABLES:
            self._relist(table, self._show if first else lambda progress: None)
        if self._status and self._status.keeps_task_messages and not settings.KEEP_TASK_MESSAGES:
            forget_mirrored_messages()
        keep_history()
        removed_index = max(self._copier.listings[table].as_of for table in (NODES, ALLOCATIONS))
        self._report(
            polling=polling, removed_index=removed_index, format=FORMAT, keeps_task_messages=settings.KEEP_TASK_MESSAGES
        )
        self._confirm()
        self._poll_due = 0

    def keep_up(self) -> bool:
        """Waits for events or the next poll. False once it is time for a new link."""
        try:
            self._step(max(self._poll_due - time.monotonic(), 0))
            for table in TABLES:
                if self._is_due(table):
                    self._relist(table, lambda progress: self._step())
                    self._confirm()
        except _Reconnect:
            return False
        return True

    def _step(self, wait_seconds: float = 0) -> None:
        """Also taken between the pages of a list, so that a long one leaves nothing stale."""
        self._apply_events(wait_seconds)
        if time.monotonic() >= self._poll_due:
            self._poll()
            self._check_stream()
        self._confirm()

    def _apply_events(self, wait_seconds: float = 0) -> None:
        if not self._streams:
            time.sleep(wait_seconds)
        elif events := self._stream.take(wait_seconds):
            self._copier.apply(events)
            self._event_at = time.monotonic()
            self._on_current()

    def _poll(self) -> None:
        """Indexes first, so that a namespace which the stream lacks is known by the time that a change in it is."""
        self._freshness.probe()
        self._copier.copy_scopes()
        self._poll_due = time.monotonic() + POLL_SECONDS

    def _check_stream(self) -> None:
        """A stream covers only the namespaces that existed when it was opened. A refused one is asked for again."""
        if self._streams:
            if not self._namespaces.issuperset(Namespace.objects.values_list("name", flat=True)):
                raise _Reconnect
        elif self._stream.live:
            raise _Reconnect
        elif time.monotonic() > self._stream_at + RELIST_SECONDS:
            self._stream.close()
            self._stream, self._stream_at = Stream(self._client), time.monotonic()

    def _is_due(self, table: Table) -> bool:
        """One that changed is read at once if no event is on its way: it has none, or the stream is dead."""
        read, wait_seconds = self._reads[table], POLL_SECONDS if self._streams else 0
        quiet = time.monotonic() - self._event_at >= wait_seconds
        if quiet and self._freshness.lacks(table, time.time_ns() - int(wait_seconds * SECOND)):
            return read.is_due(0, rest=1)
        return read.is_due(POLL_SECONDS if table is NODES and self._freshness.moved(table) else RELIST_SECONDS)

    def _relist(self, table: Table, between_pages: Callable[[Progress], None]) -> None:
        took, resumed = 0.0, time.monotonic()
        for progress in self._copier.relist(table):
            took += time.monotonic() - resumed
            between_pages(progress)
            resumed = time.monotonic()
        self._reads[table] = _Read(time.monotonic(), took + time.monotonic() - resumed)

    def _show(self, progress: Progress) -> None:
        self._report(progress=progress)

    def _confirm(self) -> None:
        """Tells the readers how far it has come."""
        freshness, status = self._freshness, self._status
        freshness.advance()
        gaps = [*self._copier.gaps, *self._stream_gaps]
        reached = {"heard_at": freshness.heard_at, "settled_at": freshness.settled_at, "gaps": gaps}
        if status and all(getattr(status, name) == value for name, value in reached.items()):
            return
        for gap in gaps:
            if not (status and status.heard_at and gap in status.gaps):
                log.warning("%s", gap.text)
        if status and status.heard_at < freshness.heard_at and status.age(now := time.time_ns()) >= STALE_AFTER:
            note_absence(status.heard_at, now)
        self._report(connected=True, problem="", progress=None, **reached)
        self._on_current()

    def _report(self, **fields: object) -> None:
        update_status(self._target.address, **fields)
        self._status = read_status()

    def _readable_namespaces(self) -> set[str]:
        """Any valid token may ask, and so may none: this is also the test of the token."""
        try:
            names = {listed["Name"] for listed in self._client.get("namespaces")}
        except Refused as refusal:
            if refusal.status == 403 and self._target.token:
                raise LinkError("Nomad does not accept NOMAD_TOKEN: it is wrong, expired or deleted.") from None
            raise
        if not names and not self._target.token:
            raise LinkError("Nomad has ACLs enabled, and NOMAD_TOKEN is not set.")
        return names

    def _why_no_stream(self) -> str:
        """A sentence, unless the token is at fault, which is a gap."""
        refusal = self._stream.refusal
        if self._is_stream_denied(refusal):
            self._stream_gaps = [_STREAM_DENIED]
            return ""
        reason = (
            _STREAM_OFF if not refusal or "EventBroker" in str(refusal) else f"{refusal} It has no events, {_POLLS}."
        )
        if not (self._status and self._status.polling == reason):
            log.warning("%s", reason)
        return reason

    def _is_stream_denied(self, refusal: Refused | None) -> bool:
        """Silence is all that Nomad 1.11 gives for either cause. If there is a stream of nodes, the broker is on."""
        if refusal:
            return refusal.status == 403 or "Permission denied" in str(refusal)
        try:
            self._client.index_of(NODES.name)
        except Refused as denial:
            if denial.status != 403:
                raise
            return True
        with closing(Stream(self._client, (NODES.topic,))) as of_nodes:
            return of_nodes.greets() and not self._stream.live
