"""Reads a volume as Nomad's API spells it, and says what makes one valid."""

from typing import Any

from msgspec.structs import replace

from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.node_rules import MAX_TEXT
from cluster.spec.reading import read
from cluster.spec.volume import ACCESS_MODES, ATTACHMENT_MODES, Volume, Zone

MOST_VOLUMES = 10_000  # in one request
_MOST_PARTS = 100  # capabilities, and topologies


class _Wanted(Document, frozen=True):
    required: list[Zone] = []


class _Otherwise(Document, frozen=True):
    """What a volume may give under other names."""

    requested_topologies: _Wanted | None = None
    capacity_bytes: int = 0


def read_volumes(raws: Any, type: str = "", *, namespace: str = "", path: str = "Volumes") -> list[Volume]:
    listed = enumerate(read(raws, list[Any], path=path))
    return [read_volume(raw, type, namespace=namespace, path=f"{path}[{at}]") for at, raw in listed]


def read_volume(raw: Any, type: str = "", *, namespace: str = "", path: str = "Volume") -> Volume:
    """`namespace` is for one that names none."""
    volume, other = read(raw, Volume, path=path), read(raw, _Otherwise, path=path)
    named = isinstance(raw, dict) and any(key.lower() == "namespace" and value for key, value in raw.items())
    return replace(
        volume,
        type=type or volume.type,
        namespace=volume.namespace if named else namespace or "default",
        topologies=volume.topologies or (other.requested_topologies or _Wanted()).required,
        capacity=volume.capacity or other.capacity_bytes,
    )


def admit_volume(volume: Volume) -> Volume:
    if volume.type not in ACCESS_MODES:
        raise Invalid(f'Volume {volume.id!r:.80}: Type must be "csi" or "host"')
    volume = replace(volume, name=volume.name or volume.id, namespace=volume.namespace or "default")
    if problems := _problems(volume):
        raise Invalid(*(f"Volume {volume.source!r:.80}: {problem}" for problem in problems))
    return replace(volume, reported_claims=[], state=volume.state or ("ready" if volume.type == "host" else ""))


def _problems(volume: Volume) -> list[str]:
    texts = {"ID": volume.id, "Name": volume.name}
    texts |= {"PluginID": volume.plugin_id} if volume.type == "csi" else {"NodeID": volume.node_id}
    problems = [f"{name} is missing" for name, text in texts.items() if not text]
    problems += [f"{name} is longer than {MAX_TEXT} characters" for name, text in texts.items() if len(text) > MAX_TEXT]
    capabilities, modes = volume.requested_capabilities, ACCESS_MODES[volume.type]
    if not capabilities:
        problems.append("must include at least one capability block")
    if any(capability.access_mode not in modes for capability in capabilities):
        problems.append(f"AccessMode must be one of {', '.join(modes)}")
    if any(capability.attachment_mode not in ATTACHMENT_MODES for capability in capabilities):
        problems.append(f"AttachmentMode must be {' or '.join(ATTACHMENT_MODES)}")
    if any(not zone.segments for zone in volume.topologies):
        problems.append("a topology has no Segments")
    if max(len(capabilities), len(volume.topologies)) > _MOST_PARTS:
        problems.append(f"it may have at most {_MOST_PARTS} capabilities, and as many topologies")
    return problems
