"""Finds nodes for slots, each placement against the result of the last."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.job import Job, TaskGroup
from cluster.spec.metrics import Metrics
from cluster.spec.node import Node
from scheduler.engine.ask import Ask
from scheduler.engine.cores import core_speeds
from scheduler.engine.effort import work_of_placement, work_of_survey
from scheduler.engine.fleet import Mask
from scheduler.engine.grant import Grant, Granter
from scheduler.engine.moment import Moment
from scheduler.engine.preempt import may_preempt, victims_by_node
from scheduler.engine.quotas import Meter, QuotaHit
from scheduler.engine.ranking import BEST_KEPT, Ranking
from scheduler.engine.reconcile.changes import Changes, Slot
from scheduler.engine.runs import Run, runs_of
from scheduler.engine.scores import Candidates
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey

_EVICTIONS_WEIGHED = 32  # nodes; choosing victims is the one step that is not done in columns


class NewAllocation(NamedTuple):
    """A slot that has found its node."""

    slot: Slot
    node: Node
    grant: Grant
    holding: Holding
    metrics: Metrics | None
    victims: Sequence[Holding]


@dataclass(frozen=True)
class Failure:
    """A group's first failed placement, after the earlier ones took their room."""

    survey: Survey
    missing: int  # 0 for a job on every node that suits no node: Nomad reports that, and queues nothing
    quota: list[QuotaHit]
    slot: Slot

    @cached_property
    def metrics(self) -> Metrics:
        hits = [str(hit) for hit in self.quota] or None
        return replace(self.survey.metrics(), coalesced_failures=max(self.missing - 1, 0), quota_exhausted=hits)


class _Request(NamedTuple):
    """Up to `wanted` allocations that ask the same of a node."""

    wanted: int
    slot_on: Callable[[Node], Slot]  # called once for each that is placed
    failed_on: frozenset[str] = frozenset()


class _Result(NamedTuple):
    placed: int = 0
    quota: Sequence[QuotaHit] = ()  # the limits that stopped it


