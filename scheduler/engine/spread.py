"""The spread score. A placement changes it on every node that shares a value with the chosen one."""

import numpy as np

from cluster.spec.job import Spread
from scheduler.engine.checks.distinct import own_counts
from scheduler.engine.scores import Candidates, Floats


class Spreader:
    """One spread block, scored by value and not by node."""

    def __init__(self, candidates: Candidates, spread: Spread) -> None:
        ask, column = candidates.ask, candidates.snapshot.fleet.target(spread.attribute)
        self.codes = column.codes[candidates.at]
        self.absent = np.array([value is None for value in column.values], dtype=np.bool_)
        self.used = np.bincount(column.codes, own_counts(candidates.snapshot, ask), len(column.values))
        self.used[self.absent] = 0
        self.share = spread.weight / sum(block.weight for block in ask.spreads)
        self.desired: Floats | None = None
        if spread.spread_target:
            wanted = {target.value: target.percent * ask.count / 100 for target in spread.spread_target}
            rest = wanted.pop("*", max(ask.count - sum(wanted.values()), 0))
            self.unlisted = np.array([value not in wanted for value in column.values], dtype=np.bool_)
            self.desired = np.array([wanted.get(value or "", rest) for value in column.values], dtype=np.float64)

    def scores(self) -> Floats:
        by_value = self._even() if self.desired is None else self._targeted(self.desired)
        by_value[self.absent] = -1
        return by_value[self.codes]

    def place(self, candidate: int) -> None:
        code = self.codes[candidate]
        self.used[code] += not self.absent[code]

    def _targeted(self, desired: Floats) -> Floats:
        used = np.where(self.unlisted, self.used[self.unlisted].sum(), self.used)
        return np.where(desired > 0, (desired - used - 1) / np.maximum(desired, 1e-9) * self.share, -1.0)

    def _even(self) -> Floats:
        in_use = self.used[self.used > 0]
        if not len(in_use):
            return np.zeros(len(self.used))
        low, high = in_use.min(), in_use.max()
        return np.where(self.used == low, -1.0 if low == high else (high - low) / low, (low - self.used) / low)
