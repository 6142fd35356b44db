"""What every kind of stall is made of."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.job import Job
from scheduler.core.plans import plan_now
from scheduler.core.status import is_blocked
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.watch import RolloutWait, waits_of
from scheduler.explain.answers import Action, Stall
from scheduler.explain.assessment import assess

_MOST_ALLOCATIONS = 100  # named by one stall

Elsewhere = Literal["nodes", "claims"]


@dataclass
class Scene:
    """One job in its world."""

    world: World
    state: JobState
    at_rest: bool = False  # the end of a dry run, where whatever still waits will wait on
    brief: bool = False  # no plan is made for the sake of a sentence
    good_until: float = math.inf  # the first time still to come that was asked about
    rests_on: set[Elsewhere] = field(default_factory=set)  # what was read beyond the job's own rows and nodes

    def has_come(self, time: int) -> bool:
        if time > self.world.now:
            self.good_until = min(self.good_until, time)
        return time <= self.world.now

    @property
    def job(self) -> Job:
        assert self.state.job
        return self.state.job

    @cached_property
    def rollout_waits(self) -> list[RolloutWait]:
        return list(waits_of(self.state, self.has_come))

    @property
    def blocked(self) -> bool:
        return is_blocked(self.world, self.state.key)

    @property
    def why_blocked(self) -> str:
        """A dry run stores no words."""
        if not self.at_rest:
            return self.world.outcome(self.state.key).summary
        return "" if self.brief else why_unplaced(self.world, self.state.key)

    def stall(
        self,
        kind: str,
        text: str,
        *,
        since: int,
        until: int = 0,
        then: str = "",
        allocations: Sequence[Allocation] = (),
        actions: Sequence[Action] = (),
        node_id: str = "",
        blocked_job: str = "",
    ) -> Stall:
        return Stall(
            kind,
            *self.state.key,
            text,
            node_id=node_id,
            since=since,
            until=until,
            job_version=self.job.version,
            then=then if until else "",
            allocs=[allocation.id for allocation in allocations[:_MOST_ALLOCATIONS]],
            commands=[action.command for action in actions],
            actions=list(actions),
            blocked_job=blocked_job,
        )


class Kind(NamedTuple):
    name: str
    title: str  # what a list says of a job that has it
    find: Callable[[Scene], Iterable[Stall]]
    # What it finds changes only with the job's rows and nodes, times given to `has_come`, and what it `rests_on`.
    steady: bool = False
    outlasts_stop: bool = False  # a job that is stopped may have it


def why_unplaced(world: World, key: JobKey) -> str:
    """Empty if it would fit."""
    return assess(world, plan_now(world, world.state(key)), unsubmitted=True).outcome.summary
