"""Every check, in Nomad's order. To add one, write its function, list it here, and enter it in `explain.checks`."""

from collections.abc import Callable, Iterable

from scheduler.engine.ask import Ask
from scheduler.engine.checks import (
    availability,
    csi,
    devices,
    distinct,
    dynamic_volumes,
    networks,
    properties,
    resources,
)
from scheduler.engine.findings import Finding
from scheduler.engine.snapshot import Snapshot

Check = Callable[[Snapshot, Ask], Iterable[Finding]]

CHECKS: tuple[Check, ...] = (
    # Unavailable: the node is not looked at.
    availability.state,
    availability.datacenter,
    availability.pool,
    distinct.one_per_node,
    # Filtered: the node is not of the right kind.
    properties.job_constraints,
    properties.drivers,
    properties.group_constraints,
    devices.installed,
    networks.modes,
    networks.host_networks,
    properties.volumes,
    dynamic_volumes.volumes,
    csi.volumes,
    distinct.hosts,
    distinct.properties,
    # Exhausted: the node has no room.
    networks.static_ports,
    networks.dynamic_ports,
    resources.devices_and_cores,
    resources.allocations,
    resources.cpu,
    resources.memory,
    resources.disk,
)

# Some of the checks that no allocation can sway. One that is left out here only costs time.
OF_NODES_ALONE: tuple[Check, ...] = (
    availability.state,
    availability.datacenter,
    availability.pool,
    properties.job_constraints,
    properties.drivers,
    properties.group_constraints,
    properties.volumes,
)
