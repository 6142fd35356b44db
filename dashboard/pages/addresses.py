"""A node's addresses, each with the ports that are held on it."""

from collections.abc import Iterable
from typing import NamedTuple

from cluster.spec.allocation import Holding
from cluster.spec.node import Node
from cluster.spec.sight import sees

_MOST_PORTS = 200  # listed for one address


class AddressRow(NamedTuple):
    ip: str
    names: str  # of its host networks; none, if the node has given it up
    reserved: str
    held: list[tuple[int, str, str]]  # port, namespace, job


def addresses_of(node: Node, holdings: Iterable[Holding]) -> list[AddressRow]:
    addresses = node.node_resources.addresses
    held: dict[str, set[tuple[int, str, str]]] = {address.address: set() for address in addresses}
    for holding in holdings:
        for ip, port in holding.footprint.ports:
            held.setdefault(ip, set()).add((port, *(holding.job_key if sees(holding.namespace) else ("", ""))))

    def row(ip: str) -> AddressRow:
        entries = [address for address in addresses if address.address == ip]
        names = ", ".join(dict.fromkeys(entry.alias for entry in entries))
        reserved = ",".join(dict.fromkeys(entry.reserved_ports for entry in entries if entry.reserved_ports))
        return AddressRow(ip, names, reserved, sorted(held[ip])[:_MOST_PORTS])

    return [row(ip) for ip in held]
