"""Slots that ask the same of a node go together, and share one survey."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from cluster.spec.job import TaskGroup
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Mask
from scheduler.engine.reconcile.changes import Slot
from scheduler.engine.reconcile.rescheduling import events_of
from scheduler.engine.survey import Survey


class Run:
    """A slot whose predecessor has a bearing on where it goes is a run of its own."""

    def __init__(self, group: TaskGroup, slots: Sequence[Slot]) -> None:
        first = slots[0]
        self.slots = slots
        self.ask = replace(Ask.of(first.job, group), index=first.number, sticks_to=_volume_node(group, first))
        self.failed_on = _failed_on(first)
        self.replaces: Holding | None = (
            first.previous.holding() if first.previous and first.relation == "update" else None
        )
        self._sticks_to = _sticks_to(group, first)

    def preferred(self, survey: Survey) -> Mask:
        """A sticky disk keeps an allocation on its node, if it fits there."""
        at = survey.snapshot.fleet.position.get(self._sticks_to)
        if at is None or not survey.fits[at]:
            return survey.fits
        return np.isin(np.arange(len(survey.fits)), at)


def runs_of(name: str, slots: Iterable[Slot]) -> Iterator[Run]:
    """In the order of the slots."""
    for of_version in [list(same) for _, same in groupby(slots, lambda slot: slot.job.version)]:
        group = next(group for group in of_version[0].job.task_groups if group.name == name)
        numbered = any(volume.per_alloc for volume in group.volumes.values())
        for alone, alike in groupby(of_version, partial(_stands_alone, group)):
            if alone or numbered:
                yield from (Run(group, [slot]) for slot in alike)
            else:
                yield Run(group, list(alike))


def _stands_alone(group: TaskGroup, slot: Slot) -> bool:
    return slot.previous is not None and bool(
        slot.relation or _sticks_to(group, slot) or _volume_node(group, slot) or _failed_on(slot)
    )


def _sticks_to(group: TaskGroup, slot: Slot) -> str:
    """The ID of the node that has its disk, if that is to be kept."""
    return (
        slot.previous.node_id if slot.previous and (group.ephemeral_disk.sticky or group.ephemeral_disk.migrate) else ""
    )


def _volume_node(group: TaskGroup, slot: Slot) -> str:
    """The ID of the node that has its sticky volume, if its predecessor had that."""
    had = {mount.source for mount in slot.previous.mounts} if slot.previous else ()
    sticks = any(request.sticky and request.source in had for request in group.volumes.values())
    return slot.previous.node_id if slot.previous and sticks else ""


def _failed_on(slot: Slot) -> frozenset[str]:
    if slot.previous is None:
        return frozenset()
    nodes = [event.prev_node_id for event in events_of(slot.previous)]
    return frozenset([*nodes, slot.previous.node_id] if slot.previous.client_status == "failed" else nodes)
