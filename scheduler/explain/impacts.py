"""What a simulation did to each job."""

from collections import Counter
from collections.abc import Collection

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from scheduler.core.simulation import Simulation
from scheduler.core.status import missing
from scheduler.explain.answers import JobImpact

_DESTINATIONS_NAMED = 5


def impacts(simulation: Simulation) -> list[JobImpact]:
    """Of each job that was touched or is in focus, the worst hit first."""
    changed = simulation.world.changed_allocations()
    keys = {*simulation.evaluated, *simulation.focus}
    found = (_impact(simulation, key, changed.get(key, ())) for key in keys)
    touched = (job for job in found if job.key in simulation.focus or job != _untouched(job))
    return sorted(touched, key=lambda job: (-job.stranded, not job.interrupted, -job.waiting, job.key))


def _untouched(job: JobImpact) -> JobImpact:
    return JobImpact(job.id, job.namespace, job.missing_before, job.missing_before, 0)


def _impact(simulation: Simulation, key: JobKey, changed: Collection[Allocation]) -> JobImpact:
    was_live = {holding.id: not holding.stopping for holding in simulation.before.snapshot.usage.of_job[key]}
    gone = [allocation for allocation in changed if was_live.get(allocation.id) and not allocation.live]
    if unknown := [allocation for allocation in changed if allocation.unknown and allocation.live]:
        earlier = simulation.before.allocations([allocation.id for allocation in unknown if allocation.id in was_live])
        gone += [
            allocation for allocation in unknown if allocation.id in earlier and not earlier[allocation.id].unknown
        ]
    new = [allocation for allocation in changed if allocation.id not in was_live and allocation.live]
    updated = {_place_of(old) for old in gone if not _displaced(old) and old.client_status != "failed"}
    arrived = Counter(allocation.task_group for allocation in new if _place_of(allocation) not in updated)
    displaced = Counter(old.task_group for old in gone if _displaced(old) and not old.on_every_node)
    replaced, moved = len(new) - arrived.total(), (arrived & displaced).total()
    before, after = missing(simulation.before, key), missing(simulation.world, key)
    lost = max(len(gone) - replaced - moved, 0)
    # A job on every node lacks nothing on a node that is gone.
    stranded = min(
        lost, max(after - before, 0) if gone and gone[0].on_every_node else min(displaced.total() - moved, after)
    )
    stored_at = simulation.before.snapshot.index
    return JobImpact(
        id=key[1],
        namespace=key[0],
        missing_before=before,
        missing_after=after,
        moved=moved,
        placed=arrived.total() - moved,
        evicted=sum(
            alloc.desired_status == "evict" and was_live.get(alloc.id, alloc.create_index > stored_at)
            for alloc in changed
        ),
        stopped=lost - stranded,
        stranded=stranded,
        destinations=list(dict.fromkeys(allocation.node_name for allocation in new))[:_DESTINATIONS_NAMED],
        replaced=replaced,
        interrupted=key in simulation.uptime.interrupted,
    )


def _displaced(allocation: Allocation) -> bool:
    lost, evicted = allocation.client_status in ("lost", "unknown"), allocation.desired_status == "evict"
    return lost or evicted or bool(allocation.desired_transition.migrate)


def _place_of(allocation: Allocation) -> tuple[str, str]:
    """What an allocation shares with the one of a new version that replaces it."""
    return allocation.name, allocation.node_id if allocation.on_every_node else ""
