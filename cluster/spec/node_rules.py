"""What makes a submitted node valid, and the defaults that it gets."""

import re
from functools import lru_cache

from msgspec.structs import replace

from cluster.spec.errors import Invalid
from cluster.spec.node import DEFAULT_DRAIN, Address, DrainStrategy, Interface, Node, NodeCpu, NodeNetwork
from cluster.spec.scopes import ALL_POOLS
from cluster.spec.times import unix_ns

NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")  # of a pool, a namespace or a quota
MAX_TEXT = 255
MAX_AMOUNT = 2**40  # sums over a whole cluster must fit in 64 bits
MAX_CORES = 65_536
MAX_PORT = 65_535
STATUSES = ("ready", "down", "initializing", "disconnected")
ELIGIBILITIES = ("eligible", "ineligible")
_LOOPBACK = "127.0.0.1"
DEFAULT_INTERFACES = (Interface(mode="host", ip=_LOOPBACK),)
DEFAULT_NETWORKS = (NodeNetwork(mode="host", addresses=(Address(alias="default", address=_LOOPBACK),)),)


@lru_cache(maxsize=1024)
def port_ranges(text: str) -> tuple[range, ...]:
    """Reads `22,8000-8100`."""
    ranges = []
    for part in filter(None, "".join(text.split()).split(",")):
        found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", part)
        if not found or not int(found[1]) <= int(found[2] or found[1]) <= MAX_PORT:
            raise Invalid(f"{part!r} is not a port or a range of ports, such as 22 or 8000-8100")
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    return tuple(ranges)


def with_cpu_sums(node: Node) -> Node:
    """For a node that lists its cores, and leaves out the sums that older clients report."""
    has = node.node_resources
    if has.cpu.cpu_shares or not has.processors or not has.cores:
        return node
    total = has.processors.topology.override_total_compute or sum(core.mhz for core in has.cores)
    usable = tuple(core.id for core in has.cores if not core.disable)
    return replace(node, node_resources=replace(has, cpu=NodeCpu(total, len(usable), usable)))


def admit_node(node: Node) -> Node:
    resources = with_cpu_sums(node).node_resources
    if not resources.networks and not resources.node_networks:
        resources = replace(resources, networks=DEFAULT_INTERFACES, node_networks=DEFAULT_NETWORKS)
    if not resources.max_dynamic_port:
        resources = replace(resources, min_dynamic_port=20000, max_dynamic_port=32000)
    drain = node.drain_strategy or (DrainStrategy(DEFAULT_DRAIN.deadline) if node.drain else None)
    node = replace(
        node,
        node_pool=node.node_pool or "default",
        status=node.status or "ready",
        scheduling_eligibility="ineligible" if drain else node.scheduling_eligibility or "eligible",
        drain=drain is not None,
        drain_strategy=drain,
        node_resources=resources,
    )
    if problems := _problems(node):
        raise Invalid(*(f"Node {node.name or node.id!r:.80}: {problem}" for problem in problems))
    return node


def _problems(node: Node) -> list[str]:
    texts = {"ID": node.id, "Name": node.name, "Datacenter": node.datacenter}
    problems = [f"{name} is missing" for name, text in texts.items() if not text]
    texts["NodeClass"] = node.node_class
    problems += [f"{name} is longer than {MAX_TEXT} characters" for name, text in texts.items() if len(text) > MAX_TEXT]
    if "/" in node.id:
        problems.append("ID must not contain a slash")
    if node.id in ("pool", "pools"):
        problems.append(f'ID must not be "{node.id}", because /v1/node/{node.id} is the route of node pools')
    if not NAME.fullmatch(node.node_pool) or node.node_pool == ALL_POOLS:
        problems.append(f'NodePool must be letters, digits, - and _, and not "{ALL_POOLS}"')
    if node.status not in STATUSES:
        problems.append(f"Status must be one of {', '.join(STATUSES)}")
    if node.scheduling_eligibility not in ELIGIBILITIES:
        problems.append("SchedulingEligibility must be eligible or ineligible")
    return problems + _resource_problems(node) + _text_problems(node)


def _resource_problems(node: Node) -> list[str]:
    have, kept = node.node_resources, node.reserved_resources
    amounts = {
        "Cpu.CpuShares": (have.cpu.cpu_shares, kept.cpu.cpu_shares),
        "Memory.MemoryMB": (have.memory.memory_mb, kept.memory.memory_mb),
        "Disk.DiskMB": (have.disk.disk_mb, kept.disk.disk_mb),
    }
    problems = []
    for name, (total, reserved) in amounts.items():
        if not 0 <= total <= MAX_AMOUNT:
            problems.append(f"NodeResources.{name} must be between 0 and {MAX_AMOUNT}")
        elif not 0 <= reserved <= total:
            problems.append(f"ReservedResources.{name} must be between 0 and the node's {total}")
    if not 0 <= have.cpu.total_cpu_cores <= MAX_CORES:
        problems.append(f"NodeResources.Cpu.TotalCpuCores must be between 0 and {MAX_CORES}")
    if len(have.cores) > MAX_CORES or not all(0 <= core.mhz <= MAX_AMOUNT for core in have.cores):
        problems.append(f"NodeResources.Processors may have {MAX_CORES} cores, of between 0 and {MAX_AMOUNT} MHz")
    if not 0 <= have.min_dynamic_port <= have.max_dynamic_port <= MAX_PORT:
        problems.append(f"MinDynamicPort and MaxDynamicPort must be in order, and at most {MAX_PORT}")
    if not 0 <= node.node_max_allocs <= MAX_AMOUNT:
        problems.append(f"NodeMaxAllocs must be between 0 and {MAX_AMOUNT}")
    return problems


def _text_problems(node: Node) -> list[str]:
    problems = []
    addresses = node.node_resources.addresses
    for text in (
        node.reserved_resources.networks.reserved_host_ports,
        *(address.reserved_ports for address in addresses),
    ):
        try:
            port_ranges(text)
        except Invalid as error:
            problems.append(f"ReservedHostPorts: {error}")
    drain = node.drain_strategy or DrainStrategy()
    for name, time in (("ForceDeadline", drain.force_deadline), ("StartedAt", drain.started_at)):
        try:
            unix_ns(time)
        except (ValueError, TypeError):
            problems.append(f"DrainStrategy.{name} must be an RFC 3339 time")
    return problems
