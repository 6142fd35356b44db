"""Named jobs that can't be placed, each with its cluster. Between them they fail every check."""

from typing import Any

from msgspec.structs import replace

from cluster.spec.job import Job
from cluster.spec.volume import MANY_READERS, ONE_WRITER, SOLE_WRITER, Capability, Mount, Volume
from cluster.spec.volume_rules import read_volume
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.account import Account
from scheduler.explain.outcome import accounts_of
from tests.support import storage
from tests.support.builders import SECOND, Json, constraint, group
from tests.support.documents import holding, job, node, plan, snapshot, under_quota
from tests.support.storage import controller, mount, plugin, running

DRAINING = {"DrainStrategy": {"Deadline": 60 * SECOND}}


def web(*constraints: Json, **options: Any) -> Job:
    """A job of one group, with the options of `builders.group`."""
    return job("web", group(**options), Constraints=list(constraints))


def gpus(count: int, name: str = "nvidia/gpu", **fields: Any) -> Json:
    return {"Devices": [{"Name": name, "Count": count, **fields}]}


def volume(source: str, *, read_only: bool = False, **fields: Any) -> Json:
    return {"data": {"Name": "data", "Type": "host", "Source": source, "ReadOnly": read_only, **fields}}


def dynamic_ports(*labels: str, host_network: str = "default") -> list[Json]:
    return [{"DynamicPorts": [{"Label": label, "HostNetwork": host_network} for label in labels]}]


def csi(name: str, *modes: str, **options: Any) -> Volume:
    return read_volume(storage.volume(name, *modes, **options), "csi")


EBS = running(plugin())
WRITING_DATA = holding("old", "a", mounts=[Mount("csi", "data", False, ONE_WRITER)])


def dynamic(mode: str, **fields: Any) -> list[Any]:
    """Node a, with a dynamic host volume named data."""
    on_node = {"data": {"Name": "data", "ID": "v1"}}
    made = Volume("v1", "data", type="host", requested_capabilities=[Capability(mode, "file-system")], state="ready")
    return [node("a", HostVolumes=on_node), replace(made, node_id="a", **fields)]


FAILURES: dict[str, tuple[Snapshot, Job]] = {
    "states": (
        snapshot(node("a", Status="down"), node("b", **DRAINING), node("c", SchedulingEligibility="ineligible")),
        web(),
    ),
    "datacenter": (snapshot(node("a", dc="east")), job("web", Datacenters=["eats"])),
    "pool": (snapshot(node("a", pool="batch")), job("web", NodePool="bacth")),
    "served": (
        snapshot(node("a"), node("b", memory=1000), holding("db", "b", memory=900)),
        job("logs", kind="system"),
    ),
    "misspelt value": (snapshot(node("a")), web(constraint("${attr.kernel.name}", "=", "linxu"))),
    "misspelt attribute": (snapshot(node("a")), web(constraint("${attr.kernal.name}", "=", "linux"))),
    "pre-release": (
        snapshot(node("a", meta={"app": "2.0.0-rc1"})),
        web(constraint("${meta.app}", "version", ">= 1.0")),
    ),
    "implied constraint": (snapshot(node("a")), web(Services=[{"Name": "web"}])),
    "driver": (
        snapshot(node("a", drivers=("exec",)), node("b", Drivers={"docker": {"Detected": True, "Healthy": False}})),
        web(),
    ),
    "device": (snapshot(node("a"), node("b", gpus=1)), web(resources=gpus(2))),
    "network": (snapshot(node("a")), web(Networks=[{"Mode": "cni/mesh"}])),
    "host network": (snapshot(node("a")), web(Networks=dynamic_ports("http", host_network="defualt"))),
    "volume": (snapshot(node("a"), node("b", volumes={"certs": True})), web(Volumes=volume("certs"))),
    "dynamic volume": (snapshot(*dynamic(SOLE_WRITER), node("b")), web(Volumes=volume("data"))),
    "one writer": (snapshot(*dynamic(SOLE_WRITER)), web(Volumes=volume("data", AccessMode=SOLE_WRITER), count=2)),
    "csi volume": (snapshot(node("a", **EBS), csi("data")), web(Volumes=mount("dato"))),
    "csi plugin": (
        snapshot(node("a"), node("b", **running(plugin(healthy=False))), csi("data")),
        web(Volumes=mount("data")),
    ),
    "csi slots": (
        snapshot(node("a", **running(plugin(max_volumes=1))), csi("data"), csi("logs"), WRITING_DATA),
        web(Volumes=mount("logs")),
    ),
    "csi topology": (
        snapshot(node("a", **running(plugin(zone="a"))), csi("data", within=[{"zone": "c"}])),
        web(Volumes=mount("data")),
    ),
    "csi controller": (
        snapshot(node("a", **EBS, **controller(healthy=False)), csi("data")),
        web(Volumes=mount("data")),
    ),
    "csi access": (snapshot(node("a", **EBS), csi("data", MANY_READERS)), web(Volumes=mount("data"))),
    "csi claim": (snapshot(node("a", **EBS), csi("data"), WRITING_DATA), web(Volumes=mount("data"))),
    "distinct hosts": (snapshot(node("a"), node("b")), web(constraint("", "distinct_hosts"), count=3)),
    "distinct property": (
        snapshot(node("a", meta={"rack": "r1"}), node("b")),
        web(constraint("${meta.rack}", "distinct_property"), count=2),
    ),
    "port": (snapshot(node("a"), node("b", reserved_ports="80"), holding("proxy", "a", ports=[80])), web(port=80)),
    "dynamic ports": (
        snapshot(node("a", reserved_ports="20002-32000"), holding("proxy", "a", ports=[20000])),
        web(Networks=dynamic_ports("http", "admin")),
    ),
    "free devices": (snapshot(node("a", gpus=2), holding("train", "a", gpus=[0])), web(resources=gpus(2))),
    "cores": (
        snapshot(node("a"), holding("db", "a", cpu=3000, cores=[0, 1, 2])),
        web(cpu=0, resources={"Cores": 2}),
    ),
    "allocations": (snapshot(node("a", NodeMaxAllocs=1), holding("db", "a")), web()),
    "cpu": (snapshot(node("a"), holding("db", "a", cpu=3500, namespace="data")), web(cpu=1000)),
    "memory": (
        snapshot(node("a", memory=1000), holding("db", "a", memory=600), holding("cache", "a", memory=300)),
        web(memory=500),
    ),
    "disk": (snapshot(node("a", disk=1000)), web(disk=2000)),
    "quota": (under_quota(snapshot(node("a"), holding("db", "a", memory=300)), memory_mb=500), web(count=2)),
    "preemption off": (
        snapshot(node("a", memory=1000), holding("report", "a", memory=900, priority=20)),
        web(memory=500),
    ),
    "two groups": (snapshot(node("a")), job("shop", group("api", cpu=5000), group("db", driver="exec", memory=9000))),
}


def accounts(cluster: Snapshot, job: Job) -> list[Account]:
    return accounts_of(plan(cluster, job))
