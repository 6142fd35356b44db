"""Finds nodes for slots, each placement against the result of the last."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.job import Job, TaskGroup
from cluster.spec.metrics import Metrics
from cluster.spec.node import Node
from scheduler.engine.ask import Ask
from scheduler.engine.checks.resources import core_speeds
from scheduler.engine.fleet import Mask
from scheduler.engine.grant import Grant, Granter
from scheduler.engine.moment import Moment
from scheduler.engine.preempt import may_preempt, victims_by_node
from scheduler.engine.quotas import Meter, QuotaHit
from scheduler.engine.ranking import BEST_KEPT, Ranking, contest_for
from scheduler.engine.reconcile.changes import Changes, Slot
from scheduler.engine.reconcile.rescheduling import events_of
from scheduler.engine.scores import Contest
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey

_EVICTIONS_WEIGHED = 32  # nodes; choosing victims is the one step that is not done in columns


class Placement(NamedTuple):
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


class Placer:
    """`detailed` keeps each placement's metrics and scores, which a dry run has no use for."""

    def __init__(self, snapshot: Snapshot, moment: Moment, *, detailed: bool) -> None:
        self._snapshot, self.moment, self.detailed = snapshot, moment, detailed
        self.fleet = snapshot.fleet
        self._unapplied: list[Holding] = []
        self._hits: list[QuotaHit] = []
        self.placements: list[Placement] = []
        self.released: list[Holding] = []  # by stops and evictions: only this plan may reuse their room at once

    @property
    def snapshot(self) -> Snapshot:
        self._snapshot, self._unapplied = self._snapshot.with_holdings(self._unapplied), []
        return self._snapshot

    def release(self, holdings: Sequence[Holding]) -> None:
        self._snapshot = self.snapshot.with_holdings(removed=holdings)
        self.released += holdings

    def fill(self, group: str, slots: Sequence[Slot]) -> Failure | None:
        """Places a service or batch group's slots, up to the first that fails."""
        done = 0
        for run in _runs(group, slots):
            placed, failure = self._fill_run(_group_of(run[0].job, group), run, len(slots) - done)
            done += placed
            if failure:
                return failure
        return None

    def _fill_run(self, group: TaskGroup, run: Sequence[Slot], remaining: int) -> tuple[int, Failure | None]:
        first = run[0]
        ask = replace(Ask.of(first.job, group), index=first.number)
        before, released = self.snapshot, len(self.released)
        if first.relation == "update" and first.previous and (old := first.previous.holding()):
            self.release([old])
        placed, slots = 0, iter(run)

        def next_slot(node: Node) -> Slot:
            return next(slots)

        while placed < len(run):
            survey = Survey.of(self.snapshot, ask)
            count = self._place(survey, _preferred(survey, group, first), len(run) - placed, next_slot, first)
            if not count and not self._hits:
                count = self._evict(survey, 1, next_slot, first)
            if not count:
                if not placed:  # the allocation that was to be replaced stays
                    self._snapshot, self.released = before, self.released[:released]
                return placed, self._failure(survey, remaining - placed, run[placed])
            placed += count
        return placed, None

    def cover(self, job: Job, group: TaskGroup, changes: Changes) -> Failure | None:
        """Places a system or sysbatch group on every node that it suits."""
        ask = replace(Ask.of(job, group), passed_over=frozenset(changes.passed_over))
        new = Slot(0, job)

        def slot_on(node: Node) -> Slot:
            return changes.by_node.get(node.id, new)

        survey = Survey.of(self.snapshot, ask)
        suits_none = survey.available.any() and not survey.feasible.any()
        if self._place(survey, survey.fits, len(self.fleet), slot_on, new):
            survey = Survey.of(self.snapshot, ask)
        if not self._hits and self._evict(survey, None, slot_on, new):
            survey = Survey.of(self.snapshot, ask)
        missing = int(np.count_nonzero(survey.feasible))
        unserved = suits_none and not (changes.ignored or changes.in_place or changes.done or changes.stops)
        return self._failure(survey, missing, new) if missing or unserved else None

    def _evict(self, survey: Survey, wanted: int | None, slot_on: Callable[[Node], Slot], like: Slot) -> int:
        if not may_preempt(survey.snapshot, survey.ask):
            return 0
        victims = victims_by_node(survey, wanted and _EVICTIONS_WEIGHED)
        everyone = [victim for some in victims.values() for victim in some]
        cleared = Survey.of(survey.snapshot.with_holdings(removed=everyone), survey.ask)
        among = np.zeros_like(cleared.fits)
        among[list(victims)] = True
        contest = Contest(survey.snapshot, survey.ask, survey.snapshot.fleet.by_id, _failed_on(like), victims)
        start = len(self.placements)
        count = self._take(cleared, among & cleared.fits, wanted or len(victims), slot_on, contest)
        self.release([victim for placement in self.placements[start:] for victim in placement.victims])
        return count

    def _place(self, survey: Survey, among: Mask, wanted: int, slot_on: Callable[[Node], Slot], like: Slot) -> int:
        contest = Contest(survey.snapshot, survey.ask, survey.snapshot.fleet.by_id, _failed_on(like))
        return self._take(survey, among, wanted, slot_on, contest)

    def _take(self, survey: Survey, among: Mask, wanted: int, slot_on: Callable[[Node], Slot], contest: Contest) -> int:
        """Places up to `wanted` on the best of these nodes, until room or quota runs out."""
        self._hits = []
        if not among.any():
            return 0
        ask, snapshot = survey.ask, survey.snapshot
        granter, meter = Granter(snapshot, ask, self.moment.random), Meter(contest.snapshot, ask)
        metrics = survey.metrics() if self.detailed else None
        shown = 0 if not self.detailed else 1 if ask.on_every_node else BEST_KEPT
        added: dict[int, list[Holding]] = {}
        start = len(self.placements)
        for at, best in islice(Ranking(survey, contest_for(survey, among, wanted, contest), shown), wanted):
            node = snapshot.fleet.nodes[at]
            grant = (
                granter.grant(node, (*snapshot.holdings_at(at), *added.get(at, ())))
                if granter.varies
                else granter.plain
            )
            self._hits = meter.charge(grant.footprint)
            if self._hits:
                break
            holding = ask.holding(self.moment.new_id(), node.id, grant.footprint)
            added.setdefault(at, []).append(holding)
            self._unapplied.append(holding)
            scored = metrics and replace(metrics, score_meta_data=best)
            self.placements.append(Placement(slot_on(node), node, grant, holding, scored, contest.victims.get(at, ())))
        return len(self.placements) - start

    def _failure(self, survey: Survey, missing: int, slot: Slot) -> Failure:
        hits = self._hits or (quota_hits(survey) if missing else [])
        return Failure(survey, missing, hits, slot)


