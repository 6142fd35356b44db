"""The open evaluations, and the order in which they run."""

from bisect import bisect, bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from operator import attrgetter
from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.evaluation import OPEN, Evaluation
from cluster.spec.times import unix_ns

Rank = tuple[int, bool]
_AFTER_ALL_STORED = 2**62


class Entry(NamedTuple):
    """An open evaluation, as far as its place depends on it. Entries sort by the strength of their claims."""

    rank: Rank
    since: int  # when its job began to wait
    serial: int  # of equals, the one that was made first
    id: str
    key: JobKey
    create_index: int
    wait_until: int = 0
    tried_index: int = 0  # of a blocked one: the index that its last try started from
    demand: str = ""  # of a blocked one, if it is known

    @property
    def on_every_node(self) -> bool:
        return not self.rank[1]


def rank_of(priority: int, on_every_node: bool) -> Rank:
    return -priority, not on_every_node


class Queue:
    """Begins as what is stored, and follows the evaluations that are stored after."""

    def __init__(
        self, pending: Iterable[Entry], blocked: Iterable[Entry], stored: Callable[[JobKey], Sequence[Evaluation]]
    ) -> None:
        self.pending = {entry.id: entry for entry in pending}  # those that wait out a delay too
        self.blocked = {entry.id: entry for entry in blocked}
        self._line = sorted(self.pending.values())
        self._stored = stored
        self._added: dict[JobKey, tuple[Evaluation, ...]] = {}
        self._closed: set[str] = set()
        self._serial = _AFTER_ALL_STORED

    def copied(self) -> "Queue":
        queue = copy(self)
        queue.pending, queue.blocked = dict(self.pending), dict(self.blocked)
        queue._line, queue._added, queue._closed = list(self._line), dict(self._added), set(self._closed)
        return queue

    def of_job(self, key: JobKey) -> list[Evaluation]:
        """Oldest first."""
        return [*(old for old in self._stored(key) if old.id not in self._closed), *self._added.get(key, ())]

    def store(self, evaluation: Evaluation) -> None:
        id, key = evaluation.id, evaluation.job_key
        entries = self.pending if evaluation.status == "pending" else self.blocked
        if evaluation.status not in OPEN:
            if entry := self.pending.pop(id, None):
                del self._line[bisect_left(self._line, entry)]
            self.blocked.pop(id, None)
            self._closed.add(id)
            self._added[key] = tuple(other for other in self._added.get(key, ()) if other.id != id)
        elif id not in entries:
            self._serial += 1
            self._added[key] = (*self._added.get(key, ()), evaluation)
            rank = rank_of(evaluation.priority, evaluation.type in ("system", "sysbatch"))
            since = evaluation.waiting_since or evaluation.create_time
            entries[id] = Entry(
                rank, since, self._serial, id, key, evaluation.create_index, unix_ns(evaluation.wait_until)
            )
            if entries is self.pending:
                insort(self._line, entries[id])

    def note_try(self, blocked_id: str, index: int, demand: str) -> None:
        self.blocked[blocked_id] = self.blocked[blocked_id]._replace(tried_index=index, demand=demand)

    def due(self, now: int) -> Iterator[Entry]:
        """In order, as they are at this moment. A pass may read only the first of thousands."""
        return (entry for entry in list(self._line) if entry.wait_until <= now)

    def retries(self, room_index: int) -> list[Entry]:
        """The blocked ones that were last tried before room was last made."""
        return [entry for entry in self.blocked.values() if entry.tried_index < room_index]


def in_order(pending: Iterable[Entry], retries: Iterable[Entry]) -> Iterator[Entry]:
    """Higher priority first, then jobs on every node, then the job that has waited longest. `pending` is sorted.

    A retry passes a pending equal only once, or room that frees all the time would starve that one. Who is next
    depends only on who is left, so the order is the same however it is cut into passes.
    """
    waiting = sorted(retries)
    for entry in pending:
        rivals = waiting[: bisect(waiting, entry.rank, key=attrgetter("rank"))]
        yield from (retry for retry in rivals if _passes(retry, entry))
        waiting[: len(rivals)] = [retry for retry in rivals if not _passes(retry, entry)]
        yield entry
    yield from waiting


def _passes(retry: Entry, pending: Entry) -> bool:
    return retry.rank < pending.rank or retry.tried_index < pending.create_index
