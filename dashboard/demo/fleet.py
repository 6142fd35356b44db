"""The shop's nodes: two sites, and its first rack, which still has Nomad's default datacenter name."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from cluster.spec import node as spec
from cluster.spec.volume import ONE_WRITER, Capability, Volume, Zone

_SITES = {"dc1": 0, "fra1": 10, "ams1": 20}  # a datacenter, and the second number of its addresses
_ZONES = "abc"
_CORE_MHZ = 2500
_HEALTHY = spec.Driver(detected=True, healthy=True, health_description="Healthy")
_BROKEN_JAVA = spec.Driver(detected=True, health_description="java -version exited with status 127")
_RESERVED = spec.ReservedResources(
    spec.ReservedCpu(500), spec.NodeMemory(512), spec.NodeDisk(10_000), spec.ReservedNetworks("22")
)


@dataclass(frozen=True)
class Model:
    """A kind of machine, and how many of it each datacenter has."""

    prefix: str
    node_class: str
    counts: dict[str, int]
    cores: int
    memory_gb: int
    pool: str = "default"
    arch: str = "amd64"
    gpus: int = 0
    drivers: tuple[str, ...] = ("docker", "exec")
    meta: dict[str, str] = field(default_factory=dict)
    volumes: tuple[spec.HostVolume, ...] = ()
    networks: tuple[tuple[str, str], ...] = ()  # a host network, and how one of its addresses begins


_DATABASE_VOLUMES = (spec.HostVolume("pg-data", "/srv/pg"), spec.HostVolume("archive", "/mnt/archive", read_only=True))
_PRINTERS = (("printers", "192.168.7"), ("printers", "192.168.8"))
_MODELS = (
    Model("app", "general", {"fra1": 10, "ams1": 8}, 8, 16, meta={"tier": "2"}),
    Model("db", "storage", {"fra1": 2, "ams1": 2}, 8, 32, meta={"disk": "nvme"}, volumes=_DATABASE_VOLUMES),
    Model("mem", "highmem", {"fra1": 3}, 8, 64),
    Model("edge", "edge", {"fra1": 2, "ams1": 2}, 4, 4),
    Model("arm", "build", {"ams1": 1}, 8, 8, arch="arm64"),
    Model("old", "legacy", {"dc1": 3}, 4, 8, drivers=("docker", "exec", "raw_exec"), networks=_PRINTERS),
    Model("gpu", "gpu", {"fra1": 3}, 12, 32, pool="gpu", gpus=2),
    Model("spot", "compute", {"fra1": 3, "ams1": 3}, 12, 16, pool="batch", meta={"lifecycle": "spot"}),
    Model("shop", "general", {"ams1": 2}, 4, 8, pool="shops", meta={"rack": "r12"}),
)
_WITH_JAVA = ("app-fra-03", "app-fra-04")
_FAILED_GPU = "gpu-fra-03-1"


def node_id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{name}.shop.example"))


def nodes() -> Iterator[spec.Node]:
    for subnet, model in enumerate(_MODELS):
        for datacenter, count in model.counts.items():
            for number in range(1, count + 1):
                yield _node(model, datacenter, number, f"10.{_SITES[datacenter]}.{subnet}.{number}")


def _node(model: Model, datacenter: str, number: int, address: str) -> spec.Node:
    name = f"{model.prefix}-{datacenter[:3]}-{number:02}"
    zone = _ZONES[(number - 1) % len(_ZONES)]
    drivers = dict.fromkeys(model.drivers, _HEALTHY) | ({"java": _BROKEN_JAVA} if name in _WITH_JAVA else {})
    return spec.Node(
        id=node_id(name),
        name=name,
        datacenter=datacenter,
        node_class=model.node_class,
        node_pool=model.pool,
        attributes={
            "cpu.arch": model.arch,
            "cpu.numcores": str(model.cores),
            "kernel.name": "linux",
            "kernel.version": "6.8.0",
            "nomad.service_discovery": "true",
            "nomad.version": "1.11.3",
            "os.name": "ubuntu",
            "os.version": "24.04",
            "unique.hostname": name,
        },
        meta={"zone": zone, "disk": "ssd", "lifecycle": "reserved", **model.meta},
        drivers=drivers,
        host_volumes={volume.name: volume for volume in model.volumes},
        csi_node_plugins={"ebs": _ebs(name, f"{datacenter}{zone}")} if model.node_class == "general" else {},
        node_resources=replace(_resources(model, address), devices=_gpus(name, model.gpus)),
        reserved_resources=_RESERVED,
    )


def _ebs(name: str, zone: str) -> spec.PluginReport:
    on_node = spec.PluginOnNode(name, 25, Zone({"zone": zone}))
    return spec.PluginReport(
        "ebs", healthy=True, provider="ebs.csi.example", provider_version="1.38", node_info=on_node
    )


def volumes() -> Iterator[Volume]:
    for name, zone in (("orders-queue", "fra1b"), ("orders-archive", "ams1a")):
        modes = [Capability(ONE_WRITER, "file-system")]
        yield Volume(name, name, "default", "csi", "ebs", modes, f"vol-{name}", [Zone({"zone": zone})], 200 * 2**30)


def _resources(model: Model, address: str) -> spec.NodeResources:
    others = (spec.Address(alias=name, address=f"{net}.{address.split('.')[-1]}") for name, net in model.networks)
    addresses = (spec.Address(alias="default", address=address), *others)
    return spec.NodeResources(
        cpu=spec.NodeCpu(model.cores * _CORE_MHZ, model.cores, tuple(range(model.cores))),
        memory=spec.NodeMemory(model.memory_gb * 1024),
        disk=spec.NodeDisk(200_000),
        networks=(spec.Interface("host", "eth0", f"{address}/32", address, 10_000),),
        node_networks=(spec.NodeNetwork("host", "eth0", speed=10_000, addresses=addresses),),
    )


def _gpus(node_name: str, count: int) -> tuple[spec.DeviceModel, ...]:
    ids = [f"{node_name}-{slot}" for slot in range(count)]
    cards = [spec.DeviceInstance(id, id != _FAILED_GPU, "ECC errors" if id == _FAILED_GPU else "") for id in ids]
    memory = spec.DeviceAttribute(int_value=24_576, unit="MiB")
    return (spec.DeviceModel("nvidia", "gpu", "L4", cards, {"memory": memory}),) if cards else ()
