"""Which of a group's allocations to stop. The scheduler decides where each goes, so every guess is planned."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from scheduler.core.budget import Budget, work_of
from scheduler.core.world import World
from scheduler.engine.effort import MOST_WORK
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot
from scheduler.studies.rebalance.rules import Rule

_SINGLES_TRIED = 6  # at a time, of the allocations that might be stopped too, or spared


@dataclass(frozen=True)
class Group:
    state: JobState
    name: str
    live: list[Allocation]
    hosts: dict[str, int]  # by the ID of each of those: its node's position
    rules: list[Rule]

    @property
    def key(self) -> tuple[JobKey, str]:
        return self.state.key, self.name

    def hosts_in(self, world: World) -> list[int]:
        held, position = world.snapshot.usage.of_job[self.state.key], world.snapshot.fleet.position
        own = (holding.node_id for holding in held if holding.group == self.name and not holding.stopping)
        return [position[id] for id in own if id in position]

    def faults(self, hosts: Sequence[int]) -> tuple[float, ...]:
        return tuple(rule.faults(hosts) for rule in self.rules)

    @property
    def faults_now(self) -> tuple[float, ...]:
        return self.faults(list(self.hosts.values()))

    def place_of(self, host: int) -> tuple[str, ...]:
        return tuple(rule.value_at(host) for rule in self.rules)


def is_better(faults: Sequence[float], than: Sequence[float]) -> bool:
    """By one rule, and worse by none."""
    return faults != than and all(new <= old for new, old in zip(faults, than, strict=True))


class Try(NamedTuple):
    stops: list[Allocation]
    hosts: list[int]  # afterwards; the new ones last
    faults: tuple[float, ...]
    plan: Plan | None = None


@dataclass
class Mover:
    group: Group
    snapshot: Snapshot
    moment: Moment
    budget: Budget
    most: int  # stops

    def fewest(self) -> Try:
        """No stops at all, if none would help."""
        best = Try([], list(self.group.hosts.values()), self.group.faults_now)
        while any(best.faults) and (better := next(self._improvements(best), None)):
            best = better
        while fewer := next(self._savings(best), None):
            best = fewer
        return best

    def _improvements(self, best: Try) -> Iterator[Try]:
        """All that seem misplaced, then halves of those; then any one, since a move may depend on its very node."""
        more = self._misplaced(best)[: self.most - len(best.stops)]
        guesses = [more[: len(more) >> halved] for halved in range(len(more).bit_length())]
        if len(best.stops) < self.most:
            guesses += [[allocation] for allocation in self._singles(best) if [allocation] not in guesses]
        for guess in guesses:
            found = self._tried([*best.stops, *guess])
            if found and is_better(found.faults, best.faults):
                yield found

    def _savings(self, best: Try) -> Iterator[Try]:
        """First without those that another would only stand in for, then without any one."""
        group, stops = self.group, best.stops
        arrivals = Counter(map(group.place_of, best.hosts[len(best.hosts) - len(stops) :]))
        needed = []
        for stop in reversed(stops):
            place = group.place_of(group.hosts[stop.id])
            arrivals[place] -= 1
            needed += [stop] if arrivals[place] < 0 else []
        guesses = [needed[::-1]] if len(needed) < len(stops) else []
        before = list(group.hosts.values())
        if len(stops) > max(1, *(rule.moves(before) - rule.moves(best.hosts) for rule in group.rules)):
            guesses += [[stop for stop in stops if stop is not spared] for spared in stops[::-1][:_SINGLES_TRIED]]
        for guess in guesses:
            found = self._tried(guess)
            if found and (found.faults == best.faults or is_better(found.faults, best.faults)):
                yield found

    def _misplaced(self, best: Try) -> list[Allocation]:
        """As many as the rule that is furthest from holding asks for, each from the place with the most too many."""
        group = self.group
        by_place: dict[tuple[str, ...], list[Allocation]] = {}
        for allocation in reversed(self._staying(best)):
            by_place.setdefault(group.place_of(group.hosts[allocation.id]), []).append(allocation)
        broken = [(at, rule) for at, rule in enumerate(group.rules) if best.faults[at]]
        surplus = {at: rule.surplus(best.hosts) for at, rule in broken}
        chosen, wanted = list[Allocation](), max(rule.moves(best.hosts) for _, rule in broken)

        def too_many(place: tuple[str, ...]) -> float:
            return sum(max(surplus[at].get(place[at], 0), 0) for at in surplus)

        while by_place and len(chosen) < wanted:
            place = max(by_place, key=too_many)
            if not too_many(place):
                break
            chosen.append(by_place[place].pop())
            for at in surplus:
                surplus[at][place[at]] = surplus[at].get(place[at], 0) - 1
            if not by_place[place]:
                del by_place[place]
        return chosen

    def _singles(self, best: Try) -> list[Allocation]:
        """One from each node, in the places that have too many."""
        group, found = self.group, dict[str, Allocation]()
        surplus = [
            rule.surplus(best.hosts) if faults else {} for rule, faults in zip(group.rules, best.faults, strict=True)
        ]
        for allocation in self._staying(best):
            place = group.place_of(group.hosts[allocation.id])
            if any(some.get(value) for some, value in zip(surplus, place, strict=True)):
                found.setdefault(allocation.node_id, allocation)
        return list(found.values())[:_SINGLES_TRIED]

    def _staying(self, best: Try) -> list[Allocation]:
        """Those that share a node come first: the scheduler is least likely to put one of them back."""
        stopped = {stop.id for stop in best.stops}
        seen, rank = Counter[str](), {}
        for alloc in (staying := [allocation for allocation in self.group.live if allocation.id not in stopped]):
            rank[alloc.id] = -seen[alloc.node_id]
            seen[alloc.node_id] += 1
        return sorted(staying, key=lambda allocation: rank[allocation.id])

    def _tried(self, stops: list[Allocation]) -> Try | None:
        """None if something would be evicted, or would find no node."""
        group, ids = self.group, {stop.id for stop in stops}
        marked = [alloc.migrating() if alloc.id in ids else alloc for alloc in group.state.allocations]
        self.budget.spend(work_of(self.snapshot, 1, len(marked) + 5 * len(stops)))
        plan = plan_job(self.snapshot, replace(group.state, allocations=marked), self.moment, most_work=MOST_WORK)
        new = [
            new_allocation
            for new_allocation in plan.placements
            if new_allocation.slot.previous and new_allocation.slot.previous.id in ids
        ]
        if plan.victims or len(new) < len(stops):
            return None
        hosts = [host for id, host in group.hosts.items() if id not in ids]
        hosts += [self.snapshot.fleet.position[new_allocation.node.id] for new_allocation in new]
        return Try(stops, hosts, group.faults(hosts), plan)
