"""A node in plain fields."""

import uuid
from typing import Any

from django import forms
from msgspec.structs import replace

from cluster import models, operations
from cluster.admin.editing import DocumentForm, errors_of
from cluster.admin.equipment import DEVICE_ATTRIBUTES, DEVICES, DRIVERS, VOLUMES, attributes_of, with_attributes
from cluster.admin.fields import AmountField, PairsField
from cluster.admin.host_networks import HOST_NETWORKS, Addresses, with_host_networks
from cluster.admin.plugins import CONTROLLERS, PLUGINS
from cluster.spec import node as spec
from cluster.spec.base import HOUR, MINUTE
from cluster.spec.errors import Invalid
from cluster.spec.node_rules import DEFAULT_INTERFACES, DEFAULT_NETWORKS, MAX_CORES, MAX_TEXT, admit_node, port_ranges
from cluster.spec.scopes import ALL_POOLS

DEFAULT_DRAIN = spec.DrainSpec(deadline=HOUR)  # as for `nomad node drain`
_MOST_DRAIN_MINUTES = 365 * 24 * 60
_AS_THEY_ARE = ("name", "datacenter", "node_pool", "node_class", "status", "attributes", "meta")
_SCHEDULING = {
    "eligible": "Eligible: takes new work",
    "ineligible": "Ineligible: keeps its work, takes no more",
    "draining": "Draining: its work moves to other nodes",
}