class Placer:
    """`detailed` keeps each placement's metrics and scores, which a dry run has no use for.

    Once it has done `most_work` since its first placement, it tries no more, and is `unfinished`.
    """

    def __init__(self, snapshot: Snapshot, moment: Moment, *, detailed: bool, most_work: float = math.inf) -> None:
        self._snapshot, self.moment, self.detailed = snapshot, moment, detailed
        self.fleet, self.wait_for_reports = snapshot.fleet, snapshot.wait_for_reports
        self._unapplied: list[Holding] = []
        self.placements: list[NewAllocation] = []
        self.released: list[Holding] = []  # by stops and evictions: only this plan may reuse their room at once
        self.work, self._most_work, self.unfinished = 0.0, most_work, False

    def _must_stop(self) -> bool:
        """Asked only where there is more to do."""
        self.unfinished = self.work >= self._most_work
        return self.unfinished

    def _survey(self, ask: Ask) -> Survey:
        self.work += work_of_survey(ask, self.fleet) if self.placements else 0
        return Survey.of(self.snapshot, ask)

    @property
    def snapshot(self) -> Snapshot:
        self._snapshot, self._unapplied = self._snapshot.with_holdings(self._unapplied), []
        return self._snapshot

    def release(self, holdings: Sequence[Holding]) -> None:
        self._snapshot = self.snapshot.with_holdings(removed=holdings)
        self.released += holdings

    def fill(self, group: str, slots: Sequence[Slot]) -> Failure | None:
        """Places a service or batch group's slots, up to the first that fails."""
        start = len(self.placements)
        for run in runs_of(group, slots):
            if self._must_stop():
                break
            if stopped := self._fill_run(run):
                survey, hits = stopped
                placed = len(self.placements) - start
                return _failure(survey, len(slots) - placed, hits, slots[placed])
        return None

    def _fill_run(self, run: Run) -> tuple[Survey, Sequence[QuotaHit]] | None:
        """Uses free room first, then evicts for one at a time. If some slot is left, gives what stopped it."""
        before, released = self.snapshot, len(self.released)
        if old := run.replaces:
            self.release([old])
        slots = iter(run.slots)
        request = _Request(len(run.slots), lambda node: next(slots), run.failed_on)
        while request.wanted and not self._must_stop():
            survey = self._survey(run.ask)
            result = self._place(survey, run.preferred(survey), request)
            if not result.placed and not result.quota:
                result = self._preempt(survey, request._replace(wanted=1), _EVICTIONS_WEIGHED)
            if not result.placed:
                if old:  # it stays, since nothing takes its place
                    self._snapshot, self.released = before, self.released[:released]
                return survey, result.quota
            request = request._replace(wanted=request.wanted - result.placed)
        return None

    def cover(self, job: Job, group: TaskGroup, changes: Changes) -> Failure | None:
        """Places a system or sysbatch group on every node that it suits."""
        if self._must_stop():
            return None
        ask = replace(Ask.of(job, group), passed_over=frozenset(changes.passed_over))
        new = Slot(0, job)
        request = _Request(len(self.fleet), lambda node: changes.by_node.get(node.id, new))
        survey = self._survey(ask)
        suits_none = survey.available.any() and not survey.feasible.any()
        result = self._place(survey, survey.fits, request)
        if result.placed:
            survey = self._survey(ask)
        if not result.quota:
            result = self._preempt(survey, request)
            if result.placed:
                survey = self._survey(ask)
        missing = int(np.count_nonzero(survey.feasible))
        unserved = suits_none and not (changes.ignored or changes.in_place or changes.done or changes.stops)
        return _failure(survey, missing, result.quota, new) if missing or unserved else None

    def _place(self, survey: Survey, among: Mask, request: _Request) -> _Result:
        """In free room."""
        if not among.any():
            return _Result()
        at = survey.snapshot.fleet.in_id_order(among)
        return self._take(survey, Candidates(survey.snapshot, survey.ask, at, request.failed_on), request)

    def _preempt(self, survey: Survey, request: _Request, most_nodes: int | None = None) -> _Result:
        """In the room of allocations of lower priority, which are evicted."""
        snapshot, ask = survey.snapshot, survey.ask
        if not may_preempt(snapshot, ask) or not (victims := victims_by_node(survey, most_nodes)):
            return _Result()
        cleared = Survey.of(snapshot.with_holdings(removed=list(chain.from_iterable(victims.values()))), ask)
        among = np.zeros_like(cleared.fits)
        among[list(victims)] = True
        candidates = Candidates(
            snapshot, ask, snapshot.fleet.in_id_order(among & cleared.fits), request.failed_on, victims
        )
        start = len(self.placements)
        result = self._take(cleared, candidates, request._replace(wanted=min(request.wanted, len(victims))))
        self.release([victim for placement in self.placements[start:] for victim in placement.victims])
        return result

    def _take(self, survey: Survey, candidates: Candidates, request: _Request) -> _Result:
        """Takes the best candidates, until room or quota runs out. In `survey`, their victims are gone already."""
        ask, snapshot = survey.ask, survey.snapshot
        granter, meter = Granter(snapshot, ask, self.moment.random), Meter(candidates.snapshot, ask)
        metrics = survey.metrics() if self.detailed else None
        shown = 0 if not self.detailed else 1 if ask.on_every_node else BEST_KEPT
        added: dict[int, list[Holding]] = {}
        placed, each, wanted = 0, work_of_placement(ask, self.fleet), request.wanted
        if not ask.on_every_node:
            wanted = int(min(wanted, max(self._most_work - self.work, 0) / each + 1))
        for at, best in islice(Ranking(survey, candidates, wanted, shown), wanted):
            node, new_here = snapshot.fleet.nodes[at], added.setdefault(at, [])
            grant = granter.grant(node, (*snapshot.holdings_at(at), *new_here)) if granter.varies else granter.plain
            if hits := meter.charge(grant.footprint):
                return _Result(placed, hits)
            holding = ask.holding(self.moment.new_id(), node.id, grant.footprint)
            new_here.append(holding)
            self._unapplied.append(holding)
            scored, victims = metrics and replace(metrics, score_meta_data=best), candidates.victims.get(at, ())
            self.placements.append(NewAllocation(request.slot_on(node), node, grant, holding, scored, victims))
            placed, self.work = placed + 1, self.work + each
        return _Result(placed)


def _failure(survey: Survey, missing: int, hits: Sequence[QuotaHit], slot: Slot) -> Failure:
    return Failure(survey, missing, list(hits) or (quota_hits(survey) if missing else []), slot)


def quota_hits(survey: Survey) -> list[QuotaHit]:
    """The limits that one more allocation would pass on any node, so that quota and room are judged together."""
    snapshot, ask = survey.snapshot, survey.ask
    meter = Meter(snapshot, ask)
    if not meter.limits:
        return []
    slowest = min(core_speeds(snapshot.fleet).counts(survey.feasible), default=0) if ask.cores else 0
    return meter.hits(Granter(snapshot, ask, Random(0)).estimate(slowest))
