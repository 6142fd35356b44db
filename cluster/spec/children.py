"""The jobs that periodic and parameterized jobs launch."""

import base64
import binascii
import re

from msgspec.structs import replace

from cluster.spec.base import SECOND, Document
from cluster.spec.errors import Invalid
from cluster.spec.job import Job, Parameterized

MAX_PAYLOAD_BYTES = 16384


class Dispatch(Document, frozen=True):
    payload: str = ""  # base64
    meta: dict[str, str] = {}
    id_prefix_template: str = ""
    priority: int = 0


def periodic_child(parent: Job, launch_ns: int) -> Job:
    name = f"{parent.id}/periodic-{launch_ns // SECOND}"
    return replace(parent, id=name, name=name, parent_id=parent.id, periodic=None)


def dispatched_child(parent: Job, request: Dispatch, token: str, now: int, suffix: str) -> Job:
    if parent.parameterized_job is None or parent.dispatched:
        raise Invalid(f'Specified job "{parent.id}" is not a parameterized job')
    if parent.stop:
        raise Invalid(f'Specified job "{parent.id}" is stopped')
    _check_payload(parent.parameterized_job, request.payload)
    _check_meta(parent.parameterized_job, request.meta)
    if not 0 <= request.priority <= 100:
        raise Invalid("dispatch job priority must be between [1, 100]")
    if not re.fullmatch(r"\S{0,128}", request.id_prefix_template):
        raise Invalid("IdPrefixTemplate must be at most 128 characters, with no spaces")
    name = "-".join(filter(None, (f"{parent.id}/dispatch", request.id_prefix_template, str(now // SECOND), suffix)))
    return replace(
        parent,
        id=name,
        name=name,
        parent_id=parent.id,
        dispatched=True,
        dispatch_idempotency_token=token,
        priority=request.priority or parent.priority,
        meta=parent.meta | request.meta,
        payload=request.payload or None,
    )


def _check_payload(rules: Parameterized, payload: str) -> None:
    try:
        size = len(base64.b64decode(payload.encode(), validate=True))
    except binascii.Error:
        raise Invalid("Payload is not valid base64") from None
    if rules.payload == "required" and not size:
        raise Invalid("Payload is not provided but required by parameterized job")
    if rules.payload == "forbidden" and size:
        raise Invalid("Payload provided but forbidden by parameterized job")
    if size > MAX_PAYLOAD_BYTES:
        raise Invalid(f"Payload exceeds maximum size; {size} > {MAX_PAYLOAD_BYTES}")


def _check_meta(rules: Parameterized, meta: dict[str, str]) -> None:
    if extra := sorted(meta.keys() - {*rules.meta_required, *rules.meta_optional}):
        raise Invalid(f"Dispatch request included unpermitted metadata keys: [{' '.join(extra)}]")
    if absent := sorted(rules.meta_required - meta.keys()):
        raise Invalid(f"Dispatch did not provide required meta keys: [{' '.join(absent)}]")
