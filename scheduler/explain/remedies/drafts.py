"""A remedy in the making, and the dry run that judges it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from cluster.spec.base import JobKey
from cluster.spec.change import Change
from cluster.spec.job import Job
from cluster.spec.job_updates import spec_of
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import SchedulerConfig
from scheduler.engine.placer import Failure
from scheduler.engine.plan import Plan
from scheduler.explain.checks.fixes import Weight
from scheduler.explain.simulation import Budget, Simulation
from scheduler.explain.world import World


@dataclass(frozen=True)
class Step:
    text: str  # an imperative, starting in lower case
    weight: Weight
    topic: str = ""  # a later step on the same topic takes its place


@dataclass(frozen=True, eq=False)
class Draft:
    job: Job
    steps: tuple[Step, ...] = ()
    edits_job: bool = False
    nodes: Mapping[str, Node] = field(default_factory=dict)
    stops: tuple[str, ...] = ()
    quota: Quota | None = None
    config: SchedulerConfig | None = None

    def then(self, step: Step) -> "Draft":
        kept = (one for one in self.steps if one != step and not (step.topic and one.topic == step.topic))
        return replace(self, steps=(*kept, step))

    def with_job(self, job: Job, step: Step) -> "Draft":
        return replace(self, job=job, edits_job=True).then(step)

    def with_nodes(self, nodes: Sequence[Node], step: Step) -> "Draft":
        return replace(self, nodes={**self.nodes, **{node.id: node for node in nodes}}).then(step)

    @property
    def weight(self) -> int:
        return sum(step.weight for step in self.steps)

    @property
    def adds_nodes(self) -> bool:
        return any(step.weight == Weight.ADD_NODES for step in self.steps)

    @property
    def drastic(self) -> bool:
        return self.weight >= Weight.DRASTIC

    @property
    def cluster_change(self) -> Change:
        return Change(
            None, list(self.nodes.values()), [], list(self.stops), [self.quota] if self.quota else [], self.config
        )

    @property
    def change(self) -> Change:
        return msgspec.structs.replace(self.cluster_change, job=spec_of(self.job) if self.edits_job else None)


@dataclass(frozen=True, eq=False)
class Trial:
    """What came of a draft, for one group."""

    draft: Draft
    simulation: Simulation
    group: str
    company: Collection[JobKey]

    @property
    def plan(self) -> Plan:
        return self.simulation.plans[self.draft.job.key][-1]

    @property
    def failure(self) -> Failure | None:
        return self.plan.failures.get(self.group)

    def missing_in(self, group: str) -> int:
        """Vacancies that a new canary would hold back are not placed either."""
        return self.plan.missing_in(group) + self.plan.changes[group].held_back

    @cached_property
    def missing(self) -> int:
        return self.missing_in(self.group) + sum(map(self.simulation.missing, self.company))


@dataclass(frozen=True, eq=False)
class Bench:
    """Tries drafts for one group of a job. `company` are other blocked jobs, to be placed by the same change."""

    world: World
    group: str
    budget: Budget
    company: Collection[JobKey] = ()

    def run(self, draft: Draft) -> Trial:
        simulation = Simulation(self.world, draft.cluster_change, self.budget)
        simulation.submit(self.world.proposed(draft.job))
        simulation.run(until=[draft.job.key, *self.company])
        return Trial(draft, simulation, self.group, self.company)
