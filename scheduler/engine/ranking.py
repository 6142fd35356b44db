"""Chooses a node for each of a run of like allocations, updating only what each placement changes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cluster.spec.metrics import NodeScore
from scheduler.engine.fleet import Numbers
from scheduler.engine.scores import ALWAYS_SHOWN, SCORES, Candidates, Floats, Score
from scheduler.engine.spread import Spreader
from scheduler.engine.survey import Survey

BEST_KEPT = 5


class Pick(NamedTuple):
    position: int
    best: list[NodeScore]  # the winner first


class Layer(NamedTuple):
    """The candidates' scores once each has taken the same number of this run's allocations."""

    scores: list[Score]
    total: Floats
    counted: Numbers


def _within_reach(survey: Survey, candidates: Candidates, wanted: int) -> Candidates:
    """Those that could be among the best for any of `wanted` placements."""
    contenders = wanted + BEST_KEPT
    sways_others = survey.ask.spreads or any(finding.left is not None for finding in survey.findings)
    if wanted == 1 or len(candidates.at) <= contenders or sways_others:
        return candidates
    # A node's score then changes only when it is chosen, so the others can never rise past those ahead of them.
    first = _layer(candidates, 0)
    mean = first.total / first.counted
    lowest = np.partition(mean, -contenders)[-contenders]
    keep = mean > lowest
    keep[np.flatnonzero(mean == lowest)[: contenders - np.count_nonzero(keep)]] = True
    return replace(candidates, at=candidates.at[keep])


def _layer(candidates: Candidates, added: int) -> Layer:
    scores = [score for unit in SCORES if (score := unit(candidates, added))]
    total, counted = np.zeros(len(candidates.at)), np.zeros(len(candidates.at), np.int64)
    for score in scores:
        total += score.values
        counted += score.counted
    return Layer(scores, total, counted)


class Ranking:
    """Candidates stand in order of ID and `argmax` takes the first of equals, so ties go to the lowest ID."""

    def __init__(self, survey: Survey, candidates: Candidates, wanted: int, shown: int) -> None:
        candidates = _within_reach(survey, candidates, wanted)
        self.survey, self.candidates, self.positions, self.shown = survey, candidates, candidates.at, shown
        self.added = [0] * len(self.positions)
        self.layer = lru_cache(maxsize=256)(lambda added: _layer(candidates, added))
        self.total, self.counted = self.layer(0).total.copy(), self.layer(0).counted.copy()
        self.mean = self.total / self.counted
        self.spread: Floats | None = None
        self.spreader = Spreader(candidates) if candidates.ask.spreads and len(self.positions) else None
        self.shared = [
            (finding.have[candidates.at], finding.left.copy())
            for finding in survey.findings
            if finding.left is not None and ((finding.left > 0) & (finding.left < wanted)).any()
        ]
        self._described: dict[tuple[int, int, float], NodeScore] = {}

    @cached_property
    def room(self) -> Numbers:
        """Needed only for a second placement."""
        return self.survey.room(self.positions)

    def __iter__(self) -> Iterator[Pick]:
        """Ends when no candidate has room. A pick counts as placed once the next is asked for."""
        while len(self.positions):
            if self.spreader:
                self.spread = spread = self.spreader.scores()
                self.mean = (self.total + spread) / (self.counted + (spread != 0))
            winner = int(self.mean.argmax())
            if self.mean[winner] == -np.inf:
                return
            yield Pick(self.positions.item(winner), self._best(winner))
            self._place(winner)

    def _place(self, winner: int) -> None:
        self.added[winner] += 1
        if self.added[winner] >= self.room.item(winner):
            self.total[winner] = self.mean[winner] = -np.inf
        else:
            layer = self.layer(self.added[winner])
            total, counted = layer.total.item(winner), layer.counted.item(winner)
            self.total[winner], self.counted[winner], self.mean[winner] = total, counted, total / counted
        if self.spreader:
            self.spreader.place(winner)
        for codes, left in self.shared:
            left[codes[winner]] -= 1
            if not left[codes[winner]]:
                used_up = codes == codes[winner]
                self.total[used_up] = self.mean[used_up] = -np.inf

    def _best(self, winner: int) -> list[NodeScore]:
        if self.shown <= 1:
            return [self._describe(winner)] if self.shown else []
        best, rest = list[NodeScore](), self.mean.copy()
        while len(best) < self.shown and rest[winner] > -np.inf:
            best.append(self._describe(winner))
            rest[winner] = -np.inf
            winner = int(rest.argmax())
        return best

    def _describe(self, candidate: int) -> NodeScore:
        spread = 0.0 if self.spread is None else self.spread.item(candidate)
        key = candidate, self.added[candidate], spread
        if key not in self._described:
            scores = {} if self.candidates.ask.on_every_node else dict(ALWAYS_SHOWN)
            for score in self.layer(self.added[candidate]).scores:
                scores[score.name] = score.values.item(candidate)
            if spread:
                scores["allocation-spread"] = spread
            node = self.candidates.snapshot.fleet.nodes[self.positions[candidate]]
            self._described[key] = NodeScore(node.id, self.mean.item(candidate), scores)
        return self._described[key]
