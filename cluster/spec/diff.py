"""The difference between two versions of a job, in the shape that `nomad job plan` prints."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from cluster.spec.base import Document
from cluster.spec.job import Job, Task, TaskGroup
from cluster.spec.job_updates import comparable, spec_of, task_needs_replacing
from cluster.spec.withheld import DIGEST, like_for_like

Named = TypeVar("Named", Task, TaskGroup)


class FieldDiff(Document, frozen=True):
    type: str = "None"  # or Added, Deleted, Edited
    name: str = ""
    old: str = ""
    new: str = ""
    annotations: list[str] = []


class ObjectDiff(Document, frozen=True):
    type: str = "None"
    name: str = ""
    fields: list[FieldDiff] = []
    objects: "list[ObjectDiff]" = []


class TaskDiff(ObjectDiff, frozen=True):
    annotations: list[str] = []


class TaskGroupDiff(ObjectDiff, frozen=True):
    tasks: list[TaskDiff] = []
    updates: dict[str, int] = {}


class JobDiff(Document, frozen=True):
    type: str = "None"
    id: str = ""
    fields: list[FieldDiff] = []
    objects: list[ObjectDiff] = []
    task_groups: list[TaskGroupDiff] = []


NOT_STORED = FieldDiff("Edited", "Something that is not stored", "as it was", "changed")

_UPDATE_NAMES = {
    "Ignore": "ignore",
    "Place": "create",
    "Migrate": "migrate",
    "Stop": "destroy",
    "Canary": "canary",
    "InPlaceUpdate": "in-place update",
    "DestructiveUpdate": "create/destroy update",
}
# What one item of a collection is called, where that isn't the collection's name without its "s".
_ITEM_NAMES = {
    "Affinities": "Affinity",
    "Identities": "Identity",
    "ScalingPolicies": "Scaling",
    "ReservedPorts": "Static Port",
    "DynamicPorts": "Dynamic Port",
}
_ITEM_KEYS = ("Name", "DestPath", "RelativeDest", "Label")  # an item that has one is edited; others come and go whole
_INLINE_MAPS = ("Meta", "Env", "CanaryMeta", "GetterOptions", "GetterHeaders")
_BOOKKEEPING = ("Stable", "Version", "SubmitTime", "CreateIndex", "ModifyIndex", "JobModifyIndex")
# A job's own Update only repeats what its groups show.
_JOB_SKIPS = ("ID", "TaskGroups", "Update", *_BOOKKEEPING)

_Tree = Mapping[str, Any]


def diff_jobs(old: Job | None, new: Job | None, *, contextual: bool = True) -> JobDiff:
    """With `contextual`, a changed block also lists its unchanged fields."""
    job = new or old
    if job is None:
        return JobDiff()
    unseen: set[str | None] = set()
    if old and new:
        old, new = like_for_like(old, new)
        unseen = _unseen_changes(old, new)
    old, new = old and _without_digests(old), new and _without_digests(new)
    trees = (_tree(version and spec_of(version), *_JOB_SKIPS) for version in (old, new))
    fields, objects = _own_changes(*trees, contextual=contextual)
    pairs = _by_name(old.task_groups if old else [], new.task_groups if new else [])
    groups = [_diff_group(name, before, after, contextual) for name, before, after in pairs]
    fields += [NOT_STORED] if None in unseen else []
    groups = [
        replace(diff, type="Edited", fields=[*diff.fields, NOT_STORED]) if diff.name in unseen else diff
        for diff in groups
    ]
    return JobDiff(_verdict(old, new, [*fields, *objects, *groups]), job.id, fields, objects, groups)


def _unseen_changes(old: Job, new: Job) -> set[str | None]:
    """Where something that is not stored changed: in groups that it replaces, or else (`None`) somewhere in the job.

    A job that an earlier release stored has only the digests of its groups.
    """
    before, after = old.meta.get(DIGEST), new.meta.get(DIGEST)
    if before and before == after:
        return set()
    pairs = _by_name(old.task_groups, new.task_groups)
    groups = {name for name, was, now in pairs if was and now and was.meta.get(DIGEST) != now.meta.get(DIGEST)}
    return {*groups} or ({None} if before and after else set())


def _without_digests(job: Job) -> Job:
    def cleared(meta: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in meta.items() if key != DIGEST}

    groups = [replace(group, meta=cleared(group.meta)) for group in job.task_groups]
    return replace(job, meta=cleared(job.meta), task_groups=groups)


def annotate(diff: JobDiff, updates: Mapping[str, Mapping[str, int]]) -> JobDiff:
    """Add what the scheduler would do, from each group's `DesiredTGUpdates`."""

    def annotated(group: TaskGroupDiff) -> TaskGroupDiff:
        counts = updates.get(group.name, {})
        return replace(group, updates={name: counts[key] for key, name in _UPDATE_NAMES.items() if counts.get(key)})

    return replace(diff, task_groups=[annotated(group) for group in diff.task_groups])


def _by_name(old: list[Named], new: list[Named]) -> list[tuple[str, Named | None, Named | None]]:
    before, after = ({item.name: item for item in items} for items in (old, new))
    return [(name, before.get(name), after.get(name)) for name in sorted(before | after)]


