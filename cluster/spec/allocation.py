"""An allocation, and the resources that it holds on its node."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
from msgspec import field
from msgspec.structs import replace

from cluster.spec.base import Document, JobKey
from cluster.spec.job import Lifecycle, Network, TaskGroup
from cluster.spec.metrics import Metrics
from cluster.spec.tasks import TaskEvent, TaskState, all_dead
from cluster.spec.times import NEVER, rfc3339, unix_ns
from cluster.spec.volume import Mount

ENDED = ("complete", "failed", "lost")
CLIENT_STATUSES = ("pending", "running", *ENDED)  # that a node may report
MOST_TASKS_ITEMIZED = 20  # in a larger group, an allocation stores sums for the tasks that need only cpu and memory
SUM_MARK = "/"  # begins the name of such a sum, and is in no task's name
_STATES_KEPT = 9


class TaskCpu(Document, frozen=True):
    cpu_shares: int = field(default=0, name="CpuShares")
    reserved_cores: tuple[int, ...] = ()


class TaskMemory(Document, frozen=True):
    memory_mb: int = 0
    memory_max_mb: int = 0


class TaskDevices(Document, frozen=True):
    vendor: str = ""
    type: str = ""
    name: str = ""
    device_ids: tuple[str, ...] = ()


class TaskResources(Document, frozen=True):
    cpu: TaskCpu = field(default_factory=TaskCpu, name="Cpu")
    memory: TaskMemory = field(default_factory=TaskMemory)
    devices: tuple[TaskDevices, ...] = ()
    networks: tuple[Network, ...] = ()


class AllocatedPort(Document, frozen=True):
    label: str = ""
    value: int = 0
    to: int = 0
    host_ip: str = ""


class SharedResources(Document, frozen=True):
    disk_mb: int = 0
    ports: tuple[AllocatedPort, ...] = ()
    networks: tuple[Network, ...] = ()


def phases(lifecycle: Lifecycle | None) -> tuple[int, ...]:
    """When a task holds resources: before (0), during (1) or after (2) the main tasks."""
    if lifecycle is None or lifecycle.hook not in ("prestart", "poststop"):
        return (1,)
    if lifecycle.hook == "poststop":
        return (2,)
    return (0, 1) if lifecycle.sidecar else (0,)


def peak(amounts: Iterable[tuple[Lifecycle | None, int]]) -> int:
    """The most that tasks hold at one time."""
    totals = [0, 0, 0]
    for lifecycle, amount in amounts:
        for phase in phases(lifecycle):
            totals[phase] += amount
    return max(totals)


class Footprint(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """An allocation's resources, summed over its tasks."""

    cpu: int
    memory_mb: int
    memory_max_mb: int  # what a quota counts: a task with no maximum counts its memory
    disk_mb: int
    cores: tuple[int, ...] = ()
    ports: tuple[tuple[str, int], ...] = ()  # address, port
    devices: tuple[tuple[str, str], ...] = ()  # vendor/type/model, instance ID


