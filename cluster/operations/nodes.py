"""Adding, changing, draining and removing nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cluster.operations.write import Write, writing
from cluster.spec.errors import Invalid
from cluster.spec.node import DrainSpec, Node
from cluster.spec.node_rules import ELIGIBILITIES
from cluster.spec.writes import nodes as rules
from cluster.spec.writes.state import Effects


@dataclass(frozen=True)
class NodeReceipt:
    index: int
    eval_ids: list[str]


def _stored(write: Write, effects: Effects) -> NodeReceipt:
    write.store(effects)
    return NodeReceipt(write.index, [evaluation.id for evaluation in effects.evaluations])


def upsert_nodes(nodes: Sequence[Node]) -> NodeReceipt:
    """Adds or replaces nodes, and creates the pools that they name."""
    with writing() as write:
        return _stored(write, rules.put(write, nodes))


def _change(id: str, change: Callable[[Node, int], Node]) -> NodeReceipt:
    with writing() as write:
        node = rules.stored_node(write, id)
        return _stored(write, rules.changed(write, [(node, change(node, write.now))]))


def set_node_status(id: str, status: str) -> NodeReceipt:
    if status not in ("ready", "down"):
        raise Invalid('Status must be "ready" or "down"')
    return _change(id, lambda node, now: replace(node, status=status))


def set_eligibility(id: str, eligibility: str) -> NodeReceipt:
    if eligibility not in ELIGIBILITIES:
        raise Invalid('invalid scheduling eligibility: Eligibility must be "eligible" or "ineligible"')

    def change(node: Node, now: int) -> Node:
        if node.drain and eligibility == "eligible":
            raise Invalid("can not set node's scheduling eligibility to eligible while it is draining")
        return replace(node, scheduling_eligibility=eligibility)

    return _change(id, change)


def set_drain(
    id: str, drain: DrainSpec | None, *, mark_eligible: bool = False, meta: dict[str, str] | None = None
) -> NodeReceipt:
    """Starts, changes or, with no `drain`, cancels a drain. The pass moves the allocations."""

    def change(node: Node, now: int) -> Node:
        if drain:
            return rules.draining(node, drain, now, meta)
        node = rules.drain_ended(node, "canceled", now) if node.drain else node
        return replace(node, scheduling_eligibility="eligible") if mark_eligible else node

    return _change(id, change)


def evaluate_node(id: str) -> NodeReceipt:
    with writing() as write:
        return _stored(write, Effects(evaluations=rules.node_updates(write, [id], [rules.stored_node(write, id)])))


def purge_node(id: str) -> NodeReceipt:
    """Its allocations are lost, as on a node that is down."""
    with writing() as write:
        return _stored(write, rules.remove(write, [rules.stored_node(write, id)]))
