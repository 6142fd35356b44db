"""The keys of an uploaded document that mean nothing. Reading passes over them, so a slip would lose its value."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args

from msgspec import Struct, structs
from rapidfuzz import fuzz

from cluster.spec import node

# What Nomad prints and scheduling has no use for, by the document that it stands in.
_PRINTED: dict[type[Struct], str] = {
    node.Node: "SecretID TLSEnabled Resources Reserved Links Events ComputedClass CgroupParent "
    "GCVolumesOnNodeGC IdentitySigningKeyID",
    node.Driver: "Attributes UpdateTime",
    node.PluginReport: "UpdateTime RequiresTopologies ControllerInfo",
    node.PluginOnNode: "RequiresNodeStageVolume SupportsStats SupportsExpand SupportsCondition",
    node.DeviceInstance: "Locality",
    node.Interface: "DNS Hostname CNI ReservedPorts DynamicPorts",
}
_BY_MACHINE = "processors"  # nobody writes what lies below it
_ALIKE_PERCENT = 80


class StrayKey(NamedTuple):
    path: str
    meant: str  # a field that the same object leaves out, if the key is nearly its name


def stray_keys(raw: Any, kind: Any, path: str = "") -> Iterator[StrayKey]:
    """Those that have a value. `raw` has been read as a `kind`."""
    if isinstance(kind, type) and issubclass(kind, Struct):
        yield from _in_object(raw, kind, path) if isinstance(raw, dict) else ()
    elif inner := next(filter(_holds_struct, get_args(kind)), None):
        if type(None) in get_args(kind):
            yield from stray_keys(raw, inner, path)
        else:
            for key, item in raw.items() if isinstance(raw, dict) else enumerate(raw or ()):
                yield from stray_keys(item, inner, f"{path}[{key}]")


def _in_object(raw: dict[str, Any], kind: type[Struct], path: str) -> Iterator[StrayKey]:
    fields = _fields(kind)
    for key, value in raw.items():
        place = f"{path}.{key}".lstrip(".")
        if field := fields.get(key.lower()):
            yield from stray_keys(value, field.type, place) if key.lower() != _BY_MACHINE else ()
        elif value:
            given = {name.lower() for name in raw}
            meant = _nearest(key, [field.encode_name for name, field in fields.items() if name not in given])
            if meant or key.lower() not in _PRINTED.get(kind, "").lower().split():
                yield StrayKey(place, meant)


@cache
def _fields(kind: type[Struct]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name.lower(): field for field in structs.fields(kind)}


@cache
def _holds_struct(kind: Any) -> bool:
    return (isinstance(kind, type) and issubclass(kind, Struct)) or any(map(_holds_struct, get_args(kind)))


def _nearest(key: str, names: list[str]) -> str:
    """A name that is spelled nearly so, or that begins or ends with the key, or the other way round."""
    plain = re.sub(r"[\W_]", "", key).lower()

    def alike(name: str) -> bool:
        short, long = sorted((plain, name), key=len)
        part = len(short) > 2 and (long.startswith(short) or long.endswith(short))
        return part or fuzz.ratio(plain, name) >= _ALIKE_PERCENT

    return max(
        (name for name in names if alike(name.lower())), key=lambda name: fuzz.ratio(plain, name.lower()), default=""
    )
