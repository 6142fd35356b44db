"""How two versions of a job differ, in the words of a job file. The tables that read HCL are followed backwards."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from cluster.spec.base import Document, Json, nomad_name
from cluster.spec.hcl.blocks.job import JOB
from cluster.spec.hcl.shapes import DURATION, Count, Nested, Setting, Shape
from cluster.spec.hcl.writing import Duration, written
from cluster.spec.job import Job

LABEL = ""  # in place of an argument's name
WHOLE = "{}"  # likewise: the block is removed
_CONNECT_TASK = re.compile("connect-(?:proxy|ingress|terminating|mesh)-(.+)")  # admission adds these to a group


class Level(NamedTuple):
    """A block on the way to an edit."""

    name: str
    key: str  # in JSON
    label: str = ""
    many: bool = False  # JSON has a list of them


class Edit(NamedTuple):
    place: tuple[Level, ...]
    name: str  # of an argument, or `LABEL`, or `WHOLE`
    key: str
    old: Any  # hashable; None if it was not set
    new: Any  # None to leave it out


class Hunk(Document, frozen=True):
    """Lines of HCL that go and come at one place."""

    place: str
    remove: list[str]
    add: list[str]


def edits_between(old: Job, new: Job) -> list[Edit]:
    """Of the arguments and blocks that have a fixed name. What is in `config`, `env` and `meta` is passed over."""
    return list(_within((), JOB, msgspec.to_builtins(old), msgspec.to_builtins(new)))


def _within(place: tuple[Level, ...], shape: Shape, old: Json, new: Json) -> Iterator[Edit]:
    old, new = _with_ports(old), _with_ports(new)
    for name, kind in shape.fields.items():
        key = kind.key or nomad_name(name)
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if kind is DURATION and before is not None and after is not None:
            yield Edit(place, name, key, Duration(before), Duration(after))
        elif isinstance(kind, Setting):
            yield from _setting(place, name, key, before, None if name == "static" and not after else after)
        elif isinstance(kind, Nested):
            yield from _blocks(place, Level(name, key, many=kind.count is Count.MANY), kind, before, after)


def _with_ports(block: Json) -> Json:
    """HCL has one kind of block for both kinds of port."""
    if "DynamicPorts" not in block:
        return block
    return {**block, "Ports": sorted([*block["ReservedPorts"], *block["DynamicPorts"]], key=lambda port: port["Label"])}


def _setting(place: tuple[Level, ...], name: str, key: str, old: Any, new: Any) -> Iterator[Edit]:
    if not isinstance(old, dict) and not isinstance(new, dict):
        yield Edit(place, name, key, *(tuple(value) if isinstance(value, list) else value for value in (old, new)))


def itemized(edits: list[Edit]) -> Iterator[Edit]:
    """Where a list keeps its length, an edit for each item that changes: each may be defined somewhere else."""
    for edit in edits:
        if isinstance(edit.old, tuple) and isinstance(edit.new, tuple) and len(edit.old) == len(edit.new):
            pairs = zip(edit.old, edit.new, strict=True)
            yield from (edit._replace(old=old, new=new) for old, new in pairs if old != new)
        else:
            yield edit


def _blocks(place: tuple[Level, ...], level: Level, kind: Nested, old: Any, new: Any) -> Iterator[Edit]:
    shape = kind.shape
    if kind.count is Count.ONE:
        old, new = [old or {}], [new or {}]
    elif kind.count is Count.BY_LABEL:
        old, new = ([block for _, block in sorted((side or {}).items())] for side in (old, new))
    for before, after in _paired(old or [], new or []):
        inner = (*place, level._replace(label=(before or after or {}).get(shape.label, "")))
        if after is None:
            yield Edit(inner, WHOLE, "", tuple(_arguments(shape, before)), None)
            continue
        yield from _within(inner, shape, before, after)
        if before and before.get(shape.label) != after.get(shape.label):
            yield Edit(inner, LABEL, shape.label, before[shape.label], after[shape.label])


def _paired(old: list[Json], new: list[Json]) -> Iterator[tuple[Json, Json | None]]:
    """Each block that differs, with what became of it."""
    if len(old) == len(new):
        yield from ((before, after) for before, after in zip(old, new, strict=True) if before != after)
        return
    gone = [block for block in old if block not in new]
    for after in (block for block in new if block not in old):
        likeness = [sum(value == after.get(key) for key, value in block.items()) for block in gone]
        yield gone.pop(likeness.index(max(likeness))) if gone else {}, after
    yield from ((before, None) for before in gone)


def _arguments(shape: Shape, block: Json) -> Iterator[tuple[str, str, Any]]:
    for name, kind in shape.fields.items():
        key = kind.key or nomad_name(name)
        if isinstance(kind, Setting) and isinstance(block.get(key), str | int) and block[key]:
            yield name, key, block[key]


def where(place: tuple[Level, ...]) -> str:
    return " › ".join(map(_heading, place)) or "job"


def _heading(level: Level) -> str:
    if level.name == "task" and (added := _CONNECT_TASK.fullmatch(level.label)):
        return f"service {written(added[1])} › connect › sidecar_task"
    return f"{level.name} {written(level.label)}" if level.label else level.name


def as_hcl(edits: list[Edit]) -> list[Hunk]:
    hunks = []
    for place, alike in groupby(edits, lambda edit: edit.place[: -1 if edit.name in (LABEL, WHOLE) else None]):
        sides = [(_lines(edit, edit.old), _lines(edit, edit.new)) for edit in alike]
        remove, add = ([line for side in sides for line in side[which]] for which in (0, 1))
        hunks.append(Hunk(where(place), remove, add))
    return hunks


def _lines(edit: Edit, value: Any) -> list[str]:
    if value is None:
        return []
    if edit.name == LABEL:
        return [f"{edit.place[-1].name} {written(value)} {{"]
    if edit.name == WHOLE:
        return [f"{where(edit.place[-1:])} {{", *(f"  {name} = {written(item)}" for name, _, item in value), "}"]
    return [f"{edit.name} = {written(value)}"]
