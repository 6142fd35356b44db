"""Wave after wave: sums propose one, and its dry run, on the state that the last has left, accepts or trims it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import NamedTuple

from cluster.spec.node import Node
from scheduler.core.budget import OverBudget
from scheduler.core.world import World
from scheduler.explain.answers import JobImpact, NamedJob
from scheduler.studies.effort import Effort
from scheduler.studies.packing import Layout, all_fit_elsewhere, propose
from scheduler.studies.sampling import short_of_room
from scheduler.studies.shapes.waves import Undrainable
from scheduler.studies.study import Progress
from scheduler.studies.waves.drains import Drained, reopened, running_batch_work, try_drain, why_not
from scheduler.studies.waves.slack import Slack

WORK = 400_000  # for all dry runs; see Budget
_WORK_TO_IMPROVE = 10_000  # of that, for those that only seek fewer waves
_MOST_ATTEMPTS = 6
_LARGE, _MOST_LARGE_WAVES = 300, 50  # allocations; the dry run of a large wave is too dear to find its size by trial
_TOO_LARGE_TO_RISK = 1000  # allocations
_MARGIN = 0.92  # the scheduler packs less tightly than first fit
_SUSPECTS_SAMPLED = 5


class Round(NamedTuple):
    nodes: Sequence[Node]
    jobs: list[JobImpact]
    short_of_room: list[NamedJob]


@dataclass
class Schedule:
    world: World  # after its last round
    left: list[Node]  # in no round yet, and not known to be undrainable
    rounds: list[Round] = field(default_factory=list)
    undrainable: dict[str, Undrainable] = field(default_factory=dict)

    @property
    def nodes(self) -> list[Node]:
        return [node for wave in self.rounds for node in wave.nodes]

    @property
    def cost(self) -> tuple[int, int]:
        return len(self.left) + len(self.undrainable), len(self.rounds)


class Search:
    def __init__(self, world: World, nodes: Sequence[Node], progress: Progress) -> None:
        self.world, self.slack, self.progress = world, Slack(world), progress
        self.budget, self._to_improve = progress.budget(WORK), float(_WORK_TO_IMPROVE)
        self._large = max(_LARGE, world.snapshot.usage.priorities.total() // _MOST_LARGE_WAVES)
        # Work that is moved to a node of a later wave moves again, so the emptiest go first.
        self.nodes = sorted(nodes, key=lambda node: (len(world.holdings_on([node])), node.name, node.id))

    def best(self) -> Schedule:
        """Even waves leave the most to spare. Only if they are more than the sums ask for are full ones tried."""
        best = self._attempt(self.nodes, greedy=False)
        each, order = WORK - self.budget.left, self.slack.heaviest_first(self.nodes)
        for attempt in range(1, _MOST_ATTEMPTS):
            if len(best.rounds) <= self.slack.fewest_waves(best.nodes) or self._to_improve < 2 * each:
                break
            self._to_improve -= each
            best = min(best, self._attempt(order, greedy=True), key=lambda schedule: schedule.cost)
            order = Random(attempt).sample(order, len(order))
        return best

    def _attempt(self, order: Sequence[Node], *, greedy: bool) -> Schedule:
        schedule = Schedule(self.world, list(order))
        with suppress(OverBudget):
            self._set_aside(schedule, [node for node in order if self._is_suspect(node)])
            while schedule.left:
                self._make_rounds(schedule, greedy)
                self._reconsider(schedule)
        return schedule

    def _is_suspect(self, node: Node) -> bool:
        states = self.world.states({holding.job_key for holding in self.world.holdings_on([node])}).values()
        return self.slack.is_needed(node) or any(
            (state.job and state.job.runs_to_completion)
            or (state.job and state.job.type == "service" and self.world.queue.of_job(state.key))
            for state in states
        )

    def _set_aside(self, schedule: Schedule, nodes: Sequence[Node]) -> None:
        """Those of these that can't be drained even alone."""
        try:
            for node in nodes:
                if found := self._obstacle(schedule.world, node):
                    schedule.undrainable[node.id] = found
        finally:
            schedule.left = [node for node in schedule.left if node.id not in schedule.undrainable]

    def _obstacle(self, world: World, node: Node) -> Undrainable | None:
        if found := running_batch_work(world, node):
            return found
        drained = try_drain(world, [node], self.budget)
        return None if drained.works else why_not(drained)

    def _reconsider(self, schedule: Schedule) -> None:
        """The rounds may have made room for what held up a drain."""
        for node in self.nodes if schedule.rounds else ():
            if node.id in schedule.undrainable and not self._obstacle(schedule.world, node):
                del schedule.undrainable[node.id]
                schedule.left.append(node)

    def _make_rounds(self, schedule: Schedule, greedy: bool) -> None:
        planned: list[list[Node]] = []
        while schedule.left:
            planned = [schedule.left[:1]] if greedy else planned or self.slack.divided(schedule.left)
            proposed = planned.pop(0)
            large = _allocations_on(schedule.world, proposed) > self._large
            drained = self._trimmed(schedule, self._packed(schedule, proposed) if large else proposed)
            if drained is None or greedy or {node.id for node in drained.nodes} != {node.id for node in proposed}:
                drained, planned = drained if large else drained and self._grown(schedule, drained), []
            if drained:
                rest, done = drained.simulation.world, {node.id for node in drained.nodes}
                schedule.world = reopened(drained, self.budget)
                schedule.rounds.append(Round(drained.nodes, drained.jobs, short_of_room(rest, drained.jobs)))
                schedule.left = [node for node in schedule.left if node.id not in done]
            self.progress.reach(0.95 * (1 - len(schedule.left) / len(self.nodes)))

    def _packed(self, schedule: Schedule, proposed: list[Node]) -> list[Node]:
        """Sums count room that no allocation can use. If these don't fit on paper, gives as many as do."""
        layout, position = Layout(schedule.world, Effort(self.progress)), schedule.world.snapshot.fleet.position
        if all_fit_elsewhere(layout, [position[node.id] for node in proposed]):
            return proposed
        nodes = [layout.nodes[at] for at in propose(layout, [position[node.id] for node in schedule.left]).nodes]
        moving = _allocations_on(schedule.world, nodes)
        risky = moving > _TOO_LARGE_TO_RISK and len(nodes) < len(schedule.left)
        return (_first_holding(schedule.world, nodes, _MARGIN * moving) if risky else nodes) or proposed

    def _trimmed(self, schedule: Schedule, nodes: list[Node]) -> Drained | None:
        """Less those at fault, until it works. None if all that were left proved undrainable."""
        while nodes:
            drained = try_drain(schedule.world, nodes, self.budget)
            if drained.works:
                return drained
            at_fault, known = drained.at_fault(), len(schedule.undrainable)
            suspects = [node for node in nodes if node.id in at_fault] or nodes
            large = _allocations_on(schedule.world, nodes) > self._large
            self._set_aside(schedule, suspects[:_SUSPECTS_SAMPLED] if large else suspects)
            if len(schedule.undrainable) > known:
                self._set_aside(schedule, suspects[_SUSPECTS_SAMPLED:] if large else [])
                suspects = [node for node in suspects if node.id in schedule.undrainable]
            elif large:  # the room ran out, and the dry run has shown how much there is
                fitting = _first_holding(schedule.world, nodes, _MARGIN * drained.room_for())
                suspects = nodes[min(max(len(fitting), 1), len(nodes) - 1) :]
            elif len(suspects) == len(nodes):
                suspects = nodes[len(nodes) // 2 :]
            dropped = {node.id for node in suspects}
            nodes = [node for node in nodes if node.id not in dropped]
        return None

    def _grown(self, schedule: Schedule, drained: Drained) -> Drained:
        """By each other node that it works with. It takes twice as many at a time for as long as that goes well."""
        taken = {node.id for node in drained.nodes}
        others, stride = [node for node in schedule.left if node.id not in taken], 1
        while others and self._to_improve > 0:
            nodes, before = [*drained.nodes, *others[:stride]], self.budget.left
            larger = try_drain(schedule.world, nodes, self.budget) if self.slack.allows(nodes) else None
            self._to_improve -= before - self.budget.left
            if larger and larger.works:
                drained, others, stride = larger, others[stride:], 2 * stride
            else:
                others, stride = others[stride == 1 :], 1
        return drained


def _allocations_on(world: World, nodes: Sequence[Node]) -> int:
    return len(world.holdings_on(nodes))


def _first_holding(world: World, nodes: list[Node], allocations: float) -> list[Node]:
    """As many from the start as hold no more than that together."""
    totals = accumulate(_allocations_on(world, [node]) for node in nodes)
    return [node for node, total in zip(nodes, totals, strict=True) if total <= allocations]
