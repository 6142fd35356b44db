"""Every check that the engine can yield, with its kind, its wording and its fixes."""

from scheduler.explain.checks import (
    availability,
    csi,
    devices,
    distinct,
    dynamic_volumes,
    networks,
    properties,
    resources,
)
from scheduler.explain.checks.base import Check

# Stored records hold these names, so an entry is never renamed or removed.
REGISTRY: dict[str, type[Check]] = {
    "down": availability.Down,
    "draining": availability.Draining,
    "ineligible": availability.Ineligible,
    "datacenter": availability.Datacenter,
    "pool": availability.Pool,
    "served": distinct.Served,
    "constraint": properties.Attribute,
    "driver": properties.TaskDriver,
    "device": devices.Installed,
    "network": networks.Mode,
    "host_network": networks.HostNetwork,
    "volume": properties.Volume,
    "dynamic_volume": dynamic_volumes.Usable,
    "volume_writer": dynamic_volumes.OneWriter,
    "sticky_volume": dynamic_volumes.Sticky,
    "csi_volume": csi.Registered,
    "csi_plugin": csi.NodePlugin,
    "csi_slots": csi.Slots,
    "csi_topology": csi.Topology,
    "csi_controller": csi.Controller,
    "csi_access": csi.Writable,
    "csi_claim": csi.Unclaimed,
    "distinct_hosts": distinct.Hosts,
    "distinct_property": distinct.Property,
    "port": networks.StaticPort,
    "dynamic_ports": networks.DynamicPorts,
    "free_devices": devices.Free,
    "allocations": resources.Allocations,
    "cpu": resources.Cpu,
    "memory": resources.Memory,
    "cores": resources.Cores,
    "disk": resources.Disk,
}

# What a job can ask less of, in the order in which remedies try it.
LOWERABLE = {name: check for name, check in REGISTRY.items() if issubclass(check, resources.Resource)}
