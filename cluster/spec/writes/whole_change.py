"""Carrying out a `Change`, for real or in a preview."""

from cluster.spec.change import Change, nodes_meeting, nodes_named
from cluster.spec.node import DEFAULT_DRAIN
from cluster.spec.writes import allocations, jobs, nodes, scopes, volumes
from cluster.spec.writes.state import State


def make_change(state: State, change: Change) -> None:
    """Part by part, each on top of those before it. So a job may name the pool of a node that the change adds."""
    for quota in change.quotas:
        state.store(scopes.put_quota(state, quota))
    if change.scheduler_config:
        state.store(scopes.configure(state, change.scheduler_config))
    _change_nodes(state, change)
    if change.volumes:
        state.store(volumes.put(state, change.volumes))
    for left in change.detach:
        state.store(volumes.detach(state, (left.namespace, left.volume_id), left.node_id))
    for name in change.stop_jobs:
        state.store(jobs.stop(state, jobs.stored_job(state, (name.namespace, name.id))))
    if change.stop_allocs:
        state.store(allocations.stop(state, change.stop_allocs))
    for job in change.all_jobs:
        current = state.job(job.key)
        jobs.check_accepting(state)
        jobs.check_job(state, job, current)
        state.store(jobs.register(state, job, current))


def _change_nodes(state: State, change: Change) -> None:
    # Chosen first, so that a node which the change adds is not lost or drained with those that it stands in for.
    lost, drained = (
        [node.id for node in nodes_meeting(state.all_nodes(), constraints)] if constraints else []
        for constraints in (change.lose, change.drain)
    )
    if change.nodes:
        state.store(nodes.put(state, change.nodes))
    if lost:
        state.store(nodes.lose(state, lost))
    if drained:
        working = (node for node in state.nodes(drained).values() if not node.drain)
        state.store(nodes.changed(state, [(node, nodes.draining(node, DEFAULT_DRAIN, state.now)) for node in working]))
    if change.remove_nodes:
        by_id = state.nodes(change.remove_nodes)
        among = list(by_id.values()) if by_id.keys() >= set(change.remove_nodes) else state.all_nodes()
        state.store(nodes.remove(state, nodes_named(among, change.remove_nodes)))
