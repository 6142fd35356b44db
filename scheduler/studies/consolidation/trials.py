"""Tries a set of nodes in each way that they might go: removed at once, drained together, or drained in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.node import DrainSpec, Node
from cluster.spec.writes import nodes as node_writes
from scheduler.core.simulation import Simulation
from scheduler.core.status import missing
from scheduler.core.world import World
from scheduler.explain.previews import WORK
from scheduler.studies.effort import Effort
from scheduler.studies.surviving import domains_to_lose, lose

_MOST_DRAINED_IN_TURN = 30


@dataclass
class Verdict:
    short: dict[JobKey, int] = field(default_factory=dict)  # the jobs that are worse off, and by how many allocations
    lost: str = ""  # the domain whose loss it took for that
    stuck: list[str] = field(default_factory=list)  # the nodes whose drains did not end

    def __bool__(self) -> bool:
        """Whether anything went wrong."""
        return bool(self.short or self.stuck)


@dataclass
class Confirmed:
    drained: Simulation
    untried: list[str]  # domains
    unsurvived: set[str]  # the domains whose loss strands something, as it does now

    @property
    def survives(self) -> bool | None:
        return False if self.unsurvived else None if self.untried else True


class Judge:
    """Trials start from the cluster as it is `now`, and are compared with where that comes to `rest` by itself."""

    def __init__(self, now: World, rest: World, by: str, effort: Effort) -> None:
        self.now, self.rest, self.by, self.effort = now, rest, by, effort
        self._suspects: list[str] = []
        changed = (allocation for some in rest.changed_allocations().values() for allocation in some)
        self._evicted_anyway = {allocation.id for allocation in changed if allocation.desired_status == "evict"}
        self._missing_anyway = cache(lambda key: missing(rest, key))
        self._stranded_anyway = cache(lambda value: self._stranded(rest, value))

    def trial(self, nodes: Sequence[Node]) -> Verdict | Confirmed:
        """It raises `OverBudget` where a what-if would be cut off."""
        removed = self._run(self.now, Change(remove_nodes=[node.id for node in nodes]))
        if harm := self._harm([removed]):
            return harm
        drained = self._run(self.now, Change(nodes=self._draining(nodes)))
        if harm := self._harm([drained], nodes):
            return harm
        if 1 < len(nodes) <= _MOST_DRAINED_IN_TURN and (harm := self._harm(list(self._in_turn(nodes)), nodes)):
            return harm
        confirmed = Confirmed(drained, [], set())
        for world in (removed.world, drained.world) if self.by else ():
            sample, confirmed.untried = domains_to_lose(world, self.by, self._suspects)
            for value in sample:
                if harm := self.loss(confirmed, value, world):
                    return harm
        return confirmed

    def loss(self, confirmed: Confirmed, value: str, world: World) -> Verdict:
        """A job may be stranded as far as it would be now."""
        stranded = self._stranded(world, value)
        anyway = self._stranded_anyway(value) if stranded else {}
        confirmed.unsurvived |= {value} if stranded else set()
        short = {key: more for key, number in stranded.items() if (more := number - anyway.get(key, 0)) > 0}
        if short:
            self._suspects = list(dict.fromkeys([value, *self._suspects]))
        return Verdict(short, value)

    def _stranded(self, world: World, value: str) -> dict[JobKey, int]:
        return {job.key: job.stranded for job in lose(world, self.by, value, self.effort).jobs if job.stranded}

    def _draining(self, nodes: Sequence[Node]) -> list[Node]:
        return [node_writes.draining(node, DrainSpec(), self.now.now) for node in nodes]

    def _in_turn(self, nodes: Sequence[Node]) -> Iterator[Simulation]:
        """As when their commands are pasted, and each drain is over before the next is heard of."""
        closed = [replace(node, scheduling_eligibility="ineligible") for node in nodes]
        last = self._run(self.now, Change(nodes=closed))
        for node in self._draining(nodes):
            last = self._run(last.world, Change(nodes=[node]))
            yield last

    def _run(self, world: World, change: Change) -> Simulation:
        with self.effort.dry_run(world, WORK) as budget:
            simulation = Simulation(world, budget)
            simulation.change(change)
            simulation.run()
        return simulation

    def _harm(self, runs: Sequence[Simulation], drained: Sequence[Node] = ()) -> Verdict:
        world, short = runs[-1].world, {}
        changed = world.changed_allocations()
        for key in sorted(set().union(*(run.evaluated for run in runs))):
            job = world.job(key)
            fewer = 0 if job and job.on_every_node else _running(self.rest, key) - _running(world, key)
            lacking = missing(world, key)
            evicted = sum(
                alloc.desired_status == "evict" and alloc.id not in self._evicted_anyway
                for alloc in changed.get(key, ())
            )
            if (worse := max(fewer, evicted, lacking and lacking - self._missing_anyway(key))) > 0:
                short[key] = worse
        return Verdict(
            short, stuck=[node.id for node in world.nodes([node.id for node in drained]).values() if node.drain]
        )


def _running(world: World, key: JobKey) -> int:
    return sum(not holding.stopping for holding in world.snapshot.usage.of_job[key])
