"""A deployment that does not go on. `engine/watch.py` says what it waits for."""

from collections.abc import Iterator, Sequence

from cluster.spec.allocation import Allocation
from cluster.spec.deployment import Deployment
from cluster.spec.standing import counted
from cluster.spec.times import unix_ns
from cluster.spec.writes.deployments import revert_target
from scheduler.engine.watch import Awaits, RolloutWait
from scheduler.explain.answers import Action, Stall
from scheduler.explain.progress import last_changed
from scheduler.explain.stalls import actions
from scheduler.explain.stalls.base import Kind, Scene
from scheduler.explain.stalls.failing import failure_of
from scheduler.explain.wording import listed


def _waits(scene: Scene, awaits: Awaits) -> Iterator[RolloutWait]:
    return (wait for wait in scene.rollout_waits if wait.awaits is awaits)


def _promotion(scene: Scene) -> Iterator[Stall]:
    for _, deployment, canaries in _waits(scene, Awaits.PROMOTION):
        ready = "1 healthy canary" if len(canaries) == 1 else f"{len(canaries)} healthy canaries"
        text = f"Version {deployment.job_version} of {scene.job.id} has {ready}, and waits for someone to promote it."
        offered = [actions.promote(deployment), actions.fail(deployment)]
        yield _stall(scene, "promotion", deployment, text, max(map(_judged_at, canaries)), canaries, offered)


def _paused(scene: Scene) -> Iterator[Stall]:
    for _, deployment, _ in _waits(scene, Awaits.RESUMPTION):
        text = f"The deployment of {scene.job.id} is paused, and goes on only when it is resumed."
        offered = [actions.resume(deployment), actions.fail(deployment)]
        yield _stall(scene, "paused", deployment, text, last_changed(deployment, scene.state.allocations), [], offered)
    for _, deployment, outdated in _waits(scene, Awaits.NEW_VERSION):
        if not scene.world.outcome(scene.state.key).cause:  # else it is stuck for that cause
            left = f", with {counted(len(outdated), 'allocation')} still to replace" if outdated else ""
            text = f"The deployment of {scene.job.id} was given up{left}. {_failure(scene, deployment)}"
            since = last_changed(deployment, scene.state.allocations)
            yield _stall(scene, "paused", deployment, text, since, outdated, _way_back(scene))


def _unhealthy(scene: Scene) -> Iterator[Stall]:
    for _, deployment, unhealthy in _waits(scene, Awaits.REPLACEMENT):
        failed = [allocation for allocation in unhealthy if allocation.client_status == "failed"]
        some = counted(len(unhealthy), f"{'failed' if failed == unhealthy else 'unhealthy'} allocation")
        if all(allocation.canary and allocation.client_status == "complete" for allocation in unhealthy):
            some = "1 exited canary" if len(unhealthy) == 1 else f"{len(unhealthy)} exited canaries"
        text = f"The deployment of {scene.job.id} is halted by {some}, on {_nodes(unhealthy)}.{failure_of(unhealthy)}"
        if not deployment.active:
            text, offered = f"{text} {_failure(scene, deployment)}", _way_back(scene)
        else:
            # To stop one that still runs is no way to retry it: the rollout would take an old allocation down too.
            retry = [actions.reschedule(scene.job)] if failed else []
            offered = [actions.fail(deployment), *_way_back(scene), *retry]
        yield _stall(scene, "unhealthy", deployment, text, min(map(_judged_at, unhealthy)), unhealthy, offered)


def _health(scene: Scene) -> Iterator[Stall]:
    for _, deployment, late in _waits(scene, Awaits.HEALTH):
        some = f"{counted(len(late), 'allocation')} on {_nodes(late)}"
        updates = (group.update for allocation in late if (group := scene.job.group(allocation.task_group)))
        if all(allocation.client_status == "pending" for allocation in late):
            awaited = f"{some} to start"
        elif any(update and update.health_check == "manual" for update in updates):
            awaited = f'someone to set the health of {some}, since its health_check is "manual"'
        else:
            awaited = f"{some} to be reported healthy"
        if deployment.active:
            text = f"The deployment of {scene.job.id} is still waiting for {awaited}."
            offered = [actions.fail(deployment), *_way_back(scene)]
        else:
            text = f"The deployment of {scene.job.id} waited in vain for {awaited}. {_failure(scene, deployment)}"
            offered = _way_back(scene)
        since = max(min(allocation.create_time for allocation in late), deployment.create_time)
        yield _stall(scene, "health", deployment, text, since, late, [*offered, actions.inspect(late[0])])


def _stall(
    scene: Scene,
    kind: str,
    deployment: Deployment,
    text: str,
    since: int,
    allocations: Sequence[Allocation],
    offered: Sequence[Action],
) -> Stall:
    until, then = deployment.deadline if deployment.status == "running" else 0, "the deployment fails"
    if until and deployment.auto_reverts and (stable := revert_target(scene.world, scene.job)[0]):
        then += f", and {scene.job.id} is rolled back to version {stable.version}"
    return scene.stall(kind, text, since=since, until=until, then=then, allocations=allocations, actions=offered)


def _failure(scene: Scene, deployment: Deployment) -> str:
    return f'It has failed ("{deployment.status_description}"), and nothing goes on until {scene.job.id} changes.'


def _way_back(scene: Scene) -> list[Action]:
    return actions.way_back(scene.world, scene.job)


def _judged_at(allocation: Allocation) -> int:
    health = allocation.deployment_status
    return (unix_ns(health.timestamp) if health else 0) or allocation.modify_time


def _nodes(allocations: Sequence[Allocation]) -> str:
    return listed(allocation.node_name for allocation in allocations)


PROMOTION = Kind("promotion", "Awaits promotion", _promotion, steady=True)
PAUSED = Kind("paused", "Rollout halted", _paused, steady=True)
UNHEALTHY = Kind("unhealthy", "Unhealthy rollout", _unhealthy, steady=True)
HEALTH = Kind("health", "Awaits health", _health, steady=True)
