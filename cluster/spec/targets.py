"""The two sides of a constraint, such as `${meta.rack}`, read from a node."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from cluster.spec.job import Constraint
from cluster.spec.node import Node
from cluster.spec.operators import holds

NODE_TARGETS = {
    "${node.unique.id}": "id",
    "${node.unique.name}": "name",
    "${node.datacenter}": "datacenter",
    "${node.class}": "node_class",
    "${node.pool}": "node_pool",
}


def is_variable(target: str) -> bool:
    return target.startswith("${")


def resolver(target: str) -> Callable[[Node], str | None]:
    """Reads one side of a constraint from a node. None means that the node lacks it."""
    if not is_variable(target):
        return lambda node: target
    if target in NODE_TARGETS:
        return attrgetter(NODE_TARGETS[target])
    scope, _, key = target[2:].removesuffix("}").partition(".")
    if scope == "attr":
        return lambda node: node.attributes.get(key)
    if scope == "meta":
        return lambda node: node.meta.get(key)
    return lambda node: None


def meeting(nodes: Iterable[Node], constraints: Sequence[Constraint]) -> list[Node]:
    """The nodes that meet all of the constraints."""
    left = list(nodes)
    for rule in constraints:
        read_left, read_right = resolver(rule.l_target), resolver(rule.r_target)
        left = [node for node in left if holds(rule.operand, read_left(node), read_right(node))]
    return left
