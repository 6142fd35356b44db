"""Whether a node has the network mode, the host networks and the ports that the group needs."""

from collections.abc import Iterator, Sequence

import numpy as np

from cluster.spec.allocation import Holding
from cluster.spec.job import Port
from cluster.spec.node import Address, Node
from cluster.spec.node_rules import port_ranges
from cluster.spec.targets import resolver
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, judged, one_each, shortage
from scheduler.engine.fleet import Fleet, Row, reserved_ports
from scheduler.engine.snapshot import Snapshot

_PORT_STATES = [Seen("free"), Seen("reserved"), Seen("held")]


def address_of(node: Node, host_network: str) -> Address | None:
    """The address that a port on this host network is bound to. The network's name may be a node variable."""
    alias = resolver(host_network or "default")(node)
    addresses = (address for network in node.node_resources.node_networks for address in network.addresses)
    return next((address for address in addresses if address.alias == alias), None)


def closed_ports(node: Node, host_network: str) -> tuple[range, ...]:
    """The ports that the node itself reserves."""
    address = address_of(node, host_network)
    return (*reserved_ports(node), *port_ranges(address.reserved_ports if address else ""))


def modes(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    if ask.networks:
        fleet, mode = snapshot.fleet, ask.networks[0].mode or "host"
        need = Need("network", "filtered", "missing network", mode, mode)
        column = fleet.column(
            "modes", lambda node: tuple(network.mode or "host" for network in node.node_resources.networks)
        )
        yield fleet.once(need, lambda: judged(need, column, lambda has: (mode in has, Seen(", ".join(has)))))


def host_networks(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    for network in ask.networks[:1]:
        for port in (*network.dynamic_ports, *network.reserved_ports):
            yield _host_network(snapshot.fleet, port)


def _host_network(fleet: Fleet, port: Port) -> Finding:
    name = port.host_network or "default"

    def read(node: Node) -> tuple[str | None, tuple[str, ...]]:
        aliases = (address.alias for network in node.node_resources.node_networks for address in network.addresses)
        return resolver(name)(node), tuple(dict.fromkeys(aliases))

    def judge(found: tuple[str | None, tuple[str, ...]]) -> tuple[bool, Seen]:
        wanted, aliases = found
        fault = f'missing host network "{wanted}"' if wanted is not None else f'invalid host network "{name}" template'
        return wanted in aliases, Seen(", ".join(aliases), wanted, f'{fault} for port "{port.label}"')

    need = Need("host_network", "filtered", f'missing host network "{name}" for port "{port.label}"', port.label, name)
    return fleet.once(need, lambda: judged(need, fleet.column(("host network", name), read), judge))


def static_ports(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    for port, static in ask.ports():
        if static and not port.ignore_collision:
            yield _static_port(snapshot, port)


def _static_port(snapshot: Snapshot, port: Port) -> Finding:
    fleet, network = snapshot.fleet, port.host_network
    closed = fleet.column(("closed ports", network), lambda node: closed_ports(node, network))
    have = closed.where(lambda ranges: any(port.value in ports for ports in ranges)).astype(np.intp)
    addresses = fleet.column(("address", network), lambda node: (address_of(node, network) or Address()).address)
    for holding in snapshot.usage.on_port[port.value]:
        at = fleet.position.get(holding.node_id)
        if at is not None and (addresses.values[addresses.codes[at]], port.value) in holding.footprint.ports:
            have[at] = 2
    reason = f"network: reserved port collision {port.label}={port.value}"
    return Finding(
        Need("port", "exhausted", reason, port.label, port.value), have == 0, have, _PORT_STATES, room=one_each
    )


def dynamic_ports(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    asked = list(ask.ports())
    if needed := sum(not static for _, static in asked):
        static = [port.value for port, is_static in asked if is_static]
        # A low estimate, which takes every port to lie in the dynamic range. Only where it matters is it made exact.
        have = snapshot.free(Row.PORTS) - len(static)
        for at in np.flatnonzero(have < needed).tolist():
            inside = _in_range(snapshot.fleet.nodes[at], snapshot.holdings_at(at), static)
            have[at] = snapshot.fleet.capacity[Row.PORTS, at] - inside
        yield shortage(
            Need("dynamic_ports", "exhausted", "network: dynamic port selection failed", needed=needed), have
        )


def _in_range(node: Node, holdings: Sequence[Holding], static: list[int]) -> int:
    taken = {*static, *(port for holding in holdings for _, port in holding.footprint.ports)}
    return sum(node.node_resources.min_dynamic_port <= port <= node.node_resources.max_dynamic_port for port in taken)
