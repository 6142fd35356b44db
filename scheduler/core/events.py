"""What the scheduler does next, and what comes of it."""

from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cluster.spec.base import JobKey
from cluster.spec.node import Node
from cluster.spec.times import unix_ns
from cluster.spec.writes import deployments, nodes
from cluster.spec.writes.state import Effects, evaluations
from scheduler.core.decision import Decision
from scheduler.core.demand import QuickTest
from scheduler.core.evaluating import evaluate
from scheduler.core.queue import Entry, in_order
from scheduler.core.world import World
from scheduler.engine.drain import DrainStep, drain_step
from scheduler.engine.watch import RolloutStep, exceeds_count, next_step

DEPLOYMENTS_A_PASS = 100
READ_AHEAD = 32  # jobs


class Evaluate(NamedTuple):
    key: JobKey


class Watch(NamedTuple):
    deployment_id: str


class Drain(NamedTuple):
    nodes: Sequence[Node]


Event = Evaluate | Watch | Drain


def evaluations_due(world: World, test: QuickTest, read_ahead: int = READ_AHEAD) -> Iterator[Evaluate]:
    """Those of one pass. Carry each out before asking for the next; stopping early changes nothing that follows.

    They end where one makes room or queues another, so that the best claim is sought anew.
    """
    queue = world.queue
    test.follow((world.snapshot.epoch, world.room_index))

    def worth_running(entry: Entry) -> bool:
        if entry.id not in queue.blocked:
            return entry.id in queue.pending
        # How many a job on every node lacks depends on the nodes, whether or not any more would fit.
        return (entry.on_every_node and entry.tried_index < world.nodes_index) or test.passes(
            world.snapshot, entry.demand
        )

    line = filter(worth_running, in_order(queue.due(world.now), queue.retries(world.room_index)))
    while some := list(islice(line, read_ahead)):
        world.source.read_ahead([entry.key for entry in some])
        for position, entry in enumerate(some):
            if not position or worth_running(entry):  # or those before it took the room
                yield Evaluate(entry.key)
            if world.queue_changed:
                return


def steps_due(world: World, left_out: Container[str] = ()) -> Iterator[Watch | Drain]:
    """Those of one pass, which takes them when no evaluation is due. `left_out` are deployments and nodes, by ID.

    So room that is freed goes to the jobs that wait, before a rollout or a drain can ask for it.
    """
    due = sorted((key, id) for id, key in world.deployments_due().items() if id not in left_out)[:DEPLOYMENTS_A_PASS]
    world.source.read_ahead([key for key, _ in due])
    yield from (Watch(id) for _, id in due)
    draining = [node for node in world.draining_nodes() if node.id not in left_out]
    if draining and (world.drains_due or any(0 < drain_deadline(node) <= world.now for node in draining)):
        yield Drain(draining)


def drain_deadline(node: Node) -> int:
    return unix_ns(node.drain_strategy.force_deadline) if node.drain_strategy else 0


def step(world: World, event: Event, *, detailed: bool = False) -> Decision:
    """Leaves the world as it is."""
    match event:
        case Evaluate(key):
            return evaluate(world, key, detailed=detailed)
        case Watch(id):
            return Decision(_watch(world, id), watched=id)
        case Drain(draining):
            return Decision(_drain(world, draining), drains_seen=True)


def _watch(world: World, id: str) -> Effects:
    deployment = world.deployments([id])[id]
    state = world.state(deployment.job_key)
    match found := next_step(deployment, state, world.now):
        case RolloutStep.EVALUATE:
            return deployments.carry_on(world, deployment)
        case RolloutStep.PROMOTE:
            return deployments.promote(world, deployment, state.allocations)
        case RolloutStep.SUCCEED:
            effects = deployments.succeed(world, deployment)
            if exceeds_count(state):
                effects += deployments.carry_on(world, deployment)
            return effects
        case RolloutStep.FAIL_UNHEALTHY | RolloutStep.FAIL_LATE:
            return deployments.fail(world, deployment, found.value)[0]
    return Effects()


def next_drain_step(world: World, draining: Sequence[Node]) -> DrainStep:
    keys = sorted({holding.job_key for holding in world.holdings_on(draining)})
    return drain_step(draining, world.states(keys), world.now)


def _drain(world: World, draining: Sequence[Node]) -> Effects:
    found = next_drain_step(world, draining)
    effects = nodes.changed(world, [(node, nodes.drain_ended(node, "complete", world.now)) for node in found.finished])
    effects.allocations = [allocation.drained() for allocation in found.move]
    effects.evaluations += evaluations(world, world.jobs({moved.job_key for moved in found.move}), "node-drain")
    return effects
