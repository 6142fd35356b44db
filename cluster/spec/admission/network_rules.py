"""Validation of a group's ports, and of the services that use them."""

import re
from collections.abc import Iterator

from cluster.spec.admission.connect import proxy_kind
from cluster.spec.admission.wording import repeats, within
from cluster.spec.base import SECOND
from cluster.spec.blocks import Check
from cluster.spec.job import Network, Port, Service, Task, TaskGroup

_HIGHEST_PORT = 65535
_VARIABLE = re.compile(r"\$\{[a-zA-Z0-9_.-]+\}")
_DNS_LABEL = re.compile(r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?")
_CHECK_TYPES = {"consul": ("grpc", "tcp", "http", "script"), "nomad": ("tcp", "http")}


def network_problems(group: TaskGroup) -> Iterator[str]:
    labels = [port.label for port in _ports(group.networks)]
    # Two tasks may use one label, but not one that the group has.
    labels += sorted({port.label for task in group.tasks for port in _ports(task.resources.networks)})
    for _, label, _ in repeats(labels):
        yield f"Port label {label} already in use by taskgroup network"
    holders: dict[tuple[str, int], Port] = {}
    for port in _ports([*group.networks, *(network for task in group.tasks for network in task.resources.networks)]):
        holder = holders.setdefault((port.host_network, port.value), port)
        if port.value and holder is not port and not port.ignore_collision:
            yield f"Static port {port.value} already reserved by taskgroup network:{holder.label}"
    for network in group.networks:
        for port in _ports([network]):
            yield from _port_problems(port, network.mode)


def service_problems(group: TaskGroup) -> Iterator[str]:
    services = [*group.services, *(service for task in group.tasks for service in task.services)]
    if len({service.provider for service in services}) > 1:
        yield "Multiple service providers used: task group services must use the same provider"
    for declared in (group.services, *(task.services for task in group.tasks)):
        for _, name, _ in repeats(f"{s.task_name or 'group'}->{s.name} {s.port_label}".strip() for s in declared):
            yield f"Services are not unique: {name}"
    for index, service in enumerate(group.services):
        yield from within(f"Service[{index}] {service.name}", _service_problems(service))
        yield from within(f"Service[{index}] {service.name}", _connect_problems(service, group))
    for task in group.tasks:
        if task.services:
            yield from within(f"Task {task.name}", _task_service_problems(task, group))


def _ports(networks: list[Network]) -> list[Port]:
    return [port for network in networks for port in (*network.reserved_ports, *network.dynamic_ports)]


def _port_problems(port: Port, mode: str) -> Iterator[str]:
    if port.value > _HIGHEST_PORT:
        yield f"Port {port.label} ({port.value}) cannot be greater than {_HIGHEST_PORT}"
    if port.to < -1:
        yield f'Port "{port.label}" cannot be mapped to negative value {port.to}'
    if port.to > _HIGHEST_PORT:
        yield f'Port "{port.label}" cannot be mapped to a port ({port.to}) greater than {_HIGHEST_PORT}'
    if port.ignore_collision and mode not in ("", "host"):
        yield f'Port "{port.label}" collision may not be ignored on non-host network mode "{mode}"'


def _task_service_problems(task: Task, group: TaskGroup) -> Iterator[str]:
    labels = {"", *(port.label for port in _ports([*group.networks, *task.resources.networks]))}
    for index, service in enumerate(task.services):
        yield from within(f"Service[{index}] {service.name}", _service_problems(service))
        if service.task_name != task.name:
            yield f'Service {service.name} may only specify task the service belongs to, got "{service.task_name}"'
        if service.connect:
            yield f'service "{service.name}" cannot have "connect" block, only services in a "group" block can'
        if service.port_label not in labels and service.address_mode in ("auto", "host"):
            yield f'port label "{service.port_label}" referenced by services {service.name} does not exist'


def _service_problems(service: Service) -> Iterator[str]:
    if not _DNS_LABEL.fullmatch(_VARIABLE.sub("x", service.name)):
        yield (
            "Service name must be valid per RFC 1123 and can contain only alphanumeric characters or dashes "
            f'and must be no longer than 63 characters: "{service.name}"'
        )
    if service.provider not in _CHECK_TYPES:
        yield f'Service provider must be "consul", or "nomad"; not "{service.provider}"'
        return
    for check in service.checks:
        yield from (f"Check {check.name} invalid: {problem}" for problem in _check_problems(check, service))


def _check_problems(check: Check, service: Service) -> Iterator[str]:
    kind, kinds = check.type.lower(), _CHECK_TYPES[service.provider]
    if kind not in kinds:
        yield f'invalid check type ("{check.type}"), must be one of {", ".join(kinds)}'
    if kind == "http" and not check.path:
        yield "http type must have http path"
    if kind == "script" and not check.command:
        yield "script type must have a valid script path"
    if check.type in ("tcp", "http", "grpc") and not check.port_label and not service.port_label:
        yield f'check requires a port but neither check nor service "{service.name}" have a port'
    for name, value in (("interval", check.interval), ("timeout", check.timeout)):
        if value < SECOND:
            yield f"{name} is required, and cannot be less than 1s"


def _connect_problems(service: Service, group: TaskGroup) -> Iterator[str]:
    connect = service.connect
    if connect is None:
        return
    if connect.sidecar_service and service.name != service.name.lower():
        yield f'Consul Connect service name "{service.name}" must not contain uppercase characters'
    if connect.native + (connect.sidecar_service is not None) + (connect.gateway is not None) != 1:
        yield "Consul Connect must be exclusively native, make use of a sidecar, or represent a Gateway"
    elif connect.native:
        if all(task.name != service.task_name for task in group.tasks):
            yield f"Service {service.name} is Connect Native and requires setting the task"
        if not service.port_label:
            yield f"Service {service.name} is Connect Native and requires setting the port"
    elif not proxy_kind(connect):
        yield "One Consul Gateway Configuration must be set"
    elif len(group.networks) != 1:
        yield f'must have exactly one network for Consul Connect: group "{group.name}" has {len(group.networks)}'
    else:
        mode, allowed = group.networks[0].mode, ("bridge",) if connect.sidecar_service else ("bridge", "host")
        if mode not in allowed and not mode.startswith("cni/"):
            yield f'invalid network mode for Consul Connect: "{mode}" must be {", ".join(allowed)} or cni/*'
