"""A node's addresses, and the ports on each. A host network is only a name for some of them."""

from collections.abc import Iterable, Sequence
from itertools import chain, cycle, islice
from random import Random
from typing import NamedTuple

from cluster.spec.allocation import AllocatedPort, Holding
from cluster.spec.job import Port
from cluster.spec.node import Node
from cluster.spec.node_rules import port_ranges
from cluster.spec.targets import resolver
from scheduler.engine.ask import MAIN_ADDRESS, Ask
from scheduler.engine.fleet import reserved_ports

_RANDOM_TRIES = 20
_MOST_ROUNDS = 100  # counted, where dynamic ports are on several host networks


class Binding(NamedTuple):
    """An address that a port may be bound to."""

    ip: str
    closed: tuple[range, ...]  # what the node reserves there

    def is_open(self, number: int) -> bool:
        return not any(number in ports for ports in self.closed)


def bindings_of(node: Node, host_network: str) -> tuple[Binding, ...]:
    """In the order that they are tried. The network's name may be a node variable."""
    if host_network == MAIN_ADDRESS:
        return bindings_of(node, "default")[:1]
    alias, addresses = resolver(host_network or "default")(node), node.node_resources.addresses

    def closed(ip: str) -> tuple[range, ...]:
        under_any_name = (port_ranges(address.reserved_ports) for address in addresses if address.address == ip)
        return tuple(chain(reserved_ports(node), *under_any_name))

    ips = dict.fromkeys(address.address for address in addresses if address.alias == alias)
    # A node that lacks the network has failed an earlier check. Its ports are still judged, as those of one address.
    return tuple(Binding(ip, closed(ip)) for ip in ips) or (Binding("", reserved_ports(node)),)


class PortBook:
    """The ports of one node, as one allocation takes those that it asks for."""

    def __init__(self, node: Node, holdings: Iterable[Holding], ask: Ask) -> None:
        self.given: list[AllocatedPort] = []
        self._node = node
        self._span = range(node.node_resources.min_dynamic_port, node.node_resources.max_dynamic_port + 1)
        self._taken = {port for holding in holdings for port in holding.footprint.ports}
        # No dynamic port gets one of these on any address, where the group's next allocation may want it.
        self._static = {port.value for port, static in ask.ports() if static}

    def take_static(self, port: Port) -> AllocatedPort:
        """On the first address where it is free. There must be one."""
        bindings = bindings_of(self._node, port.host_network)
        ip = next(binding.ip for binding in bindings if port.ignore_collision or self._is_free(binding, port.value))
        return self._give(AllocatedPort(port.label, port.value, port.to, ip))

    def take_dynamic(self, port: Port, random: Random) -> AllocatedPort:
        """On the first address that has any left. There must be one."""
        ip, number = next(
            (binding.ip, number)
            for binding in bindings_of(self._node, port.host_network)
            for number in chain((random.choice(self._span) for _ in range(_RANDOM_TRIES)), self._span)
            if number not in self._static and self._is_free(binding, number)
        )
        return self._give(AllocatedPort(port.label, number, number if port.to == -1 else port.to, ip))

    def _is_free(self, binding: Binding, number: int) -> bool:
        return (binding.ip, number) not in self._taken and binding.is_open(number)

    def _give(self, port: AllocatedPort) -> AllocatedPort:
        self._taken.add((port.host_ip, port.value))
        self.given.append(port)
        return port

    def dynamic_left(self, ports: Sequence[Port]) -> int:
        """How many of these it could give, one after the other and then again."""
        networks = {port.host_network: bindings_of(self._node, port.host_network) for port in ports}
        left = {binding.ip: self._left_on(binding) for bindings in networks.values() for binding in bindings}
        if len(networks) == 1:
            return sum(left.values())
        most = len(ports) * _MOST_ROUNDS
        for given, port in enumerate(islice(cycle(ports), most)):
            ip = next((binding.ip for binding in networks[port.host_network] if left[binding.ip]), None)
            if ip is None:
                return given
            left[ip] -= 1
        return most

    def _left_on(self, binding: Binding) -> int:
        numbers = self._static | {number for ip, number in self._taken if ip == binding.ip}
        left, start = -sum(number in self._span and binding.is_open(number) for number in numbers), self._span.start
        for ports in sorted(binding.closed, key=lambda ports: ports.start):  # they may overlap
            left += len(range(start, min(ports.start, self._span.stop)))
            start = max(start, ports.stop)
        return left + len(range(start, self._span.stop))