class AllocatedResources(Document, frozen=True, dict=True, gc=True):
    tasks: dict[str, TaskResources] = {}
    task_lifecycles: dict[str, Lifecycle | None] = {}
    shared: SharedResources = field(default_factory=SharedResources)

    @property
    def has_sums(self) -> bool:
        return any(name.startswith(SUM_MARK) for name in self.tasks)

    def itemized(self, group: TaskGroup | None) -> "AllocatedResources":
        """With each task in place of the sums, if the group is still known."""
        if not (group and group.tasks and self.has_sums):
            return self
        oversubscribed, tasks = any(task.memory.memory_max_mb for task in self.tasks.values()), {}
        for task in group.tasks:
            memory = TaskMemory(task.resources.memory_mb, task.resources.memory_max_mb * oversubscribed)
            tasks[task.name] = self.tasks.get(task.name) or TaskResources(TaskCpu(task.resources.cpu), memory)
        return replace(self, tasks=tasks, task_lifecycles={task.name: task.lifecycle for task in group.tasks})

    @cached_property
    def footprint(self) -> Footprint:
        """Summed once for all the allocations that a plan gave the same resources."""
        cpu, memory, memory_max, core_mhz = [0, 0, 0], [0, 0, 0], [0, 0, 0], 0  # by phase
        cores: list[int] = []
        devices: list[tuple[str, str]] = []
        ports = [(port.host_ip, port.value) for port in self.shared.ports]
        for name, task in self.tasks.items():
            cored = bool(task.cpu.reserved_cores)  # such a task holds their MHz throughout
            core_mhz += cored * task.cpu.cpu_shares
            cores += task.cpu.reserved_cores
            for phase in phases(self.task_lifecycles.get(name)):
                cpu[phase] += (not cored) * task.cpu.cpu_shares
                memory[phase] += task.memory.memory_mb
                memory_max[phase] += max(task.memory.memory_max_mb, task.memory.memory_mb)
            for model in task.devices:
                devices += [(f"{model.vendor}/{model.type}/{model.name}", id) for id in model.device_ids]
            for network in task.networks:  # Nomad lists a task's own ports only here
                known, own = {value for _, value in ports}, (*network.reserved_ports, *network.dynamic_ports)
                ports += [(network.ip, port.value) for port in own if port.value not in known]
        amounts = core_mhz + max(cpu), max(memory), max(memory_max), self.shared.disk_mb
        return Footprint(*amounts, tuple(cores), tuple(ports), tuple(devices))


