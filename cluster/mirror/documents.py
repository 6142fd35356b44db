"""Reads Nomad's documents, and fetches what a list or an event leaves out of them."""

import logging
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from cluster import models
from cluster.mirror.batch import stored_jobs
from cluster.mirror.client import Client, Read, of_job
from cluster.models import of_jobs
from cluster.spec.allocation import Allocation
from cluster.spec.base import Json
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.reading import read

T = TypeVar("T")
log = logging.getLogger(__name__)

_ONLY_SHOWN = ("PlanAnnotations", "Metrics", "TaskStates", "LastDrain")


def read_leniently(raw: Json, kind: type[T], path: str) -> T:
    """A part that is only ever shown costs no document. Nomad's count of a system job's placements can wrap round."""
    try:
        return read(raw, kind, path=path)
    except Invalid:
        if not isinstance(raw, dict):
            raise
        return read({name: part for name, part in raw.items() if name not in _ONLY_SHOWN}, kind, path=path)


def read_each(raws: Iterable[Json | None], kind: type[T]) -> list[T]:
    """One that can't be read is left out, and halts nothing else."""
    documents = []
    for raw in filter(None, raws):
        try:
            documents.append(read_leniently(raw, kind, kind.__name__))
        except Invalid as error:
            _warn_once(f"{raw.get('ID') or raw.get('Name')!r} is left out of the mirror: {error}")
    return documents


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def missed_versions(client: Client, jobs: list[Job]) -> list[Job]:
    """The earlier versions of those of these jobs that moved on by more than the mirror saw."""
    stored = stored_jobs([job.key for job in jobs])

    def follows_on(job: Job) -> bool:
        known = stored.get(job.key)
        return job.version <= (known.version + 1 if known and known.create_index == job.create_index else 0)

    behind = [job for job in jobs if not follows_on(job)]
    replies = client.get_each(of_job(job.key, "/versions") for job in behind)
    return [
        version
        for job, reply in zip(behind, replies, strict=True)
        for version in read_each((reply or {}).get("Versions") or [], Job)
        if version.version < job.version
    ]


def with_times_of_silence(client: Client, stubs: list[Json]) -> list[Json]:
    """No list says since when an allocation is unknown, or has the score that decides whether it stays."""
    unknown = [stub for stub in stubs if stub.get("ClientStatus") == "unknown"]
    reads = (Read(f"allocation/{stub['ID']}", stub["Namespace"]) for stub in unknown)
    wholes = filter(None, client.get_each(reads) if unknown else ())
    more = {whole["ID"]: {name: whole.get(name) for name in ("AllocStates", "Metrics")} for whole in wholes}
    return [stub | more[stub["ID"]] if stub["ID"] in more else stub for stub in stubs]


def from_stubs(stubs: list[Json], stored: Mapping[Any, Allocation]) -> list[Allocation]:
    """A listed allocation lacks its scores, its predecessor and its deployment. The last can be worked out."""
    allocations = read_each(stubs, Allocation)
    deployments = models.Deployment.where(of_jobs({allocation.job_key for allocation in allocations}))
    of_version = {
        (rollout.job_key, rollout.job_version): rollout
        for rollout in sorted(deployments, key=lambda rollout: rollout.create_index)
    }

    def completed(one: Allocation) -> Allocation:
        known = stored.get(one.id)
        if known:
            one = replace(one, metrics=one.metrics or known.metrics, previous_allocation=known.previous_allocation)
        if known and known.job_version == one.job_version:
            return replace(one, deployment_id=known.deployment_id)
        deployment = of_version.get((one.job_key, one.job_version))
        return replace(one, deployment_id=deployment.id) if deployment and _took_part(one, deployment) else one

    return [completed(allocation) for allocation in allocations]


def _took_part(allocation: Allocation, deployment: Deployment) -> bool:
    in_time = deployment.active or allocation.create_index <= deployment.modify_index
    return in_time and allocation.task_group in deployment.task_groups


def from_events(client: Client, raws: list[Json], stored: Mapping[Any, Allocation]) -> list[Allocation]:
    """An event's allocation lacks its job's version and type. Only the server changes those, with AllocModifyIndex."""
    of_job_then = {
        known.id: {"job_version": known.job_version, "job_type": known.job_type}
        for raw in raws
        if (known := stored.get(raw["ID"])) and raw.get("AllocModifyIndex", 0) <= known.modify_index
    }
    allocations = read_each(raws, Allocation)
    unsure = {allocation.job_key for allocation in allocations if allocation.id not in of_job_then}
    for stubs in client.get_each(of_job(key, "/allocations", all="true") for key in unsure):
        of_job_then |= {
            stub["ID"]: {"job_version": stub["JobVersion"], "job_type": stub["JobType"]} for stub in stubs or []
        }
    return [replace(alloc, **of_job_then[alloc.id]) for alloc in allocations if alloc.id in of_job_then]
