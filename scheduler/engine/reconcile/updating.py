"""What all kinds of job share about moving to a new version: which allocations must be replaced, and how fast."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment, GroupRollout
from cluster.spec.job import Job, TaskGroup, UpdateStrategy
from cluster.spec.job_updates import needs_replacing
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import UNLIMITED, Mask
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey


@dataclass(frozen=True)
class Situation:
    """One group of a job that is meant to run."""

    snapshot: Snapshot
    state: JobState
    job: Job
    group: TaskGroup
    now: int
    _changed: dict[int, bool] = field(default_factory=dict)
    _keeps: dict[tuple[bool, int], Mask] = field(default_factory=dict)

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.snapshot, Ask.of(self.job, self.group))

    @cached_property
    def deployment(self) -> Deployment | None:
        """That of the current version, unless it is over and done with."""
        latest = self.state.deployment
        return latest if latest and latest.job_version == self.job.version and latest.status != "successful" else None

    @property
    def rollout(self) -> GroupRollout | None:
        return self.deployment.task_groups.get(self.group.name) if self.deployment else None

    @property
    def halted(self) -> bool:
        return self.deployment is not None and self.deployment.status in ("paused", "failed")

    @property
    def strategy(self) -> UpdateStrategy | None:
        """None where the group is not rolled out step by step."""
        update = self.group.update
        return update if update and update.max_parallel and not self.job.runs_to_completion else None

    def may_stay(self, allocation: Allocation) -> bool:
        """On its node, through an update in place. It is judged by its own volumes."""
        survey, at = self.survey, self.snapshot.fleet.position[allocation.node_id]
        if not survey.ask.volumes:
            return bool(survey.keeps[at])
        unchecked = any(mount.unchecked for mount in allocation.mounts)
        requests = [request for request in survey.ask.volumes if not (unchecked and request.type == "csi")]
        key = unchecked, allocation.index if any(request.per_alloc for request in requests) else 0
        if key not in self._keeps:
            self._keeps[key] = Survey.of(self.snapshot, replace(survey.ask, volumes=requests, index=key[1])).keeps
        return bool(self._keeps[key][at])

    def outdated(self, allocation: Allocation) -> bool:
        return allocation.job_version != self.job.version

    def changed_since(self, version: int) -> bool:
        """Whether an allocation of that version can't be updated in place."""
        if version not in self._changed:
            earlier = self.state.versions.get(version)
            self._changed[version] = earlier is None or needs_replacing(earlier, self.job, self.group.name)
        return self._changed[version]

    def split(self, allocations: Iterable[Allocation]) -> tuple[list[Allocation], list[Allocation]]:
        """The outdated ones: those to update in place, and those to replace, lowest index first."""
        in_place, destructive = list[Allocation](), list[Allocation]()
        for alloc in filter(self.outdated, allocations):
            if self.changed_since(alloc.job_version):
                destructive.append(alloc)
            elif alloc.live:
                (in_place if self.may_stay(alloc) else destructive).append(alloc)
        return in_place, sorted(destructive, key=lambda alloc: (alloc.index, alloc.node_id))

    def step_size(self, allocations: Sequence[Allocation]) -> int:
        """How many replacements may start now."""
        if self.strategy is None:
            return UNLIMITED
        id = self.deployment.id if self.deployment else None
        members = [alloc for alloc in allocations if alloc.deployment_id == id and alloc.desired_status == "run"]
        members = [alloc for alloc in members if not alloc.desired_transition.migrate]
        if self.halted or any(alloc.healthy is False and not alloc.next_allocation for alloc in members):
            return 0
        unproven = (alloc for alloc in members if not alloc.healthy and not alloc.next_allocation)
        return max(self.strategy.max_parallel - sum(alloc.client_status != "complete" for alloc in unproven), 0)

    def new_rollout(self, total: int, canaries: int) -> GroupRollout | None:
        """The group's part in a deployment, if this is the version's first evaluation with work to do."""
        latest, update = self.state.deployment, self.strategy
        begun = latest is not None and latest.job_version == self.job.version
        if update is None or begun or not all(map(self.outdated, self.state.allocations)):
            return None
        return GroupRollout(
            auto_revert=update.auto_revert,
            auto_promote=update.auto_promote,
            progress_deadline=update.progress_deadline,
            desired_canaries=canaries,
            desired_total=total,
        )
