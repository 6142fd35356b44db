"""Documents on their way from Nomad into the database."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from cluster import models
from cluster.mirror.allowed import allowed
from cluster.models import of_job, of_jobs
from cluster.models.stored import batches
from cluster.operations import Write
from cluster.operations.jobs import forget_job
from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import OPEN, Evaluation
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.node_rules import with_cpu_sums
from cluster.spec.times import unix_ns
from cluster.spec.volume import Volume, mounts_of
from cluster.spec.writes.state import Effects

COLLECTED = "Nomad no longer has this evaluation"


@dataclass
class Batch:
    """Documents as Nomad has them, secrets and all. Only `store` keeps any, and it keeps what is allowed."""

    nodes: list[Node] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    versions: list[Job] = field(default_factory=list)  # earlier ones
    deployments: list[Deployment] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    volumes: list[Volume] = field(default_factory=list)

    def store(self, write: Write) -> None:
        write.copy(models.Node, allowed([with_cpu_sums(node) for node in self.nodes]))
        write.copy(models.Volume, self.volumes)
        _store_jobs(write, allowed(self.jobs))
        write.copy(models.JobVersion, allowed(self.versions))
        write.copy(models.Deployment, allowed(self.deployments))
        write.copy(models.Allocation, _with_priorities([_with_end(alloc) for alloc in allowed(self.allocations)]))
        write.copy(models.Evaluation, _with_waits(allowed(self.evaluations)))


def _store_jobs(write: Write, jobs: list[Job]) -> None:
    stored = stored_jobs([job.key for job in jobs])
    for job in jobs:
        if job.key in stored and stored[job.key].create_index != job.create_index:
            forget_job(write, stored[job.key])  # purged and registered anew, so its versions count from 0 again
    write.store(Effects(jobs=jobs))


def stored_jobs(keys: list[JobKey]) -> dict[JobKey, Job]:
    return {job.key: job for some in batches(set(keys)) for job in models.Job.where(of_jobs(some))}


def _with_end(allocation: Allocation) -> Allocation:
    """Nomad counts the delay before a reschedule from the end of the last task."""
    if not (allocation.ended and allocation.task_states):
        return allocation
    return replace(allocation, finish_time=max(unix_ns(task.finished_at) for task in allocation.task_states.values()))


def _with_priorities(allocations: list[Allocation]) -> list[Allocation]:
    """Nomad keeps an allocation's priority, type and volumes in its copy of the job, which is not sent with it."""
    current = stored_jobs([allocation.job_key for allocation in allocations])
    jobs = {}
    for key, version in {(alloc.job_key, alloc.job_version) for alloc in allocations if alloc.job_key in current}:
        outdated = version != current[key].version
        jobs[key, version] = (outdated and models.JobVersion.find(of_job(key), version=version)) or current[key]
    return [
        _of_job(alloc, job) if job else alloc
        for alloc in allocations
        for job in [jobs.get((alloc.job_key, alloc.job_version))]
    ]


def _of_job(allocation: Allocation, job: Job) -> Allocation:
    group = job.group(allocation.task_group)
    mounts = mounts_of(group, allocation.index) if group and group.volumes else ()
    return replace(allocation, job_priority=job.priority, job_type=job.type, mounts=mounts)


def _with_waits(evaluations: list[Evaluation]) -> list[Evaluation]:
    """A blocked evaluation that takes another's place goes on with the job's wait."""
    since: dict[JobKey, int] = {}
    for keys in batches({evaluation.job_key for evaluation in evaluations if evaluation.status == "blocked"}):
        rows = models.Job.objects.filter(of_jobs(keys)).values_list("namespace", "job_id", "waiting_since")
        since |= {(namespace, id): time for namespace, id, time in rows}
    return [
        replace(evaluation, waiting_since=since.get(evaluation.job_key, 0))
        if evaluation.status == "blocked"
        else evaluation
        for evaluation in evaluations
    ]


def close_collected(write: Write, evaluations: list[Evaluation]) -> None:
    """Evaluations outlive Nomad's, but one that is gone waits for nothing. The higher index outranks a late event."""
    closed = [
        replace(evaluation, status="canceled", status_description=COLLECTED, modify_index=evaluation.modify_index + 1)
        for evaluation in evaluations
        if evaluation.status in OPEN
    ]
    write.copy(models.Evaluation, closed)
