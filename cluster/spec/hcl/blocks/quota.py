"""The quota specification of Nomad Enterprise."""

from cluster.spec.hcl.shapes import INTEGER, TEXT, Fields, Shape, integer, many, one

_DEVICE = Shape({"count": integer(0)}, label="Name")
_STORAGE = Shape({"variables": INTEGER.under("VariablesMB"), "host_volumes": INTEGER.under("HostVolumesMB")})
_RESOURCES: Fields = {
    "cpu": INTEGER,
    "cores": INTEGER,
    "memory": INTEGER.under("MemoryMB"),
    "memory_max": INTEGER.under("MemoryMaxMB"),
    "secrets": INTEGER.under("SecretsMB"),
    "device": many(_DEVICE, "Devices"),
    "storage": one(_STORAGE),
}
_REGION_LIMIT = Shape({**_RESOURCES, "node_pool": many(Shape(_RESOURCES, label="NodePool"), "NodePools")})
_LIMIT = Shape({"region": TEXT, "region_limit": one(_REGION_LIMIT), "variables_limit": INTEGER})

QUOTA = Shape({"name": TEXT, "description": TEXT, "limit": many(_LIMIT, "Limits")})
