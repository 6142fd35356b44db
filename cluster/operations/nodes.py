"""Adding, changing, draining and removing nodes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cluster import models
from cluster.models.stored import batches
from cluster.operations.write import Write, writing
from cluster.spec import node_warnings as warned
from cluster.spec.errors import Invalid
from cluster.spec.node import DrainSpec, Node
from cluster.spec.node_rules import ELIGIBILITIES
from cluster.spec.writes import nodes as rules
from cluster.spec.writes.state import Effects


@dataclass(frozen=True)
class NodeReceipt:
    index: int
    eval_ids: list[str]
    warnings: tuple[str, ...] = ()


def _stored(write: Write, effects: Effects) -> NodeReceipt:
    write.store(effects)
    return NodeReceipt(write.index, [evaluation.id for evaluation in effects.evaluations])


def upsert_nodes(nodes: Sequence[Node], *, field_by_field: bool = False) -> NodeReceipt:
    """Adds or replaces nodes, and creates the pools that they name.

    Someone who has edited them `field_by_field` is not warned of a new name or state.
    """
    with writing() as write:
        effects = rules.put(write, nodes)
        known = write.nodes([node.id for node in effects.nodes])
        replaced = [(known[node.id], node) for node in effects.nodes if node.id in known]
        warnings = [] if field_by_field else [text for pair in replaced for text in warned.unasked_changes(*pair)]
        warnings += _overused(write, [new for old, new in replaced if warned.shrinks(old, new)])
        named = [node for node in effects.nodes if node.id not in known or known[node.id].name != node.name]
        receipt = _stored(write, effects)
        return NodeReceipt(receipt.index, receipt.eval_ids, (*warnings, *_namesakes(named)))


def upload_nodes(nodes: Sequence[Node]) -> NodeReceipt:
    """A file describes machines, and may be older than a drain. So it ends none, and makes no node eligible."""
    with writing() as write:
        known = write.nodes([node.id for node in nodes])
        kept = [rules.still_held_back(node, known[node.id]) if node.id in known else node for node in nodes]
        receipt = upsert_nodes(kept)
    notes = [
        f'Node "{node.name}" {"goes on draining" if node.drain else "stays ineligible"}. To end that, make it eligible.'
        for sent, node in zip(nodes, kept, strict=True)
        if node.drain != sent.drain or node.scheduling_eligibility != sent.scheduling_eligibility
    ]
    return NodeReceipt(receipt.index, receipt.eval_ids, (*notes, *receipt.warnings))


def _overused(write: Write, nodes: Sequence[Node]) -> list[str]:
    held = defaultdict(list)
    for allocation in write.allocations_on([node.id for node in nodes]):
        if holding := allocation.holding():
            held[allocation.node_id].append(holding.footprint)
    return [text for node in nodes for text in warned.overuse(node, held[node.id])]


def _namesakes(stored: Sequence[Node]) -> list[str]:
    ids = defaultdict(list)
    for names in batches({node.name for node in stored}):
        for name, id in models.Node.objects.filter(name__in=names).values_list("name", "uuid"):
            ids[name].append(id)
    shared = {node.name: node for node in stored if len(ids[node.name]) > 1}
    return [warned.namesake(node, next(id for id in ids[name] if id != node.id)) for name, node in shared.items()]


def _change(id: str, change: Callable[[Node, int], Node]) -> NodeReceipt:
    with writing() as write:
        node = rules.stored_node(write, id)
        return _stored(write, rules.changed(write, [(node, change(node, write.now))]))


def set_node_status(id: str, status: str) -> NodeReceipt:
    if status not in ("ready", "down", "disconnected"):
        raise Invalid('Status must be "ready", "down" or "disconnected"')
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
        node = rules.stored_node(write, id)
        write.chronicle.asked_for(f"The jobs of node {node.name} were evaluated again.", node_id=id)
        return _stored(write, Effects(evaluations=rules.node_updates(write, [id], [node])))


def purge_node(id: str) -> NodeReceipt:
    """Its allocations are lost, as on a node that is down."""
    with writing() as write:
        return _stored(write, rules.remove(write, [rules.stored_node(write, id)]))
