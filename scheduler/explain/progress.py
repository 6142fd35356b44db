"""How far a rollout or a drain has come."""

from collections import Counter
from collections.abc import Iterable

from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment
from cluster.spec.node import Node
from cluster.spec.times import unix_ns
from scheduler.core.events import drain_deadline
from scheduler.core.world import World
from scheduler.engine.reconcile.changes import JobState
from scheduler.explain.answers import DrainProgress, GroupProgress, Rollout


def rollout_of(state: JobState) -> Rollout | None:
    """Of the current version, while that is not all up and healthy."""
    job, deployment = state.job, state.deployment
    if job is None or job.stop or job.is_template:
        return None
    if deployment and (deployment.job_version != job.version or deployment.status == "successful"):
        deployment = None
    present = [alloc for alloc in state.allocations if alloc.desired_status == "run" and not alloc.next_allocation]
    tally = Counter(
        (alloc.task_group, _standing(alloc, job.version, deployment.id if deployment else "")) for alloc in present
    )
    if not deployment and not any(standing == "starting" for _, standing in tally):
        return None
    groups = {}
    for group in job.task_groups:
        counts = {standing: tally[group.name, standing] for standing in ("healthy", "starting", "unhealthy", "old")}
        part = deployment.task_groups.get(group.name) if deployment else None
        everywhere = part.desired_total if part else sum(counts.values())
        canaries = part.desired_canaries if part and part.awaits_promotion else 0
        groups[group.name] = GroupProgress(everywhere if job.on_every_node else group.count, canaries, **counts)
    if deployment is None:
        return Rollout(job.version, "running", groups)
    until = deployment.deadline if deployment.status == "running" else 0
    return Rollout(job.version, deployment.status, groups, deployment.id, deployment.create_time, until)


def _standing(allocation: Allocation, version: int, deployment_id: str) -> str:
    """Outside a deployment nobody waits for health, so to run is enough."""
    if allocation.unknown:
        return "gone"
    if allocation.job_version != version:
        return "old" if allocation.live else "gone"
    if allocation.healthy is False or allocation.client_status == "failed":
        return "unhealthy"
    if allocation.ended:
        return "gone"
    watched = deployment_id and allocation.deployment_id == deployment_id
    return "healthy" if (allocation.healthy if watched else allocation.client_status != "pending") else "starting"


def last_changed(deployment: Deployment, allocations: Iterable[Allocation]) -> int:
    """Nomad gives no time for some changes of status. Then it is the last time known, which is too early."""
    members = (allocation.modify_time for allocation in allocations if allocation.deployment_id == deployment.id)
    return deployment.modify_time or max([deployment.create_time, *members])


def drain_began(node: Node) -> int:
    return unix_ns(node.drain_strategy.started_at) if node.drain_strategy else 0


def drain_of(world: World, node: Node, gone: int) -> DrainProgress | None:
    if node.drain_strategy is None:
        return None
    spared = node.drain_strategy.ignore_system_jobs
    present = (allocation for allocation in world.allocations_on([node.id]) if not allocation.ended)
    left = [allocation for allocation in present if not (spared and allocation.job_type == "system")]
    leaving = sum(not allocation.live or bool(allocation.desired_transition.migrate) for allocation in left)
    return DrainProgress(drain_began(node), drain_deadline(node), gone, leaving, len(left) - leaving)
