"""Consul Connect brings an Envoy task and a port for each sidecar and gateway. Both take room on the node."""

from itertools import count
from zlib import crc32

from msgspec.structs import replace

from cluster.spec.admission.defaults import DEFAULT_IDENTITY, interpolated
from cluster.spec.admission.implied import envoy_constraints
from cluster.spec.base import SECOND
from cluster.spec.blocks import Check, LogConfig
from cluster.spec.job import Connect, Job, Lifecycle, Port, Resources, Service, SidecarTask, Task, TaskGroup
from cluster.spec.limits import MAX_NAME_LENGTH
from cluster.spec.reading import folded

_ENVOY_ARGS = [
    *("-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json"),
    *("-l", "${meta.connect.log_level}"),
    *("--concurrency", "${meta.connect.proxy_concurrency}"),
    "--disable-hot-restart",
]


def proxy_kind(connect: Connect | None) -> str:
    """`proxy` for a sidecar, a gateway's kind, or nothing if the service needs no Envoy."""
    if connect is None:
        return ""
    if connect.sidecar_service:
        return "proxy"
    return next((kind for kind in ("ingress", "terminating", "mesh") if kind in folded(connect.gateway)), "")


def with_proxies(job: Job) -> Job:
    return replace(job, task_groups=[_with_proxies(job, group) for group in job.task_groups])


def _known_variables(job: Job, group: TaskGroup) -> dict[str, str]:
    """What the name of a Connect service may use, since its task and port are named before it is placed."""
    variables = {
        **{f"NOMAD_META_{key}": value for key, value in (job.meta | group.meta).items()},
        "NOMAD_JOB_ID": job.id,
        "NOMAD_JOB_NAME": job.name,
        "NOMAD_GROUP_NAME": group.name,
        "NOMAD_REGION": job.region,
    }
    return {name: value for name, value in variables.items() if len(value) <= MAX_NAME_LENGTH}


def _with_proxies(job: Job, group: TaskGroup) -> TaskGroup:
    if not group.networks or not any(service.connect for service in group.services):
        return group
    tasks, services, labels = list(group.tasks), [], []
    variables = _known_variables(job, group)
    for service in group.services:
        if service.connect:
            service = replace(service, name=interpolated(service.name, variables))
        if service.connect and service.connect.native:
            native = f"connect-native:{service.name}"
            tasks = [replace(task, kind=native) if task.name == service.task_name else task for task in tasks]
        elif kind := proxy_kind(service.connect):
            tasks = _with_envoy(tasks, service, kind, group)
            service, needed = _with_ports(service, kind)
            labels += needed
        services.append(service)
    network, *others = group.networks
    taken = {port.label for port in (*network.dynamic_ports, *network.reserved_ports)}
    added = [Port(label, to=-1) for label in dict.fromkeys(labels) if label not in taken]
    network = replace(network, dynamic_ports=[*network.dynamic_ports, *added])
    return replace(group, tasks=tasks, services=services, networks=[network, *others])


def _with_ports(service: Service, kind: str) -> tuple[Service, list[str]]:
    """The service, pointed at the dynamic ports that its Envoy needs, and their labels."""
    label = f"connect-{kind}-{service.name}"
    if service.connect and service.connect.sidecar_service:
        checks = [_exposed(check, service) for check in service.checks]
        exposed = [new.port_label for old, new in zip(service.checks, checks, strict=True) if new is not old]
        return replace(service, checks=checks), [service.connect.sidecar_service.port or label, *exposed]
    if kind == "terminating" and not service.port_label:
        return replace(service, port_label=label), [label]
    return service, [f"{label}-lan"] if kind == "mesh" else []


def _exposed(check: Check, service: Service) -> Check:
    if not check.expose or check.port_label:
        return check
    digest = crc32(f"{check.name} {check.type} {check.path}".encode()) >> 8
    return replace(check, port_label=f"svc_{service.name}_ck_{digest:06x}")


def _with_envoy(tasks: list[Task], service: Service, kind: str, group: TaskGroup) -> list[Task]:
    """A stored job already has the task, and keeps it."""
    task_kind = f"connect-{kind}:{service.name}"
    if not any(task.kind == task_kind for task in tasks):
        tasks = [*tasks, _envoy(tasks, service, kind, group)]
    changes = service.connect and service.connect.sidecar_task
    return [_overridden(task, changes) if changes and task.kind == task_kind else task for task in tasks]


def _envoy(neighbours: list[Task], service: Service, kind: str, group: TaskGroup) -> Task:
    names, drivers = {task.name for task in neighbours}, {task.driver for task in neighbours}
    name = f"connect-{kind}-{service.name}"
    if name in names:
        name = next(f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in names)
    is_sidecar = kind == "proxy"
    image = "${meta.connect.sidecar_image}" if is_sidecar else "${meta.connect.gateway_image}"
    on_host = not is_sidecar and any(network.mode == "host" for network in group.networks)
    return Task(
        name=name,
        kind=f"connect-{kind}:{service.name}",
        driver="podman" if "podman" in drivers and "docker" not in drivers else "docker",
        config={"image": image, "args": list(_ENVOY_ARGS), **({"network_mode": "host"} if on_host else {})},
        constraints=envoy_constraints(service),
        resources=Resources(cpu=250, memory_mb=128),
        lifecycle=Lifecycle("prestart", sidecar=True) if is_sidecar else None,
        shutdown_delay=5 * SECOND,
        log_config=LogConfig(max_files=2, max_file_size_mb=2),
        restart_policy=group.restart_policy,
        identity=DEFAULT_IDENTITY,
    )


def _overridden(task: Task, changes: SidecarTask) -> Task:
    driver, asked = changes.driver or task.driver, changes.resources
    return replace(
        task,
        name=changes.name or task.name,
        driver=driver,
        user=changes.user or task.user,
        config=task.config | changes.config if driver == task.driver else changes.config,
        env=task.env | changes.env,
        meta=task.meta | changes.meta,
        resources=replace(
            asked,
            cpu=asked.cpu or task.resources.cpu,
            memory_mb=asked.memory_mb or task.resources.memory_mb,
            disk_mb=0,
        ),
        kill_timeout=changes.kill_timeout,
        kill_signal=changes.kill_signal or task.kill_signal,
        shutdown_delay=changes.shutdown_delay,
        log_config=changes.log_config,
        volume_mounts=changes.volume_mounts or task.volume_mounts,
        identities=changes.identities or task.identities,
    )
