"""A node, shaped as `GET /v1/node/:id` returns it."""

from msgspec import field

from cluster.spec.base import HOUR, Document, Json
from cluster.spec.volume import Zone


class Driver(Document, frozen=True):
    detected: bool = False
    healthy: bool = False
    health_description: str = ""


class HostVolume(Document, frozen=True):
    name: str = ""
    path: str = ""
    read_only: bool = False
    id: str = ""  # of a dynamic one


class PluginOnNode(Document, frozen=True):
    id: str = ""  # the provider's name for the node
    max_volumes: int = 0
    accessible_topology: Zone | None = None


class PluginReport(Document, frozen=True):
    """What a node says of a CSI plugin that it runs."""

    plugin_id: str = ""
    alloc_id: str = ""
    healthy: bool = False
    health_description: str = ""
    provider: str = ""
    provider_version: str = ""
    requires_controller_plugin: bool = False
    node_info: PluginOnNode | None = None  # a controller has none

    @property
    def max_volumes(self) -> int:
        return self.node_info.max_volumes if self.node_info else 0

    @property
    def zone(self) -> Zone | None:
        return self.node_info.accessible_topology if self.node_info else None


class DeviceAttribute(Document, frozen=True, omit_defaults=True):
    """One of the first four is set."""

    int_value: int | None = field(default=None, name="Int")
    float_value: float | None = field(default=None, name="Float")
    string_value: str | None = field(default=None, name="String")
    bool_value: bool | None = field(default=None, name="Bool")
    unit: str = ""


class DeviceInstance(Document, frozen=True):
    id: str = ""
    healthy: bool = False
    health_description: str = ""


class DeviceModel(Document, frozen=True):
    """All of a node's devices of one model."""

    vendor: str = ""
    type: str = ""
    name: str = ""
    instances: list[DeviceInstance] = []
    attributes: dict[str, DeviceAttribute] = {}

    @property
    def full_name(self) -> str:
        return f"{self.vendor}/{self.type}/{self.name}"


class NodeCpu(Document, frozen=True):
    cpu_shares: int = field(default=0, name="CpuShares")
    total_cpu_cores: int = field(default=0, name="TotalCpuCores")
    reservable_cpu_cores: tuple[int, ...] = field(default=(), name="ReservableCpuCores")


class Core(Document, frozen=True, omit_defaults=True):
    id: int = 0
    base_speed: int = 0
    max_speed: int = 0
    guess_speed: int = 0
    disable: bool = False  # kept for the system

    @property
    def mhz(self) -> int:
        return self.base_speed or self.max_speed or self.guess_speed


class Topology(Document, frozen=True):
    cores: tuple[Core, ...] = ()
    override_total_compute: int = 0


class Processors(Document, frozen=True):
    """Clients report these since Nomad 1.7, beside the sums in `NodeCpu`."""

    topology: Topology = field(default_factory=Topology)


class NodeMemory(Document, frozen=True):
    memory_mb: int = 0


class NodeDisk(Document, frozen=True):
    disk_mb: int = 0


class Interface(Document, frozen=True):
    mode: str = ""
    device: str = ""
    cidr: str = ""
    ip: str = ""
    m_bits: int = 0


class Address(Document, frozen=True):
    family: str = "ipv4"
    alias: str = ""
    address: str = ""
    reserved_ports: str = ""
    gateway: str = ""


class NodeNetwork(Document, frozen=True):
    mode: str = ""
    device: str = ""
    mac_address: str = ""
    speed: int = 0
    addresses: tuple[Address, ...] = ()


class NodeResources(Document, frozen=True):
    cpu: NodeCpu = field(default_factory=NodeCpu, name="Cpu")
    memory: NodeMemory = field(default_factory=NodeMemory)
    disk: NodeDisk = field(default_factory=NodeDisk)
    devices: tuple[DeviceModel, ...] = ()
    networks: tuple[Interface, ...] = ()
    node_networks: tuple[NodeNetwork, ...] = ()
    min_dynamic_port: int = 20000
    max_dynamic_port: int = 32000
    processors: Processors | None = None

    @property
    def cores(self) -> tuple[Core, ...]:
        return self.processors.topology.cores if self.processors else ()

    @property
    def addresses(self) -> list[Address]:
        """One address is listed once for each host network that has it."""
        return [address for network in self.node_networks for address in network.addresses]

    @property
    def host_networks(self) -> dict[str, tuple[Address, ...]]:
        by_name: dict[str, list[Address]] = {}
        for address in self.addresses:
            by_name.setdefault(address.alias, []).append(address)
        return {name: tuple(addresses) for name, addresses in by_name.items()}


