"""Whether a CSI volume exists, whether a node can attach it, and whether the job may have it."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cluster.spec.node import Node
from cluster.spec.plugins import Plugin, plugins_of
from cluster.spec.volume import UNREAD, Claim, Mount, Volume, Zone, rivals
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, everywhere, judged
from scheduler.engine.fleet import UNLIMITED, Fleet
from scheduler.engine.snapshot import Snapshot


class Rival(NamedTuple):
    """The holder of a claim, as a finding keeps it."""

    job_id: str
    alloc_id: str
    state: str  # running, stopping, ended or forgotten
    node_name: str

    @property
    def seen(self) -> Seen:
        return Seen(self.job_id, json.dumps(self[1:]))

    @classmethod
    def of(cls, seen: Seen) -> "Rival":
        return cls(seen.value or "", *json.loads(seen.detail or ""))


def plugins(fleet: Fleet) -> Mapping[str, Plugin]:
    return fleet.once("csi plugins", lambda: plugins_of(fleet.nodes))


def volumes(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    for mount in ask.mounts:
        if mount.type == "csi" and not snapshot.storage.find(UNREAD, (ask.namespace, "")):
            yield from _of_volume(snapshot, ask, mount)


def _of_volume(snapshot: Snapshot, ask: Ask, mount: Mount) -> Iterator[Finding]:
    fleet, volume = snapshot.fleet, snapshot.storage.find("csi", (ask.namespace, mount.source))
    need = Need("csi_volume", "filtered", f"missing CSI Volume {mount.source}", mount.source, "registered")
    if volume is None:
        elsewhere = (other.namespace for other in snapshot.storage.volumes.values() if other.id == mount.source)
        yield everywhere(need, len(fleet), False, Seen("absent", min(elsewhere, default="")))
        return
    yield everywhere(need, len(fleet), True, Seen("registered"))
    yield _plugin(fleet, volume)
    yield _slots(snapshot, volume)
    if volume.topologies:
        yield _topology(fleet, volume)
    yield from _access(snapshot, ask, volume, mount)


def _plugin(fleet: Fleet, volume: Volume) -> Finding:
    name = volume.plugin_id
    missing, unhealthy = f"CSI plugin {name} is missing from client", f"CSI plugin {name} is unhealthy on client"

    def read(node: Node) -> Seen:
        report = node.csi_node_plugins.get(name)
        if report is None:
            return Seen("absent", "", missing)
        return (
            Seen("healthy", "", missing) if report.healthy else Seen("unhealthy", report.health_description, unhealthy)
        )

    need = Need("csi_plugin", "filtered", missing, volume.id, name, names_node=True)
    return judged(need, fleet.column(("csi plugin", name), read), lambda seen: (seen.value == "healthy", seen))


def _slots(snapshot: Snapshot, volume: Volume) -> Finding:
    """What is seen is the number of volumes on a full node and, as its detail, the limit."""
    fleet, name = snapshot.fleet, volume.plugin_id

    def limit(node: Node) -> int:
        report = node.csi_node_plugins.get(name)
        return max(min(report.max_volumes, UNLIMITED), 0) if report else UNLIMITED

    column, used = fleet.column(("csi limit", name), limit), np.zeros(len(fleet), np.int64)
    for node_id, count in snapshot.storage.attached.get(name, {}).items():
        if node_id in fleet.position:
            used[fleet.position[node_id]] = count
    limits = np.array(column.values, np.int64)[column.codes]
    full, codes, kinds = np.flatnonzero(used >= limits), np.zeros(len(fleet), np.intp), {Seen("free"): 0}
    pairs = zip(used[full].tolist(), limits[full].tolist(), strict=True)
    codes[full] = [kinds.setdefault(Seen(str(count), str(most)), len(kinds)) for count, most in pairs]
    reason = f"CSI plugin {name} has the maximum number of volumes on client"
    return Finding(
        Need("csi_slots", "filtered", reason, volume.id, name, names_node=True), codes == 0, codes, list(kinds)
    )


def _topology(fleet: Fleet, volume: Volume) -> Finding:
    """What is seen is the node's zone and, as its detail, the plugin."""
    name = volume.plugin_id

    def read(node: Node) -> tuple[tuple[str, str], ...] | None:
        report = node.csi_node_plugins.get(name)
        return tuple(sorted(report.zone.segments.items())) if report and report.zone else None

    def judge(segments: tuple[tuple[str, str], ...] | None) -> tuple[bool, Seen]:
        zone = None if segments is None else Zone(dict(segments))
        return volume.reachable_from(zone), Seen(str(zone) if zone else None, name)

    need = Need("csi_topology", "filtered", "did not meet topology requirement", volume.id, volume.zones)
    return judged(need, fleet.column(("csi zone", name), read), judge)


def _access(snapshot: Snapshot, ask: Ask, volume: Volume, mount: Mount) -> Iterator[Finding]:
    size, claims = len(snapshot.fleet), snapshot.storage.claims_on(volume.key)
    otherwise = "has exhausted its available reader claims" if mount.read_only else "is read-only"
    reason = f"CSI volume {volume.id} is unschedulable or {otherwise}"
    if (plugin := plugins(snapshot.fleet).get(volume.plugin_id)) and plugin.controller_required:
        need = Need("csi_controller", "filtered", reason, volume.id, plugin.id)
        yield everywhere(need, size, not plugin.lacks_controller, Seen(str(plugin.controllers_healthy)))
    if mount.read_only:
        return
    need = Need("csi_access", "filtered", reason, volume.id, "writable")
    if not volume.writable(claims):
        yield everywhere(need, size, False, rival_of(snapshot, claims[0]).seen if claims else Seen("read-only"))
        return
    yield everywhere(need, size, True, Seen("writable"))
    held, reason = rivals(claims, ask.job_id), f"CSI volume {volume.id} has exhausted its available writer claims"
    if held and not held[0].job_id:
        reason += f" and is claimed by a garbage collected allocation {held[0].alloc_id}"
        reason += "; waiting for claim to be released"
    need = Need("csi_claim", "filtered", reason, volume.id, "unclaimed")
    yield everywhere(need, size, not held, rival_of(snapshot, held[0]).seen if held else Seen("unclaimed"))


def rival_of(snapshot: Snapshot, claim: Claim) -> Rival:
    holding, node = snapshot.usage.find(claim.node_id, claim.alloc_id), snapshot.fleet.node(claim.node_id)
    state = ("stopping" if holding.stopping else "running") if holding else "ended" if claim.job_id else "forgotten"
    return Rival(claim.job_id, claim.alloc_id, state, node.name if node else claim.node_id)
