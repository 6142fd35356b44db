"""The cluster as the scheduler sees it: what is stored, and on top of that what it has decided since."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random

from cluster.spec.allocation import Allocation, Holding
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import Namespace, NodePool, SchedulerConfig
from cluster.spec.standing import Outcome
from cluster.spec.volume import Volume, VolumeKey
from cluster.spec.writes.state import Effects, stamped
from scheduler.core.budget import Budget
from scheduler.core.queue import Queue
from scheduler.core.source import Source
from scheduler.engine.moment import Moment
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot

_TICK = 1000  # the least that Nomad's times tell apart


@dataclass
class _JobChanges:
    """Of one job: whatever differs from the source."""

    current: Job | None = None
    versions: dict[int, Job] = field(default_factory=dict)
    allocations: dict[str, Allocation] = field(default_factory=dict)
    deployment: Deployment | None = None
    outcome: Outcome | None = None
    state: JobState | None = None  # made from the rest, when asked for

    def copied(self) -> "_JobChanges":
        return replace(self, versions=dict(self.versions), allocations=dict(self.allocations))


class World:
    """It is a `State`, so the rules of writes work on it. Nothing here reaches the source."""

    user = ""

    def __init__(self, source: Source, snapshot: Snapshot, now: int, random: Random) -> None:
        self.source, self._snapshot, self._random = source, snapshot, random
        self.index, self.now = snapshot.index + 1, now  # of the write that is under way
        self.room_index, self.nodes_index, self.drains_due = source.room_index, source.nodes_index, source.drains_due
        self.budget = Budget()  # of all dry runs on it and on its copies
        self.queue_changed = False  # by this write, in more than that evaluations have run
        self.journal: list[Effects] = []  # all that was stored, for whoever drives the world to take away
        self._jobs: dict[JobKey, _JobChanges] = {}
        self._allocations: dict[str, Allocation] = {}
        self._uncounted: dict[str, Allocation] = {}  # not yet in the snapshot
        self._deployments: dict[str, Deployment] = {}
        self._to_watch: dict[str, JobKey] = {}
        self._watched_at: dict[str, int] = {}

    def fork(self) -> "World":
        """A copy to try things on. The same trial gives the same IDs, and so the same answer."""
        self.snapshot  # noqa: B018 (brought up to date once, for all copies)
        fork = copy(self)
        vars(fork).update({name: part.copy() for name, part in vars(self).items() if isinstance(part, dict)})
        fork._jobs = {key: changes.copied() for key, changes in self._jobs.items()}
        fork._random, fork.journal = Random(f"{self.index} {len(self._allocations)}"), []
        fork.queue = self.queue.copied()
        return fork

    def commit(self, *, at: int = 0) -> None:
        """Ends this write and begins the next, a moment later or `at` that time."""
        self._snapshot = replace(self._snapshot, index=self.index)
        self.index, self.now, self.queue_changed = self.index + 1, max(self.now + _TICK, at), False

    @property
    def moment(self) -> Moment:
        return Moment(self.now, self._random)

    def new_id(self) -> str:
        return self.moment.new_id()

    # Nodes and scopes.

    @property
    def snapshot(self) -> Snapshot:
        if self._uncounted:
            now = {(new.id, new.node_id): new.holding() for new in self._uncounted.values()}
            self._snapshot, self._uncounted = recounted(self._snapshot, now), {}
        return self._snapshot

    @property
    def config(self) -> SchedulerConfig:
        return self._snapshot.config

    def namespace(self, name: str) -> Namespace | None:
        return self._snapshot.namespaces.get(name)

    def pool(self, name: str) -> NodePool | None:
        return self._snapshot.pools.get(name)

    def quota(self, name: str) -> Quota | None:
        return self._snapshot.quotas.get(name)

    def volume(self, key: VolumeKey) -> Volume | None:
        return self._snapshot.storage.volumes.get(key)

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        return {id: node for id in ids if (node := self._snapshot.fleet.node(id))}

    def all_nodes(self) -> Sequence[Node]:
        return self._snapshot.fleet.nodes

    def draining_nodes(self) -> list[Node]:
        return list(self._snapshot.fleet.that("drain", lambda node: node.drain_strategy is not None).values())

    def silent_nodes(self) -> list[Node]:
        return list(self._snapshot.fleet.silent.values())

    @property
    def stopping(self) -> list[str]:
        """The allocations that were told to stop, and have not reported their end."""
        return sorted(id for id, _ in self.snapshot.usage.stopping.items()) if self._snapshot.wait_for_reports else []

    def holdings_on(self, nodes: Iterable[Node]) -> list[Holding]:
        return [holding for node in nodes for holding in self.snapshot.usage.on_node[node.id]]

    # Jobs, and what belongs to them.

    def job(self, key: JobKey) -> Job | None:
        return (key in self._jobs and self._jobs[key].current) or self.source.job(key)

    def jobs(self, keys: Collection[JobKey]) -> list[Job]:
        changed = {key: job for key in keys if key in self._jobs and (job := self._jobs[key].current)}
        return [*self.source.jobs([key for key in keys if key not in changed]), *changed.values()]

    def system_jobs(self) -> list[Job]:
        changed = {key: changes.current for key, changes in self._jobs.items() if changes.current}
        jobs = {job.key: job for job in self.source.system_jobs()} | changed
        return [job for job in jobs.values() if job.type == "system" and not job.stop]

    def versions(self, key: JobKey) -> list[Job]:
        versions = {job.version: job for job in self.source.versions(key)} | self._changes(key).versions
        return sorted(versions.values(), key=lambda job: -job.version)

    def allocations(self, ids: Collection[str]) -> dict[str, Allocation]:
        changed = {id: self._allocations[id] for id in ids if id in self._allocations}
        return self.source.allocations([id for id in ids if id not in changed]) | changed

    def allocations_on(self, node_ids: Collection[str]) -> list[Allocation]:
        wanted = set(node_ids)
        changed = {id: new for id, new in self._allocations.items() if new.node_id in wanted} if wanted else {}
        return list(({old.id: old for old in self.source.allocations_on(node_ids)} | changed).values())

    def deployments(self, ids: Collection[str]) -> dict[str, Deployment]:
        changed = {id: self._deployments[id] for id in ids if id in self._deployments}
        return self.source.deployments([id for id in ids if id not in changed]) | changed

    def outcome(self, key: JobKey) -> Outcome:
        return (key in self._jobs and self._jobs[key].outcome) or self.source.outcome(key)

    def state(self, key: JobKey) -> JobState:
        return self.states([key])[key]

    def states(self, keys: Collection[JobKey]) -> dict[JobKey, JobState]:
        stored = self.source.states(keys)
        return {key: self._overlaid(stored[key]) if key in self._jobs else stored[key] for key in keys}

    def _overlaid(self, stored: JobState) -> JobState:
        changes = self._jobs[stored.key]
        if changes.state is None:
            allocations = {old.id: old for old in stored.allocations} | changes.allocations
            versions = {**stored.versions, **({stored.job.version: stored.job} if stored.job else {})}
            deployments = filter(None, (changes.deployment, stored.deployment))
            changes.state = JobState(
                stored.key,
                changes.current or stored.job,
                [allocation for allocation in allocations.values() if not allocation.superseded],
                versions | changes.versions,
                max(deployments, key=lambda deployment: deployment.job_version, default=None),
            )
        return changes.state

    def changed_allocations(self) -> dict[JobKey, Collection[Allocation]]:
        """For each job that anything was stored about. They are as they were stored last."""
        return {key: changes.allocations.values() for key, changes in self._jobs.items()}

    # What is due.

    @cached_property
    def queue(self) -> Queue:
        return Queue(self.source.pending(), self.source.blocked(), self.source.open_evaluations)

    def deployments_due(self) -> dict[str, JobKey]:
        stored = {id: key for id, key in self.source.deployments_due().items() if id not in self._watched_at}
        late = {id: self._deployments[id].job_key for id, time in self.deadlines().items() if time <= self.now}
        return stored | late | self._to_watch

    def deadlines(self) -> dict[str, int]:
        """Those still to be acted on, of the deployments that have changed."""
        running = (deployment for deployment in self._deployments.values() if deployment.status == "running")
        return {
            deployment.id: deployment.deadline
            for deployment in running
            if deployment.deadline > self._watched_at.get(deployment.id, 0)
        }

    # Changes.

    def store(self, effects: Effects) -> None:
        self.journal.append(effects)
        self._store_cluster(effects)
        for job in effects.marked:
            changes, marked = self._changes(job.key), stamped(job, self.index, self.now)
            current = self.job(job.key)
            changes.versions[job.version] = marked
            changes.current = marked if current and current.version == job.version else changes.current
        for job in effects.jobs:
            changes = self._changes(job.key)
            changes.current = changes.versions[job.version] = job
        for allocation in effects.allocations:
            new = stamped(allocation, self.index, self.now)
            self._changes(new.job_key).allocations[new.id] = self._allocations[new.id] = self._uncounted[new.id] = new
        for deployment in effects.deployments:
            self._store_deployment(stamped(deployment, self.index, self.now))
        self._to_watch |= {id: self._deployments[id].job_key for id in effects.to_watch}
        for evaluation in effects.evaluations:
            self.queue.store(stamped(evaluation, self.index, self.now))
            self.queue_changed |= evaluation.status == "pending"
        if effects.nodes or effects.removed_nodes:
            self.nodes_index = self.index
        self.drains_due |= bool(effects.nodes or effects.removed_nodes or effects.allocations)
        if effects.makes_room:
            self.room_index, self.queue_changed = self.index, True

    def conclude(self, key: JobKey, outcome: Outcome) -> None:
        self._jobs.setdefault(key, _JobChanges()).outcome = outcome

    def note_watched(self, deployment_id: str) -> None:
        """Before the step's effects, which may make another step due."""
        self._watched_at[deployment_id] = self.now
        self._to_watch.pop(deployment_id, None)

    def _changes(self, key: JobKey) -> _JobChanges:
        """To be added to."""
        changes = self._jobs.get(key) or self._jobs.setdefault(key, _JobChanges())
        changes.state = None
        return changes

    def _store_cluster(self, effects: Effects) -> None:
        snapshot = self._snapshot
        if effects.config or effects.quotas or effects.pools:
            snapshot = replace(
                snapshot,
                config=effects.config or snapshot.config,
                quotas={**snapshot.quotas, **{quota.name: quota for quota in effects.quotas}},
                pools={**snapshot.pools, **{pool.name: pool for pool in effects.pools}},
            )
        if effects.volumes:
            snapshot = replace(snapshot, storage=snapshot.storage.with_volumes(effects.volumes))
        nodes = [stamped(node, self.index, self.now) for node in effects.nodes]
        self._snapshot = snapshot.with_nodes(nodes).without_nodes([node.id for node in effects.removed_nodes])

    def _store_deployment(self, deployment: Deployment) -> None:
        changes = self._changes(deployment.job_key)
        self._deployments[deployment.id] = deployment
        if changes.deployment is None or changes.deployment.job_version <= deployment.job_version:
            changes.deployment = deployment


def recounted(snapshot: Snapshot, holdings: Mapping[tuple[str, str], Holding | None]) -> Snapshot:
    """Given what some allocations hold now, each under its ID and its node's."""
    added, removed = [], []
    for (id, node_id), new in holdings.items():
        if (old := snapshot.usage.find(node_id, id)) != new:
            removed += [old] if old else []
            added += [new] if new else []
    return snapshot.with_stored(added, removed)
