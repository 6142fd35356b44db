"""Packing proposes, a trial judges, and the nodes that a failure blames are put back until one passes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from cluster.spec.base import JobKey
from cluster.spec.change import MAX_CHANGES
from scheduler.core.budget import OverBudget
from scheduler.engine.fleet import Numbers
from scheduler.studies.consolidation.trials import Confirmed, Judge, Verdict
from scheduler.studies.packing import Layout, Mover, propose

# See Budget.
_WORK_OF_A_DRAIN = 9000
_LEAST_WORK, _MOST_WORK, _WORK_OF_OTHER_LOSSES = 2500, 16_000, 15_000
_TRIALS_AFFORDED = 30
_MOST_TRIED_SINGLY = 100  # nodes


class Search:
    """Nodes are known by their positions. Of two sets, the better saves more, or else has more nodes."""

    def __init__(self, layout: Layout, judge: Judge, prices: Sequence[float], candidates: Sequence[int]) -> None:
        self.layout, self.judge, self.effort = layout, judge, layout.effort
        self.prices, self.candidates = prices, candidates
        self.best: list[int] = []
        self.confirmed: Confirmed | None = None
        self.cut_short = False
        self._verdicts: dict[frozenset[int], Verdict | None] = {}  # of the sets that have failed
        self._cost = 0.0  # of the last trial that passed

    def run(self) -> None:
        self.effort.allowed = _MOST_WORK
        proposals = [(propose(self.layout, order, _WORK_OF_A_DRAIN, MAX_CHANGES), order) for order in self._orders()]
        proposals.sort(key=lambda pair: (self._worth(pair[0].nodes), -self._work(pair[0].nodes)), reverse=True)
        self.cut_short = proposals[0][0].cut_short
        self._back_off(proposals[0][0].nodes, must=True)
        self.effort.allowed = min(self.effort.spent + _LEAST_WORK + _TRIALS_AFFORDED * self._cost, _MOST_WORK)
        for proposal, _ in proposals[1:]:
            self._back_off(proposal.nodes)
        orders = [order for _, order in proposals]
        self._grow(orders[0])
        while len(self.candidates) <= _MOST_TRIED_SINGLY and (self._add_one(orders[0]) or self._exchange(orders)):
            pass
        if self.judge.by and not self.confirmed:
            self._passes([])  # which tells whether the cluster survives as it is
        self._try_other_losses()

    def _orders(self) -> Iterator[list[int]]:
        """By what a node saves: for the work that has to move, for the room that goes, and for both."""
        layout = self.layout
        total = layout.size[:2].sum(axis=1).clip(1)
        scarcity = (layout.load[:2].sum(axis=1) / total) ** 4 / total
        size, load = (scarcity @ amounts[:2] for amounts in (layout.size, layout.load))
        price = np.maximum(self.prices, (max(self.prices, default=0) or 1) * 1e-6)
        fussy = np.array([sum(self._is_fussy(mover) for mover in some) for some in layout.movers])
        for keys in ((load / price, fussy), (size / price, fussy, load), (fussy > 0, (size + load) / price)):
            ranks = list(zip(*(key.tolist() for key in keys), (node.id for node in layout.nodes), strict=True))
            yield self._evenly(sorted(self.candidates, key=ranks.__getitem__), size.tolist())

    def _is_fussy(self, mover: Mover) -> bool:
        """Whether others that move before it could take the few places that it may have."""
        return bool(self.layout.needs(mover.key, mover.group).limits)

    def _evenly(self, order: list[int], size: list[float]) -> list[int]:
        """For surviving a loss: always from the domain that is then the largest."""
        domains = self.layout.domains
        if domains is None or len(set(domains.codes.tolist())) == len(size):
            return order
        left, before = np.bincount(domains.codes, size), {}
        for at in order:
            before[at] = left[domains.codes[at]]
            left[domains.codes[at]] -= size[at]
        return sorted(order, key=lambda at: -before[at])

    def _back_off(self, nodes: list[int], *, must: bool = False) -> bool:
        """Says whether some of them make a better set. If it `must` find one, it goes on with less past its limit."""
        blamed: Counter[JobKey] = Counter()
        while self._worth(nodes) > self._worth(self.best) and (must or self.effort.left > self._cost):
            verdict = self._trial(nodes)
            if isinstance(verdict, Confirmed):
                self.best, self.confirmed = nodes, verdict
                return True
            if verdict is not None:
                back = self._to_put_back(nodes, verdict, blamed)
                nodes = [at for at in nodes if at not in back]
            if verdict is None or self.effort.left < 0:
                half, self.cut_short = self._work(nodes) / 2, self.cut_short or must
                sums = accumulate(self.layout.work[at] for at in nodes)
                nodes = [at for at, work in zip(nodes[:-1], sums, strict=False) if work <= half]
        return False

    def _to_put_back(self, nodes: list[int], verdict: Verdict, blamed: Counter[JobKey]) -> set[int]:
        """Enough for what was left over, the last chosen first. A job that fails again keeps its own nodes."""
        layout, domains = self.layout, self.layout.domains
        if not verdict.short:
            return {layout.snapshot.fleet.position[id] for id in verdict.stuck}
        useful = [
            at for at in reversed(nodes) if not (domains and domains.values[domains.codes[at]] == verdict.lost != "")
        ]
        own: dict[JobKey, list[tuple[int, Mover]]] = {}
        for at in [*reversed(nodes), *sorted(set(range(len(layout.nodes))).difference(nodes))]:
            for mover in layout.movers[at]:
                own.setdefault(mover.key, []).append((at, mover))
        spare: dict[int, Numbers] = {}
        leaving = set(nodes)
        for key, number in verdict.short.items():
            blamed[key] += 1
            for host, mover in own.get(key, [])[:number]:
                suits, limits = layout.needs(mover.key, mover.group)
                if host in leaving and not verdict.lost and (limits or blamed[key] > 2):
                    spare.setdefault(host, layout.size[:, host].copy())
                    continue
                room = (at for some in (spare, useful) for at in some if suits[at])
                at = next((at for at in room if (spare.get(at, layout.size[:, at]) >= mover.sizes).all()), -1)
                if at >= 0:
                    spare[at] = spare.get(at, layout.size[:, at]) - mover.sizes
        return set(spare) or {nodes[-1]}

    def _grow(self, order: list[int]) -> None:
        """Putting back may have gone too far: adds as many as packing allows, and half as many after each failure."""
        step, refused = len(order), set[int]()
        while self.effort.left > self._cost and not self.cut_short:
            kept = set(self.best) | refused
            others = [at for at in order if at not in kept]
            nodes = propose(self.layout, [*self.best, *others], _WORK_OF_A_DRAIN, len(self.best) + step).nodes
            added = [at for at in nodes if at not in kept]
            if not added:
                return
            if not self._passes([*self.best, *added]):
                refused.update(added if len(added) == 1 else ())
                step = max(len(added) // 2, 1)

    def _add_one(self, order: list[int]) -> bool:
        """Packing is not asked, since the scheduler may find a way that it does not."""
        best, layout = self.best, self.layout
        spare = (layout.size - layout.load)[:2].sum(axis=1) - layout.size[:2, best].sum(axis=1)
        for at in order:
            hopeful = at not in best and (layout.size[:2, at] <= spare).all() and self.effort.left > self._cost
            if hopeful and self._passes([*best, at]):
                return True
        return False

    def _exchange(self, orders: Sequence[list[int]]) -> bool:
        """Keeps one of the nodes after all, if more or dearer ones can then go."""
        for kept in reversed(self.best):
            for order in orders:
                if self.effort.left <= self._cost:
                    return False
                others = [at for at in self.best if at != kept] + [at for at in order if at not in self.best]
                if self._back_off(propose(self.layout, others, _WORK_OF_A_DRAIN).nodes):
                    return True
        return False

    def _try_other_losses(self) -> None:
        """Only a sample was tried so far. If another is not survived, fewer nodes go and all are tried anew."""
        self.effort.allowed = self.effort.spent + _WORK_OF_OTHER_LOSSES
        while (confirmed := self.confirmed) and confirmed.untried and self.effort.left > 0:
            if verdict := self.judge.loss(confirmed, confirmed.untried.pop(0), confirmed.drained.world):
                nodes, self.best, self.confirmed = self.best, [], None
                self._verdicts = {frozenset(nodes): verdict}
                self._back_off(nodes, must=True)

    def _passes(self, nodes: list[int]) -> bool:
        verdict = self._trial(nodes) if len(nodes) <= MAX_CHANGES and self.layout.may_all_go(nodes) else None
        if isinstance(verdict, Confirmed):
            self.best, self.confirmed = nodes, verdict
        return isinstance(verdict, Confirmed)

    def _trial(self, nodes: list[int]) -> Verdict | Confirmed | None:
        """None where it is too much for a dry run."""
        if (key := frozenset(nodes)) in self._verdicts:
            return self._verdicts[key]
        spent, leaving = self.effort.spent, [self.layout.nodes[at] for at in nodes]
        try:
            verdict = self.judge.trial(sorted(leaving, key=lambda node: (node.name, node.id)))
        except OverBudget:
            verdict = None
        if isinstance(verdict, Confirmed):
            self._cost = self.effort.spent - spent
        else:
            self._verdicts[key] = verdict
        return verdict

    def _worth(self, nodes: Sequence[int]) -> tuple[float, int]:
        return float(f"{math.fsum(self.prices[at] for at in nodes):.12g}"), len(nodes)

    def _work(self, nodes: Sequence[int]) -> float:
        return sum(self.layout.work[at] for at in nodes)
