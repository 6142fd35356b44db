"""Snapshot and job in, plan out. Passes, dry runs, remedies and what-ifs all come through here."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.evaluation import GroupUpdates
from scheduler.engine.moment import Moment
from scheduler.engine.placer import Failure, NewAllocation, Placer
from scheduler.engine.reconcile import reconcile
from scheduler.engine.reconcile.changes import Changes, JobState
from scheduler.engine.snapshot import Snapshot


@dataclass(frozen=True)
class Plan:
    index: int  # of the snapshot that it was made against
    state: JobState
    changes: dict[str, Changes]
    failures: dict[str, Failure]
    placer: Placer

    @property
    def placements(self) -> list[NewAllocation]:
        return self.placer.placements

    @property
    def victims(self) -> list[Holding]:
        return [victim for placement in self.placements for victim in placement.victims]

    @property
    def missing(self) -> int:
        return sum(failure.missing for failure in self.failures.values())

    def missing_in(self, group: str) -> int:
        return self.failures[group].missing if group in self.failures else 0

    @cached_property
    def placed(self) -> Counter[str]:
        """By group."""
        return Counter(placement.holding.group for placement in self.placements)

    def nodes_wanted(self) -> dict[str, int]:
        """For a job on every node: how many nodes each group has, or should have."""
        return {
            name: self.live_in(name) + changes.done + self.missing_in(name) for name, changes in self.changes.items()
        }

    def live_in(self, group: str) -> int:
        """For a job on every node: the group's live allocations after the plan."""
        return self.changes[group].ignored + len(self.changes[group].in_place) + self.placed[group]

    def updates(self) -> dict[str, GroupUpdates]:
        evictions = Counter(placement.holding.group for placement in self.placements for _ in placement.victims)
        updates = {}
        for name, changes in self.changes.items():
            counts = replace(changes.updates(), preemptions=evictions[name])
            if self.state.job and self.state.job.on_every_node:
                counts = replace(counts, place=max(self.placed[name] - counts.destructive_update, 0))
            updates[name] = counts
        return updates


def plan_job(snapshot: Snapshot, state: JobState, moment: Moment, *, detailed: bool = False) -> Plan:
    changes = reconcile(snapshot, state, moment)
    placer = Placer(snapshot, moment, detailed=detailed)
    stopped = (stop.allocation for some in changes.values() for stop in some.stops)
    placer.release([holding for allocation in stopped if (holding := allocation.holding())])
    failures = {}
    job = state.job
    for group in job.task_groups if job and not job.stop and not job.is_template else []:
        if job and job.on_every_node:
            failure = placer.cover(job, group, changes[group.name]) if group.count else None
        else:
            failure = placer.fill(group.name, changes[group.name].slots)
        if failure:
            failures[group.name] = failure
    return Plan(snapshot.index, state, changes, failures, placer)
