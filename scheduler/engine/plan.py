"""Snapshot and job in, plan out. Passes, dry runs, remedies and what-ifs all come through here."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.evaluation import GroupUpdates
from scheduler.engine.effort import WORK_OF_A_WRITE, WORK_OF_AN_EVALUATION, too_heavy
from scheduler.engine.moment import Moment
from scheduler.engine.placer import Failure, NewAllocation, Placer
from scheduler.engine.reconcile import reconcile
from scheduler.engine.reconcile.changes import NOT_NEEDED, UPDATED, Changes, JobState
from scheduler.engine.snapshot import Snapshot


@dataclass(frozen=True)
class Plan:
    index: int  # of the snapshot that it was made against
    state: JobState
    changes: dict[str, Changes]
    failures: dict[str, Failure]
    placer: Placer
    unfinished: bool = False  # it leaves some of its work to another evaluation
    error: str = ""  # why nothing was planned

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

    def unreplaced(self) -> dict[str, int]:
        """For a job on every node: how many of each group are stopped for an update, with nothing in their place."""
        followed = {new.slot.previous.id for new in self.placements if new.slot.previous}
        stops = (stop for changes in self.changes.values() for stop in changes.stops if stop.description == UPDATED)
        return Counter(stop.allocation.task_group for stop in stops if stop.allocation.id not in followed)

    def updates(self) -> dict[str, GroupUpdates]:
        evictions = Counter(placement.holding.group for placement in self.placements for _ in placement.victims)
        updates = {}
        for name, changes in self.changes.items():
            counts = replace(changes.updates(), preemptions=evictions[name])
            if self.state.job and self.state.job.on_every_node:
                counts = replace(counts, place=max(self.placed[name] - counts.destructive_update, 0))
            updates[name] = counts
        return updates


def plan_job(
    snapshot: Snapshot,
    state: JobState,
    moment: Moment,
    *,
    detailed: bool = False,
    most_work: float = WORK_OF_AN_EVALUATION,
) -> Plan:
    placer = Placer(snapshot, moment, detailed=detailed, most_work=most_work)
    job = state.job if state.job and not state.job.stop and not state.job.is_template else None
    if job and (error := too_heavy(job, snapshot.fleet)):
        return Plan(snapshot.index, state, {}, {}, placer, unfinished=True, error=error)
    changes = reconcile(snapshot, state, moment)
    first_part = _first_part(changes, int(most_work / WORK_OF_A_WRITE))
    stopped = (stop.allocation for some in (first_part or changes).values() for stop in some.stops)
    placer.release([holding for allocation in stopped if (holding := allocation.holding())])
    if first_part:
        return Plan(snapshot.index, state, first_part, {}, placer, unfinished=True)
    failures = {}
    for group in job.task_groups if job else []:
        if job and job.on_every_node:
            failure = placer.cover(job, group, changes[group.name]) if group.count else None
        else:
            failure = placer.fill(group.name, changes[group.name].slots)
        if failure:
            failures[group.name] = failure
    return Plan(snapshot.index, state, changes, failures, placer, placer.unfinished)


def _first_part(changes: dict[str, Changes], most: int) -> dict[str, Changes] | None:
    """Where more than `most` are no longer needed or are updated in place: that many of them, and nothing else."""
    part, left = {}, most
    for name, some in changes.items():
        stops = [stop for stop in some.stops if stop.description == NOT_NEEDED]
        taken = stops[: max(left, 0)]
        in_place = [allocation for allocation in some.in_place if allocation.id not in some.amended]
        part[name] = Changes(taken, in_place[: max(left - len(stops), 0)], rollout=some.rollout)
        left -= len(stops) + len(in_place)
    return part if left < 0 else None
