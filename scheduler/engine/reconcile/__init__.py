"""What must change for a job's allocations to match the job. Where they go is not decided here."""

from cluster.spec.allocation import Allocation
from scheduler.engine.moment import Moment
from scheduler.engine.reconcile.changes import NOT_NEEDED, Changes, JobState, Stop
from scheduler.engine.reconcile.counted import reconcile_counted
from scheduler.engine.reconcile.disconnects import sort_out
from scheduler.engine.reconcile.everywhere import reconcile_everywhere
from scheduler.engine.reconcile.sticky import with_predecessors
from scheduler.engine.reconcile.updating import Situation
from scheduler.engine.snapshot import Snapshot


def reconcile(snapshot: Snapshot, state: JobState, moment: Moment) -> dict[str, Changes]:
    """By group, including the groups that the job no longer has."""
    job = state.job
    wanted = {} if job is None or job.stop or job.is_template else {group.name: group for group in job.task_groups}
    by_group: dict[str, list[Allocation]] = {name: [] for name in wanted}
    for allocation in state.allocations:
        by_group.setdefault(allocation.task_group, []).append(allocation)

    result = {}
    for name, allocations in by_group.items():
        changes = result[name] = Changes()
        found = sort_out(snapshot.fleet, state, allocations, moment.now, changes)
        if job is None or name not in wanted or not wanted[name].count:
            changes.stops += [Stop(alloc, NOT_NEEDED) for alloc in found.aside]
        if job is None or name not in wanted:
            changes.stops += [Stop(alloc, NOT_NEEDED) for alloc in found.kept if alloc.live]
            continue
        situation = Situation(snapshot, state, job, wanted[name], moment.now)
        if job.on_every_node:
            reconcile_everywhere(situation, found.kept, found.away, changes)
        else:
            reconcile_counted(situation, found, changes)
            changes.slots = with_predecessors(situation.group, changes.slots, allocations)
    return result
