"""Routes for CSI volumes, dynamic host volumes and CSI plugins."""

import uuid
from collections.abc import Sequence
from typing import Any

import msgspec
from django.db.models import Q
from django.http import HttpResponse
from msgspec.structs import asdict, replace
from rest_framework.request import Request

from cluster import models, operations
from cluster.models import starting_with
from cluster.operations.records import StoredRecords
from cluster.operations.volumes import users_of
from cluster.spec import volume as spec
from cluster.spec.allocation import Allocation
from cluster.spec.base import Document
from cluster.spec.errors import Invalid
from cluster.spec.node import PluginReport
from cluster.spec.plugins import Plugin
from cluster.spec.reading import folded
from cluster.spec.volume import Capability, Claim, Zone
from cluster.spec.volume_rules import MOST_VOLUMES, read_volume, read_volumes
from cluster.transactions import reading
from dashboard.access import require
from dashboard.api.allocations import Stub
from dashboard.api.endpoint import Endpoint, found, same_id
from dashboard.api.listing import Listing
from scheduler.queries import Snapshot, plugins_in, snapshot_at

_TABLES = ("volumes", "allocations", "nodes")


class Health(Document, frozen=True):
    """Of a plugin. No job is known to run it, so as many are expected as report."""

    provider: str
    controller_required: bool
    controllers_healthy: int
    controllers_expected: int
    nodes_healthy: int
    nodes_expected: int


def _health(plugin: Plugin) -> dict[str, Any]:
    controllers = plugin.controller_required, plugin.controllers_healthy, len(plugin.controllers)
    return asdict(Health(plugin.first_report.provider, *controllers, plugin.nodes_healthy, len(plugin.nodes)))


class PluginStub(Health, frozen=True):
    id: str


class WholePlugin(PluginStub, frozen=True):
    version: str
    controllers: dict[str, PluginReport]
    nodes: dict[str, PluginReport]
    allocations: list[Stub]


class CsiStub(Health, frozen=True):
    id: str
    name: str
    namespace: str
    external_id: str
    plugin_id: str
    topologies: list[Zone]
    schedulable: bool
    access_mode: str
    attachment_mode: str
    current_readers: int
    current_writers: int
    create_index: int
    modify_index: int


class WholeCsi(CsiStub, frozen=True):
    provider_version: str
    capacity: int
    requested_capabilities: list[Capability]
    requested_topologies: dict[str, list[Zone]] | None
    read_allocs: dict[str, None]
    write_allocs: dict[str, None]
    allocations: list[Stub]


class WholeHost(Document, frozen=True):
    id: str
    name: str
    namespace: str
    plugin_id: str
    node_id: str
    node_pool: str
    host_path: str
    capacity_bytes: int
    state: str
    requested_capabilities: list[Capability]
    create_index: int
    modify_index: int
    allocations: list[Stub] = []


class Registration(Document, frozen=True):
    volumes: list[spec.Volume] = []


class Registered(Document, frozen=True):
    volumes: list[WholeCsi]
    index: int


class HostRegistration(Document, frozen=True):
    volume: spec.Volume | None = None


class HostRegistered(Document, frozen=True):
    volume: WholeHost
    index: int


def _stubs(allocations: Sequence[Allocation]) -> list[Stub]:
    return [msgspec.convert(allocation, Stub, from_attributes=True) for allocation in allocations]


def _plugin_of(snapshot: Snapshot, volume: spec.Volume) -> Plugin:
    return plugins_in(snapshot.fleet).get(volume.plugin_id) or Plugin(volume.plugin_id, {}, {})


def _csi_stub(volume: spec.Volume, claims: Sequence[Claim], plugin: Plugin) -> CsiStub:
    own = {name: getattr(volume, name) for name in CsiStub.__struct_fields__ if name in volume.__struct_fields__}
    writers = sum(claim.writes for claim in claims)
    return CsiStub(
        **own,
        **_health(plugin),
        **asdict(claims[0].capability if claims else Capability()),
        schedulable=plugin.schedulable,
        current_readers=len(claims) - writers,
        current_writers=writers,
    )


def _whole_csi(snapshot: Snapshot, volume: spec.Volume) -> WholeCsi:
    claims, plugin = snapshot.storage.claims_on(volume.key), _plugin_of(snapshot, volume)
    return WholeCsi(
        **asdict(_csi_stub(volume, claims, plugin)),
        provider_version=plugin.first_report.provider_version,
        capacity=volume.capacity,
        requested_capabilities=volume.requested_capabilities,
        requested_topologies={"Required": volume.topologies} if volume.topologies else None,
        read_allocs=dict.fromkeys(claim.alloc_id for claim in claims if not claim.writes),
        write_allocs=dict.fromkeys(claim.alloc_id for claim in claims if claim.writes),
        allocations=_stubs(_allocations([claim.alloc_id for claim in claims])),
    )


def _allocations(ids: Sequence[str]) -> list[Allocation]:
    return list(StoredRecords().allocations(ids).values())


