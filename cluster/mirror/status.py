"""How fresh and how complete the mirror is."""

import threading
from typing import Any

import msgspec
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.base import SECOND, Document
from cluster.spec.sight import is_confined
from cluster.transactions import write_lock

STALE_AFTER = 10 * SECOND
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))
_no_mirror = threading.Event()


class Progress(Document, frozen=True):
    step: str  # what is being read, such as "nodes"
    done: int = 0


class Gap(Document, frozen=True):
    """Something that the token may not read, or that Placewise can't."""

    permission: str  # as a policy spells it; empty if none would help
    view: str  # a sentence that says what is incomplete
    vital: bool = False  # no answer can be trusted without it

    @property
    def text(self) -> str:
        return f"{self.view} The token lacks {self.permission}." if self.permission else self.view


class MirrorStatus(Document, frozen=True):
    address: str
    connected: bool = False
    problem: str = ""  # a sentence that says why it is not connected
    heard_at: int = 0  # the mirror has all that Nomad had then, in Unix nanoseconds; 0 for never
    progress: Progress | None = None  # only during the first sync
    gaps: list[Gap] = []
    polling: str = ""  # a sentence that says why there is no event stream, unless a gap does
    settled_at: int = 0  # as `heard_at`, and it also has the changes that Nomad sends no event for
    removed_index: int = 0  # Nomad's index, up to which nodes or allocations may have gone without a trace
    format: int = 0  # of the stored documents
    keeps_task_messages: bool = False  # as those were stored

    @property
    def problem_told(self) -> str:
        """Nomad's own words may name any job."""
        return "Placewise can't follow Nomad just now." if self.problem and is_confined() else self.problem

    def age(self, now: int) -> int:
        return max(now - self.heard_at, 0) if self.heard_at else 0

    def is_current(self, now: int) -> bool:
        """The reader judges the age, so this holds even if the follower hangs or is gone."""
        return self.connected and bool(self.heard_at) and self.age(now) < STALE_AFTER

    def doubt(self, now: int) -> str:
        """Why answers can't be taken for the cluster's as it is, if so. It names nothing, so anyone may be told."""
        if not self.heard_at:
            return "The mirror is not whole yet: it has not finished reading Nomad."
        if not self.is_current(now):
            return f"The mirror is stale: it was last in step with Nomad {_span(self.age(now))} ago."
        if any(gap.vital for gap in self.gaps):
            return "The mirror is not whole: its token may not read all nodes, jobs, allocations and evaluations."
        return ""


def _span(nanoseconds: int) -> str:
    seconds = nanoseconds // SECOND
    return next((f"{seconds // size} {unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds} s")


def read_status() -> MirrorStatus | None:
    """None unless the cluster is a mirror."""
    rows = models.select("SELECT document FROM cluster_mirror")
    return msgspec.json.decode(rows[0][0], type=MirrorStatus) if rows else None


def status_if_mirror() -> MirrorStatus | None:
    """Spares a cluster of its own a query in every request. A server's role is settled before it serves."""
    if _no_mirror.is_set():
        return None
    if (status := read_status()) is None:
        _no_mirror.set()
    return status


def update_status(address: str, **fields: Any) -> None:
    with write_lock:
        before = read_status()
        after = replace(before or MirrorStatus(address), **fields)
        if after != before:
            models.Mirror(pk=1, document=to_text(after)).save()
        _no_mirror.clear()


def note_removal(index: int) -> None:
    """Inside the write that removes."""
    if (status := read_status()) and index > status.removed_index:
        update_status(status.address, removed_index=index)
