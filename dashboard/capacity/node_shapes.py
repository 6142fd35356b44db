"""What a cluster's nodes have in common: the kinds that could be bought again, and the ways that they fail together."""

from collections import Counter
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

from cluster.spec.node import Node
from scheduler.studies.shapes.base import EACH_NODE

_DOMAIN_WORDS = ("rack", "zone", "az", "row", "room", "chassis", "hypervisor")
_DATACENTER = "${node.datacenter}"


class Shape(NamedTuple):
    model: Node  # one of them, which takes work if any does
    nodes: int


def _shape_of(node: Node) -> Hashable:
    has = node.node_resources
    sizes = has.cpu.cpu_shares, has.memory.memory_mb, has.disk.disk_mb
    devices = tuple((model.full_name, len(model.instances)) for model in has.devices)
    return node.datacenter, node.node_pool, node.node_class, node.attributes.get("cpu.arch"), sizes, devices


def shapes_of(nodes: Sequence[Node]) -> list[Shape]:
    """The commonest first."""
    alike: dict[Hashable, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: (node.state != "ready", node.name, node.id)):
        alike.setdefault(_shape_of(node), []).append(node)
    return sorted((Shape(some[0], len(some)) for some in alike.values()), key=lambda shape: -shape.nodes)


def failure_properties(nodes: Sequence[Node]) -> list[str]:
    """Those with several values whose names suggest a failure domain, the most widely set first; then each node."""
    values: dict[str, Counter[str]] = {}
    for scope, of_node in (("meta", attrgetter("meta")), ("attr", attrgetter("attributes"))):
        keys = {key for node in nodes for key in of_node(node)}
        for key in sorted(filter(_suggests_a_domain, keys)):
            values[f"${{{scope}.{key}}}"] = Counter(filter(None, (of_node(node).get(key) for node in nodes)))
    values[_DATACENTER] = Counter(node.datacenter for node in nodes)
    several = [name for name, counts in values.items() if len(counts) > 1]
    return [*sorted(several, key=lambda name: values[name].total() < len(nodes) / 2), EACH_NODE]


def _suggests_a_domain(key: str) -> bool:
    words = key.lower().replace("-", ".").replace("_", ".").split(".")
    return "time" not in words and any(word in _DOMAIN_WORDS for word in words)
