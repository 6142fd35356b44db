"""Functions on IP address ranges."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.values import List, Value, to_integer, to_string

Network = IPv4Network | IPv6Network


def _to_network(value: Value) -> Network:
    text = to_string(value)
    try:
        return ip_network(text if text.partition("/")[2].isdigit() else "", strict=False)
    except ValueError:
        raise Fault(f'{quoted(text)} is not an address range such as "10.0.0.0/16"') from None


def _cidrhost(network: Network, number: int) -> str:
    if not -network.num_addresses <= number < network.num_addresses:
        raise Fault(f"{network} has no host number {number}")
    return str(network[number])


def _subnet_size(network: Network, new_bits: int) -> int:
    if not 0 <= new_bits <= network.max_prefixlen - network.prefixlen:
        raise Fault(f"{network} cannot be extended by {new_bits} bits")
    return network.num_addresses >> new_bits


def _cidrsubnet(network: Network, new_bits: int, number: int) -> str:
    offset = number * _subnet_size(network, new_bits)
    if not 0 <= offset < network.num_addresses:
        raise Fault(f"{network} has no room for subnet number {number} of {new_bits} more bits")
    return f"{network[offset]}/{network.prefixlen + new_bits}"


def _cidrsubnets(network: Network, *extensions: int) -> List:
    subnets, taken = List(), 0
    for new_bits in extensions:
        size = _subnet_size(network, new_bits)
        number = -(-taken // size)
        subnets.append(_cidrsubnet(network, new_bits, number))
        taken = (number + 1) * size
    return subnets


FUNCTIONS = {
    "cidrhost": Function(_cidrhost, [_to_network, to_integer], steps=5),
    "cidrnetmask": Function(lambda network: str(network.netmask), [_to_network], steps=5),
    "cidrsubnet": Function(_cidrsubnet, [_to_network, to_integer, to_integer], steps=5),
    "cidrsubnets": Function(_cidrsubnets, [_to_network], rest=to_integer, steps=5),
}
