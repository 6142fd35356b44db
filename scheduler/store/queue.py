"""The database is the queue: what is due is a query, so no wake-up can be missed."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import msgspec

from cluster import models
from cluster.models import select, select_of_jobs
from cluster.spec.base import SECOND, JobKey
from cluster.spec.evaluation import Evaluation
from scheduler.engine.demand import Demand, might_be_met, shortlist
from scheduler.engine.fleet import Fleet, Positions
from scheduler.engine.snapshot import Snapshot

log = logging.getLogger(__name__)

REFRESH_EVERY = 2 * SECOND  # at most, for a blocked evaluation that still can't fit
_MOST_DEMANDS = 4096  # that are remembered

_DUE = """
    SELECT
        EXISTS (SELECT 1 FROM cluster_evaluation WHERE status = 'pending' AND wait_until <= %s),
        EXISTS (SELECT 1 FROM cluster_evaluation WHERE status = 'blocked' AND tried_index < %s),
        EXISTS (SELECT 1 FROM cluster_job WHERE launch_at <= %s),
        EXISTS (SELECT 1 FROM cluster_deployment WHERE stirred)
            OR EXISTS (SELECT 1 FROM cluster_deployment WHERE deadline <= %s),
        EXISTS (SELECT 1 FROM cluster_node WHERE draining AND (%s OR drain_deadline BETWEEN 1 AND %s))
"""
_WAITING = """
    SELECT namespace, job_id, priority, on_every_node, waiting_since, create_index, tried_index, tried_at, demand
    FROM cluster_evaluation WHERE
"""
_PENDING = f"""{_WAITING} status = 'pending' AND wait_until <= %s
    ORDER BY priority DESC, on_every_node DESC, waiting_since, id LIMIT %s"""
_RETRIES = f"{_WAITING} status = 'blocked' AND tried_index < %s"
_OPEN = """
    SELECT document, wait_until, attempts, retries, tried_at, demand FROM cluster_evaluation
    WHERE {jobs} AND status IN ('pending', 'blocked') ORDER BY +id
"""


class Due(NamedTuple):
    pending: bool = False
    retries: bool = False
    launches: bool = False
    deployments: bool = False
    drains: bool = False


def what_is_due(ledger: models.Ledger, now: int) -> Due:
    if ledger.mirror_of or ledger.config.pause_eval_broker:
        return Due()
    moved = ledger.drain_index < ledger.index_of(models.Node.table, models.Allocation.table)
    return Due(*map(bool, select(_DUE, now, ledger.room_index, now, now, moved, now)[0]))


class Waiting(NamedTuple):
    """An open evaluation, as far as its place in the queue depends on it."""

    namespace: str
    job_id: str
    priority: int
    on_every_node: bool
    since: int
    create_index: int
    tried_index: int
    tried_at: int
    demand: str  # empty for a pending one

    @property
    def key(self) -> JobKey:
        return self.namespace, self.job_id


@lru_cache(maxsize=_MOST_DEMANDS)
def read_demands(text: str) -> list[Demand]:
    return msgspec.json.decode(text, type=list[Demand]) if text else []


class Screen:
    """The quick test before a retry. A demand that was not met stays so until room grows."""

    def __init__(self) -> None:
        self._room: tuple[str, int] | None = None
        self._unmet: set[str] = set()
        self._fleet: Fleet | None = None
        self._shortlists: dict[str, list[tuple[Demand, Positions | None]]] = {}

    def follow(self, ledger: models.Ledger) -> None:
        if self._room != (ledger.epoch, ledger.room_index):
            self._room, self._unmet = (ledger.epoch, ledger.room_index), set()

    def passes(self, snapshot: Snapshot, demand: str) -> bool:
        if demand in self._unmet:
            return False
        try:
            met = any(might_be_met(snapshot, one, among) for one, among in self._shortlisted(snapshot, demand))
        except Exception:
            log.exception("A blocked evaluation could not be tested, so it is run")  # and then fails alone
            return True
        if not met:
            self._unmet.add(demand)
        return met

    def _shortlisted(self, snapshot: Snapshot, demand: str) -> list[tuple[Demand, Positions | None]]:
        """Kept until a node changes, since every allocation that ends has all demands tested anew."""
        if snapshot.fleet is not self._fleet or len(self._shortlists) > _MOST_DEMANDS:
            self._fleet, self._shortlists = snapshot.fleet, {}
        if demand not in self._shortlists:
            self._shortlists[demand] = [(one, shortlist(snapshot, one)) for one in read_demands(demand)]
        return self._shortlists[demand]

    def forget(self) -> None:
        """For a pass that was rolled back: the room that its placements took is free again."""
        self._room = None


def next_jobs(ledger: models.Ledger, snapshot: Snapshot, screen: Screen, due: Due, now: int, most: int) -> list[JobKey]:
    """Higher priority first, then jobs on every node, then the job that has waited longest."""
    pending = [Waiting(*row) for row in select(_PENDING, now, 2 * most)]
    retries = [Waiting(*row) for row in select(_RETRIES, ledger.room_index)] if due.retries else []
    oldest = min((one.create_index for one in pending), default=ledger.index + 1)

    def place(one: Waiting) -> tuple[int, bool, bool, int]:
        # A retry passes its pending equals only once, or room that frees all the time would starve them.
        return -one.priority, not one.on_every_node, one.tried_index >= oldest, one.since

    def worth_running() -> Iterator[JobKey]:
        seen = set()
        for one in sorted([*pending, *retries], key=place):
            if one.key not in seen and (not one.demand or screen.passes(snapshot, one.demand)):
                seen.add(one.key)
                yield one.key

    return list(islice(worth_running(), most))


def stale_jobs(ledger: models.Ledger, now: int, most: int) -> list[JobKey]:
    """Blocked jobs whose reasons may have changed, for a pass with nothing better to do."""
    stale = f"{_RETRIES} AND tried_at <= %s ORDER BY tried_at LIMIT %s"
    return [Waiting(*row).key for row in select(stale, ledger.room_index, now - REFRESH_EVERY, most)]


class Open(NamedTuple):
    evaluation: Evaluation
    attempts: int
    retries: int
    tried_at: int
    demand: str


@dataclass
class Turn:
    """One job's open evaluations, less those that wait out a delay."""

    key: JobKey
    pending: list[Open] = field(default_factory=list)  # oldest first
    blocked: Open | None = None

    @property
    def runs(self) -> Open:
        return self.pending[0] if self.pending or self.blocked is None else self.blocked

    @property
    def duplicates(self) -> Sequence[Open]:
        """As in Nomad, of those that wait behind the one that runs, only the newest is kept."""
        return self.pending[1:-1]


def turns_of(keys: Collection[JobKey], now: int) -> list[Turn]:
    turns = {key: Turn(key) for key in keys}
    for document, wait_until, *bookkeeping in select_of_jobs(_OPEN, keys):
        one = Open(models.Evaluation.decoder.decode(document), *bookkeeping)
        if one.evaluation.status == "blocked":
            turns[one.evaluation.job_key].blocked = one
        elif wait_until <= now:
            turns[one.evaluation.job_key].pending.append(one)
    return list(turns.values())


def queue_age_ns(now: int) -> int:
    """How long the oldest evaluation that is due has waited for a worker; 0 if none does."""
    later = "CASE WHEN wait_until > waiting_since THEN wait_until ELSE waiting_since END"
    [[since]] = select(
        f"SELECT min({later}) FROM cluster_evaluation WHERE status = 'pending' AND wait_until <= %s", now
    )
    return max(now - since, 0) if since else 0
