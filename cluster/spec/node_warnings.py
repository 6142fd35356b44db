"""What storing a node does that is unlikely to be meant."""

from collections.abc import Iterator, Sequence

from cluster.spec.allocation import Footprint
from cluster.spec.amounts import amount_of
from cluster.spec.node import Node
from cluster.spec.standing import counted

_STILL_RUNS = "Nothing is stopped for that."


def _room_of(node: Node) -> dict[str, int]:
    return {
        "cpu": node.usable_cpu,
        "memory": node.usable_memory_mb,
        "disk": node.usable_disk_mb,
        "cores": len(node.usable_cores),
    }


def _devices_of(node: Node) -> set[tuple[str, str]]:
    return {(model.full_name, instance.id) for model in node.node_resources.devices for instance in model.instances}


def _most_allocations(node: Node) -> float:
    return node.node_max_allocs or float("inf")


def shrinks(old: Node, new: Node) -> bool:
    before = _room_of(old)
    return (
        any(room < before[dimension] for dimension, room in _room_of(new).items())
        or not _devices_of(old) <= _devices_of(new)
        or _most_allocations(new) < _most_allocations(old)
    )


def overuse(node: Node, held: Sequence[Footprint]) -> Iterator[str]:
    """Of a node that has shrunk, and what its allocations hold."""
    used = {
        "cpu": sum(footprint.cpu for footprint in held),
        "memory": sum(footprint.memory_mb for footprint in held),
        "disk": sum(footprint.disk_mb for footprint in held),
        "cores": sum(len(footprint.cores) for footprint in held),
    }
    for dimension, room in _room_of(node).items():
        if used[dimension] > room:
            offers, hold = amount_of(dimension, room), amount_of(dimension, used[dimension])
            yield f'Node "{node.name}" now offers {offers}, but its allocations hold {hold}. {_STILL_RUNS}'
    if gone := {device for footprint in held for device in footprint.devices} - _devices_of(node):
        yield f'Node "{node.name}" no longer has {counted(len(gone), "device")} in use there. {_STILL_RUNS}'
    if len(held) > _most_allocations(node):
        yield f'Node "{node.name}" now takes {node.node_max_allocs} allocations, but has {len(held)}. {_STILL_RUNS}'


def namesake(node: Node, other_id: str) -> str:
    return f'Node "{node.name}" ({node.id:.8}) has the name of another node ({other_id:.8}). Both are kept.'


def unasked_changes(old: Node, new: Node) -> Iterator[str]:
    """Of a whole document that replaces another, where it may be out of date."""
    if old.drain and not new.drain:
        yield f'The drain of node "{new.name}" was canceled.'
    elif (old.scheduling_eligibility, new.scheduling_eligibility) == ("ineligible", "eligible"):
        yield f'Node "{new.name}" was ineligible, and is now eligible.'
    if old.status != new.status:
        yield f'Node "{new.name}" was {old.status}, and is now {new.status}.'
    if old.name != new.name:
        yield f'Node "{new.name}" has the ID of node "{old.name}", and has replaced it.'
