"""What an answer loses on its way out.

A viewer does not get the parts of a job where people put passwords, nor task events' messages, which may quote them.
A confined reader gets nothing of another namespace, whatever a view has let through.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from django.http import HttpRequest
from msgspec import Struct, structs

from cluster import models
from cluster.spec import blocks, job
from cluster.spec.diff import JobDiff, diff_jobs
from cluster.spec.node import HostVolume
from cluster.spec.rewriting import rewritten
from cluster.spec.sight import Sight, is_confined, seeing, veiled
from cluster.spec.tasks import TaskEvent
from cluster.spec.withheld import like_for_like
from dashboard.access.roles import Role, rights_of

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


@dataclass(frozen=True)
class _Redaction:
    """Equal for readers who may see the same."""

    namespaces: Sight
    with_secrets: frozenset[str]

    def __call__(self, value: Any) -> Any:
        with seeing(self.namespaces):
            return rewritten(without_others_volumes(veiled(value)), _bears_on_secrets, self._edit)

    def _edit(self, value: Any, inside: Callable[[Any], Any]) -> Any:
        if isinstance(value, TaskEvent):
            return value.without_text()
        kind: Any = type(value)
        if _owns_secrets(kind) and value.namespace in self.with_secrets:
            return value
        blanks = {name: getattr(kind(), name) for name in _HIDDEN.get(kind, ())}
        return inside(structs.replace(value, **blanks) if blanks else value)


@cache
def _owns_secrets(kind: type[Struct]) -> bool:
    """A job, or an allocation in any of its shapes."""
    return kind is job.Job or {"namespace", "task_states"} <= set(kind.__struct_fields__)


@cache
def _bears_on_secrets(kind: type[Struct]) -> bool:
    return kind in _HIDDEN or kind is TaskEvent or _owns_secrets(kind)


def without_others_volumes(value: T) -> T:
    """A node lists the dynamic host volumes of all namespaces."""

    @cache
    def own() -> set[str]:
        return set(models.Volume.objects.filter(models.in_sight(), type="host").values_list("volume_id", flat=True))

    def edit(volume: HostVolume, _: object) -> HostVolume | None:
        return volume if not volume.id or volume.id in own() else None

    return rewritten(value, _is_host_volume, edit) if is_confined() else value


def _is_host_volume(kind: type[Struct]) -> bool:
    return kind is HostVolume


def redaction_for(request: HttpRequest) -> Callable[[Any], Any] | None:
    """What `visible` does, for documents that are sent after the view has returned."""
    rights = rights_of(request)
    with_secrets = rights.namespaces(SEES_SECRETS)
    return None if with_secrets is None else _Redaction(rights.namespaces(), with_secrets)


def visible(request: HttpRequest, value: T) -> T:
    """A document as this request may see it, wherever in it a job or a task's event may lie."""
    redaction = redaction_for(request)
    return redaction(value) if redaction else value


def visible_diff(request: HttpRequest, old: job.Job | None, new: job.Job, *, contextual: bool = True) -> JobDiff:
    """A digest of what is not stored has to be made before anything is hidden."""
    old, new = like_for_like(old, new) if old else (None, new)
    return diff_jobs(visible(request, old), visible(request, new), contextual=contextual)