class NodeForm(DocumentForm):
    name = forms.CharField(max_length=MAX_TEXT, help_text="A new node also gets it as ${attr.unique.hostname}.")
    datacenter = forms.CharField(max_length=MAX_TEXT)
    node_pool = forms.ChoiceField(label="Pool")
    node_class = forms.CharField(label="Class", max_length=MAX_TEXT, required=False)

    status = forms.ChoiceField(
        help_text="A node that is down or disconnected loses its allocations, unless their disconnect block keeps them."
    )
    scheduling = forms.ChoiceField(choices=_SCHEDULING)
    drain_minutes = AmountField(
        "Drain deadline (min)",
        min_value=-1,
        max_value=_MOST_DRAIN_MINUTES,
        help_text="For a drain. What is left then is stopped. 0 sets no deadline, and -1 stops everything at once.",
    )
    drain_keeps_system_jobs = forms.BooleanField(label="A drain leaves system jobs running", required=False)

    cpu = AmountField("CPU (MHz)", required=True)
    memory_mb = AmountField("Memory (MB)", required=True)
    disk_mb = AmountField("Disk (MB)", required=True)
    cores = AmountField("Cores", max_value=MAX_CORES)
    max_allocations = AmountField("Most allocations", help_text="0 sets no limit.")
    reserved_cpu = AmountField("Reserved CPU")
    reserved_memory_mb = AmountField("Reserved memory")
    reserved_disk_mb = AmountField("Reserved disk")
    reserved_ports = forms.CharField(required=False, help_text="Such as 22,8000-8100.")
    host_networks = PairsField(
        rows=2, help_text="One a line: db=10.0.1.5, 10.0.1.6, which may end with: reserving 22,8000-8100."
    )
    bridge = forms.BooleanField(label="Has a bridge network", required=False)

    attributes = PairsField(rows=7, help_text="One key=value a line. A job reads them as ${attr.key}.")
    meta = PairsField(help_text="One key=value a line. A job reads them as ${meta.key}.")
    drivers = PairsField(bare="healthy", help_text="One a line: docker, or docker=unhealthy.")
    volumes = PairsField(label="Host volumes", rows=2, help_text="One name=/path a line. End with :ro for read-only.")
    csi_plugins = PairsField(
        label="CSI plugins", bare="healthy", rows=2, help_text="One a line: ebs, or ebs=healthy, 25 volumes, zone=a."
    )
    csi_controllers = PairsField(
        label="CSI controllers", bare="healthy", rows=1, help_text="One a line: ebs, or ebs=unhealthy."
    )
    devices = PairsField(rows=2, help_text="One a line: nvidia/gpu/L4=2, or nvidia/gpu/L4=2, 1 unhealthy.")
    device_attributes = PairsField(
        rows=2, help_text="One a line: nvidia/gpu/L4:memory=24 GiB. A job reads it as ${device.attr.memory}."
    )

    blank = spec.Node(
        datacenter="dc1",
        attributes={
            "cpu.arch": "amd64",
            "kernel.name": "linux",
            "nomad.service_discovery": "true",
            "nomad.version": "1.11.3",
        },
        drivers=dict.fromkeys(("docker", "exec", "raw_exec"), spec.Driver(detected=True, healthy=True)),
        node_resources=spec.NodeResources(
            spec.NodeCpu(4000, 4, (0, 1, 2, 3)),
            spec.NodeMemory(8192),
            spec.NodeDisk(100_000),
            networks=DEFAULT_INTERFACES,
            node_networks=DEFAULT_NETWORKS,
        ),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        pools = models.NodePool.objects.exclude(name=ALL_POOLS).order_by("name").values_list("name", flat=True)
        for field, names in (("node_pool", pools), ("status", ("ready", "down", "disconnected"))):
            self.offer(field, {name: name for name in (*names, getattr(self.document, field))})

    def values(self) -> dict[str, Any]:
        node: spec.Node = self.document
        has, kept, drain = node.node_resources, node.reserved_resources, node.drain_strategy or DEFAULT_DRAIN
        return {
            **{field: getattr(node, field) for field in _AS_THEY_ARE},
            "scheduling": "draining" if node.drain else node.scheduling_eligibility,
            "drain_minutes": -1 if drain.deadline < 0 else -(-drain.deadline // MINUTE),
            "drain_keeps_system_jobs": drain.ignore_system_jobs,
            "cpu": has.cpu.cpu_shares,
            "memory_mb": has.memory.memory_mb,
            "disk_mb": has.disk.disk_mb,
            "cores": has.cpu.total_cpu_cores,
            "max_allocations": node.node_max_allocs,
            "reserved_cpu": kept.cpu.cpu_shares,
            "reserved_memory_mb": kept.memory.memory_mb,
            "reserved_disk_mb": kept.disk.disk_mb,
            "reserved_ports": kept.networks.reserved_host_ports,
            "bridge": any(network.mode == "bridge" for network in has.networks),
            "drivers": DRIVERS.lines(node.drivers),
            "volumes": VOLUMES.lines(node.host_volumes),
            "csi_plugins": PLUGINS.lines(node.csi_node_plugins),
            "csi_controllers": CONTROLLERS.lines(node.csi_controller_plugins),
            "devices": DEVICES.lines(self._devices()),
            "device_attributes": DEVICE_ATTRIBUTES.lines(attributes_of(has.devices)),
            "host_networks": HOST_NETWORKS.lines(has.host_networks),
        }

    def _devices(self) -> dict[str, spec.DeviceModel]:
        return {model.full_name: model for model in self.document.node_resources.devices}

    def clean_drivers(self) -> dict[str, spec.Driver]:
        return DRIVERS.items(self.cleaned_data["drivers"], self.document.drivers)

    def clean_volumes(self) -> dict[str, spec.HostVolume]:
        return VOLUMES.items(self.cleaned_data["volumes"], self.document.host_volumes)

    def clean_csi_plugins(self) -> dict[str, spec.PluginReport]:
        return PLUGINS.items(self.cleaned_data["csi_plugins"], self.document.csi_node_plugins)

    def clean_csi_controllers(self) -> dict[str, spec.PluginReport]:
        return CONTROLLERS.items(self.cleaned_data["csi_controllers"], self.document.csi_controller_plugins)

    def clean_devices(self) -> tuple[spec.DeviceModel, ...]:
        return tuple(DEVICES.items(self.cleaned_data["devices"], self._devices()).values())

    def clean_device_attributes(self) -> tuple[spec.DeviceModel, ...]:
        """The devices, with them. A line that was left as it was goes when its device does."""
        data, has = self.cleaned_data, self.document.node_resources
        if "devices" not in data:
            return ()
        models = data["devices"] if "devices" in self.changed_data else has.devices
        names = {model.full_name for model in models}
        gone = attributes_of(model for model in has.devices if model.full_name not in names)
        lines = DEVICE_ATTRIBUTES.items(data["device_attributes"], attributes_of(has.devices))
        return with_attributes(models, {key: value for key, value in lines.items() if gone.get(key) != value})

    def clean_host_networks(self) -> dict[str, Addresses]:
        return HOST_NETWORKS.items(self.cleaned_data["host_networks"], self.document.node_resources.host_networks)

    def clean_reserved_ports(self) -> str:
        ports: str = self.cleaned_data["reserved_ports"]
        try:
            port_ranges(ports)
        except Invalid as error:
            raise errors_of(error) from None
        return ports

    def clean(self) -> None:
        data = self.cleaned_data
        for total in ("cpu", "memory_mb", "disk_mb"):
            if total in data and data.get(f"reserved_{total}", 0) > data[total]:
                self.add_error(f"reserved_{total}", f"This is more than the node's {data[total]}.")

    def store(self) -> models.Node:
        node, data = self._edited(), self.cleaned_data
        with operations.writing():
            self.warnings = operations.upsert_nodes([node], field_by_field=True).warnings
            if data["scheduling"] != "draining":
                operations.set_drain(node.id, None, mark_eligible=data["scheduling"] == "eligible")
            elif {"scheduling", "drain_minutes", "drain_keeps_system_jobs"} & set(self.changed_data):
                drain = spec.DrainSpec(data["drain_minutes"] * MINUTE, data["drain_keeps_system_jobs"])
                operations.set_drain(node.id, drain)
        return models.Node.objects.get(uuid=node.id)

    def _edited(self) -> spec.Node:
        data = self.cleaned_data
        node: spec.Node = replace(self.document, **{field: data[field] for field in _AS_THEY_ARE})
        if self.is_new:
            attributes = {"unique.hostname": node.name, **node.attributes}
            node = admit_node(replace(node, id=str(uuid.uuid4()), attributes=attributes))
        node, kept = with_host_networks(node, data["host_networks"]), node.reserved_resources
        return replace(
            node,
            scheduling_eligibility="eligible" if data["scheduling"] == "eligible" else "ineligible",
            node_max_allocs=data["max_allocations"],
            drivers=data["drivers"],
            host_volumes=data["volumes"],
            csi_node_plugins=data["csi_plugins"],
            csi_controller_plugins=data["csi_controllers"],
            node_resources=self._resources(node.node_resources),
            reserved_resources=spec.ReservedResources(
                replace(kept.cpu, cpu_shares=data["reserved_cpu"]),
                spec.NodeMemory(data["reserved_memory_mb"]),
                spec.NodeDisk(data["reserved_disk_mb"]),
                spec.ReservedNetworks(data["reserved_ports"]),
            ),
        )

    def _resources(self, has: spec.NodeResources) -> spec.NodeResources:
        data, networks = self.cleaned_data, has.networks
        cores = tuple(range(data["cores"])) if "cores" in self.changed_data else has.cpu.reservable_cpu_cores
        if "bridge" in self.changed_data:
            others = tuple(network for network in networks if network.mode != "bridge")
            networks = (*others, spec.Interface(mode="bridge")) if data["bridge"] else others
        return replace(
            has,
            cpu=spec.NodeCpu(data["cpu"], data["cores"], cores),
            processors=None if {"cpu", "cores"} & set(self.changed_data) else has.processors,
            memory=spec.NodeMemory(data["memory_mb"]),
            disk=spec.NodeDisk(data["disk_mb"]),
            devices=data["device_attributes"]
            if {"devices", "device_attributes"} & set(self.changed_data)
            else has.devices,
            networks=networks,
        )
