"""What the operator can do to a node about each kind of obstacle."""

from collections.abc import Callable

from msgspec.structs import replace

from cluster.spec.node import Driver, HostVolume, Interface, Node
from cluster.spec.operators import holds
from scheduler.engine.fleet import is_variable
from scheduler.explain.remedies.drafts import Weight
from scheduler.explain.remedies.obstacles import NodeFix, Obstacle


def eligible(node: Node) -> Node:
    return replace(node, drain=False, drain_strategy=None, scheduling_eligibility="eligible")


def _down(obstacle: Obstacle) -> NodeFix:
    return NodeFix(lambda nodes: f"bring {nodes} back up", Weight.WIDEN, lambda node: replace(node, status="ready"))


def _draining(obstacle: Obstacle) -> NodeFix:
    return NodeFix(lambda nodes: f"cancel the drain of {nodes}", Weight.WIDEN, eligible)


def _ineligible(obstacle: Obstacle) -> NodeFix:
    return NodeFix(lambda nodes: f"make {nodes} eligible", Weight.RESTORE, eligible)


def _constraint(obstacle: Obstacle) -> NodeFix | None:
    """Meta is the operator's to set. An attribute is a fact, which changes only where software is missing."""
    rule, implied_by = obstacle.need.constraint, obstacle.evidence.implied_by
    if rule is None or is_variable(rule.r_target) or not (rule.l_target.startswith("${meta.") or implied_by):
        return None
    key = rule.l_target.removesuffix("}").partition(".")[2]
    guesses = (rule.r_target.lstrip("<>=~ ").partition(",")[0] if "ver" in rule.operand else rule.r_target, "true")
    value = next((one for one in guesses if one and holds(rule.operand, one, rule.r_target)), None)
    if value is None or rule.operand in ("!=", "not", "regexp", "<", ">"):
        return None
    if implied_by:
        return NodeFix(
            lambda nodes: f"install what {implied_by} needs on {nodes} ({key} {value})",
            Weight.INSTALL,
            lambda node: replace(node, attributes={**node.attributes, key: value}),
            f"{key} {value}",
        )
    return NodeFix(
        lambda nodes: f"set meta {key} = {value} on {nodes}",
        Weight.MOVE if obstacle.seen.value is None else Weight.INSTALL,
        lambda node: replace(node, meta={**node.meta, key: value}),
        f"meta {key} = {value}",
    )


def _driver(obstacle: Obstacle) -> NodeFix:
    name = obstacle.need.subject
    verb, weight = ("repair", Weight.RESTORE) if obstacle.seen.value == "unhealthy" else ("install", Weight.INSTALL)
    return NodeFix(
        lambda nodes: f"{verb} the {name} driver on {nodes}",
        weight,
        lambda node: replace(node, drivers={**node.drivers, name: Driver(detected=True, healthy=True)}),
        f"a healthy {name} driver",
    )


def _volume(obstacle: Obstacle) -> NodeFix:
    name = obstacle.need.subject

    def writable(node: Node) -> Node:
        volume = replace(node.host_volumes.get(name) or HostVolume(name), read_only=False)
        return replace(node, host_volumes={**node.host_volumes, name: volume})

    result = f"a writable host volume {name}"
    if obstacle.seen.value == "read-only":
        return NodeFix(lambda nodes: f"make host volume {name} writable on {nodes}", Weight.SETTING, writable, result)
    return NodeFix(lambda nodes: f"add host volume {name} on {nodes}", Weight.INSTALL, writable, result)


def _device(obstacle: Obstacle) -> NodeFix | None:
    def repaired(node: Node) -> Node:
        models = tuple(
            replace(model, instances=[replace(one, healthy=True, health_description="") for one in model.instances])
            for model in node.node_resources.devices
        )
        return replace(node, node_resources=replace(node.node_resources, devices=models))

    if obstacle.seen.value != "unhealthy":
        return None
    return NodeFix(
        lambda nodes: f"repair the unhealthy {obstacle.need.subject} on {nodes}",
        Weight.WIDEN,
        repaired,
        "healthy devices",
    )


def _network(obstacle: Obstacle) -> NodeFix:
    mode = obstacle.need.subject

    def connected(node: Node) -> Node:
        networks = (*node.node_resources.networks, Interface(mode))
        return replace(node, node_resources=replace(node.node_resources, networks=networks))

    return NodeFix(
        lambda nodes: f"set up network mode {mode} on {nodes}", Weight.INSTALL, connected, f"network mode {mode}"
    )


def _allocations(obstacle: Obstacle) -> NodeFix:
    more = obstacle.failure.missing
    return NodeFix(
        lambda nodes: f"raise the limit of allocations on {nodes} by {more}",
        Weight.SETTING,
        lambda node: replace(node, node_max_allocs=node.node_max_allocs + more),
    )


NODE_FIXES: dict[str, Callable[[Obstacle], NodeFix | None]] = {
    "down": _down,
    "draining": _draining,
    "ineligible": _ineligible,
    "constraint": _constraint,
    "driver": _driver,
    "device": _device,
    "network": _network,
    "volume": _volume,
    "allocations": _allocations,
}
