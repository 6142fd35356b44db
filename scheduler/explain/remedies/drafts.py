"""A remedy in the making, and the dry run that judges it."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.change import Change, Detachment, JobName
from cluster.spec.job import Job
from cluster.spec.job_updates import spec_of
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import SchedulerConfig
from cluster.spec.volume import Volume
from cluster.spec.writes.namespaces import refusal_of
from scheduler.core.budget import Budget
from scheduler.core.plans import failures_of
from scheduler.core.simulation import Simulation
from scheduler.core.status import missing
from scheduler.core.world import World
from scheduler.engine.placer import Failure
from scheduler.engine.plan import Plan
from scheduler.explain.checks.fixes import Weight

_TRIALS_KEPT = 6  # each holds its own copy of what the nodes have free


@dataclass(frozen=True)
class Step:
    text: str  # an imperative, starting in lower case
    weight: Weight
    topic: str = ""  # a later step on the same topic takes its place
    risk: str = ""  # how it weakens isolation, as a sentence


@dataclass(frozen=True)
class Draft:
    job: Job
    steps: tuple[Step, ...] = ()
    edits_job: bool = False
    nodes: Mapping[str, Node] = field(default_factory=dict)
    stops: tuple[str, ...] = ()
    quota: Quota | None = None
    config: SchedulerConfig | None = None
    volumes: tuple[Volume, ...] = ()
    stop_jobs: tuple[JobName, ...] = ()
    detach: tuple[Detachment, ...] = ()
    rerun: Job | None = None  # of a job that is not tried again: what to submit, if no step edits it
    nowhere: frozenset[str] = frozenset()  # the groups that match no node, for which any one node is success

    def then(self, step: Step) -> "Draft":
        kept = (other for other in self.steps if other != step and not (step.topic and other.topic == step.topic))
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
    def risks(self) -> list[str]:
        return list(dict.fromkeys(step.risk for step in self.steps if step.risk))

    @property
    def drastic(self) -> bool:
        return self.weight >= Weight.DRASTIC

    @property
    def submitted(self) -> Job | None:
        """What the job's owner is to submit."""
        return self.job if self.edits_job else self.rerun

    def is_refused_in(self, world: World) -> bool:
        """By the rules of the job's namespace."""
        return bool(self.submitted and refusal_of(world.namespace(self.job.namespace), self.submitted))

    @property
    def cluster_change(self) -> Change:
        return Change(
            nodes=list(self.nodes.values()),
            stop_allocs=list(self.stops),
            quotas=[self.quota] if self.quota else [],
            scheduler_config=self.config,
            volumes=list(self.volumes),
            stop_jobs=list(self.stop_jobs),
            detach=list(self.detach),
        )

    @property
    def change(self) -> Change:
        return msgspec.structs.replace(self.cluster_change, job=self.submitted and spec_of(self.submitted))


@dataclass(frozen=True, eq=False)
class Trial:
    """What came of a draft, for one group."""

    draft: Draft
    simulation: Simulation
    group: str
    others: Collection[JobKey]  # blocked jobs that the same change is to place

    @property
    def plan(self) -> Plan:
        """The job's last."""
        return self.simulation.plans[self.draft.job.key]

    @cached_property
    def failures(self) -> dict[str, Failure]:
        return failures_of(self.plan)

    @property
    def failure(self) -> Failure | None:
        return self.failures.get(self.group)

    def lacking_in(self, group: str) -> int:
        if group in self.draft.nowhere:
            return int(not self.plan.live_in(group))
        return max(self.failures[group].missing, 1) if group in self.failures else 0

    @property
    def lacking(self) -> int:
        """In all groups of the job."""
        return sum(map(self.lacking_in, self.failures))

    @property
    def blocked(self) -> int:
        """What the group's explanation would then call missing, and the vacancies that wait behind a canary."""
        return self.lacking_in(self.group) + self.plan.changes[self.group].held_back

    @property
    def left_to_replace(self) -> int:
        """Allocations of an older version, beyond those whose replacement the last plan tried to place."""
        job, changes = self.plan.state.job, self.plan.changes[self.group]
        own = (old for old in self.plan.state.allocations if old.task_group == self.group and old.live)
        outdated = {old.id for old in own if job and old.job_version != job.version}
        tried = (slot.previous for slot in changes.slots)
        dealt_with = (*changes.in_place, *(stop.allocation for stop in changes.stops), *filter(None, tried))
        return len(outdated - {old.id for old in dealt_with})

    @cached_property
    def behind(self) -> int:
        """The replacements that would never get their turn."""
        return self.left_to_replace if self.simulation.at_rest and self.failure else 0

    @cached_property
    def missing(self) -> int:
        """What a search tries to bring to nothing."""
        return self.blocked + self.behind + sum(missing(self.simulation.world, key) for key in self.others)

    @property
    def placed(self) -> list[Allocation]:
        """For any job."""
        usage, changed = self.simulation.before.snapshot.usage, self.simulation.world.changed_allocations().values()
        return [new for some in changed for new in some if new.live and not usage.find(new.node_id, new.id)]


@dataclass(frozen=True, eq=False)
class DryRuns:
    """Tries drafts for one group of a job. Unless they run `to_rest`, each is a glance at the job's next step."""

    world: World
    group: str
    budget: Budget
    others: Collection[JobKey] = ()
    to_rest: bool = False
    best_only: bool = False  # a remedy that could not rank first is not wanted
    _latest: deque[Trial] = field(default_factory=lambda: deque(maxlen=_TRIALS_KEPT))

    def until_rest(self) -> "DryRuns":
        return DryRuns(self.world, self.group, self.budget, self.others, to_rest=True, best_only=self.best_only)

    def run(self, draft: Draft) -> Trial:
        """Several kinds of remedy begin with the same edit, which is tried once."""
        if known := next((trial for trial in self._latest if trial.draft == draft), None):
            return known
        self._latest.append(trial := self._simulated(draft))
        return trial

    def _simulated(self, draft: Draft) -> Trial:
        simulation = Simulation(self.world, self.budget, {draft.job.key, *self.others})
        simulation.change(draft.cluster_change)
        simulation.submit(draft.submitted or draft.job)
        if self.to_rest:
            simulation.run()
        else:
            simulation.glance()
        return Trial(draft, simulation, self.group, self.others)
