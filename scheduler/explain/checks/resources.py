"""Nodes with too little free of what allocations use up, and how a job asks for less."""

from abc import abstractmethod
from typing import ClassVar

from msgspec.structs import replace

from cluster.spec.allocation import Holding, peak
from cluster.spec.job import Job, Task, TaskGroup
from cluster.spec.standing import counted
from scheduler.engine.findings import Need
from scheduler.engine.fleet import Mask, Row
from scheduler.engine.survey import Survey
from scheduler.explain.checks import edits
from scheduler.explain.checks.base import Amount
from scheduler.explain.checks.fixes import NodeFix, Weight

_NO_CAP = 2**62
_LEAST_DISK_MB = 10


class Allocations(Amount):
    row = Row.ALLOCATIONS
    implicit = True

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        return 1

    def amount_of(self, number: int | str) -> str:
        return counted(int(number), "allocation slot")

    def shortfall(self, at: int) -> str:
        return f"is at its limit of {counted(self.capacity_at(at) or 0, 'allocation')}"

    def nobody_has(self, nodes: Mask, matching: str) -> str:
        return f"{matching} {'is at its' if nodes.sum() == 1 else 'are at their'} limit of allocations"

    def node_fix(self, at: int, missing: int) -> NodeFix:
        return NodeFix(
            lambda nodes: f"raise the limit of allocations on {nodes} by {missing}",
            Weight.SETTING,
            lambda node: replace(node, node_max_allocs=node.node_max_allocs + missing),
        )


class Resource(Amount):
    """An amount that the job chooses. Its fix is a cap, which `remedies.lowering` works out for all together."""

    @classmethod
    @abstractmethod
    def total(cls, group: TaskGroup, cap: int = _NO_CAP) -> int:
        """What the group asks, were no task to ask more than `cap`."""

    @classmethod
    @abstractmethod
    def least_cap(cls, group: TaskGroup) -> int:
        """The lowest that Nomad accepts."""

    @classmethod
    @abstractmethod
    def capped(cls, job: Job, group: str, cap: int) -> Job: ...

    @classmethod
    def can_lower(cls, group: TaskGroup) -> bool:
        return cls.total(group) > 0

    @classmethod
    def tasks_over(cls, group: TaskGroup, cap: int) -> list[str]:
        """The names of those that the cap would change."""
        return []


class TaskResource(Resource):
    field: ClassVar[str]  # of a task's resources
    least: ClassVar[int] = 1

    @classmethod
    def of_task(cls, task: Task) -> int:
        return int(getattr(task.resources, cls.field))

    @classmethod
    def total(cls, group: TaskGroup, cap: int = _NO_CAP) -> int:
        return peak((task.lifecycle, min(cls.of_task(task), cap)) for task in group.tasks)

    @classmethod
    def least_cap(cls, group: TaskGroup) -> int:
        return cls.least

    @classmethod
    def capped(cls, job: Job, group: str, cap: int) -> Job:
        def lowered(task: Task) -> Task:
            return replace(task, resources=replace(task.resources, **{cls.field: min(cls.of_task(task), cap)}))

        return edits.in_tasks(job, group, lowered)

    @classmethod
    def tasks_over(cls, group: TaskGroup, cap: int) -> list[str]:
        return [task.name for task in group.tasks if cls.of_task(task) > cap]


class Cpu(TaskResource):
    row = Row.CPU
    field = "cpu"

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        return holding.footprint.cpu

    @classmethod
    def can_lower(cls, group: TaskGroup) -> bool:
        return super().can_lower(group) and not Cores.total(group)

    @property
    def asked(self) -> str:
        return super().asked if self.each is None else "the cpu of its reserved cores"


class Memory(TaskResource):
    row = Row.MEMORY
    field = "memory_mb"
    least = 10

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        return holding.footprint.memory_mb


class Cores(TaskResource):
    row = Row.CORES
    field = "cores"
    per_task = True

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        return len(holding.footprint.cores)

    @classmethod
    def total(cls, group: TaskGroup, cap: int = _NO_CAP) -> int:
        """A core is reserved throughout, whenever its task runs."""
        return sum(min(cls.of_task(task), cap) for task in group.tasks)


class Disk(Resource):
    row = Row.DISK

    @classmethod
    def held(cls, holding: Holding, need: Need, survey: Survey) -> int:
        return holding.footprint.disk_mb

    @classmethod
    def total(cls, group: TaskGroup, cap: int = _NO_CAP) -> int:
        return min(group.ephemeral_disk.size_mb, cap)

    @classmethod
    def least_cap(cls, group: TaskGroup) -> int:
        logs = (task.log_config.max_files * task.log_config.max_file_size_mb for task in group.tasks)
        return max(_LEAST_DISK_MB, max(logs) + 1)  # the disk must be larger than any task's logs

    @classmethod
    def capped(cls, job: Job, group: str, cap: int) -> Job:
        return edits.in_group(
            job, group, lambda old: replace(old, ephemeral_disk=replace(old.ephemeral_disk, size_mb=cap))
        )
