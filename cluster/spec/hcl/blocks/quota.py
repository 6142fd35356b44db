"""The quota specification of Nomad Enterprise."""

import re
from decimal import Decimal

from cluster.spec.hcl import values
from cluster.spec.hcl.shapes import INTEGER, TEXT, Fields, Setting, Shape, integer, many, one
from cluster.spec.hcl.values import Value

_SIZE = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?(?:([kmgtp])(i?))?b?", re.IGNORECASE | re.ASCII)


def _size_mb(value: Value) -> int:
    """A number is in MB, and a string in bytes unless it has a unit."""
    if not isinstance(value, str):
        return values.to_integer(value)
    if not (size := _SIZE.fullmatch(value)):
        raise values.mismatch('a number of MB or a size such as "10 GiB"', value)
    number, prefix, binary = size.groups(" ")
    return int(Decimal(number) * (1024 if binary else 1000) ** " kmgtp".index(prefix.lower())) // 2**20


_STORAGE = Shape({"variables": Setting(_size_mb, "VariablesMB"), "host_volumes": Setting(_size_mb, "HostVolumesMB")})
_RESOURCES: Fields = {
    "cpu": INTEGER,
    "cores": INTEGER,
    "memory": INTEGER.under("MemoryMB"),
    "memory_max": INTEGER.under("MemoryMaxMB"),
    "device": many(Shape({"count": integer(0)}, label="Name"), "Devices"),
    "storage": one(_STORAGE),
}
_REGION_LIMIT = Shape({**_RESOURCES, "node_pool": many(Shape(_RESOURCES, label="NodePool"), "NodePools")})
_LIMIT = Shape({"region": TEXT, "region_limit": one(_REGION_LIMIT), "variables_limit": INTEGER})

QUOTA = Shape({"name": TEXT, "description": TEXT, "limit": many(_LIMIT, "Limits")})
