"""From the solver's mix to the cheapest that the scheduler, which places one job at a time, really fills."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, permutations

import numpy as np

from cluster.spec.change import MAX_CHANGES
from cluster.spec.errors import Invalid
from scheduler.core.budget import OverBudget, work_of
from scheduler.engine.fleet import UNLIMITED
from scheduler.studies.purchase.bound import least_needed
from scheduler.studies.purchase.catalogue import Mix
from scheduler.studies.purchase.programme import Case, Load, Programme
from scheduler.studies.purchase.trials import Setting, Shortfall, Trial
from scheduler.studies.purchase.wants import Want, wants_in

# See Budget.
_LEAST_WORK, _MOST_WORK, _WORK_OF_OTHER_LOSSES = 4000, 16_000, 20_000
_TRIALS_AFFORDED = 60
_WORK_OF_SOLVING = 20  # times that of testing one mix

_REPAIRS, _REPAIRS_IN_VAIN = 16, 3
_CASES_BOUNDED = 6
_FAVOURITES = 3
_MOST_MIXES = 3000
_DRAWS = 8
CLOSE_ENOUGH = 1.05


class Search:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.catalogue, self.effort = setting, setting.catalogue, setting.effort
        self.bare = self.best = Trial(setting, (0,) * len(self.catalogue.types))
        self.bound, self.exhaustive = 0.0, False
        self._tried = {(self.bare.mix, 0)}
        self._needed: Programme | None = None
        self._cost = self.effort.spent  # of the last trial

    def run(self) -> None:
        if self.bare.shortfalls():
            self._find_bound_and_start()
            self._descend()
            self._try_all_cheaper()
        self._try_other_losses()

    def depends_on_ties(self) -> bool:
        """Whether the best mix leaves more waiting if its nodes have other IDs, as real ones would."""
        best, draws = self.best, range(3 if self._cost < _LEAST_WORK / 4 and any(self.best.mix) else 0)
        with suppress(OverBudget):
            others = (Trial(self.setting, best.mix, draw) for draw in draws if draw != best.draw)
            return any(sum(other.missing.values()) > sum(best.missing.values()) for other in others)
        return False

    # Finding a mix that works.

    def _find_bound_and_start(self) -> None:
        self._needed = Programme(self.catalogue, list(self._cases()))
        self.effort.spend(_WORK_OF_SOLVING * self._needed.work)
        proposal, self.bound = self._needed.solve()
        if proposal and sum(proposal) > MAX_CHANGES:
            raise Invalid(f"It would take about {sum(proposal)} nodes, and a study may add {MAX_CHANGES}")
        self._repair((proposal and self._attempt(proposal)) or self.bare)
        if self.best.shortfalls():
            self._repair(self.best)
        self.effort.allowed = min(_LEAST_WORK + _TRIALS_AFFORDED * self._cost, _MOST_WORK)
        shortfalls = self.bare.shortfalls()
        for favourite in self._favourites([want for shortfall in shortfalls for want in shortfall.wants]):
            mix = self._to_add(shortfalls, favourite)
            if (
                self._affords(3)
                and (self._is_worth_trying(mix) or self._crowds_out())
                and (trial := self._attempt(mix))
            ):
                self._repair(trial)

    def _cases(self) -> Iterator[Case]:
        bare, catalogue, before = self.bare, self.catalogue, self.setting.world
        needs = {"": (bare.world, bare.waiting.wants)}
        own_domains = filter(None, map(catalogue.domain_of, range(len(bare.mix)))) if catalogue.by else ()
        for value in islice(dict.fromkeys([*bare.domains.sample, *own_domains]), _CASES_BOUNDED):
            loss = bare.after_losing(value) if value in bare.domains.sample else None
            world = loss.world if loss else bare.world
            needs[value] = world, wants_in(world, bare.missing | (loss.missing if loss else {}), catalogue, value)
        for lost, (world, wants) in needs.items():
            case = least_needed(before, world, wants, catalogue, lost)
            self.effort.spend(work_of(world.snapshot, len(case.loads)))
            yield case

    def _favourites(self, wants: Sequence[Want]) -> list[int]:
        """The types that would serve most cheaply alone. The scheduler fills like nodes better than unlike ones."""

        def price_of_each(position: int) -> float:
            served = [(want.wanted, room) for want in wants if (room := int(want.fit.each[position]))]
            nodes, total = sum(number / room for number, room in served), sum(number for number, _ in served)
            return float(self.catalogue.prices[position]) * nodes / total if served else math.inf

        prices = [price_of_each(position) for position in range(len(self.bare.mix))]
        return [at for at in np.argsort(prices, kind="stable")[:_FAVOURITES].tolist() if prices[at] < math.inf]

    def _crowds_out(self) -> bool:
        """Whether the best mix leaves a job short that was not, as when a service takes a system job's room."""
        return any(number > self.bare.missing.get(key, 0) for key, number in self.best.missing.items())

    def _repair(self, trial: Trial) -> None:
        """Adds nodes for what is left over, until nothing is, or that leads nowhere."""
        least, in_vain = (math.inf, math.inf), 0
        for _ in range(_REPAIRS):
            if not (shortfalls := trial.shortfalls()):
                self._attempt(trial.used)
                return
            left = trial.waiting.wanted, sum(shortfall.wanted for shortfall in shortfalls)
            least, in_vain = min(least, left), 0 if left < least else in_vain + 1
            more = self._to_add(shortfalls)
            haste = 2 ** (in_vain + (self.effort.spent > _MOST_WORK))
            mix = tuple(has + haste * added for has, added in zip(trial.mix, more, strict=True))
            pointless = not self.best.shortfalls() and not self._crowds_out() and self._spends_more(mix)
            if in_vain > _REPAIRS_IN_VAIN or pointless or not (larger := self._attempt(mix, again=True)):
                return
            trial = larger

    def _spends_more(self, mix: Mix) -> bool:
        return self.catalogue.price(mix) > CLOSE_ENOUGH * self.best.price or not self._affords(1)

    def _to_add(self, shortfalls: Sequence[Shortfall], favourite: int | None = None) -> Mix:
        """The favourite's offer takes all that suits it."""
        types = self.catalogue.types
        liked = np.array([favourite is None or type.offer is types[favourite].offer for type in types])

        def load_of(want: Want) -> Load:
            each, together, _ = want.fit
            enough = together[(each > 0) & liked].clip(0, UNLIMITED).sum() >= want.wanted
            return Load.of(want.ask, want.wanted, each * liked if enough else each, together)

        programme = Programme(self.catalogue, [Case(list(map(load_of, some.wants))) for some in shortfalls])
        self.effort.spend(_WORK_OF_SOLVING * programme.work)
        return programme.solve().mix or self.bare.mix

    def _try_other_losses(self) -> None:
        """Only a sample was tried so far. If another is not survived, more is bought and all are tried anew."""
        limit = self.effort.allowed = self.effort.spent + _WORK_OF_OTHER_LOSSES
        given_up = set()
        while self.effort.spent < limit:
            best = self.best
            value = next(
                (value for value in [*best.domains.sample, *best.domains.rest] if value not in best.losses), ""
            )
            if not value:
                return
            if (shortfall := best.after_losing(value)) and shortfall.wants and value not in given_up:
                self._repair(best)
                given_up |= {value} if self.best is best else set()

    # Finding a cheaper one.

    def _descend(self) -> None:
        """By steps that begin at half of what may be too much, and halve when none succeeds."""
        share = (1 - self.bound / self.best.price) / 2 if self.best.price else 0
        for swaps in (False, True):
            step = max(int(share * sum(self.best.mix) / (1 + swaps)), 1)
            while step and self._affords(1) and self.best.price > self.bound:
                best = self.best
                for mix in filter(self._is_worth_trying, self._neighbours(best.mix, step, swaps)):
                    self._attempt(mix)
                    if self.best is not best or not self._affords(1):
                        break
                step = step // 2 if self.best is best else step

    def _neighbours(self, mix: Mix, step: int, swaps: bool) -> Iterator[Mix]:
        prices = self.catalogue.prices

        def shifted(out: int, fewer: int, into: int = 0, more: int = 0) -> Mix:
            return tuple(has - fewer * (at == out) + more * (at == into) for at, has in enumerate(mix))

        bought = sorted(np.flatnonzero(mix).tolist(), key=lambda at: -prices[at] * mix[at])
        yield from (shifted(out, min(step, mix[out])) for out in bought)
        for fewer in (step, 2 * step, 3 * step) if swaps else ():
            for out, into in permutations(range(len(mix)), 2):
                if (
                    mix[out] >= fewer
                    and prices[into]
                    and (more := math.ceil(fewer * prices[out] / prices[into]) - 1) > 0
                ):
                    yield shifted(out, fewer, into, more)

    def _try_all_cheaper(self) -> None:
        """Where they are few. One that fails may work with other IDs, if the scheduler finds unlike nodes equal."""
        most = sum(shortfall.wanted for shortfall in [self.bare.waiting, *self.bare.failed_losses()]) + sum(
            self.best.mix
        )
        mixes = list(islice(_mixes_under(self.best.price, self.catalogue.prices.tolist(), most), _MOST_MIXES + 1))
        if len(mixes) > _MOST_MIXES:
            return
        mixes.sort(key=lambda mix: (self.catalogue.price(mix), sum(mix)))
        hopeful = [mix for mix in mixes if self._affords(1) and self._is_worth_trying(mix)]
        for draw in range(_DRAWS):
            for mix in hopeful:
                price = self.catalogue.price(mix) * (CLOSE_ENOUGH if draw else 1)
                if price < self.best.price and (not draw or np.count_nonzero(mix) > 1) and self._affords(1):
                    self._attempt(mix, draw)
            self.exhaustive |= not draw and self._affords(1)

    def _is_worth_trying(self, mix: Mix) -> bool:
        if not self._needed or not self.bound * (1 - 1e-6) <= self.catalogue.price(mix) < self.best.price:
            return False
        self.effort.spend(self._needed.work)
        return self._affords(1) and self._needed.has_room(mix)

    def _affords(self, trials: int) -> bool:
        return self.effort.left > trials * self._cost

    def _attempt(self, mix: Mix, draw: int = 0, *, again: bool = False) -> Trial | None:
        """None for one that was tried before, or is too much for a what-if."""
        if ((mix, draw) in self._tried and not again) or sum(mix) + len(self.setting.coming.nodes) > MAX_CHANGES:
            return None
        self._tried.add((mix, draw))
        spent = self.effort.spent
        with suppress(OverBudget):
            trial = Trial(self.setting, mix, draw)
            self.best = trial if trial.beats(self.best) else self.best
            self._cost = self.effort.spent - spent
            return trial
        return None


def _mixes_under(price: float, prices: Sequence[float], most: int) -> Iterator[Mix]:
    """With at most `most` of any type."""
    if not prices:
        yield ()
        return
    for number in range(most + 1):
        if (left := price - number * prices[0]) <= 1e-9 * price:
            return
        yield from ((number, *rest) for rest in _mixes_under(left, prices[1:], most))