def quota_hits(survey: Survey) -> list[QuotaHit]:
    """The limits that one more allocation would pass on any node, so that quota and room are judged together."""
    snapshot, ask = survey.snapshot, survey.ask
    meter = Meter(snapshot, ask)
    if not meter.limits:
        return []
    slowest = min(core_speeds(snapshot.fleet).counts(survey.feasible), default=0) if ask.cores else 0
    return meter.hits(Granter(snapshot, ask, Random(0)).estimate(slowest))


def _group_of(job: Job, name: str) -> TaskGroup:
    return next(group for group in job.task_groups if group.name == name)


def _runs(group: str, slots: Iterable[Slot]) -> Iterator[list[Slot]]:
    """Slots that ask the same of a node go together, and share one survey."""
    for some in [list(same) for _, same in groupby(slots, lambda slot: slot.job.version)]:
        spec = _group_of(some[0].job, group)
        numbered = any(volume.per_alloc for volume in spec.volumes.values())
        for alone, alike in groupby(some, partial(_stands_alone, spec)):
            run = list(alike)
            yield from ([slot] for slot in run) if alone or numbered else [run]


def _stands_alone(group: TaskGroup, slot: Slot) -> bool:
    return slot.previous is not None and bool(slot.relation or _sticks(group, slot) or _failed_on(slot))


def _sticks(group: TaskGroup, slot: Slot) -> bool:
    return slot.previous is not None and (group.ephemeral_disk.sticky or group.ephemeral_disk.migrate)


def _preferred(survey: Survey, group: TaskGroup, slot: Slot) -> Mask:
    """A sticky disk keeps an allocation on its node, if it fits there."""
    at = survey.snapshot.fleet.position.get(slot.previous.node_id) if slot.previous and _sticks(group, slot) else None
    if at is None or not survey.fits[at]:
        return survey.fits
    return np.isin(np.arange(len(survey.fits)), at)


def _failed_on(slot: Slot) -> frozenset[str]:
    if slot.previous is None:
        return frozenset()
    nodes = [event.prev_node_id for event in events_of(slot.previous)]
    return frozenset([*nodes, slot.previous.node_id] if slot.previous.client_status == "failed" else nodes)
