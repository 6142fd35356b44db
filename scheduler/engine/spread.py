"""The spread score. A placement changes it on every node that shares a value with the chosen one."""

import numpy as np

from cluster.spec.job import Spread
from scheduler.engine.checks.distinct import own_counts
from scheduler.engine.scores import Candidates, Floats


class Spreader:
    """Scores by value and not by node. The values of all the group's spread blocks lie in one row, block by block."""

    def __init__(self, candidates: Candidates) -> None:
        ask, own = candidates.ask, own_counts(candidates.snapshot, candidates.ask)
        blocks = [(spread, candidates.snapshot.fleet.target(spread.attribute)) for spread in ask.spreads]
        sizes = [len(column.values) for _, column in blocks]
        self.starts, self.block = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(blocks)), sizes)
        self.codes = np.array([column.codes[candidates.at] for _, column in blocks]) + self.starts[:, None]
        self.absent = np.array([value is None for _, column in blocks for value in column.values])
        self.used = np.concatenate([np.bincount(column.codes, own, len(column.values)) for _, column in blocks])
        self.used[self.absent] = 0
        weights = np.array([spread.weight for spread in ask.spreads])
        self.share = (weights / weights.sum())[self.block]
        self.has_targets = np.array([bool(spread.spread_target) for spread in ask.spreads])[self.block]
        self.any_targets = bool(self.has_targets.any())
        wishes = [wish for spread, column in blocks for wish in wishes_of(spread, ask.count, column.values)]
        self.desired, self.unlisted = map(np.array, zip(*wishes, strict=True))

    def scores(self) -> Floats:
        """Summed over the blocks, for each candidate."""
        by_value = np.where(self.has_targets, self._targeted(), self._even()) if self.any_targets else self._even()
        by_value[self.absent] = -1
        total: Floats = by_value[self.codes].sum(axis=0)
        return total

    def place(self, candidate: int) -> None:
        codes = self.codes[:, candidate]
        self.used[codes] += ~self.absent[codes]

    def _targeted(self) -> Floats:
        used = np.where(self.unlisted, np.add.reduceat(self.used * self.unlisted, self.starts)[self.block], self.used)
        shares = (self.desired - used - 1) / np.maximum(self.desired, 1e-9) * self.share
        return np.where(self.desired > 0, shares, -1.0)

    def _even(self) -> Floats:
        used = self.used
        high = np.maximum.reduceat(used, self.starts)[self.block]
        low = np.minimum.reduceat(np.where(used > 0, used, high), self.starts)[self.block]
        gap = np.where(used == low, np.where(low == high, -low, high - low), low - used)
        return gap / np.maximum(low, 1)  # 0 where no value is in use


def wishes_of(spread: Spread, count: int, values: list[str | None]) -> list[tuple[float, bool]]:
    """For each value: how many allocations it is to get, and whether that is shared with all unlisted ones."""
    wanted = {target.value: target.percent * count / 100 for target in spread.spread_target}
    rest = wanted.pop("*", max(count - sum(wanted.values()), 0))
    return [(wanted.get(value or "", rest), value not in wanted) for value in values]
