"""Keeps from viewers the parts of a job where people put passwords, and task events' messages, which may quote them."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_args

from django.http import HttpRequest
from msgspec import Struct, structs

from cluster.spec import blocks, job
from cluster.spec.diff import JobDiff, diff_jobs
from cluster.spec.tasks import TaskEvent
from cluster.spec.withheld import like_for_like
from dashboard.access.roles import Role, may

T = TypeVar("T")

SEES_SECRETS: Role = "submitter"
_HIDDEN: dict[type[Struct], tuple[str, ...]] = {
    job.Job: ("payload",),
    job.Task: ("config", "env", "templates", "artifacts", "secrets", "actions"),
    job.SidecarTask: ("config", "env"),
    job.Connect: ("gateway",),
    job.VolumeRequest: ("mount_options",),
    blocks.SidecarService: ("proxy",),
    blocks.Check: ("command", "args", "header", "body"),
}


def visible(request: HttpRequest, value: T) -> T:
    """A document as this request may see it, wherever in it a job or a task's event may lie."""
    return value if may(request, SEES_SECRETS) else _redacted(value)


def redaction_for(request: HttpRequest) -> Callable[[Any], Any] | None:
    """What `visible` does, for documents that are sent after the view has returned."""
    return None if may(request, SEES_SECRETS) else _redacted


def visible_diff(request: HttpRequest, old: job.Job | None, new: job.Job, *, contextual: bool = True) -> JobDiff:
    """A digest of what is not stored has to be made before anything is hidden."""
    old, new = like_for_like(old, new) if old else (None, new)
    return diff_jobs(visible(request, old), visible(request, new), contextual=contextual)


def _redacted(value: Any) -> Any:
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if not isinstance(value, Struct):
        return value
    if isinstance(value, TaskEvent):
        return value.without_text()
    kind = type(value)
    changes = {name: _redacted(getattr(value, name)) for name in _fields_above_secrets(kind)}
    changes |= {name: getattr(kind(), name) for name in _HIDDEN.get(kind, ())}
    return structs.replace(value, **changes) if changes else value


@cache
def _fields_above_secrets(kind: type[Struct]) -> list[str]:
    """So that a long list of nodes or allocations is not walked in vain."""
    return [field.name for field in structs.fields(kind) if _leads_to_secrets(field.type, (kind,))]


def _leads_to_secrets(kind: Any, path: tuple[type, ...]) -> bool:
    if isinstance(kind, type) and issubclass(kind, Struct):
        below = (_leads_to_secrets(field.type, (*path, kind)) for field in structs.fields(kind))
        return kind in _HIDDEN or kind is TaskEvent or (kind not in path and any(below))
    return any(_leads_to_secrets(argument, path) for argument in get_args(kind))
