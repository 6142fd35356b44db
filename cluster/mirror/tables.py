"""The five large tables: how each is listed, and what to do about a row that changed or went."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Q

from cluster import models
from cluster.mirror.batch import Batch, close_collected, stored_jobs
from cluster.mirror.client import Client, Read, of_job
from cluster.mirror.documents import from_stubs, missed_versions, read_each, with_times_of_silence
from cluster.mirror.status import Gap
from cluster.models.stored import Stored, batches
from cluster.operations import Write
from cluster.operations.jobs import forget_job
from cluster.spec.base import JobKey, Json
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import OPEN, Evaluation
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.writes.state import Effects

Known = Mapping[Any, Any]  # stored documents, by key
READ_JOB = 'namespace "*" { capabilities = ["read-job"] }'


@dataclass(frozen=True, eq=False)
class Table:
    topic: str
    model: type[Stored[Any]]
    gap: Gap  # if its list is refused
    complete: Callable[[Client, list[Json], Known], Batch]  # from the listed items that changed
    forget: Callable[[Write, list[Any]], object]  # those that Nomad no longer lists
    parameters: Mapping[str, str] = field(default_factory=dict)
    mortal: Q = field(default_factory=Q)  # the rows that `forget` is for

    @property
    def name(self) -> str:
        """Also its path."""
        return self.model.table

    def key(self, raw: Json) -> Any:
        return (raw["Namespace"], raw["ID"]) if self.model is models.Job else raw["ID"]

    def job_key(self, raw: Json) -> JobKey:
        """Of the job that a row is, or belongs to."""
        return raw.get("Namespace", ""), raw.get("ID" if self.model is models.Job else "JobID", "")

    def stored(self, keys: list[Any]) -> Known:
        if self.model is models.Job:
            return stored_jobs(keys)
        return {found.id: found for some in batches(keys) for found in self.model.where(uuid__in=some)}

    def keys_untouched_since(self, index: int) -> set[Any]:
        rows = self.model._default_manager.filter(self.mortal, stamp__lte=index)
        return set(rows.values_list(*self.model.identity, flat=self.model is not models.Job))


def _whole_nodes(client: Client, stubs: list[Json], known: Known) -> Batch:
    """No list has a node's attributes."""
    return Batch(nodes=read_each(client.get_each(Read(f"node/{stub['ID']}") for stub in stubs), Node))


def _whole_jobs(client: Client, stubs: list[Json], known: Known) -> Batch:
    """Asked for a job whose ID is `web/summary`, Nomad answers with something else. Its versions can be had."""
    found, misread = [], []
    for stub, raw in zip(stubs, client.get_each(of_job(JOBS.key(stub)) for stub in stubs), strict=True):
        if isinstance(raw, dict) and raw.get("ID") == stub["ID"]:
            found.append(raw)
        else:
            misread.append(stub)
    histories = client.get_each(of_job(JOBS.key(stub), "/versions") for stub in misread)
    for stub, history in zip(misread, histories, strict=True):
        if history:  # a version keeps the status that it was stored with
            listed = {name: stub[name] for name in ("Status", "ModifyIndex") if name in stub}
            found.append(history["Versions"][0] | listed)
    jobs = read_each(found, Job)
    return Batch(jobs=jobs, versions=missed_versions(client, jobs))


def _with_their_jobs(client: Client, stubs: list[Json], known: Known) -> Batch:
    """An allocation takes its priority from its job, which may have come or changed since jobs were listed."""
    allocations = from_stubs(with_times_of_silence(client, stubs), known)
    stored = stored_jobs([allocation.job_key for allocation in allocations])
    newer = {
        alloc.job_key
        for alloc in allocations
        if alloc.job_key not in stored or stored[alloc.job_key].version < alloc.job_version
    }
    batch = _whole_jobs(client, [{"Namespace": namespace, "ID": id} for namespace, id in newer], {})
    return replace(batch, allocations=allocations)


def _forget_jobs(write: Write, jobs: list[Job]) -> None:
    for job in jobs:
        forget_job(write, job)


def _deleting(model: type[models.Deployment | models.Allocation]) -> Callable[[Write, list[Any]], int]:
    return lambda write, gone: write.delete(model.objects.filter(uuid__in=[old.id for old in gone]))


NODES = Table(
    "Node",
    models.Node,
    Gap('node { policy = "read" }', "Nodes are missing, so no explanation or remedy can be trusted.", vital=True),
    _whole_nodes,
    lambda write, gone: write.store(Effects(removed_nodes=gone)),
)
JOBS = Table(
    "Job",
    models.Job,
    Gap(
        'namespace "*" { capabilities = ["list-jobs"] }',
        "Jobs are missing, except those that changed lately.",
        vital=True,
    ),
    _whole_jobs,
    _forget_jobs,
)
DEPLOYMENTS = Table(
    "Deployment",
    models.Deployment,
    Gap(READ_JOB, "Deployments are missing."),
    lambda client, items, known: Batch(deployments=read_each(items, Deployment)),
    _deleting(models.Deployment),
)
ALLOCATIONS = Table(
    "Allocation",
    models.Allocation,
    Gap(READ_JOB, "Allocations are missing, so nodes look empty.", vital=True),
    _with_their_jobs,
    _deleting(models.Allocation),
    parameters={"resources": "true"},
)
EVALUATIONS = Table(
    "Evaluation",
    models.Evaluation,
    Gap(READ_JOB, "Evaluations are missing, so no job shows as blocked.", vital=True),
    lambda client, items, known: Batch(evaluations=read_each(items, Evaluation)),
    close_collected,
    mortal=Q(status__in=OPEN),
)
TABLES = (NODES, JOBS, DEPLOYMENTS, ALLOCATIONS, EVALUATIONS)  # each builds on those before it
