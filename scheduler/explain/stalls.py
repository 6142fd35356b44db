"""Words for work that waits for something other than its own placement. The step that waits says why."""

from collections.abc import Collection, Iterator

from cluster.spec.base import JobKey
from cluster.spec.commands import shell_command
from cluster.spec.standing import counted
from cluster.spec.times import unix_ns
from scheduler.core.events import drain_deadline, next_drain_step
from scheduler.core.plans import plan_now
from scheduler.core.status import is_blocked
from scheduler.core.world import World
from scheduler.engine.drain import DrainWait
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.watch import unhealthy_in
from scheduler.explain.answers import Stall
from scheduler.explain.assessment import assess
from scheduler.explain.wording import listed

_MOST_ALLOCATIONS = 100  # named by one stall
_MOST_EXPLAINED = 20


def stalls_in(world: World, rolling: Collection[JobKey]) -> list[Stall]:
    """Of every drain, and of these jobs' deployments, in a world where nothing moves."""
    waits = next_drain_step(world, world.draining_nodes()).waits
    drains = [_drain(world, wait, explained=number < _MOST_EXPLAINED) for number, wait in enumerate(waits)]
    return drains + [stall for state in world.states(sorted(rolling)).values() for stall in _rollout(state)]


def why_unplaced(world: World, key: JobKey) -> str:
    """Empty if it would fit."""
    return assess(world, plan_now(world, world.state(key)), unsubmitted=True).outcome.summary


def _drain(world: World, wait: DrainWait, *, explained: bool) -> Stall:
    node, (namespace, job_id), number = wait.node, wait.key, len(wait.allocations)
    staying = f"{counted(number, 'allocation')} of {job_id} {'stays' if number == 1 else 'stay'} on {node.name}"
    if wait.batch:
        text = f"{staying} until the batch work ends."
    elif is_blocked(world, wait.key):
        text = f"{staying} until a replacement runs. {why_unplaced(world, wait.key) if explained else ''}".strip()
    else:
        text = f"{staying} until more of its group run, with their health reported."
    return Stall(
        "drain",
        namespace,
        job_id,
        text,
        node_id=node.id,
        since=unix_ns(node.drain_strategy.started_at) if node.drain_strategy else 0,
        until=drain_deadline(node),
        allocs=[allocation.id for allocation in wait.allocations[:_MOST_ALLOCATIONS]],
        commands=[shell_command("nomad", "node", "drain", "-disable", names=[node.id])],
    )


def _rollout(state: JobState) -> Iterator[Stall]:
    deployment, (namespace, job_id) = state.deployment, state.key
    if deployment is None or state.job is None or deployment.job_version != state.job.version:
        return

    def command(verb: str) -> list[str]:
        return [shell_command("nomad", "deployment", verb, f"-namespace={namespace}", names=[deployment.id])]

    if deployment.status == "paused":
        text = f"The deployment of {job_id} is paused, and goes on only when it is resumed."
        yield Stall("paused", namespace, job_id, text, since=deployment.modify_time, commands=command("resume"))
    elif deployment.status == "running" and (unhealthy := unhealthy_in(deployment, state.allocations)):
        nodes = listed(allocation.node_name for allocation in unhealthy)
        yield Stall(
            "unhealthy",
            namespace,
            job_id,
            f"The deployment of {job_id} is halted by {counted(len(unhealthy), 'unhealthy allocation')}, on {nodes}.",
            since=min(allocation.modify_time for allocation in unhealthy),
            until=deployment.deadline,
            allocs=[allocation.id for allocation in unhealthy[:_MOST_ALLOCATIONS]],
            commands=command("fail"),
        )
