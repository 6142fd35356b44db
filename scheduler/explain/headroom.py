"""How many more allocations of a group fit, with nobody evicted."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random

import msgspec
import numpy as np

from cluster.spec.job import Job, TaskGroup
from cluster.spec.quota import Use, by_dimension
from cluster.spec.scopes import PreemptionConfig
from cluster.spec.standing import counted
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import UNLIMITED, Numbers, Positions
from scheduler.engine.grant import Granter
from scheduler.engine.moment import Moment
from scheduler.engine.placer import Placer
from scheduler.engine.quotas import Meter
from scheduler.engine.reconcile.changes import Slot
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey
from scheduler.explain.answers import Headroom

_MOST_PLACED = 2000  # beyond this many, they are counted node by node and not placed one by one


class Room:
    """Counts what fits without placing it, for an ask in which some amounts may vary. It errs only upward."""

    def __init__(self, survey: Survey, varying: tuple[str, ...] = ()) -> None:
        fixed = [finding for finding in survey.findings if finding.need.check not in varying]
        self.at: Positions = np.flatnonzero(survey.passing(fixed))
        self._room = replace(survey, findings=fixed).room(self.at)
        self._free = {
            finding.need.check: finding.have[self.at] for finding in survey.findings if finding.need.check in varying
        }
        self._shared = [(finding.have[self.at], finding.left) for finding in fixed if finding.left is not None]
        meter = Meter(survey.snapshot, survey.ask)
        footprint = Granter(survey.snapshot, survey.ask, Random(0)).estimate(0)
        used = by_dimension(meter.use.against(meter.amounts))
        self._quota_left = {dimension: max(limit - used[dimension], 0) for dimension, limit in meter.limits.items()}
        self._quota_each = by_dimension(Use().plus([footprint]).against(meter.amounts))

    def on_each_node(self, amounts: Mapping[str, int]) -> Numbers:
        room = self._room
        for dimension, amount in amounts.items():
            room = np.minimum(room, self._free[dimension].clip(0) // max(amount, 1))
        return room

    def on_nodes(self, amounts: Mapping[str, int]) -> int:
        room = self.on_each_node(amounts)
        by_value = (np.minimum(np.bincount(codes, room, len(left)), left.clip(0)) for codes, left in self._shared)
        return min(int(some.sum()) for some in (room, *by_value))

    def in_quota(self, amounts: Mapping[str, int]) -> int:
        each = {**self._quota_each, **amounts}
        return min((left // each[name] for name, left in self._quota_left.items() if each[name]), default=UNLIMITED)

    def in_all(self, amounts: Mapping[str, int]) -> int:
        return min(self.on_nodes(amounts), self.in_quota(amounts))


def headroom_of(snapshot: Snapshot, job: Job, group: TaskGroup) -> Headroom:
    room = Room(Survey.of(snapshot, msgspec.structs.replace(Ask.of(job, group), index=group.count)))
    on_nodes, more = room.on_nodes({}), room.in_all({})
    if 0 < more <= _MOST_PLACED and not job.on_every_node:
        calm = replace(snapshot, config=msgspec.structs.replace(snapshot.config, preemption_config=PreemptionConfig()))
        placer = Placer(calm, Moment(0, Random(0)), detailed=False)
        placer.fill(group.name, [Slot(group.count + number, job) for number in range(more)])
        more = len(placer.placements)
    fit = (
        f"{counted(more, 'more allocation')} of {group.name} would fit"
        if more
        else f"No more of {group.name} would fit"
    )
    limit = f": the nodes have room for {on_nodes}, but its quota does not" if room.in_quota({}) < on_nodes else ""
    return Headroom(more, f"{fit}{limit}.")
