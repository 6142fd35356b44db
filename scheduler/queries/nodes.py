"""What holds a node up."""

from cluster.spec.errors import NotFound
from cluster.spec.node import Node
from cluster.spec.sight import is_confined, seeing, sees, veiled
from cluster.spec.standing import counted
from cluster.transactions import reading
from scheduler.explain.answers import DrainProgress, NodeExplanation, Stall
from scheduler.explain.progress import drain_began, drain_of
from scheduler.explain.wording import jobs_listed
from scheduler.queries.asking import REMEDIES_WORK, world_for
from scheduler.queries.explanations import with_roots_remedied
from scheduler.queries.stalls import all_stalls
from scheduler.store.changes import ended_on


@reading()
def explain_node(id: str, *, remedies: bool = True) -> NodeExplanation:
    """Its drain, and the stalls that concern it or one of its allocations."""
    world = world_for(REMEDIES_WORK)
    node = world.nodes([id]).get(id)
    if node is None:
        raise NotFound("node not found")
    here = {allocation.id for allocation in world.allocations_on([id])}
    stalls = [stall for stall in all_stalls() if stall.node_id == id or not here.isdisjoint(stall.allocs)]
    drain = drain_of(world, node, ended_on(id, drain_began(node))) if node.drain_strategy else None
    stalls = (with_roots_remedied(world, stalls) if remedies else stalls) + _strangers_in_the_way(id)
    return NodeExplanation(_summary(node, drain, stalls), id, node.name, node.state, drain, veiled(stalls), world.now)


def _strangers_in_the_way(node_id: str) -> list[Stall]:
    """A drain that another namespace holds up must not look as if it were going well."""
    if not is_confined():
        return []
    with seeing(None):
        stalls = all_stalls()
    return [stall for stall in stalls if stall.draining_node == node_id and not sees(stall.namespace)]


def _summary(node: Node, drain: DrainProgress | None, stalls: list[Stall]) -> str:
    if holders := [stall.key for stall in stalls if stall.kind == "drain"]:
        return f"The drain of {node.name} is held up by {jobs_listed(holders)}."
    left = f", with {counted(drain.leaving + drain.staying, 'allocation')} still on it" if drain else ""
    stalled = f" Stalled here: {jobs_listed(stall.key for stall in stalls)}." if stalls else ""
    return f"{node.name} is {node.state}{left}.{stalled}"
