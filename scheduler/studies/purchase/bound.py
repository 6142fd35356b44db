"""What every mix that works has to have room for, with the cluster's own free room put to the best use."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from cluster.spec.allocation import Holding
from scheduler.core.world import World
from scheduler.engine.ask import Ask
from scheduler.engine.fleet import Numbers, Positions
from scheduler.engine.preempt import PRIORITY_GAP
from scheduler.engine.survey import Survey
from scheduler.studies.purchase.catalogue import Catalogue
from scheduler.studies.purchase.programme import ROWS, Case, Load
from scheduler.studies.purchase.wants import Want, fit_of, room_on

_MOST_GROUPS = 12


def least_needed(before: World, after: World, wants: Sequence[Want], catalogue: Catalogue, lost: str = "") -> Case:
    """`after` is where `before` comes to rest with nothing bought. What was placed on the way could be elsewhere."""
    movable = _movable(before, after)
    freed = {holding.id: holding for holding in (*movable, *_outdated(after, wants))}
    snapshot = catalogue.beside(after.snapshot.with_holdings(removed=list(freed.values())))
    existing, among = np.arange(len(after.snapshot.fleet)), catalogue.outside(lost)
    rooms, loads = [], []
    for ask, number in [*((want.ask, want.sure) for want in wants if want.sure), *_asks_of(after, movable)]:
        survey = Survey.of(snapshot, ask)
        fit = fit_of(survey, catalogue, among)
        if fit.in_all >= number or not lost:  # what no new node can save need not survive
            rooms.append(room_on(survey, existing).clip(0, number))
            loads.append(Load.of(ask, number, fit.each, fit.together))
    groups, free = _groups(rooms), (snapshot.fleet.capacity - snapshot.usage.used)[ROWS].clip(0)
    for position, (load, room) in enumerate(zip(loads, rooms, strict=True)):
        there = np.array([room[group].sum() for group in groups], np.int64)
        loads[position] = load._replace(each=np.append(load.each, there), together=np.append(load.together, there))
    return Case(loads, [free[:, group].sum(axis=1).tolist() for group in groups])


def _movable(before: World, after: World) -> list[Holding]:
    """What is new, and if that has evicted anything, all that it might have evicted instead."""
    changed = [allocation for some in after.changed_allocations().values() for allocation in some]
    new = [alloc for alloc in changed if alloc.live and not before.snapshot.usage.find(alloc.node_id, alloc.id)]
    found = {alloc.id: holding for alloc in new if not alloc.on_every_node and (holding := alloc.holding())}
    if highest := max((allocation.job_priority for allocation in new if allocation.preempted_allocations), default=0):
        for _, holdings in sorted(after.snapshot.usage.of_job.items()):
            found |= {holding.id: holding for holding in holdings if holding.priority <= highest - PRIORITY_GAP}
    return list(found.values())


def _outdated(world: World, wants: Sequence[Want]) -> Iterator[Holding]:
    """A rollout that goes on gives up their room."""
    for state in world.states(sorted({want.ask.job_key for want in wants})).values():
        old = (alloc for alloc in state.allocations if state.job and alloc.job_version != state.job.version)
        yield from (holding for alloc in old if (holding := world.snapshot.usage.find(alloc.node_id, alloc.id)))


def _asks_of(world: World, holdings: Sequence[Holding]) -> Iterator[tuple[Ask, int]]:
    """With no volumes, which differ from one allocation to the next. Those of an earlier version are left out."""
    ids = {holding.id for holding in holdings}
    for state in world.states(sorted({holding.job_key for holding in holdings})).values():
        if (job := state.job) and not job.on_every_node:
            current = (
                alloc
                for alloc in state.allocations
                if alloc.id in ids and alloc.live and alloc.job_version == job.version
            )
            numbers = Counter(allocation.task_group for allocation in current)
            for group in job.task_groups:
                if numbers[group.name]:
                    yield replace(Ask.of(job, group), volumes=[]), numbers[group.name]


def _groups(rooms: Sequence[Numbers]) -> list[Positions]:
    """The nodes that have room for any load, those that suit the same loads together."""
    suits = np.array([room > 0 for room in rooms])
    if not suits.any():
        return []
    useful = np.flatnonzero(suits.any(axis=0))
    _, sort = np.unique(np.packbits(suits[:, useful], axis=0), axis=1, return_inverse=True)
    sorts = int(sort.max()) + 1
    group = sort.ravel() * min(sorts, _MOST_GROUPS) // sorts
    return [useful[group == number] for number in range(min(sorts, _MOST_GROUPS))]
