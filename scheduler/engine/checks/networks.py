"""Whether a node has the network mode, the host networks and the ports that the group needs."""

from collections.abc import Iterator, Sequence

import numpy as np

from cluster.spec.job import Port
from cluster.spec.node import Node
from cluster.spec.targets import resolver
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, judged, shortage
from scheduler.engine.fleet import Fleet, Mask, Numbers, Row
from scheduler.engine.ports import Binding, PortBook, bindings_of
from scheduler.engine.snapshot import Snapshot

_FEW_PORTS = 500  # fewer may limit how many allocations a node takes
_PORT_STATES = [Seen("free"), Seen("reserved"), Seen("held"), Seen("held", "everywhere"), Seen("asked twice")]
_FREE, _RESERVED, _HELD, _HELD_EVERYWHERE, _ASKED_TWICE = range(len(_PORT_STATES))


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
        aliases = (address.alias for address in node.node_resources.addresses)
        return resolver(name)(node), tuple(dict.fromkeys(aliases))

    def judge(found: tuple[str | None, tuple[str, ...]]) -> tuple[bool, Seen]:
        wanted, aliases = found
        fault = f'missing host network "{wanted}"' if wanted is not None else f'invalid host network "{name}" template'
        return wanted in aliases, Seen(", ".join(aliases), wanted, f'{fault} for port "{port.label}"')

    need = Need("host_network", "filtered", f'missing host network "{name}" for port "{port.label}"', port.label, name)
    return fleet.once(need, lambda: judged(need, fleet.column(("host network", name), read), judge))


def static_ports(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    by_number: dict[int, list[Port]] = {}
    for port, static in ask.ports():
        if static and not port.ignore_collision:
            by_number.setdefault(port.value, []).append(port)
            yield _static_port(snapshot, by_number[port.value])


def _static_port(snapshot: Snapshot, alike: Sequence[Port]) -> Finding:
    """For the last of the ports that have one number. A node takes as many allocations as it has addresses free."""
    port = alike[-1]
    unreserved = _unreserved(snapshot.fleet, port)
    free = unreserved - _held(snapshot, port)
    have = np.where(free > 0, _FREE, _RESERVED + np.minimum(unreserved, _HELD_EVERYWHERE - _RESERVED))
    if len(alike) > 1:  # Nomad chooses each one's address alone, and then rejects its own plan
        have[_share_an_address(snapshot.fleet, alike)] = _ASKED_TWICE
    reason = f"network: reserved port collision {port.label}={port.value}"
    need = Need("port", "exhausted", reason, port.label, port.value)
    states = _PORT_STATES[: have.max(initial=_HELD) + 1]  # every record stores them
    return Finding(need, have == _FREE, have, states, room=lambda at: np.maximum(free[at], 1))


def _unreserved(fleet: Fleet, port: Port) -> Numbers:
    """On how many of each node's addresses the node itself leaves the port open."""
    network = port.host_network
    closed = fleet.column(
        ("closed", network), lambda node: tuple(binding.closed for binding in bindings_of(node, network))
    )
    counts = [sum(Binding("", ranges).is_open(port.value) for ranges in by_address) for by_address in closed.values]
    return np.array(counts, np.int64)[closed.codes]


def _held(snapshot: Snapshot, port: Port) -> Numbers:
    """On how many of those an allocation holds it."""
    fleet, network, number = snapshot.fleet, port.host_network, port.value
    bindings, held = fleet.column(("bindings", network), lambda node: bindings_of(node, network)), set()
    for holding in snapshot.usage.on_port[number]:
        if (at := fleet.position.get(holding.node_id)) is not None:
            for binding in bindings.values[bindings.codes[at]]:
                if (binding.ip, number) in holding.footprint.ports and (not binding.closed or binding.is_open(number)):
                    held.add((at, binding.ip))
    return np.bincount(np.array([at for at, _ in held], np.intp), minlength=len(fleet))


def _share_an_address(fleet: Fleet, ports: Sequence[Port]) -> Mask:
    networks = tuple(port.host_network for port in ports)

    def share(node: Node) -> bool:
        ips = [binding.ip for network in networks for binding in bindings_of(node, network) if binding.ip]
        return len(set(ips)) < len(ips)

    return fleet.column(("share an address", networks), share).where(bool)


def dynamic_ports(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    asked = list(ask.ports())
    if dynamic := [port for port, static in asked if not static]:
        # A low estimate, which takes all ports to lie on one address and in the dynamic range.
        # Only where it matters is it made exact.
        have = snapshot.free(Row.PORTS) - (len(asked) - len(dynamic))
        several = snapshot.fleet.column("addresses", lambda node: len(node.node_resources.addresses) > 1).where(bool)
        for at in np.flatnonzero(have < np.where(several, max(_FEW_PORTS, len(dynamic)), len(dynamic))).tolist():
            have[at] = PortBook(snapshot.fleet.nodes[at], snapshot.holdings_at(at), ask).dynamic_left(dynamic)
        need = Need("dynamic_ports", "exhausted", "network: dynamic port selection failed", needed=len(dynamic))
        yield shortage(need, have)