def _diff_group(name: str, old: TaskGroup | None, new: TaskGroup | None, contextual: bool) -> TaskGroupDiff:
    fields, objects = _own_changes(_tree(old, "Name", "Tasks"), _tree(new, "Name", "Tasks"), contextual=contextual)
    growth = (new.count if new else 0) - (old.count if old else 0)
    effect = ["forces create" if growth > 0 else "forces destroy"] if growth else []
    fields = [replace(field, annotations=effect) if field.name == "Count" else field for field in fields]
    whole = "forces create" if old is None else "forces destroy" if new is None else ""
    pairs = _by_name(old.tasks if old else [], new.tasks if new else [])
    tasks = [_diff_task(*pair, whole, contextual) for pair in pairs]
    return TaskGroupDiff(_verdict(old, new, [*fields, *objects, *tasks]), name, fields, objects, tasks)


def _diff_task(name: str, old: Task | None, new: Task | None, group_effect: str, contextual: bool) -> TaskDiff:
    fields, objects = _own_changes(_tree(old, "Name"), _tree(new, "Name"), contextual=contextual)
    verdict = _verdict(old, new, [*fields, *objects])
    if verdict == "None":
        return TaskDiff(name=name)
    in_place = old is not None and new is not None and not task_needs_replacing(old, new)
    effect = group_effect or ("forces in-place update" if in_place else "forces create/destroy update")
    return TaskDiff(verdict, name, fields, objects, [effect])


def _tree(document: Document | None, *skipped: str) -> _Tree:
    tree = comparable(document) or {}
    return {key: value for key, value in tree.items() if key not in skipped}


def _verdict(old: object, new: object, parts: Iterable[FieldDiff | ObjectDiff]) -> str:
    if old is None or new is None:
        return "Added" if old is None else "Deleted"
    return "Edited" if any(part.type != "None" for part in parts) else "None"


def _own_changes(old: _Tree, new: _Tree, *, contextual: bool) -> tuple[list[FieldDiff], list[ObjectDiff]]:
    """A job, group or task never lists its own unchanged fields."""
    return _diff_fields(dict(_scalars(old)), dict(_scalars(new)), False), _diff_blocks(old, new, contextual)


def _diff_object(name: str, old: _Tree | None, new: _Tree | None, contextual: bool) -> Iterator[ObjectDiff]:
    if name == "Config":  # a driver's own keys, which Nomad shows flat
        before, after = (dict(pair for item in (side or {}).items() for pair in _flat(*item)) for side in (old, new))
        fields, objects = _diff_fields(before, after, contextual), []
    else:
        fields = _diff_fields(dict(_scalars(old or {})), dict(_scalars(new or {})), contextual)
        objects = _diff_blocks(old or {}, new or {}, contextual)
    verdict = _verdict(old, new, [*fields, *objects])
    if verdict != "None":
        yield ObjectDiff(verdict, name, fields, objects)


def _diff_fields(old: Mapping[str, str], new: Mapping[str, str], contextual: bool) -> list[FieldDiff]:
    fields = []
    for name in sorted({*old, *new}):
        before, after = old.get(name, ""), new.get(name, "")
        verdict = "None" if before == after else "Added" if not before else "Deleted" if not after else "Edited"
        if contextual or verdict != "None":
            fields.append(FieldDiff(verdict, name, before, after))
    return fields


def _diff_blocks(old: _Tree, new: _Tree, contextual: bool) -> list[ObjectDiff]:
    objects: list[ObjectDiff] = []
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if name in _INLINE_MAPS:
            continue
        if name == "Volumes":
            before, after = ([{**v, "Name": key} for key, v in (side or {}).items()] for side in (before, after))
        blocks = [side if isinstance(side, dict) and side else None for side in (before, after)]
        if any(blocks):
            objects += _diff_object(name, blocks[0], blocks[1], contextual)
        lists = [side if isinstance(side, list) else [] for side in (before, after)]
        if any(lists):
            objects += _diff_values(name, lists[0], lists[1], contextual)
            objects += _diff_items(name, lists[0], lists[1], contextual)
    return objects


def _diff_values(name: str, old: list[Any], new: list[Any], contextual: bool) -> Iterator[ObjectDiff]:
    """The plain values in a list, such as datacenters or tags, as a set."""
    before, after = ({_text(value) for value in side if not isinstance(value, dict)} for side in (old, new))
    if before == after:
        return
    fields = [FieldDiff("Added", name, "", value) for value in sorted(after - before)]
    fields += [FieldDiff("Deleted", name, value, "") for value in sorted(before - after)]
    if contextual:
        fields += [FieldDiff("None", name, value, value) for value in sorted(before & after)]
    yield ObjectDiff("Added" if before < after else "Deleted" if after < before else "Edited", name, fields)


def _diff_items(name: str, old: list[Any], new: list[Any], contextual: bool) -> Iterator[ObjectDiff]:
    """The blocks in a list, such as constraints or services."""
    before, after = _keyed(old), _keyed(new)
    for key in after | before:
        item_name = _ITEM_NAMES.get(name) or name.removesuffix("s")
        yield from _diff_object(item_name, before.get(key), after.get(key), contextual)


def _keyed(items: list[Any]) -> dict[bytes, _Tree]:
    keyed: dict[bytes, _Tree] = {}
    for item in items:
        if isinstance(item, dict):
            key = msgspec.json.encode(next((item[key] for key in _ITEM_KEYS if item.get(key)), item), order="sorted")
            keyed[msgspec.json.encode(item, order="sorted") if key in keyed else key] = item
    return keyed


def _scalars(tree: _Tree) -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if name in _INLINE_MAPS or not isinstance(value, dict | list):
            yield from _flat(name, value)


def _flat(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(f"{name}[{key}]", item)
    elif value is not None:
        yield name, _text(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
