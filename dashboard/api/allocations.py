"""Routes for allocations, and for what nodes report about them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import msgspec
from django.db.models import Q
from msgspec import field
from msgspec.structs import asdict, replace
from rest_framework.request import Request

from cluster import models, operations
from cluster.models import of_job
from cluster.models.stored import Stored
from cluster.spec import allocation as spec
from cluster.spec.base import Document, JobKey
from cluster.spec.errors import Invalid
from cluster.spec.job import Job, Resources, TaskGroup
from cluster.spec.tasks import TaskState
from dashboard.api.endpoint import Endpoint, found
from dashboard.api.listing import Listing

MOST_REPORTS = 50_000  # in one request


class Stub(Document, frozen=True):
    """An allocation as lists give it."""

    id: str
    eval_id: str
    name: str
    namespace: str
    node_id: str
    node_name: str
    job_id: str
    job_type: str
    job_version: int
    task_group: str
    desired_status: str
    desired_description: str
    desired_transition: spec.Transition
    client_status: str
    client_description: str
    task_states: dict[str, TaskState] | None
    deployment_id: str
    deployment_status: spec.Health | None
    followup_eval_id: str
    next_allocation: str
    reschedule_tracker: spec.RescheduleTracker | None
    preempted_allocations: list[str] | None
    preempted_by_allocation: str
    create_index: int
    modify_index: int
    create_time: int
    modify_time: int


class StubWithResources(Stub, frozen=True):
    allocated_resources: spec.AllocatedResources


class Whole(spec.Allocation, frozen=True):
    """With its job, and with resources in the older shape that Nomad's command line still reads."""

    job: Job | None = None
    resources: Resources = field(default_factory=Resources)
    task_resources: dict[str, Resources] = {}


def _job_at(key: JobKey, version: int, group: str) -> Job:
    """Where that version is forgotten, a job that has little but its names."""
    bare = Job(key[1], key[1], key[0], version=version, task_groups=[TaskGroup(group)])
    return models.JobVersion.find(of_job(key), version=version) or bare


def wholes(allocations: Sequence[spec.Allocation]) -> list[Whole]:
    job_at = cache(_job_at)
    return [_whole(alloc, job_at(alloc.job_key, alloc.job_version, alloc.task_group)) for alloc in allocations]


def _itemized(stubs: Sequence[StubWithResources]) -> Iterator[Stub]:
    job_at = cache(_job_at)
    for stub in stubs:
        if stub.allocated_resources.has_sums:
            group = job_at((stub.namespace, stub.job_id), stub.job_version, stub.task_group).group(stub.task_group)
            yield replace(stub, allocated_resources=stub.allocated_resources.itemized(group))
        else:
            yield stub


def _whole(allocation: spec.Allocation, job: Job) -> Whole:
    granted = allocation.allocated_resources.itemized(job.group(allocation.task_group))
    held = granted.footprint
    total = Resources(held.cpu, len(held.cores), held.memory_mb, disk_mb=held.disk_mb)
    tasks = {
        name: Resources(
            task.cpu.cpu_shares, 0, task.memory.memory_mb, task.memory.memory_max_mb, networks=list(task.networks)
        )
        for name, task in granted.tasks.items()
    }
    return Whole(
        **asdict(replace(allocation, allocated_resources=granted)),
        job=job,
        resources=replace(total, networks=list(granted.shared.networks)),
        task_resources=tasks,
    )


class AllocationList(Listing):
    tables = ("allocations",)
    takes_filter = True
    parameters = ("resources", "task_states")

    def subject(self, model: type[Stored[Any]], *columns: Any) -> spec.Allocation:
        """Its job is read only for a filter that needs it."""
        one: spec.Allocation = model.decoder.decode(columns[0])
        if self.filter.roots.isdisjoint(("Job", "Resources", "TaskResources", "AllocatedResources")):
            return one
        return _whole(one, self._jobs(one.job_key, one.job_version, one.task_group))

    @cached_property
    def _jobs(self) -> Callable[[JobKey, int, str], Job]:
        return cache(_job_at)

    def stubs(self, *conditions: Q) -> list[Stub]:
        texts = self.page(models.Allocation.objects.filter(*conditions), ("id",))
        if self.flag("resources"):
            stubs = list(_itemized([msgspec.json.decode(text, type=StubWithResources) for text in texts]))
        else:
            stubs = [msgspec.json.decode(text, type=Stub) for text in texts]
        return stubs if self.flag("task_states", True) else [replace(stub, task_states=None) for stub in stubs]


class Allocations(AllocationList):
    def get(self, request: Request) -> list[Stub]:
        return self.stubs(self.in_namespace(), self.prefixed("uuid"))


class OfJob(AllocationList):
    def get(self, request: Request, id: str) -> list[Stub]:
        return self.stubs(of_job(self.key(id)))


class OfEvaluation(AllocationList):
    def get(self, request: Request, id: str) -> list[Stub]:
        evaluation = models.Evaluation.find(uuid=id)
        return self.stubs(of_job(evaluation.job_key) & Q(eval_id=id) if evaluation else Q(pk__in=[]))


class OfDeployment(AllocationList):
    def get(self, request: Request, id: str) -> list[Stub]:
        deployment = models.Deployment.find(uuid=id)
        return self.stubs(of_job(deployment.job_key) & Q(deployment_id=id) if deployment else Q(pk__in=[]))


class OfNode(AllocationList):
    def get(self, request: Request, id: str) -> list[Whole]:
        texts = self.page(models.Allocation.objects.filter(node_id=id), ("id",))
        return wholes([models.Allocation.decoder.decode(text) for text in texts])


class Allocation(Endpoint):
    tables = ("allocations",)

    def get(self, request: Request, id: str) -> Whole:
        allocation = found(models.Allocation.find(uuid=id), "alloc")
        self.as_of(allocation.modify_index)
        return wholes([allocation])[0]


class StopReply(Document, frozen=True):
    eval_id: str
    index: int


class Stop(Endpoint):
    writer = "submitter"

    def put(self, request: Request, id: str) -> StopReply:
        receipt = operations.stop_allocation(id)
        self.index = receipt.index
        return StopReply(receipt.eval_id, receipt.index)


class Reports(Document, frozen=True):
    allocs: list[operations.Report] | None = None


class ReportsReply(Document, frozen=True):
    index: int


class Status(Endpoint):
    takes = Reports

    def put(self, request: Request) -> ReportsReply:
        self.limit("Allocs", MOST_REPORTS)
        reports = self.body(Reports).allocs
        if reports is None:
            raise Invalid('Allocs is missing: send {"Allocs": [{"ID": …, "ClientStatus": …}]}')
        self.index = operations.report_allocations(reports)
        return ReportsReply(self.index)