class Holding(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The part of an allocation that other jobs' placements depend on. Snapshots keep one for each that is alive."""

    id: str
    node_id: str
    namespace: str
    job_id: str
    group: str
    priority: int
    stopping: bool
    footprint: Footprint
    mounts: tuple[Mount, ...] = ()
    claims_since: int = 0  # once one with mounts has started: the index at which it was placed

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job_id


class Health(Document, frozen=True):
    healthy: bool | None = None
    canary: bool = False
    timestamp: str = NEVER


class Transition(Document, frozen=True):
    """What the job's next evaluation is asked to do with an allocation."""

    migrate: bool | None = None
    migrate_disable_placement: bool | None = None
    reschedule: bool | None = None
    force_reschedule: bool | None = None


class RescheduleEvent(Document, frozen=True):
    reschedule_time: int = 0
    prev_alloc_id: str = ""
    prev_node_id: str = ""
    delay: int = 0


class RescheduleTracker(Document, frozen=True):
    events: list[RescheduleEvent] = []
    last_reschedule: str = ""  # only Nomad sets it


class AllocState(Document, frozen=True):
    """A change of client status, to or from `unknown`."""

    field: int = 0  # Nomad's number for the client status
    value: str = ""
    time: str = NEVER


class Allocation(Document, frozen=True):
    id: str = ""
    name: str = ""
    namespace: str = "default"
    job_id: str = ""
    job_type: str = ""
    job_version: int = 0
    job_priority: int = 50
    task_group: str = ""
    eval_id: str = ""
    node_id: str = ""
    node_name: str = ""
    allocated_resources: AllocatedResources = field(default_factory=AllocatedResources)
    metrics: Metrics | None = None
    desired_status: str = "run"
    desired_description: str = ""
    desired_transition: Transition = field(default_factory=Transition)
    client_status: str = "pending"
    client_description: str = ""
    task_states: dict[str, TaskState] | None = None
    alloc_states: list[AllocState] | None = None
    deployment_id: str = ""
    deployment_status: Health | None = None
    previous_allocation: str = ""
    next_allocation: str = ""
    followup_eval_id: str = ""
    reschedule_tracker: RescheduleTracker | None = None
    preempted_allocations: list[str] | None = None
    preempted_by_allocation: str = ""
    finish_time: int = 0
    mounts: tuple[Mount, ...] = ()
    create_index: int = 0
    modify_index: int = 0
    create_time: int = 0
    modify_time: int = 0

    @property
    def job_key(self) -> JobKey:
        return self.namespace, self.job_id

    @property
    def ended(self) -> bool:
        return self.client_status in ENDED

    @property
    def live(self) -> bool:
        return self.desired_status == "run" and self.client_status not in ENDED

    @property
    def unknown(self) -> bool:
        """Its node has fallen silent. It may well be running still, and keeps its resources."""
        return self.client_status == "unknown"

    @property
    def unknown_since(self) -> int:
        times = (unix_ns(state.time) for state in self.alloc_states or () if state.value == "unknown")
        return max(times, default=self.modify_time)

    @property
    def replaced_while_unknown(self) -> bool:
        return self.unknown and bool(self.next_allocation)

    @property
    def found_no_replacement(self) -> bool:
        """On a mirror: Nomad tried to reschedule it, and found no node."""
        return bool(self.reschedule_tracker and self.reschedule_tracker.last_reschedule == "no placement")

    @property
    def on_every_node(self) -> bool:
        return self.job_type in ("system", "sysbatch")

    @property
    def superseded(self) -> bool:
        """Ended and replaced, so no evaluation needs to read it."""
        return self.next_allocation != "" and self.client_status in ENDED

    @property
    def index(self) -> int:
        """The 2 of `web.app[2]`."""
        return int(self.name.rpartition("[")[2][:-1])

    @property
    def healthy(self) -> bool | None:
        return self.deployment_status.healthy if self.deployment_status else None

    @property
    def canary(self) -> bool:
        return bool(self.deployment_status and self.deployment_status.canary)

    @property
    def last_failure(self) -> tuple[str, TaskEvent] | None:
        """With its task's name. A task that failed for good counts before one that was restarted."""
        found = [(task, name, event) for name, task in (self.task_states or {}).items() if (event := task.last_failure)]
        if not found:
            return None
        _, name, event = max(found, key=lambda each: (each[2].cause != "deadline", each[0].failed, each[2].time))
        return name, event

    @property
    def failure(self) -> str:
        """Such as `main exited with code 1`. It quotes no message."""
        return f"{found[0]} {found[1].failure}" if (found := self.last_failure) else ""

    def holding(self) -> Holding | None:
        # A stopped allocation keeps its resources until its node reports the end.
        if self.ended:
            return None
        return Holding(
            self.id,
            self.node_id,
            self.namespace,
            self.job_id,
            self.task_group,
            self.job_priority,
            self.desired_status != "run",
            self.allocated_resources.footprint,
            self.mounts,
            self.create_index if self.mounts and self.client_status != "pending" else 0,
        )

    def reported(self, status: str, healthy: bool | None, now: int) -> "Allocation":
        """As it is after a report from its node. An end is final, and `None` leaves the health as it was."""
        if self.unknown:
            heard = replace(
                self._turned(status, now), client_status="running", client_description="", followup_eval_id=""
            )
            return heard.reported(status, healthy, now)
        health = self.deployment_status
        if healthy is not None and healthy != self.healthy:
            health = Health(healthy, self.canary, rfc3339(now))
        if self.ended:
            return replace(self, deployment_status=health)
        if status not in ENDED:
            return replace(self, client_status=status, deployment_status=health, finish_time=0)
        tasks = self.task_states and all_dead(self.task_states, now)
        return replace(self, client_status=status, deployment_status=health, task_states=tasks, finish_time=now)

    def cut_off(self, now: int) -> "Allocation":
        return replace(
            self._turned("unknown", now), client_description="alloc is unknown since its node is disconnected"
        )

    def _turned(self, status: str, now: int) -> "Allocation":
        states = [*(self.alloc_states or ())[-_STATES_KEPT:], AllocState(value=status, time=rfc3339(now))]
        return replace(self, client_status=status, alloc_states=states)

    def migrating(self) -> "Allocation":
        """Marked for its job's next evaluation to stop, and to place again."""
        return replace(self, desired_transition=replace(self.desired_transition, migrate=True))

    def drained(self) -> "Allocation":
        """As `migrating`, but batch work is not placed again."""
        transition = replace(self.desired_transition, migrate_disable_placement=self.job_type == "batch" or None)
        return replace(self, desired_transition=transition).migrating()

    def as_if_reported(self, now: int) -> "Allocation":
        """As it is once its node has done what was asked: running and healthy, or ended."""
        if self.desired_status != "run":
            return self.reported("complete", None, now)
        return self if self.ended else self.reported("running", self.healthy is not False, now)
