"""CSI plugins, volumes and claims, for Nomad and for Placewise alike."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from cluster.spec.volume import ONE_WRITER
from tests.support.builders import NO_DEPLOYMENT, Json, group, job, node, node_id
from tests.support.driver import Cluster
from tests.support.nomad_driver import Nomad


def plugin(name: str = "ebs", *, healthy: bool = True, max_volumes: int = 100, **segments: str) -> Json:
    """A node plugin that needs no controller. `segments` are its topology, such as zone="a"."""
    return {
        "PluginID": name,
        "AllocID": node_id(f"plugin-{name}"),  # Nomad can't show a plugin that has none
        "Healthy": healthy,
        "Provider": f"{name}.csi.example",
        "ProviderVersion": "1.0.0",
        "NodeInfo": {"MaxVolumes": max_volumes, "AccessibleTopology": {"Segments": segments} if segments else None},
    }


def running(*plugins: Json) -> Json:
    """A node's key for them."""
    return {"CSINodePlugins": {one["PluginID"]: one for one in plugins}}


def controller(name: str = "ebs", *, healthy: bool = True) -> Json:
    """A node's key for it."""
    report = {"NodeInfo": None, "ControllerInfo": {}, "RequiresControllerPlugin": True}
    return {"CSIControllerPlugins": {name: plugin(name, healthy=healthy) | report}}


def csi_node(name: str, *plugins: Json, **options: Any) -> Json:
    """It runs `plugins`, by default a healthy "ebs". `options` are those of `node`."""
    return node(name, **options) | running(*plugins or [plugin()])


def volume(name: str, *modes: str, plugin: str = "ebs", within: list[dict[str, str]] | None = None) -> Json:
    """It allows the access `modes`, and is reachable from any one of the topologies `within`."""
    capabilities = [{"AccessMode": mode, "AttachmentMode": "file-system"} for mode in modes or [ONE_WRITER]]
    topologies = {"RequestedTopologies": {"Required": [{"Segments": one} for one in within]}} if within else {}
    identity = {"ID": name, "Name": name, "ExternalID": f"vol-{name}", "PluginID": plugin}
    return {**identity, "RequestedCapabilities": capabilities, **topologies}


def volume_path(name: str, namespace: str = "default") -> str:
    return f"/v1/volume/csi/{quote(name)}?namespace={namespace}"


def register(cluster: Cluster, *volumes: Json, namespace: str = "default") -> None:
    for spec in volumes:
        cluster.put(volume_path(spec["ID"], namespace), {"Volumes": [{**spec, "Namespace": namespace}]})


def mount(source: str, mode: str = ONE_WRITER, *, read_only: bool = False, per_alloc: bool = False) -> Json:
    """A group's `Volumes`, asking for one CSI volume. Join several with `|`."""
    request = {"Name": source, "Type": "csi", "Source": source, "AccessMode": mode, "AttachmentMode": "file-system"}
    return {source: {**request, "ReadOnly": read_only, "PerAlloc": per_alloc}}


def user(name: str, volumes: Json, **options: Any) -> Json:
    """A service of one group that mounts `volumes`. `options` are those of `group`."""
    return job(name, group(Volumes=volumes, Update=NO_DEPLOYMENT, **options))


def reasons(result: Json) -> dict[str, int]:
    """How many nodes each reason filtered, from an evaluation or a plan."""
    return (result.get("FailedTGAllocs") or {}).get("app", {}).get("ConstraintFiltered") or {}


def claims(cluster: Cluster, name: str) -> tuple[list[str], list[str]]:
    """The IDs of the allocations that read a volume, and of those that write it."""
    found = cluster.get(volume_path(name))
    return sorted(found["ReadAllocs"] or {}), sorted(found["WriteAllocs"] or {})


def _claims_of(cluster: Cluster, allocs: list[Json]) -> Iterator[tuple[Json, int, Json]]:
    """For each CSI volume of each allocation: the volume, 0 to read or 1 to write, and the claim."""
    for stub in allocs:
        whole = cluster.get(f"/v1/allocation/{stub['ID']}?namespace={stub['Namespace']}")
        own = next(one for one in whole["Job"]["TaskGroups"] if one["Name"] == whole["TaskGroup"])
        for request in (own.get("Volumes") or {}).values():
            if request["Type"] == "csi":
                source = request["Source"] + stub["Name"][stub["Name"].rindex("[") :] * request["PerAlloc"]
                modes = {key: request[key] for key in ("AccessMode", "AttachmentMode")}
                claim = {"AllocationID": stub["ID"], "NodeID": stub["NodeID"], **modes}
                yield {"VolumeID": source, "Namespace": stub["Namespace"]}, int(not request["ReadOnly"]), claim


def attach(cluster: Cluster, allocs: list[Json]) -> None:
    """What a node does to start allocations: it claims their volumes, then reports them running."""
    if isinstance(cluster, Nomad):
        for target, mode, claim in _claims_of(cluster, allocs):
            cluster._rpc("CSIVolume.Claim", claim["NodeID"], {**target, **claim, "Claim": mode})
    cluster.report(allocs, "running")
    cluster.settle()


def detach(cluster: Cluster, allocs: list[Json]) -> None:
    """What a node does when allocations end: it releases their volumes, then reports them complete."""
    if isinstance(cluster, Nomad):
        unmounted = 1  # the node has done its part, so the server has no need to call it back
        for target, mode, claim in _claims_of(cluster, allocs):
            released = {**claim, "Mode": mode, "State": unmounted}
            cluster._rpc("CSIVolume.Unpublish", claim["NodeID"], {**target, "Claim": released})
    cluster.report(allocs, "complete")
    cluster.settle()


def hold(cluster: Cluster, spec: Json) -> list[Json]:
    """Runs a job that must fit, and gives its allocations once they have started and claimed their volumes."""
    assert not cluster.run(spec).get("FailedTGAllocs")
    allocs = cluster.live(spec["ID"])
    attach(cluster, allocs)
    return allocs
