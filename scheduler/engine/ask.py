"""What one allocation of a group asks of a node."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from cluster.spec.allocation import MOST_TASKS_ITEMIZED, SUM_MARK, Footprint, Holding, peak, phases
from cluster.spec.base import JobKey
from cluster.spec.job import (
    Affinity,
    Constraint,
    DeviceRequest,
    Job,
    Lifecycle,
    Network,
    Port,
    Spread,
    TaskGroup,
    VolumeRequest,
)
from cluster.spec.volume import Mount

DISTINCT = ("distinct_hosts", "distinct_property")
MAIN_ADDRESS = "/main"  # stands for the host network of a task's own ports, which only the node's first address serves


class TaskAsk(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    cpu: int
    memory_mb: int
    memory_max_mb: int = 0
    cores: int = 0
    lifecycle: Lifecycle | None = None
    devices: list[DeviceRequest] = []
    networks: list[Network] = []


class PortAsk(NamedTuple):
    port: Port
    static: bool


class Ask(msgspec.Struct, frozen=True, omit_defaults=True):
    namespace: str
    job_id: str
    group: str
    job_type: str
    region: str
    priority: int
    count: int
    datacenters: list[str]
    pool: str
    drivers: list[str]
    tasks: list[TaskAsk]
    disk_mb: int
    job_constraints: list[Constraint] = []
    group_constraints: list[Constraint] = []
    task_constraints: list[Constraint] = []
    networks: list[Network] = []
    volumes: list[VolumeRequest] = []
    affinities: list[Affinity] = []
    spreads: list[Spread] = []
    index: int = 0  # of the allocation's name, which a per_alloc volume's name ends in
    passed_over: frozenset[str] = frozenset()  # nodes that a job on every node has no more business with
    sticks_to: str = ""  # the node of its predecessor, if the group has a sticky volume

    @classmethod
    def of(cls, job: Job, group: TaskGroup) -> "Ask":
        tasks = []
        for task in group.tasks:
            has = task.resources
            cpu = 0 if has.cores else has.cpu
            tasks.append(
                TaskAsk(
                    task.name,
                    cpu,
                    has.memory_mb,
                    has.memory_max_mb,
                    has.cores,
                    task.lifecycle,
                    has.devices,
                    has.networks,
                )
            )
        return cls(
            namespace=job.namespace,
            job_id=job.id,
            group=group.name,
            job_type=job.type,
            region=job.region,
            priority=job.priority,
            count=group.count,
            datacenters=job.datacenters,
            pool=job.node_pool,
            drivers=list(dict.fromkeys(task.driver for task in group.tasks)),
            tasks=_summed(tasks) if len(tasks) > MOST_TASKS_ITEMIZED else tasks,
            disk_mb=group.ephemeral_disk.size_mb,
            job_constraints=job.constraints,
            group_constraints=group.constraints,
            task_constraints=[constraint for task in group.tasks for constraint in task.constraints],
            networks=group.networks,
            volumes=list(group.volumes.values()),
            affinities=[
                *job.affinities,
                *group.affinities,
                *(affinity for task in group.tasks for affinity in task.affinities),
            ],
            spreads=[*group.spreads, *job.spreads],
        )

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job_id

    @property
    def on_every_node(self) -> bool:
        return self.job_type in ("system", "sysbatch")

    @property
    def memory_mb(self) -> int:
        return peak((task.lifecycle, task.memory_mb) for task in self.tasks)

    @property
    def cores(self) -> int:
        return sum(task.cores for task in self.tasks)

    @property
    def devices(self) -> list[DeviceRequest]:
        return [request for task in self.tasks for request in task.devices]

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return tuple(Mount.of(request, self.index) for request in self.volumes) if self.volumes else ()

    def cpu(self, core_mhz: int) -> int:
        """A reserved core counts its MHz throughout, and those differ from node to node."""
        return self.cores * core_mhz + peak((task.lifecycle, task.cpu) for task in self.tasks)

    def ports(self) -> Iterator[PortAsk]:
        for network in self.networks[:1]:
            yield from (PortAsk(port, True) for port in network.reserved_ports)
            yield from (PortAsk(port, False) for port in network.dynamic_ports)
        for network in (network for task in self.tasks for network in task.networks[:1]):
            yield from (PortAsk(on_main_address(port), True) for port in network.reserved_ports)
            yield from (PortAsk(on_main_address(port), False) for port in network.dynamic_ports)

    def holding(self, id: str, node_id: str, footprint: Footprint) -> Holding:
        return Holding(
            id, node_id, self.namespace, self.job_id, self.group, self.priority, False, footprint, self.mounts
        )


def on_main_address(port: Port) -> Port:
    return msgspec.structs.replace(port, host_network=MAIN_ADDRESS)


def _summed(tasks: list[TaskAsk]) -> list[TaskAsk]:
    """Those that get nothing of their own become one for each span of life, so that an allocation's row stays small."""
    own, plain = [], dict[tuple[int, ...], list[TaskAsk]]()
    for task in tasks:
        if task.cores or task.devices or task.networks:
            own.append(task)
        else:
            plain.setdefault(phases(task.lifecycle), []).append(task)
    return own + [
        TaskAsk(
            f"{SUM_MARK}{alike[0].name} and the like",
            sum(task.cpu for task in alike),
            sum(task.memory_mb for task in alike),
            sum(max(task.memory_max_mb, task.memory_mb) for task in alike),
            lifecycle=alike[0].lifecycle,
        )
        for alike in plain.values()
    ]
