"""How fresh and how complete the mirror is."""

from typing import Any

import msgspec
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import to_text
from cluster.spec.base import Document
from cluster.transactions import write_lock


class Progress(Document, frozen=True):
    step: str  # what is being read, such as "nodes"
    done: int = 0


class Gap(Document, frozen=True):
    """Something that the token may not read."""

    permission: str  # as a policy spells it
    view: str  # a sentence that says what is incomplete without it


class MirrorStatus(Document, frozen=True):
    address: str
    connected: bool = False
    problem: str = ""  # a sentence that says why it is not connected
    heard_at: int = 0  # when the mirror was last known to be current, in Unix nanoseconds; 0 for never
    progress: Progress | None = None  # only during the first sync
    gaps: list[Gap] = []


def read_status() -> MirrorStatus | None:
    """None unless the cluster is a mirror."""
    rows = models.select("SELECT document FROM cluster_mirror")
    return msgspec.json.decode(rows[0][0], type=MirrorStatus) if rows else None


def update_status(address: str, **fields: Any) -> None:
    with write_lock:
        before = read_status()
        after = replace(before or MirrorStatus(address), **fields)
        if after != before:
            models.Mirror(pk=1, document=to_text(after)).save()
