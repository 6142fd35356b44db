"""How far a group's allocations are from where its spreads and affinities want them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cluster.spec.job import Spread
from scheduler.engine.ask import DISTINCT, Ask
from scheduler.engine.fleet import Mask, Positions
from scheduler.engine.scores import Candidates, Floats
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.spread import wishes_of
from scheduler.engine.survey import Survey

_NOT_SET, _OTHERS = "(not set)", "(any other)"


class Rule(Protocol):
    """`hosts` are positions in the fleet, one for each allocation."""

    @property
    def text(self) -> str: ...

    def value_at(self, host: int) -> str: ...

    def faults(self, hosts: Sequence[int]) -> float:
        """0 if it holds. A move to a better place lowers it."""

    def moves(self, hosts: Sequence[int]) -> int:
        """The fewest that could make it hold."""

    def surplus(self, hosts: Sequence[int]) -> dict[str, float]:
        """For each value: how many allocations it has too many."""


@dataclass(frozen=True)
class _SpreadRule:
    text: str
    codes: Positions  # of each node's value
    values: list[str]
    wanted: dict[str, float]  # how many allocations each value is to have

    def value_at(self, host: int) -> str:
        return self.values[self.codes.item(host)]

    def faults(self, hosts: Sequence[int]) -> float:
        return sum(self._misfit(hosts))

    def moves(self, hosts: Sequence[int]) -> int:
        return max(self._misfit(hosts))

    def _misfit(self, hosts: Sequence[int]) -> tuple[int, int]:
        """How many are too many, and too few. A share that is no whole number may be rounded either way."""
        has = Counter(map(self.value_at, hosts))
        over = sum(max(number - math.ceil(self.wanted.get(value, 0)), 0) for value, number in has.items())
        return over, sum(int(share) - has[value] for value, share in self.wanted.items() if share >= has[value] + 1)

    def surplus(self, hosts: Sequence[int]) -> dict[str, float]:
        has = Counter(map(self.value_at, hosts))
        return {value: max(number - self.wanted.get(value, 0), 0) for value, number in has.items()}


@dataclass(frozen=True)
class _AffinityRule:
    """All of a group's together, as the scheduler weighs them."""

    text: str
    gaps: Floats  # for each node: how much less it is liked than the best that suits the group
    widest: float

    def value_at(self, host: int) -> str:
        gap = self.gaps.item(host)
        return "preferred" if not gap else "elsewhere" if gap == self.widest else "partly preferred"

    def faults(self, hosts: Sequence[int]) -> float:
        return round(float(self.gaps[hosts].sum()), 9)

    def moves(self, hosts: Sequence[int]) -> int:
        return int(np.count_nonzero(self.gaps[hosts]))

    def surplus(self, hosts: Sequence[int]) -> dict[str, float]:
        return dict(Counter(self.value_at(host) for host in hosts if self.gaps.item(host)))


def rules_of(snapshot: Snapshot, ask: Ask, hosts: Sequence[int]) -> list[Rule]:
    survey = Survey.of(snapshot, ask)
    suited = survey.passing(
        (finding for finding in survey.of_kind("filtered") if finding.need.check not in DISTINCT), survey.available
    )
    suited[hosts] = True
    rules: list[Rule] = [_spread_rule(snapshot, spread, suited, len(hosts)) for spread in ask.spreads]
    if ask.affinities:
        liking = Candidates(snapshot, ask, np.arange(len(suited))).liking
        text = "affinity " + ", ".join(
            f"{affinity}{' (avoided)' * (affinity.weight < 0)}" for affinity in ask.affinities
        )
        gaps = np.maximum(liking[suited].max() - liking, 0).round(9)
        rules.append(_AffinityRule(text, gaps, gaps[suited].max()))
    return rules


def _spread_rule(snapshot: Snapshot, spread: Spread, suited: Mask, count: int) -> _SpreadRule:
    """One without targets is even over the values that the group could run on."""
    column = snapshot.fleet.target(spread.attribute)
    if not spread.spread_target:
        present = [value for value in column.counts(suited) if value is not None]
        wanted = {value: count / len(present) for value in present} or {_NOT_SET: float(count)}
        values = [_NOT_SET if value is None else value for value in column.values]
    else:
        named: list[str | None] = [target.value for target in spread.spread_target if target.value != "*"]
        shares = (round(share, 9) for share, _ in wishes_of(spread, count, [*named, _OTHERS]))
        wanted = dict(zip(map(str, [*named, _OTHERS]), shares, strict=True))
        values = [_NOT_SET if value is None else value if value in wanted else _OTHERS for value in column.values]
    return _SpreadRule(f"spread over {spread.attribute}", column.codes, values, wanted)
