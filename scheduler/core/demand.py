"""What a blocked evaluation waits for, and the quick test of whether it might now be met."""

import logging
from collections.abc import Callable
from functools import cached_property, lru_cache

import msgspec
import numpy as np
from msgspec.structs import replace

from cluster.spec.operators import DISTINCT
from scheduler.engine.ask import Ask
from scheduler.engine.checks import OF_NODES_ALONE
from scheduler.engine.fleet import Fleet, Positions, Row
from scheduler.engine.placer import quota_hits
from scheduler.engine.plan import Plan
from scheduler.engine.preempt import may_preempt
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey, findings_of

log = logging.getLogger(__name__)

# Stored demands begin with their format. Raise it when `Demand` or `Ask` changes, and keep reading the old ones.
# Format 1 is the same JSON as format 2, with nothing before it. Format 2 is format 3 without CSI or sticky volumes.
FORMAT = "3"
_FEW = 1000  # nodes
_MOST_REMEMBERED = 4096  # demands


class Demand(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """Jobs that ask the same have equal demands, and share one test."""

    ask: Ask
    frees: tuple[str, str] | None = None  # the node and ID of the allocation that it would replace

    @cached_property
    def _amounts(self) -> tuple[int, int, int]:
        return self.ask.cpu(0), self.ask.memory_mb, self.ask.disk_mb

    def within(self, most: list[int]) -> bool:
        cpu, memory_mb, disk_mb = self._amounts
        return memory_mb <= most[Row.MEMORY] and cpu <= most[Row.CPU] and disk_mb <= most[Row.DISK]


def demands_of(plan: Plan) -> str:
    """As they are stored: one for each group that failed.

    There are none after a plan that stopped something. The next may have other work to do, so no test can spare it.
    """
    demands = []
    for failure in [] if plan.placer.released else plan.failures.values():
        ask, slot = failure.survey.ask, failure.slot
        ask = replace(ask, count=0, affinities=[], spreads=[], passed_over=frozenset())
        constraints = (*ask.job_constraints, *ask.group_constraints)
        claims = any(volume.type == "csi" for volume in ask.volumes)  # its own don't keep it out
        counts_its_own = claims or any(constraint.operand in DISTINCT for constraint in constraints)
        if not ask.on_every_node and not counts_its_own:
            ask = replace(ask, job_id="", group="")
        old = slot.previous if slot.relation == "update" else None
        demands.append(Demand(ask, (old.node_id, old.id) if old else None))
    return FORMAT + msgspec.json.encode(demands).decode()


@lru_cache(maxsize=_MOST_REMEMBERED)
def read_demands(text: str) -> list[Demand]:
    """Empty where none are stored, as on a mirror, or this release can't read them."""
    try:
        return msgspec.json.decode(text.removeprefix(FORMAT).removeprefix("2"), type=list[Demand])
    except msgspec.DecodeError:
        return []


class QuickTest:
    """Comes before a retry. It may say yes in vain, but never no where an evaluation would place something."""

    def __init__(self) -> None:
        self.surveys = 0.0  # the work that it has done
        self._room: object = None
        self._unmet: set[str] = set()
        self._fleet: Fleet | None = None
        self._shortlists: dict[tuple[str, int], Positions | None] = {}
        self._hopeless: dict[str, bool] = {}  # whether no node could meet it even when empty

    def follow(self, room: object) -> None:
        """A demand that was not met stays so until room is made, which is when `room` changes."""
        if room != self._room:
            self._room, self._unmet = room, set()

    def passes(self, snapshot: Snapshot, text: str) -> bool:
        # Kept until a node changes, since every allocation that ends has all demands tested anew.
        if snapshot.fleet is not self._fleet or len(self._hopeless) > _MOST_REMEMBERED * 4:
            self._fleet, self._shortlists, self._hopeless = snapshot.fleet, {}, {}
        if self._hopeless.get(text) or text in self._unmet:
            return False
        demands = read_demands(text)
        try:
            met = not demands or any(
                self._might_be_met(snapshot, demand, (text, number)) for number, demand in enumerate(demands)
            )
        except Exception:
            log.exception("A blocked evaluation could not be tested, so it is run")  # and then fails alone
            return True
        if not met:
            self._unmet.add(text)
            if text not in self._hopeless:
                self._hopeless[text] = not any(
                    demand.within(_largest(snapshot.fleet, self._shortlists.get((text, number))))
                    for number, demand in enumerate(demands)
                )
        return met

    def _might_be_met(self, snapshot: Snapshot, demand: Demand, name: tuple[str, int]) -> bool:
        """The cheapest reasons to say no come first."""
        if old := demand.frees and snapshot.usage.find(*demand.frees):
            snapshot = snapshot.with_holdings(removed=[old])
        ask, evicts = demand.ask, may_preempt(snapshot, demand.ask)
        self.surveys += 0.005
        if not evicts and not demand.within(snapshot.most_free):
            return False
        among = self._remembered(name, lambda: _shortlist(snapshot, ask))
        if among is not None and not (len(among) and (evicts or demand.within(snapshot.most_free_among(among)))):
            return False
        self.surveys += 0.25
        return _some_node_passes(snapshot, ask, evicts)

    def _remembered(self, name: tuple[str, int], find: Callable[[], Positions | None]) -> Positions | None:
        if len(self._shortlists) > _MOST_REMEMBERED:
            self._shortlists = {}
        if name not in self._shortlists:
            self.surveys += 0.05
            self._shortlists[name] = find()
        return self._shortlists[name]


def _largest(fleet: Fleet, among: Positions | None) -> list[int]:
    """For each row, the most that one of these nodes has when it is empty."""

    def most(at: Positions | slice) -> list[int]:
        return list(fleet.capacity[:, at].max(axis=1, initial=0).tolist())

    return fleet.once("largest", lambda: most(slice(None))) if among is None else most(among)


def _shortlist(snapshot: Snapshot, ask: Ask) -> Positions | None:
    """The only nodes that could meet it, however allocations come and go; None if they are many."""
    suited = np.ones(len(snapshot.fleet), np.bool_)
    for check in OF_NODES_ALONE:
        for finding in check(snapshot, ask):
            suited &= finding.passed
        if not suited.any():
            break
    return np.flatnonzero(suited) if np.count_nonzero(suited) <= _FEW else None


def _some_node_passes(snapshot: Snapshot, ask: Ask, evicts: bool) -> bool:
    findings, left = [], np.ones(len(snapshot.fleet), np.bool_)
    for finding in findings_of(snapshot, ask):
        findings.append(finding)
        if not (evicts and finding.need.kind == "exhausted"):
            left &= finding.passed
            if not left.any():
                return False
    return not quota_hits(Survey(snapshot, ask, findings))