class ReservedCpu(Document, frozen=True):
    cpu_shares: int = field(default=0, name="CpuShares")
    reserved_cpu_cores: tuple[int, ...] = field(default=(), name="ReservedCpuCores")


class ReservedNetworks(Document, frozen=True):
    reserved_host_ports: str = ""


class ReservedResources(Document, frozen=True):
    cpu: ReservedCpu = field(default_factory=ReservedCpu, name="Cpu")
    memory: NodeMemory = field(default_factory=NodeMemory)
    disk: NodeDisk = field(default_factory=NodeDisk)
    networks: ReservedNetworks = field(default_factory=ReservedNetworks)


class DrainSpec(Document, frozen=True):
    deadline: int = 0  # a duration: 0 for none, negative for at once
    ignore_system_jobs: bool = False


class DrainStrategy(DrainSpec, frozen=True):
    force_deadline: str = "0001-01-01T00:00:00Z"
    started_at: str = "0001-01-01T00:00:00Z"


DEFAULT_DRAIN = DrainSpec(HOUR)  # as for `nomad node drain`


class Node(Document, frozen=True):
    id: str = ""
    name: str = ""
    datacenter: str = ""
    node_class: str = ""
    node_pool: str = "default"
    status: str = "ready"
    status_description: str = ""
    status_updated_at: int = 0  # Unix seconds
    scheduling_eligibility: str = "eligible"
    drain: bool = False
    drain_strategy: DrainStrategy | None = None
    last_drain: Json | None = None
    http_addr: str = ""
    attributes: dict[str, str] = {}
    meta: dict[str, str] = {}
    drivers: dict[str, Driver] = {}
    host_volumes: dict[str, HostVolume] = {}
    host_networks: Json = {}
    node_resources: NodeResources = field(default_factory=NodeResources)
    reserved_resources: ReservedResources = field(default_factory=ReservedResources)
    node_max_allocs: int = 0
    csi_node_plugins: dict[str, PluginReport] = {}
    csi_controller_plugins: dict[str, PluginReport] = {}
    create_index: int = 0
    modify_index: int = 0

    @property
    def state(self) -> str:
        """`ready`, or the first reason that it takes no work: `down`, `disconnected`, `draining` or `ineligible`."""
        if self.status != "ready":
            return "disconnected" if self.status == "disconnected" else "down"
        if self.drain_strategy:
            return "draining"
        return "ready" if self.scheduling_eligibility == "eligible" else "ineligible"

    @property
    def silent(self) -> bool:
        """It reports nothing about its allocations."""
        return self.status in ("down", "disconnected")

    @property
    def usable_cpu(self) -> int:
        return self.node_resources.cpu.cpu_shares - self.reserved_resources.cpu.cpu_shares

    @property
    def usable_memory_mb(self) -> int:
        return self.node_resources.memory.memory_mb - self.reserved_resources.memory.memory_mb

    @property
    def usable_disk_mb(self) -> int:
        return self.node_resources.disk.disk_mb - self.reserved_resources.disk.disk_mb

    @property
    def usable_cores(self) -> list[int]:
        reserved = {core.id for core in self.node_resources.cores if core.disable}
        reserved.update(self.reserved_resources.cpu.reserved_cpu_cores)
        return sorted(core for core in self.node_resources.cpu.reservable_cpu_cores if core not in reserved)

    @property
    def unhealthy_devices(self) -> dict[tuple[str, str], str]:
        """What is wrong with each, by its model and ID."""
        return {
            (model.full_name, instance.id): instance.health_description
            for model in self.node_resources.devices
            for instance in model.instances
            if not instance.healthy
        }

    @property
    def core_mhz(self) -> int:
        """Of an average core."""
        cpu, cores = self.node_resources.cpu, self.node_resources.cores
        if cores:
            return sum(core.mhz for core in cores) // len(cores)
        return cpu.cpu_shares // max(cpu.total_cpu_cores or len(cpu.reservable_cpu_cores), 1)

    @property
    def mhz_by_core(self) -> dict[int, int]:
        """Of the usable cores, in the order that they are given out."""
        speeds, average = {core.id: core.mhz for core in self.node_resources.cores}, self.core_mhz
        return {core: speeds.get(core, average) for core in self.usable_cores}
