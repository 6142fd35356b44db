"""Loads the JSON of `nomad operator snapshot state` as an ordinary cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

from msgspec.structs import replace

from cluster import models
from cluster.mirror.batch import Batch
from cluster.mirror.documents import read_leniently
from cluster.operations import Write, writing
from cluster.operations.scopes import is_empty
from cluster.spec.allocation import Allocation
from cluster.spec.base import Json
from cluster.spec.deployment import Deployment
from cluster.spec.errors import Invalid
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.node_rules import admit_node
from cluster.spec.reading import folded, load_json, read
from cluster.spec.scopes import PREEMPTION_FIELDS, Namespace, NodePool
from cluster.spec.standing import counted
from cluster.spec.volume import Volume
from cluster.spec.volume_rules import read_volumes

T = TypeVar("T", Node, Job, Deployment, Allocation, Evaluation)

MAX_BYTES = 2**30
_COMMAND = "`nomad operator snapshot state FILE > state.json`"
_GZIP = b"\x1f\x8b"
_SECTIONS = ("Nodes", "Jobs", "JobVersions", "Allocs", "Evals", "Deployments")


@dataclass(frozen=True)
class Loaded:
    summary: str
    notes: list[str]  # what the file lacks, and what was assumed


def read_snapshot(file: BinaryIO) -> Batch:
    fields = _sections(file.read(MAX_BYTES + 1))

    def section(name: str, kind: type[T]) -> list[T]:
        raws = read(fields.get(name.lower(), []), list[Any], path=name)
        documents = [read_leniently(raw, kind, f"{name}[{at}]") for at, raw in enumerate(raws)]
        if unnamed := [at for at, document in enumerate(documents) if not document.id]:
            raise Invalid(f"{name}[{unnamed[0]}] has no ID")
        return documents

    jobs, allocations = section("Jobs", Job), section("Allocs", Allocation)
    if odd := next((job for job in jobs if job.type not in PREEMPTION_FIELDS), None):
        raise Invalid(f"Job {odd.id!r} has the unknown type {odd.type!r}")
    ran = list(_jobs_of(fields.get("allocs", [])))
    versions = {(job.key, job.version): job for job in (*ran, *section("JobVersions", Job), *jobs) if job}
    return Batch(
        nodes=[admit_node(node) for node in section("Nodes", Node)],
        jobs=jobs,
        versions=list(versions.values()),
        deployments=section("Deployments", Deployment),
        allocations=[
            replace(alloc, job_version=job.version) if job else alloc
            for alloc, job in zip(allocations, ran, strict=True)
        ],
        evaluations=section("Evals", Evaluation),
        volumes=_volumes(fields.get("csivolumes", [])),
    )


def _volumes(raws: Any) -> list[Volume]:
    volumes = read_volumes(raws, "csi", path="CSIVolumes")
    if unnamed := [at for at, volume in enumerate(volumes) if not volume.id]:
        raise Invalid(f"CSIVolumes[{unnamed[0]}] has no ID")
    return [replace(volume, reported_claims=[]) for volume in volumes]


def _sections(data: bytes) -> Json:
    if data.startswith(_GZIP):
        raise Invalid(f"This is a snapshot as Nomad saves it. Turn it into JSON first, with {_COMMAND}")
    if len(data) > MAX_BYTES:
        raise Invalid(f"The file is larger than {MAX_BYTES // 2**20} MB")
    document = load_json(data) if data.strip() else None
    present = {key.lower() for key in document} if isinstance(document, dict) else set()
    if absent := [name for name in _SECTIONS if name.lower() not in present]:
        raise Invalid(f"The file has no {', '.join(absent)}, so it is not the output of {_COMMAND}")
    return folded(document)


def _jobs_of(allocations: list[Any]) -> Iterator[Job | None]:
    """Each allocation carries its job, even a version that Nomad has since forgotten."""
    seen: dict[str, Job | None] = {"": None}
    for at, raw in enumerate(entry for entry in allocations if entry is not None):
        job = folded(raw).get("job")
        key = repr([folded(job).get(name) for name in ("namespace", "id", "version")]) if job else ""
        if key not in seen:
            seen[key] = read(job, Job, path=f"Allocs[{at}].Job")
        yield seen[key]


def load_snapshot(batch: Batch) -> Loaded:
    """All of it in one write, or none of it."""
    with writing() as write:
        if not is_empty():
            raise Invalid("it already holds a cluster, and a snapshot needs an empty one. Use another --data-dir")
        # What happens from now on must sort after what happened in Nomad.
        documents: list[Any] = [*batch.nodes, *batch.jobs, *batch.deployments, *batch.allocations, *batch.evaluations]
        documents += batch.volumes
        write.skip_past(max((document.modify_index for document in documents), default=0))
        write.ledger.wait_for_reports = True  # so that a server without that flag reports for what was under way
        notes = _assume_scopes(write, batch)
        try:
            _resumed(batch, write.now).store(write)
        except (ValueError, TypeError, OverflowError) as error:
            raise Invalid(f"the snapshot holds a time, a schedule or a number that can't be used: {error}") from None
        models.Deployment.objects.filter(status="running").update(stirred=True)
    summary = (
        f"Loaded {counted(len(batch.nodes), 'node')}, {counted(len(batch.jobs), 'job')}, "
        f"{counted(len(batch.allocations), 'allocation')} and {counted(len(batch.evaluations), 'evaluation')}."
    )
    return Loaded(summary, notes + _notes(batch))


def _assume_scopes(write: Write, batch: Batch) -> list[str]:
    pools = {node.node_pool for node in batch.nodes} | {job.node_pool for job in batch.jobs}
    pools -= {"", *(pool.name for pool in models.NodePool.where())}
    namespaces = {*(job.namespace for job in batch.jobs), *(volume.namespace for volume in batch.volumes)} - {
        "",
        "default",
    }
    write.save(models.NodePool, [NodePool(name) for name in sorted(pools)])
    write.save(models.Namespace, [Namespace(name) for name in sorted(namespaces)])
    return [
        "The file has no scheduler configuration. Assumed: binpack, preemption for system jobs only, "
        "and no memory oversubscription.",
        f"It has no node pools, namespaces or quotas. Made from the names in use: {counted(len(pools), 'pool')} and "
        f"{counted(len(namespaces), 'namespace')}, with no settings and no quota.",
    ]


def _resumed(batch: Batch, now: int) -> Batch:
    """Progress deadlines start anew, and a job keeps only its oldest blocked evaluation, which covers the others."""
    deployments = [
        replace(
            deployment, task_groups={name: group.progressing(now) for name, group in deployment.task_groups.items()}
        )
        if deployment.deadline and deployment.active
        else deployment
        for deployment in batch.deployments
    ]
    newest_first = sorted(batch.evaluations, key=lambda evaluation: -evaluation.create_index)
    waiting = {evaluation.job_key: evaluation.id for evaluation in newest_first if evaluation.status == "blocked"}
    evaluations = [
        replace(evaluation, status="canceled", status_description="the job has another blocked evaluation")
        if evaluation.status == "blocked" and waiting[evaluation.job_key] != evaluation.id
        else evaluation
        for evaluation in newest_first[::-1]
    ]
    return Batch(batch.nodes, batch.jobs, batch.versions, deployments, batch.allocations, evaluations, batch.volumes)


def _notes(batch: Batch) -> list[str]:
    notes = ["Env, Meta, task config, templates, artifacts and payloads of jobs were left out, as were all tokens."]
    if batch.volumes:
        notes.append(
            f"{counted(len(batch.volumes), 'CSI volume')} came without secrets, parameters, context or mount flags. "
            "Only allocations that are running keep their claims."
        )
    if any(evaluation.status == "blocked" for evaluation in batch.evaluations):
        notes.append("Blocked jobs are tried again once the server starts. Older failures have no record of each node.")
    if any(deployment.active for deployment in batch.deployments):
        notes.append("Unfinished deployments go on, with their progress deadlines counted from now.")
    if any(job.periodic and not job.stop for job in batch.jobs):
        notes.append("Periodic jobs launch on their schedules from now on.")
    return notes
