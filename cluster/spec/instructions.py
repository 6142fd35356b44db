"""How to make a change on a real Nomad: with its command where that can, and else in the clients' configuration."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from cluster.spec.allocation import Allocation
from cluster.spec.amounts import amount_of
from cluster.spec.base import JobKey
from cluster.spec.change import Detachment
from cluster.spec.commands import shell_command
from cluster.spec.hcl.writing import written
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import PREEMPTION_FIELDS, SchedulerConfig
from cluster.spec.volume import Volume

V = TypeVar("V")
NODE_NAME = "${node.unique.name}"
_MOST_NAMES = 5
_A_LINE_EACH = r"%s\n"


def node_commands(old: Node, new: Node) -> Iterator[str]:
    if old.drain and not new.drain:
        yield shell_command("nomad", "node", "drain", "-disable", names=[new.id])
    elif old.scheduling_eligibility != new.scheduling_eligibility == "eligible":
        yield shell_command("nomad", "node", "eligibility", "-enable", names=[new.id])
    if meta := [f"{key}={value}" for key, value in _added(old.meta, new.meta).items()]:
        yield shell_command("nomad", "node", "meta", "apply", f"-node-id={new.id}", names=meta)


def stop_command(allocation: Allocation) -> str:
    return shell_command("nomad", "alloc", "stop", f"-namespace={allocation.namespace}", names=[allocation.id])


def job_command(verb: str, key: JobKey) -> str:
    return shell_command("nomad", "job", verb, f"-namespace={key[0]}", names=[key[1]])


def volume_command(volume: Volume) -> str:
    """For a CSI volume. Only its owner knows what the provider calls it."""
    names = {"type": "csi", "id": volume.id, "name": volume.name, "namespace": volume.namespace}
    names |= {"plugin_id": volume.plugin_id, "external_id": volume.external_id or "ITS-ID-AT-THE-PROVIDER"}
    lines = [f"{key} = {written(value)}" for key, value in names.items()]
    for capability in volume.requested_capabilities:
        lines += ["capability {", *(f"{key} = {written(value)}" for key, value in asdict(capability).items()), "}"]
    return f"{shell_command('printf', _A_LINE_EACH, *lines)} | nomad volume register -"


def detach_command(left: Detachment) -> str:
    """Where the node is not known any more, Nomad has to seek the claim itself."""
    if not left.node_id:
        return "nomad system gc"
    names = [left.volume_id, left.node_id]
    return shell_command("nomad", "volume", "detach", f"-namespace={left.namespace}", names=names)


def quota_command(quota: Quota) -> str:
    text = msgspec.json.encode(replace(quota, create_index=0, modify_index=0)).decode()
    return f"{shell_command('printf', '%s', text)} | nomad quota apply -json -"


def config_commands(old: SchedulerConfig, new: SchedulerConfig) -> Iterator[str]:
    changed = (kind for kind in PREEMPTION_FIELDS if old.preempts(kind) != new.preempts(kind))
    if flags := [f"-preempt-{kind}-scheduler={written(new.preempts(kind))}" for kind in changed]:
        yield shell_command("nomad", "operator", "scheduler", "set-config", *flags)


def client_config(changes: Sequence[tuple[Node | None, Node]], attributes: Collection[str] = ()) -> str:
    """For nodes as they are, if they exist, and as they are to be. What no setting can do is told in a comment.

    `attributes` are those that the job asks about.
    """
    parts = []
    for (is_new, lines), alike in groupby(
        changes, lambda change: (change[0] is None, list(_settings(change[0], change[1], attributes)))
    ):
        names = [written(node.name) for _, node in alike]
        named = ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        parts += ["\n".join([f"# {'New' if is_new else 'On'}: {named}", *lines])] if lines else []
    return "\n\n".join(parts)


def _settings(old: Node | None, new: Node, attributes: Collection[str]) -> Iterator[str]:
    yield from (f"# {task}" for task in (_to_mend(old, new) if old else _to_provide(new)))
    if old is None:
        asked = ((key, value) for key, value in new.attributes.items() if key in attributes)
        yield from (f"# Its attribute {written(key)} must be {written(value)}." for key, value in asked)
        yield from [f"name = {written(new.name)}"] if NODE_NAME in attributes else []
        yield f"datacenter = {written(new.datacenter)}"
    if settings := list(_client_block(old, new)):
        yield from ("client {", *(f"  {line}" for line in settings), "}")


def _client_block(old: Node | None, new: Node) -> Iterator[str]:
    if old is None:
        yield "enabled = true"
        yield f"node_pool = {written(new.node_pool)}"
        yield from [f"node_class = {written(new.node_class)}"] if new.node_class else []
        if new.meta:
            yield from ("meta = {", *(f"  {written(key)} = {written(value)}" for key, value in new.meta.items()), "}")
        kept = new.reserved_resources
        sizes = {"cpu": kept.cpu.cpu_shares, "memory": kept.memory.memory_mb, "disk": kept.disk.disk_mb}
        if any(sizes.values()):
            yield from ("reserved {", *(f"  {name} = {size}" for name, size in sizes.items()), "}")
    if new.node_max_allocs != (old.node_max_allocs if old else 0):
        yield f"node_max_allocs = {new.node_max_allocs}"
    for name, volume in _added(old.host_volumes if old else {}, new.host_volumes).items():
        path = written(volume.path) if volume.path else '"/srv/volume" # choose its folder'
        yield from (f"host_volume {written(name)} {{", f"  path = {path}", f"  read_only = {written(volume.read_only)}")
        yield "}"


def _to_provide(node: Node) -> Iterator[str]:
    has = node.node_resources
    sizes = {"cpu": has.cpu.cpu_shares, "memory": has.memory.memory_mb, "disk": has.disk.disk_mb}
    yield f"A machine with {', '.join(amount_of(*size) for size in sizes.items())}."
    yield f"Drivers: {', '.join(written(name) for name, driver in node.drivers.items() if driver.healthy) or 'none'}."
    yield from (f"Devices: {len(model.instances)} of {written(model.full_name)}." for model in has.devices)
    for name, report in node.csi_node_plugins.items():
        yield f"The CSI plugin {written(name)}{f', in {written(str(report.zone))}' if report.zone else ''}."


def _to_mend(old: Node, new: Node) -> Iterator[str]:
    had, has = old.node_resources, new.node_resources
    if old.status != new.status:
        yield "Start the Nomad client again."
    for name in _added(old.drivers, new.drivers):
        yield f"Install or repair the driver {written(name)}."
    for name in _added(old.csi_node_plugins, new.csi_node_plugins):
        yield f"Run or repair the job of the CSI plugin {written(name)}."
    for name in _added(old.csi_controller_plugins, new.csi_controller_plugins):
        yield f"Repair the controller of the CSI plugin {written(name)}."
    for key, value in _added(old.attributes, new.attributes).items():
        yield f"Install what makes Nomad find the attribute {written(key)} = {written(value)}."
    for mode in sorted({network.mode for network in has.networks} - {network.mode for network in had.networks}):
        yield f"Set up the network mode {written(mode)}, with its CNI plugins."
    if had.devices != has.devices:
        yield "Repair its unhealthy devices."
    if (had.cpu, had.memory, had.disk) != (has.cpu, has.memory, has.disk):
        yield next(_to_provide(new))


def _added(old: Mapping[str, V], new: Mapping[str, V]) -> dict[str, V]:
    return {key: value for key, value in new.items() if old.get(key) != value}
