"""Blocks that say where work goes and what it needs there."""

from cluster.spec.base import Json
from cluster.spec.hcl import values
from cluster.spec.hcl.shapes import (
    FLAG,
    INTEGER,
    TEXT,
    TEXT_MAP,
    TEXTS,
    Setting,
    Shape,
    integer,
    many,
    nullable,
    one,
)

_COMPARISON = {
    "attribute": nullable(TEXT).under("LTarget"),
    "value": nullable(TEXT).under("RTarget"),
    "operator": nullable(TEXT).under("Operand"),
}
_WEIGHT = nullable(integer(-128, 127))


def _comparison(operators: tuple[str, ...], others: dict[str, Setting], dropped: tuple[str, ...] = ()) -> Shape:
    """`version = ">= 1"` is short for that operator with that value. Of several, the last of `operators` wins."""

    def finish(rule: Json) -> None:
        for operator in operators:
            if value := rule.pop(operator, ""):
                rule.update({"Operand": operator, "LTarget" if operator == "distinct_property" else "RTarget": value})
        for operator in dropped:
            rule.pop(operator, None)
        rule["Operand"] = rule.get("Operand") or "="

    shorthands = {operator: nullable(TEXT).under(operator) for operator in operators + dropped}
    return Shape({**_COMPARISON, **shorthands, **others}, finish=finish)


_DISTINCT_HOSTS = Setting(lambda value: values.to_string(values.to_bool(value)), "distinct_hosts", nullable=True)
# Nomad takes these as arguments of a constraint, and drops them; they work only as its `operator`.
_DROPPED = ("is_set", "is_not_set", "set_contains_any", "set_contains_all")
_MATCHES = ("version", "semver", "regexp")
CONSTRAINTS = many(
    _comparison(
        (*_MATCHES, "set_contains", "distinct_hosts", "distinct_property"),
        {"distinct_hosts": _DISTINCT_HOSTS},
        _DROPPED,
    ),
    "Constraints",
)
AFFINITIES = many(
    _comparison((*_MATCHES, "set_contains_any", "set_contains_all", "set_contains"), {"weight": _WEIGHT}), "Affinities"
)

_TARGET = Shape({"percent": integer(0, 255)}, label="Value")
SPREADS = many(Shape({"attribute": TEXT, "weight": _WEIGHT, "target": many(_TARGET, "SpreadTarget")}), "Spreads")


def _sort_ports(network: Json) -> None:
    for port in network.pop("Ports", []):
        network.setdefault("ReservedPorts" if port.get("Value", 0) > 0 else "DynamicPorts", []).append(port)


_PORT = Shape(
    {"static": INTEGER.under("Value"), "to": INTEGER, "host_network": TEXT, "ignore_collision": FLAG}, label="Label"
)
NETWORKS = many(
    Shape(
        {
            "mode": TEXT,
            "device": TEXT,
            "cidr": TEXT,
            "ip": TEXT,
            "hostname": TEXT,
            "mbits": nullable(INTEGER).under("MBits"),
            "dns": one(Shape({"servers": TEXTS, "searches": TEXTS, "options": TEXTS})),
            "cni": one(Shape({"args": TEXT_MAP}), "CNI"),
            "port": many(_PORT, "Ports"),
        },
        finish=_sort_ports,
    ),
    "Networks",
)

_DEVICE = Shape({"count": nullable(integer(0)), "constraint": CONSTRAINTS, "affinity": AFFINITIES}, label="Name")
RESOURCES = Shape(
    {
        "cpu": nullable(INTEGER),
        "cores": nullable(INTEGER),
        "memory": nullable(INTEGER).under("MemoryMB"),
        "memory_max": nullable(INTEGER).under("MemoryMaxMB"),
        "disk": nullable(INTEGER).under("DiskMB"),
        "secrets": nullable(INTEGER).under("SecretsMB"),
        "iops": nullable(INTEGER).under("IOPS"),
        "network": NETWORKS,
        "device": many(_DEVICE, "Devices"),
        "numa": one(Shape({"affinity": TEXT, "devices": TEXTS})),
    }
)

EPHEMERAL_DISK = Shape({"sticky": nullable(FLAG), "migrate": nullable(FLAG), "size": nullable(INTEGER).under("SizeMB")})

VOLUME = Shape(
    {
        "type": TEXT,
        "source": TEXT,
        "read_only": FLAG,
        "sticky": FLAG,
        "access_mode": TEXT,
        "attachment_mode": TEXT,
        "per_alloc": FLAG,
        "mount_options": one(Shape({"fs_type": TEXT.under("FSType"), "mount_flags": TEXTS})),
    },
    label="Name",
)
