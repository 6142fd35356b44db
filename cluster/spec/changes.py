"""What a change to a job amounts to: no new version, an update in place, or new allocations."""

from typing import Any

import msgspec
from msgspec.structs import replace

from cluster.spec.blocks import Consul
from cluster.spec.job import Job, Network, Service, Task, TaskGroup

_BOOKKEEPING: dict[str, Any] = {
    field.name: field.default
    for field in msgspec.structs.fields(Job)
    if field.name
    in (
        *("status", "status_description", "stable", "version", "version_tag", "submit_time", "nomad_token_id"),
        *("create_index", "modify_index", "job_modify_index"),
    )
}
_canonical = msgspec.json.Encoder(order="sorted").encode  # compared as JSON, since in Python `True == 1`


def spec_of(job: Job) -> Job:
    """The job without what the server records about its versions."""
    return replace(job, **_BOOKKEEPING)


def same_spec(a: Job, b: Job) -> bool:
    return _canonical(spec_of(a)) == _canonical(spec_of(b))


def needs_replacing(old: Job, new: Job, group: str) -> bool:
    """Whether a group's allocations must be replaced to get from `old` to `new`, and can't be updated in place."""
    before, after = old.group(group), new.group(group)
    if before is None or after is None:
        return True
    return _canonical(_fixed_in_group(old, before)) != _canonical(_fixed_in_group(new, after))


def task_needs_replacing(old: Task, new: Task) -> bool:
    """Whether a task's own changes are enough to replace its allocations."""
    return _canonical(_fixed_in_task(old, {})) != _canonical(_fixed_in_task(new, {}))


def _fixed_in_group(job: Job, group: TaskGroup) -> tuple[object, ...]:
    """All that a running allocation can't take on."""
    return (
        {task.name: _fixed_in_task(task, job.meta | group.meta) for task in group.tasks},
        group.ephemeral_disk,
        [_fixed_in_network(network) for network in group.networks],
        group.volumes,
        group.consul or Consul(),
        {service.name: _fixed_in_connect(service) for service in group.services if service.connect},
        bool(group.restart_policy and group.restart_policy.render_templates),
    )


def _fixed_in_task(task: Task, inherited_meta: dict[str, str]) -> tuple[object, ...]:
    return (
        (task.driver, task.user, task.config, task.env, inherited_meta | task.meta),
        (task.artifacts, task.templates, task.volume_mounts, task.csi_plugin_config),
        (task.vault, task.consul, task.secrets, task.identity, sorted(map(_canonical, task.identities))),
        replace(task.resources, networks=[], iops=0),
        [_fixed_in_network(network) for network in task.resources.networks],
        task.log_config.disabled,
        bool(task.restart_policy and task.restart_policy.render_templates),
    )


def _fixed_in_network(network: Network) -> tuple[object, ...]:
    static = {port.label: (port.value, port.to, port.host_network) for port in network.reserved_ports}
    dynamic = {port.label: (port.to, port.host_network) for port in network.dynamic_ports}
    return network.mode, network.m_bits, network.hostname, network.dns, network.cni, static, dynamic


def _fixed_in_connect(service: Service) -> tuple[object, ...]:
    connect = service.connect
    if connect and connect.sidecar_service:
        sidecar = replace(connect.sidecar_service, tags=[], meta={}, disable_default_tcp_check=False)
        connect = replace(connect, sidecar_service=sidecar)
    return connect, service.port_label
