"""A sticky volume outlasts the allocation that had it."""

from collections.abc import Sequence

from cluster.spec.allocation import Allocation
from cluster.spec.job import TaskGroup
from scheduler.engine.reconcile.changes import Slot


def with_predecessors(group: TaskGroup, slots: list[Slot], allocations: Sequence[Allocation]) -> list[Slot]:
    """A name that has stood vacant follows its last allocation, and so goes back to that one's volume."""
    if not any(request.sticky for request in group.volumes.values()):
        return slots
    by_age = sorted(allocations, key=lambda allocation: allocation.create_index)
    last = {old.index: old for old in by_age if not old.live and not old.next_allocation}
    return [slot if slot.previous or slot.canary else slot._replace(previous=last.get(slot.number)) for slot in slots]
