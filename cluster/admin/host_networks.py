"""A node's host networks as lines: `db=10.0.1.5, 10.0.1.6 reserving 22,8000-8100`."""

import re
from collections.abc import Mapping
from ipaddress import ip_address

from django.forms import ValidationError
from msgspec.structs import replace

from cluster.admin.editing import errors_of
from cluster.admin.equipment import Notation
from cluster.spec.errors import Invalid
from cluster.spec.node import Address, Node, NodeNetwork
from cluster.spec.node_rules import port_ranges

Addresses = tuple[Address, ...]

_MOST_ADDRESSES = 1024  # of one network
_RESERVING = re.compile(r"\breserving\b", re.IGNORECASE)


def _text(addresses: Addresses) -> str:
    reserved = ",".join(dict.fromkeys(address.reserved_ports for address in addresses if address.reserved_ports))
    return ", ".join(address.address for address in addresses) + (reserved and f" reserving {reserved}")


def _addresses(name: str, text: str, before: Addresses | None) -> Addresses:
    listed, reserved, *_ = (*_RESERVING.split(text, 1), "")
    words = listed.replace(",", " ").split()
    if not 0 < len(words) <= _MOST_ADDRESSES:
        raise ValidationError(f"{name:.80}: give from 1 to {_MOST_ADDRESSES} addresses, such as db=10.0.1.5, 10.0.1.6")
    try:
        port_ranges(reserved)
        ips = dict.fromkeys(map(ip_address, words))
    except Invalid as error:
        raise errors_of(error) from None
    except ValueError as error:
        raise ValidationError(f"{name:.80}: {error!s:.120}") from None
    known = {address.address: address for address in before or ()}
    found = (known.get(str(ip)) or Address(f"ipv{ip.version}", name, str(ip)) for ip in ips)
    return tuple(replace(address, reserved_ports="".join(reserved.split())) for address in found)


HOST_NETWORKS = Notation(_text, _addresses)


def with_host_networks(node: Node, wanted: Mapping[str, Addresses]) -> Node:
    """A network that was edited stays on its interface, and a new one joins the first."""
    before = node.node_resources.host_networks
    edited = [name for name in {**before, **wanted} if before.get(name) != wanted.get(name)]
    if not edited:
        return node
    interfaces, described = list(node.node_resources.node_networks or [NodeNetwork("host")]), dict(node.host_networks)
    for name in edited:
        home = next(
            (at for at, network in enumerate(interfaces) if any(old.alias == name for old in network.addresses)), 0
        )
        for at, interface in enumerate(interfaces):
            others = tuple(address for address in interface.addresses if address.alias != name)
            interfaces[at] = replace(interface, addresses=others + (wanted.get(name, ()) if at == home else ()))
        described.pop(name, None)
        if name in wanted and name != "default":
            described[name] = {"Name": name, "ReservedPorts": wanted[name][0].reserved_ports}
    resources = replace(node.node_resources, node_networks=tuple(interfaces))
    return replace(node, node_resources=resources, host_networks=described)
