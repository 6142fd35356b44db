"""What follows from nodes' reports about allocations, and from stopping some."""

from collections.abc import Iterable, Sequence

from cluster.spec.allocation import Allocation
from cluster.spec.errors import NotFound
from cluster.spec.writes.jobs import check_scopes, stored_job
from cluster.spec.writes.state import Effects, Records, State, evaluations
from cluster.spec.writes.volumes import released

BeforeAndAfter = tuple[Allocation, Allocation]


def stored_allocations(records: Records, ids: Iterable[str]) -> dict[str, Allocation]:
    """In the order of `ids`."""
    wanted = dict.fromkeys(ids)
    found = records.allocations(wanted)
    if absent := [id for id in wanted if id not in found]:
        raise NotFound(f'alloc not found: "{absent[0]}"')
    return {id: found[id] for id in wanted}


def reported(state: State, changes: Sequence[BeforeAndAfter]) -> Effects:
    """Health counts towards a deployment, and a failure, or news of an unknown one, has its job evaluated."""
    changes = [(before, after) for before, after in changes if before != after]
    by_deployment: dict[str, list[BeforeAndAfter]] = {}
    for before, after in changes:
        if after.deployment_id and before.healthy != after.healthy:
            by_deployment.setdefault(after.deployment_id, []).append((before, after))
    active = {id: deployment for id, deployment in state.deployments(by_deployment).items() if deployment.active}
    failed = {after.job_key for before, after in changes if before.live and after.client_status in ("failed", "lost")}
    heard_of = {after.job_key for before, after in changes if before.unknown}
    reconnects = evaluations(state, state.jobs(heard_of), "reconnect") if heard_of else []
    to_evaluate = [job for job in state.jobs(failed - heard_of) if not job.on_every_node and not job.stop]
    ended = (after for before, after in changes if after.mounts and not before.ended)
    return Effects(
        allocations=[after for _, after in changes],
        deployments=[deployment.counting(by_deployment[id], state.now) for id, deployment in active.items()],
        to_watch=list(active),
        evaluations=evaluations(state, to_evaluate, "alloc-failure") + reconnects + released(state, ended),
    )


def stop(state: State, ids: Iterable[str]) -> Effects:
    """Their jobs' evaluations stop them, and place others."""
    allocations = stored_allocations(state, ids).values()
    jobs = [stored_job(state, key) for key in {allocation.job_key for allocation in allocations}]
    for job in jobs:
        check_scopes(state, job)
    marked = [allocation.migrating() for allocation in allocations]
    return Effects(allocations=marked, evaluations=evaluations(state, jobs, "alloc-stop"))