def _host(snapshot: Snapshot, volume: spec.Volume) -> WholeHost:
    own = {name: getattr(volume, name) for name in WholeHost.__struct_fields__ if name in volume.__struct_fields__}
    node = snapshot.fleet.node(volume.node_id)
    return WholeHost(**own, node_pool=node.node_pool if node else "", capacity_bytes=volume.capacity)


class Volumes(Listing):
    tables = _TABLES
    parameters = ("type", "plugin_id", "node_id")

    def get(self, request: Request) -> list[Document]:
        kind, node_id, snapshot = self.text("type"), self.text("node_id"), snapshot_at(self.ledger)
        wanted = Q(type=kind) if kind in spec.ACCESS_MODES else Q(pk__in=[])
        if plugin_id := self.text("plugin_id"):
            wanted &= starting_with("plugin_id", plugin_id)
        rows = models.Volume.objects.filter(wanted, self.in_namespace(), self.prefixed("volume_id"))
        volumes = [models.Volume.decoder.decode(text) for text in self.page(rows, ("namespace", "volume_id"))]
        if node_id:
            users = snapshot.storage.users
            volumes = [
                volume
                for volume in volumes
                if any(on.node_id.startswith(node_id) for on in (volume, *users[volume.key]))
            ]
        if kind == "host":
            return [_host(snapshot, volume) for volume in volumes]
        return [
            _csi_stub(volume, snapshot.storage.claims_on(volume.key), _plugin_of(snapshot, volume))
            for volume in volumes
        ]


class OneVolume(Endpoint):
    tables = _TABLES
    kind = "csi"

    def stored(self, id: str) -> spec.Volume:
        return found(models.Volume.find(namespace=self.namespace, volume_id=id, type=self.kind), "volume")

    def snapshot(self) -> Snapshot:
        """After a write."""
        with reading():
            return snapshot_at(models.Ledger.read())


class Csi(OneVolume):
    takes = Registration

    def get(self, request: Request, id: str) -> WholeCsi:
        self.as_of()
        return _whole_csi(snapshot_at(self.ledger), self.stored(id))

    def put(self, request: Request, id: str) -> Registered:
        self.limit("Volumes", MOST_VOLUMES)
        volumes = read_volumes(folded(self.json).get("volumes", []), "csi", namespace=self.namespace)
        if not volumes:
            raise Invalid("missing volume definition: send it in the list Volumes")
        for volume in volumes:
            require(request, self.writer, volume.namespace)
        if len(volumes) == 1:
            same_id("ID", volumes[0].id, id)
            volumes = [replace(volumes[0], id=id)]
        self.index = operations.register_volumes(volumes)
        snapshot = self.snapshot()
        stored = filter(None, (snapshot.storage.volumes.get(volume.key) for volume in volumes))
        return Registered([_whole_csi(snapshot, volume) for volume in stored], self.index)

    def delete(self, request: Request, id: str) -> HttpResponse:
        return self.done(operations.deregister_volume(self.stored(id).key))


class Host(OneVolume):
    kind = "host"

    def get(self, request: Request, id: str) -> WholeHost:
        self.as_of()
        volume = self.stored(id)
        return replace(_host(snapshot_at(self.ledger), volume), allocations=_stubs(users_of(volume)))

    def delete(self, request: Request, id: str) -> dict[str, int]:
        self.index = operations.deregister_volume(self.stored(id).key)
        return {"Index": self.index}


class RegisterHost(OneVolume):
    takes = HostRegistration

    def put(self, request: Request) -> HostRegistered:
        if not (raw := folded(self.json).get("volume")):
            raise Invalid("missing volume definition: send it as Volume")
        volume = read_volume(raw, "host", namespace=self.namespace)
        if not volume.name:
            raise Invalid("Volume: Name is missing")
        volume = replace(volume, id=volume.id or str(uuid.uuid4()), state="ready")
        self.index = operations.register_volumes([volume])
        snapshot = self.snapshot()
        return HostRegistered(_host(snapshot, snapshot.storage.volumes.get(volume.key, volume)), self.index)


class Plugins(Endpoint):
    tables = ("nodes",)
    parameters = ("type", "prefix")

    def get(self, request: Request) -> list[PluginStub]:
        self.as_of()
        plugins = plugins_in(snapshot_at(self.ledger).fleet) if self.text("type") == "csi" else {}
        return [
            PluginStub(**_health(plugin), id=id) for id, plugin in plugins.items() if id.startswith(self.text("prefix"))
        ]


class OnePlugin(Endpoint):
    tables = ("nodes", "allocations")

    def get(self, request: Request, id: str) -> WholePlugin:
        self.as_of()
        plugin = found(plugins_in(snapshot_at(self.ledger).fleet).get(id), "plugin")
        reports = (*plugin.controllers.values(), *plugin.nodes.values())
        return WholePlugin(
            **_health(plugin),
            id=id,
            version=plugin.first_report.provider_version,
            controllers=plugin.controllers,
            nodes=plugin.nodes,
            allocations=_stubs(_allocations([report.alloc_id for report in reports if report.alloc_id])),
        )
