"""Changes as diffs that a person can read."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from django.http import HttpRequest

from cluster import models
from cluster.models.stored import batches, to_text
from cluster.spec.amounts import amount
from cluster.spec.change import Change, nodes_named
from cluster.spec.diff import NOT_STORED, JobDiff, ObjectDiff
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.quota import REGION, Quota, by_dimension
from cluster.spec.sight import A_STRANGER, sees
from cluster.spec.targets import meeting
from cluster.spec.times import NEVER
from dashboard.access import visible_diff
from dashboard.access.redaction import without_others_volumes
from scheduler.queries import Snapshot

_BLANK = ("", "0", "false")
_UNSET = [to_text(value) for value in ("", 0, False, NEVER)]
_MOST_NAMES, _MOST_CHOSEN = 3, 40


class Line(NamedTuple):
    sign: str  # "+", "-", "~" for a change that can't be shown, or "@" for the place of the lines that follow
    text: str


_UNSEEN = Line("~", "Something that is not stored changed, such as Env, Meta, task config or a template.")


def job_lines(request: HttpRequest, old: Job | None, new: Job) -> list[Line]:
    diff = visible_diff(request, old, new, contextual=False)
    lines = list(_block(f"job {new.id}", diff))
    for group in diff.task_groups:
        lines += _block(f"group {group.name}", group)
        for task in group.tasks:
            lines += _block(f"group {group.name} › task {task.name}", task)
    return lines


def _block(place: str, block: JobDiff | ObjectDiff) -> Iterator[Line]:
    own = []
    stored = [field for field in block.fields if field != NOT_STORED]
    for field in sorted(stored, key=lambda field: (field.name, field.type == "Added")):
        own += [Line("-", f"{field.name} = {field.old}")] if field.type in ("Edited", "Deleted") else []
        own += [Line("+", f"{field.name} = {field.new}")] if field.type in ("Edited", "Added") else []
    for kind, sign in (("Deleted", "-"), ("Added", "+")):
        own += [Line(sign, _whole(inner)) for inner in block.objects if inner.type == kind]
    yield from _under(place, own + [_UNSEEN] * (NOT_STORED in block.fields))
    for inner in block.objects:
        if inner.type == "Edited":
            yield from _block(f"{place} › {inner.name}", inner)


def _whole(block: ObjectDiff) -> str:
    """A block that comes or goes as a whole, on one line."""
    values = [(field.name, field.new or field.old) for field in block.fields]
    if block.name == "Constraint":
        named = dict(values)
        return " ".join(["Constraint", *(named[part] for part in ("LTarget", "Operand", "RTarget") if named.get(part))])
    parts = [value if name == block.name else f"{name} = {value}" for name, value in values if value not in _BLANK]
    return f"{block.name} {{ {', '.join([*parts, *map(_whole, block.objects)])} }}"


def change_lines(request: HttpRequest, snapshot: Snapshot, change: Change) -> list[Line]:
    lines = []
    for job in change.all_jobs:
        lines += job_lines(request, models.Job.find(models.of_job(job.key)), job)
    for quota in change.quotas:
        lines += _under(f"quota {quota.name}", _differences(_limits(snapshot.quotas.get(quota.name)), _limits(quota)))
    if change.scheduler_config:
        lines += _under("scheduler configuration", _differences(snapshot.config, change.scheduler_config))
    for node in change.nodes:
        if old := snapshot.fleet.node(node.id):
            lines += _under(f"node {node.name}", _differences(*without_others_volumes([old, node])))
    added = _added([node for node in change.nodes if node.id not in snapshot.fleet.position])
    for fate, constraints in (("go down", change.lose), ("are drained", change.drain)):
        chosen = (
            [node for node in meeting(snapshot.fleet.nodes, constraints) if node.status != "down"]
            if constraints
            else []
        )
        names = [
            Line("-", ", ".join(node.name for node in chosen[:_MOST_CHOSEN]) + ", …" * (len(chosen) > _MOST_CHOSEN))
        ]
        lines += _under(f"nodes that {fate}: {len(chosen)}", names if chosen else [])
    nodes = {node.id: node for node in (*snapshot.fleet.nodes, *change.nodes)} if change.remove_nodes else {}
    gone = nodes_named(list(nodes.values()), change.remove_nodes)
    removed = [Line("-", f"{node.name} {_described(node)}") for node in gone]
    stopped = [
        Line("-", f"{old.name if sees(old.namespace) else f'one of {A_STRANGER}'} on {old.node_name} ({old.id[:8]})")
        for ids in batches(change.stop_allocs)
        for old in models.Allocation.where(uuid__in=ids)
    ]
    lines += _of_volumes(change)
    return lines + _under("nodes", added + removed) + _under("allocations to stop and place again", stopped)


def _of_volumes(change: Change) -> list[Line]:
    registered = [
        Line("+", f"{new.source}{new.plugin_id and f' with plugin {new.plugin_id}'}") for new in change.volumes
    ]
    released = [Line("-", f"on {left.volume_id}") for left in change.detach]
    stopped = [Line("-", name.id) for name in change.stop_jobs]
    return _under("volumes", registered) + _under("claims", released) + _under("jobs to stop", stopped)


def _under(place: str, lines: list[Line]) -> list[Line]:
    return [Line("@", place), *lines] if lines else []


def _added(nodes: list[Node]) -> list[Line]:
    """Nodes that are alike share a line."""
    lines = []
    for description, alike in groupby(nodes, _described):
        names = [node.name for node in alike]
        named = ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names)} nodes, {names[0]} to {names[-1]},"
        lines.append(Line("+", f"{named} {description}"))
    return lines


def _described(node: Node) -> str:
    traits = {"class": node.node_class} | {f"meta.{key}": value for key, value in node.meta.items()}
    parts = [
        amount("cpu", node.node_resources.cpu.cpu_shares),
        amount("memory", node.node_resources.memory.memory_mb),
        *(f"{key} = {value}" for key, value in traits.items() if value),
        *(f"driver {name}" for name, driver in node.drivers.items() if driver.healthy),
        *(f"CSI plugin {name}{f' in {csi.zone}' if csi.zone else ''}" for name, csi in node.csi_node_plugins.items()),
        *(f"volume {name}" for name in without_others_volumes(node).host_volumes),
        *(f"{len(model.instances)} × {model.full_name}" for model in node.node_resources.devices),
    ]
    return f"in {node.datacenter}: {', '.join(parts)}"


def _limits(quota: Quota | None) -> dict[str, int]:
    return {
        dimension if limit.region == REGION else f"{dimension} in {limit.region}": amount
        for limit in (quota.limits if quota else [])
        for dimension, amount in by_dimension(limit.region_limit).items()
        if amount
    }


def _differences(old: object, new: object) -> list[Line]:
    before, after = (dict(_leaves(msgspec.to_builtins(document), "")) for document in (old, new))
    return [
        Line(sign, f"{path} = {side[path]}")
        for path in before | after
        if before.get(path) != after.get(path) and path not in ("CreateIndex", "ModifyIndex")
        for sign, side in (("-", before), ("+", after))
        if path in side and (path in before or not _says_nothing(path, after[path]))
    ]


def _says_nothing(path: str, value: str) -> bool:
    """Of a field in a new block. An empty attribute is another matter: it counts as set."""
    return value in _UNSET and not path.startswith(("Attributes.", "Meta."))


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list | tuple) and all(isinstance(item, dict) for item in value):
        for number, item in enumerate(value):
            yield from _leaves(item, f"{path}[{number}]")
    elif value is not None:
        yield path, to_text(value)


def as_json(document: object) -> str:
    return msgspec.json.format(to_text(document))
