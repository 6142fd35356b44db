"""A drain that a job holds up. `engine/drain.py` says what it waits for."""

from collections.abc import Iterator

from cluster.spec.base import MINUTE
from cluster.spec.job import MigrateStrategy
from cluster.spec.standing import counted
from cluster.spec.times import unix_ns
from scheduler.core.events import drain_deadline
from scheduler.engine.drain import DrainWait, Stays, drain_step
from scheduler.engine.watch import patience
from scheduler.explain.answers import Stall
from scheduler.explain.progress import drain_began
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene
from scheduler.explain.wording import listed

_TIME_TO_END = 2 * MINUTE  # beyond its tasks' kill_timeout


def _find(scene: Scene) -> Iterator[Stall]:
    world, state = scene.world, scene.state
    hosts = {allocation.node_id for allocation in state.allocations if not allocation.ended}
    draining = (node for node in world.nodes(sorted(hosts)).values() if node.drain_strategy)
    in_time = [node for node in draining if not (drain_deadline(node) and scene.has_come(drain_deadline(node)))]
    step = drain_step(in_time, {state.key: state}, world.now)
    moving = {allocation.task_group for allocation in step.move}
    for wait in step.waits:
        if wait.stays is Stays.TURN and wait.group in moving:
            continue
        if awaited := _awaited(scene, wait):
            node, number = wait.node, len(wait.allocations)
            staying = f"{counted(number, 'allocation')} of {scene.job.id} {'stays' if number == 1 else 'stay'}"
            yield scene.stall(
                "drain",
                f"{staying} on {node.name} until {awaited}".strip(),
                since=drain_began(node),
                until=drain_deadline(node),
                then=f"the drain stops whatever is left on {node.name}",
                allocations=wait.allocations,
                actions=[actions.end_drain(node)],
                node_id=node.id,
                blocked_job=scene.job.id if wait.stays is Stays.TURN and _lacks_room(scene, wait) else "",
            )


def _awaited(scene: Scene, wait: DrainWait) -> str:
    """Empty while the drain is only taking its time."""
    match wait.stays:
        case Stays.BATCH:
            return "the batch work ends."
        case Stays.ENDING if wait.allocations[0].unknown:
            return "the node is heard from, or lost_after passes."
        case Stays.ENDING:
            return "the node reports the end, which is overdue." if _slow_to_end(scene, wait) else ""
    if not scene.at_rest and _is_under_way(scene, wait):
        return ""
    if _lacks_room(scene, wait):
        return f"a replacement runs. {scene.why_blocked}"
    if wait.unreported:
        nodes = listed(allocation.node_name for allocation in wait.unreported)
        return f"the health of {counted(len(wait.unreported), 'allocation')} on {nodes} is reported."
    deployment = scene.state.deployment
    if deployment and deployment.job_version == scene.job.version and deployment.status in ("paused", "failed"):
        return f'more of group "{wait.group}" run, and its {deployment.status} deployment places none.'
    return f'more of group "{wait.group}" run, with their health reported.'


def _lacks_room(scene: Scene, wait: DrainWait) -> bool:
    if not scene.blocked:
        return False
    queued = scene.world.outcome(scene.state.key).queued
    return queued.get(wait.group, 0) > 0 or not any(queued.values())


def _is_under_way(scene: Scene, wait: DrainWait) -> bool:
    """A replacement is about to be placed, or has not yet had its time to turn healthy."""
    world, group = scene.world, scene.job.group(wait.group)
    if any(
        evaluation.status == "pending" and scene.has_come(unix_ns(evaluation.wait_until))
        for evaluation in world.queue.of_job(wait.key)
    ):
        return True
    allowed = patience((group and group.migrate) or MigrateStrategy())
    peers = (allocation for allocation in scene.state.allocations if allocation.task_group == wait.group)
    told_to_leave = (alloc.modify_time for alloc in peers if alloc.live and alloc.desired_transition.migrate)
    latest = max((*told_to_leave, *(allocation.create_time for allocation in wait.unreported)), default=0)
    return not scene.has_come(latest + allowed)


def _slow_to_end(scene: Scene, wait: DrainWait) -> bool:
    group = scene.job.group(wait.group)
    allowed = _TIME_TO_END + (max((task.kill_timeout or 0 for task in group.tasks), default=0) if group else 0)
    return not scene.at_rest and scene.has_come(min(alloc.modify_time for alloc in wait.allocations) + allowed)


KIND = Kind("drain", "Holds up a drain", _find, steady=True, outlasts_stop=True)
