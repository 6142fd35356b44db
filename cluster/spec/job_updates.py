"""What a change to a job amounts to: no new version, an update in place, or new allocations."""

from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from cluster.spec.job import Connect, Job, Network, Service, Task, TaskGroup
from cluster.spec.withheld import like_for_like

_UNTYPED_BLOCKS = {
    *("Proxy", "Gateway", "Weights", "DNS", "CNI", "NUMA", "MountOptions"),
    *("UI", "Multiregion", "Schedule", "DispatchPayload", "ScalingPolicies"),
}
_USERS_OWN = {"Config", "Policy", "Meta", "Env"}
_canonical = msgspec.json.Encoder(order="sorted").encode  # compared as JSON, since in Python `True == 1`


def spec_of(job: Job) -> Job:
    """The job without what the server records about its versions."""
    return replace(
        job,
        status="",
        status_description="",
        stable=False,
        version=0,
        version_tag=None,
        submit_time=0,
        nomad_token_id="",
        create_index=0,
        modify_index=0,
        job_modify_index=0,
    )


def same_spec(a: Job, b: Job) -> bool:
    return _alike(spec_of(a), spec_of(b))


def comparable(document: object) -> Any:
    """JSON values without the blank fields of untyped blocks, which some clients send and others leave out."""
    return _without_blanks(msgspec.to_builtins(document), untyped=False)


def _without_blanks(value: Any, *, untyped: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_without_blanks(item, untyped=untyped) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _USERS_OWN else _without_blanks(item, untyped=untyped or key in _UNTYPED_BLOCKS)
        for key, item in value.items()
        if item or not untyped or item == {}  # an empty block can switch a feature on
    }


def _alike(a: object, b: object) -> bool:
    return _canonical(a) == _canonical(b) or _canonical(comparable(a)) == _canonical(comparable(b))


def needs_replacing(old: Job, new: Job, group: str) -> bool:
    """Whether a group's allocations must be replaced to get from `old` to `new`, and can't be updated in place."""
    old, new = like_for_like(old, new)
    before, after = old.group(group), new.group(group)
    if before is None or after is None:
        return True
    return not _alike(fixed_in_group(old, before), fixed_in_group(new, after))


def task_needs_replacing(old: Task, new: Task) -> bool:
    """Whether a task's own changes are enough to replace its allocations."""
    return not _alike(_fixed_in_task(old, {}), _fixed_in_task(new, {}))


def fixed_in_group(job: Job, group: TaskGroup) -> tuple[object, ...]:
    """All that a running allocation can't take on."""
    return (
        [
            (task.name, _fixed_in_task(task, job.meta | group.meta))
            for task in sorted(group.tasks, key=attrgetter("name"))
        ],
        group.ephemeral_disk,
        [_fixed_in_network(network) for network in group.networks],
        group.volumes,
        {service.name: _fixed_in_connect(service) for service in group.services if service.connect},
        bool(group.restart_policy and group.restart_policy.render_templates),
    )


def _fixed_in_task(task: Task, inherited_meta: dict[str, str]) -> tuple[object, ...]:
    return (
        (task.driver, task.user, {"Config": task.config, "Env": task.env, "Meta": inherited_meta | task.meta}),
        (task.artifacts, task.templates, task.volume_mounts, task.csi_plugin_config),
        (task.vault, task.secrets, task.identity, sorted(map(_canonical, task.identities))),
        replace(task.resources, networks=[], iops=0),
        [_fixed_in_network(network) for network in task.resources.networks],
        task.log_config.disabled,
        bool(task.restart_policy and task.restart_policy.render_templates),
    )


def _fixed_in_network(network: Network) -> Network:
    return replace(network, cidr="", ip="")


def _fixed_in_connect(service: Service) -> tuple[object, ...]:
    connect = service.connect or Connect()
    sidecar = connect.sidecar_service
    return service.port_label, sidecar and sidecar.port, Connect(native=connect.native, gateway=connect.gateway)
