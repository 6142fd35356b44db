"""Proposes nodes to empty, by packing their work onto the others on paper. It is quick, and it may be wrong."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.base import JobKey
from scheduler.core.budget import work_of
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Mask, Numbers, Positions, Row
from scheduler.engine.survey import Survey
from scheduler.engine.usage import amounts
from scheduler.studies.effort import Effort

ROWS = [Row.CPU, Row.MEMORY, Row.DISK, Row.CORES, Row.ALLOCATIONS, Row.DEVICES]
_SURVEYS_OF_A_MOVE = 1.7  # in the dry run of a drain
_SURVEYS_OF_A_FIT = 0.05


class Limit(NamedTuple):
    """How many allocations may share each value of something: a node, or a property of nodes."""

    name: Hashable
    codes: Positions  # by node
    left: Numbers  # by code


class Needs(NamedTuple):
    suits: Mask
    limits: list[Limit]


class Mover(NamedTuple):
    key: JobKey
    group: str
    sizes: Numbers  # by `ROWS`


class Layout:
    """The cluster at rest, as packing sees it. A node is known by its position.

    With `by`, room is kept for the loss of a domain. Of each set in `one_of_each`, a node stays.
    """

    def __init__(self, world: World, effort: Effort, by: str = "", one_of_each: Sequence[Positions] = ()) -> None:
        self.world, self.effort, self.snapshot = world, effort, world.snapshot
        fleet, usage, system = self.snapshot.fleet, self.snapshot.usage, {job.key for job in world.system_jobs()}
        self.nodes = fleet.nodes
        self.movers = [
            sorted(
                (
                    _mover(holding)
                    for holding in usage.on_node[node.id]
                    if not holding.stopping and holding.job_key not in system
                ),
                key=lambda mover: (-mover.sizes[1], -mover.sizes[0], mover.key, mover.group),
            )
            for node in fleet.nodes
        ]
        loads = [sum((mover.sizes for mover in some), np.zeros(len(ROWS), np.int64)) for some in self.movers]
        self.load: Numbers = np.array(loads, np.int64).reshape(-1, len(ROWS)).T
        self.free: Numbers = (fleet.capacity - usage.used)[ROWS]
        self.takes_work = fleet.column("takes work", lambda node: node.state == "ready").where(bool)
        self.size: Numbers = self.load + self.free * self.takes_work  # the room that goes with a node
        each = work_of(self.snapshot, _SURVEYS_OF_A_MOVE)
        self.work = [sum(each + len(usage.of_job[mover.key]) / 100 for mover in some) for some in self.movers]
        self.pools, self.domains = fleet.target("${node.pool}"), fleet.target(by) if by else None
        self.one_of_each = np.zeros((len(one_of_each), len(fleet)), np.bool_)
        for row, positions in zip(self.one_of_each, one_of_each, strict=True):
            row[positions] = True
        self.needs = cache(self._needs)

    def may_all_go(self, nodes: Sequence[int]) -> bool:
        return bool((self.one_of_each[:, nodes].sum(axis=1) < self.one_of_each.sum(axis=1)).all())

    def _needs(self, key: JobKey, name: str) -> Needs:
        job, size = self.world.job(key), len(self.nodes)
        group = job and job.group(name)
        if not job or not group:
            return Needs(np.zeros(size, np.bool_), [])
        self.effort.spend(work_of(self.snapshot, 0.7))
        survey = Survey.of(self.snapshot, Ask.of(job, group))
        suits, limits = np.ones(size, np.bool_), []
        for finding in survey.findings:
            need = finding.need
            whose = key if need.constraint in job.constraints else (key, name)
            if finding.left is not None:
                limits.append(Limit((whose, need.constraint), finding.have, finding.left))
            elif need.check in ("distinct_hosts", "port"):
                rule = need.needed if need.check == "port" else whose
                limits.append(Limit((need.check, rule), np.arange(size), finding.passed.astype(np.int64)))
            elif need.kind != "exhausted":
                suits &= finding.passed
        return Needs(suits, limits)


def _mover(holding: Holding) -> Mover:
    return Mover(holding.job_key, holding.group, _sizes(amounts(holding.footprint)))


@lru_cache(maxsize=4096)
def _sizes(held: tuple[int, ...]) -> Numbers:
    sizes: Numbers = np.array(held)[ROWS]
    return sizes


class Proposal(NamedTuple):
    nodes: list[int]
    cut_short: bool  # more would go, but moving their work is too much for one dry run


def propose(
    layout: Layout, order: Sequence[int], most_work: float = math.inf, most_nodes: float = math.inf
) -> Proposal:
    """Takes each node in turn if its work fits elsewhere."""
    packing, chosen, cut_short = _Packing(layout, order), list[int](), False
    for at in order:
        if len(chosen) >= most_nodes:
            break
        if layout.work[at] > most_work:
            cut_short = cut_short or packing.could_remove(at)
        elif packing.remove(at):
            chosen.append(at)
            most_work -= layout.work[at]
    layout.effort.spend(work_of(layout.snapshot, 1 + _SURVEYS_OF_A_FIT * packing.fits))
    return Proposal(chosen, cut_short)


def all_fit_elsewhere(layout: Layout, nodes: Sequence[int]) -> bool:
    packing = _Packing(layout, nodes)
    packing.alive[list(nodes)] = False
    return all(map(packing.remove, nodes))


class _Packing:
    def __init__(self, layout: Layout, order: Sequence[int]) -> None:
        self.layout, self.fits = layout, 0
        self.free, self.alive = layout.free.copy(), np.ones(len(layout.nodes), np.bool_)
        self.movers = [list(some) for some in layout.movers]
        self.liking = np.full(len(layout.nodes), len(order) + 1)  # work goes to the nodes that are the last to go
        self.liking[list(order)] = np.arange(1, len(order) + 1)
        self.left: dict[Hashable, Numbers] = {}
        self.survivors = layout.one_of_each.sum(axis=1)
        self.reserve = _Reserve(layout)

    def remove(self, at: int) -> bool:
        moves = self._moves_from(at)
        if moves is None:
            return False
        for mover, to in moves:
            self.movers[to].append(mover)
        self.survivors = self.survivors - self.layout.one_of_each[:, at]
        self.reserve.remove(at)
        return True

    def could_remove(self, at: int) -> bool:
        moves = self._moves_from(at)
        if moves is not None:
            self._undo(at, moves)
        return moves is not None

    def _moves_from(self, at: int) -> list[tuple[Mover, int]] | None:
        if (self.survivors[self.layout.one_of_each[:, at]] == 1).any() or not self.reserve.can_spare(at):
            return None
        self.alive[at], moves = False, list[tuple[Mover, int]]()
        for mover in self.movers[at]:
            self._shift(mover, at, -1)
            to = self._place_for(mover)
            self._shift(mover, at if to is None else to, 1)
            if to is None:
                self._undo(at, moves)
                return None
            moves.append((mover, to))
        return moves

    def _undo(self, at: int, moves: Sequence[tuple[Mover, int]]) -> None:
        self.alive[at] = True
        for mover, to in moves:
            self._shift(mover, to, -1)
            self._shift(mover, at, 1)

    def _place_for(self, mover: Mover) -> int | None:
        self.fits += 1
        fits = self.layout.needs(mover.key, mover.group).suits & self.alive
        for row, size in enumerate(mover.sizes.tolist()):
            if size:
                fits &= self.free[row] >= size
        for codes, left in self._limits(mover):
            fits &= (left > 0)[codes]
        places = np.flatnonzero(fits)
        return int(places[self.liking[places].argmax()]) if len(places) else None

    def _shift(self, mover: Mover, at: int, sign: int) -> None:
        self.free[:, at] -= sign * mover.sizes
        for codes, left in self._limits(mover):
            left[codes[at]] -= sign

    def _limits(self, mover: Mover) -> Iterator[tuple[Positions, Numbers]]:
        for name, codes, left in self.layout.needs(mover.key, mover.group).limits:
            if name not in self.left:
                self.left[name] = left.copy()
            yield codes, self.left[name]


class _Reserve:
    """Each pool keeps cpu and memory for its work without its largest domain, or as nearly as it has them now."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._domains = layout, layout.domains
        if self._domains:
            self._size = np.zeros((len(layout.pools.values), len(self._domains.values), 2), np.int64)
            np.add.at(self._size, (layout.pools.codes, self._domains.codes), layout.size[:2].T)
            self._can_be_lost = np.array([bool(value) for value in self._domains.values], np.bool_)
            load = np.zeros((len(layout.pools.values), 2), np.int64)
            np.add.at(load, layout.pools.codes, layout.load[:2].T)
            self._least = [np.minimum(self._after_loss(pool), load[pool]) for pool in range(len(load))]

    def can_spare(self, at: int) -> bool:
        if not self._domains:
            return True
        pool = self._layout.pools.codes[at]
        self.remove(at)
        enough = bool((self._after_loss(pool) >= self._least[pool]).all())
        self.remove(at, -1)
        return enough

    def remove(self, at: int, sign: int = 1) -> None:
        if self._domains:
            self._size[self._layout.pools.codes[at], self._domains.codes[at]] -= sign * self._layout.size[:2, at]

    def _after_loss(self, pool: int) -> Numbers:
        left: Numbers = self._size[pool].sum(axis=0) - self._size[pool][self._can_be_lost].max(axis=0, initial=0)
        return left
