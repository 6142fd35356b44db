"""The defaults that depend on a job's type, or on the block above. The plain ones are on the structs.

Each function takes a document together with the JSON that it was read from, to tell a zero from a field left out.
"""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import asdict, replace

from cluster.spec.base import HOUR, SECOND, Document, Json
from cluster.spec.blocks import Artifact, Check, CheckRestart, Consul, CsiPlugin, Identity, RestartPolicy, Template
from cluster.spec.job import (
    Job,
    MigrateStrategy,
    Network,
    Port,
    ReschedulePolicy,
    Resources,
    Service,
    Task,
    TaskGroup,
    UpdateStrategy,
)
from cluster.spec.job_updates import spec_of
from cluster.spec.reading import folded, read, read_over

Block = TypeVar("Block", bound=Document)

DEFAULT_IDENTITY = Identity(name="default", audience=["nomadproject.io"])
VOLUME_TYPES = ("host", "csi")  # Nomad drops a volume of any other type
_NO_UPDATE = UpdateStrategy(0, 0, "", 0, 0, 0)
_RESCHEDULE = {
    "service": ReschedulePolicy(delay=30 * SECOND, delay_function="exponential", max_delay=HOUR, unlimited=True),
    "batch": ReschedulePolicy(attempts=1, interval=24 * HOUR, delay=5 * SECOND, delay_function="constant"),
}
_BATCH_RESTART = RestartPolicy(attempts=3, interval=24 * HOUR)
_VARIABLE = re.compile(r"\$\{([\w.-]+)\}")


class _Scaling(Document, frozen=True):
    min: int | None = None
    max: int = -1
    enabled: bool = True
    type: str = ""
    policy: Json | None = None


class _Owner(NamedTuple):
    """Where a service is declared."""

    job: str
    group: str
    task: str
    consul: Consul | None


class _Inherited(NamedTuple):
    """What a job hands down to its groups."""

    update: UpdateStrategy | None
    migrate: MigrateStrategy | None
    reschedule: ReschedulePolicy | None


def with_defaults(job: Job, raw: Json, namespace: str) -> Job:
    given = folded(raw)
    job = replace(
        spec_of(job),
        name=job.name if "name" in given else job.id,
        namespace=namespace or job.namespace or "default",
        region=job.region or "global",
        priority=job.priority or 50,
        datacenters=job.datacenters or ["*"],
        node_pool=job.node_pool or "default",
        payload=job.payload or None,
        periodic=job.periodic and replace(job.periodic, time_zone=job.periodic.time_zone or "UTC"),
        parameterized_job=job.parameterized_job
        and replace(job.parameterized_job, payload=job.parameterized_job.payload or "optional"),
        parent_id="",
        dispatched=False,
        dispatch_idempotency_token="",
        consul_namespace="",
    )
    inherited = _Inherited(
        update=job.update or (None if job.runs_to_completion else UpdateStrategy()),
        migrate=_merged(MigrateStrategy() if job.type == "service" else None, MigrateStrategy, given, "Migrate"),
        reschedule=_merged(_RESCHEDULE.get(job.type), ReschedulePolicy, given, "Reschedule"),
    )
    groups = [_group(job, *pair, inherited) for pair in _paired(job.task_groups, given.get("taskgroups"))]
    return replace(job, task_groups=groups, update=_summary(inherited.update, groups))


def _summary(update: UpdateStrategy | None, groups: list[TaskGroup]) -> UpdateStrategy:
    """Nomad keeps two fields of a job's own update block; its groups hold the rest.

    If a group has none, neither may the job: submitted again, that group would inherit the blanks.
    """
    if update is None or update.max_parallel <= 0 or not all(group.update for group in groups):
        return _NO_UPDATE
    return replace(_NO_UPDATE, stagger=update.stagger, max_parallel=update.max_parallel)


def interpolated(text: str, variables: dict[str, str]) -> str:
    """Variables that only a node can resolve stay as they are."""
    return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text)


def _paired(documents: list[Block], raws: Any) -> Iterator[tuple[Block, Json]]:
    return zip(documents, (folded(raw) for raw in raws or () if raw is not None), strict=True)


def _merged(base: Block | None, kind: type[Block], given: Json, key: str) -> Block | None:
    raw = given.get(key.lower())
    return base if raw is None else read_over(base or kind(), raw, path=key)


def _group(job: Job, group: TaskGroup, given: Json, inherited: _Inherited) -> TaskGroup:
    update = _merged(inherited.update, UpdateStrategy, given, "Update")
    restart = read_over(_BATCH_RESTART if job.runs_to_completion else RestartPolicy(), given.get("restartpolicy"))
    owner = _Owner(job.name, group.name, "", group.consul)
    services = _paired(group.services, given.get("services"))
    group = replace(
        group,
        update=None if update == _NO_UPDATE else update,
        migrate=_merged(inherited.migrate, MigrateStrategy, given, "Migrate"),
        reschedule_policy=_merged(inherited.reschedule, ReschedulePolicy, given, "ReschedulePolicy"),
        restart_policy=restart,
        consul=_consul(group.consul),
        networks=[_network(network) for network in group.networks],
        volumes={name: volume for name, volume in group.volumes.items() if volume.type in VOLUME_TYPES},
        services=[_service(*pair, owner) for pair in services],
        tasks=[_task(*pair, restart, owner) for pair in _paired(group.tasks, given.get("tasks"))],
    )
    return group if group.scaling is None else _with_scaling(job, group, "count" in given)


def _with_scaling(job: Job, group: TaskGroup, has_count: bool) -> TaskGroup:
    scaling = read(group.scaling, _Scaling, path="Scaling")
    count = group.count if has_count or scaling.min is None else scaling.min
    policy = {
        "Type": scaling.type or "horizontal",
        "Target": {"Namespace": job.namespace, "Job": job.id, "Group": group.name},
        "Min": count if scaling.min is None else scaling.min,
        "Max": scaling.max,
        "Enabled": scaling.enabled,
        "Policy": scaling.policy or None,
    }
    return replace(group, count=count, scaling=policy)


def _consul(consul: Consul | None) -> Consul | None:
    return consul and replace(consul, cluster=consul.cluster or "default")


def _network(network: Network) -> Network:
    def placed(ports: list[Port]) -> list[Port]:
        return [port if port.host_network else replace(port, host_network="default") for port in ports]

    static, dynamic = placed(network.reserved_ports), placed(network.dynamic_ports)
    return replace(network, device="", reserved_ports=static, dynamic_ports=dynamic)


def _task(task: Task, given: Json, restart: RestartPolicy, group: _Owner) -> Task:
    owner = group._replace(task=task.name, consul=task.consul or group.consul)
    services = _paired(task.services, given.get("services"))
    vault = task.vault
    return replace(
        task,
        resources=_resources(task.resources, folded(given.get("resources"))),
        restart_policy=read_over(restart, given.get("restartpolicy")),
        services=[_service(*pair, owner) for pair in services],
        templates=[_template(*pair) for pair in _paired(task.templates, given.get("templates"))],
        artifacts=[_artifact(artifact) for artifact in task.artifacts],
        consul=_consul(task.consul),
        csi_plugin_config=task.csi_plugin_config and _csi_plugin(task.csi_plugin_config),
        vault=vault and replace(vault, cluster=vault.cluster or "default", change_signal=vault.change_signal.upper()),
        identity=_own_identity(task),
        identities=[
            replace(each, change_signal=each.change_signal.upper())
            for each in task.identities
            if each.name not in ("", "default")
        ],
    )


def _own_identity(task: Task) -> Identity:
    for identity in (*reversed(task.identities), task.identity or DEFAULT_IDENTITY):
        if identity.name in ("", "default"):
            return replace(identity, name="default", audience=DEFAULT_IDENTITY.audience)
    return identity


def _resources(resources: Resources, given: Json) -> Resources:
    cpu = 0 if resources.cores and "cpu" not in given else resources.cpu
    return replace(resources, cpu=cpu, disk_mb=0, networks=[_network(network) for network in resources.networks])


def _csi_plugin(plugin: CsiPlugin) -> CsiPlugin:
    """Here a zero means the default too."""
    return CsiPlugin(**{name: value for name, value in asdict(plugin).items() if value})


def _template(template: Template, given: Json) -> Template:
    unnamed = template.change_mode == "signal" and "changesignal" not in given
    return replace(template, change_signal="SIGHUP" if unnamed else template.change_signal.upper())


def _artifact(artifact: Artifact) -> Artifact:
    into = "local/" + (basename(artifact.getter_source) if artifact.getter_mode == "file" else "")
    return replace(artifact, relative_dest=artifact.relative_dest or into)


def _service(service: Service, given: Json, owner: _Owner) -> Service:
    task = owner.task or "group"
    names = {"JOB": owner.job, "TASKGROUP": owner.group, "TASK": task, "BASE": f"{owner.job}-{owner.group}-{task}"}
    unnamed = "${BASE}" if owner.task else "${JOB}-${TASKGROUP}"
    service = replace(
        service,
        name=interpolated(service.name or unnamed, names),
        provider=service.provider or "consul",
        cluster=service.cluster or "default",
        namespace=(owner.consul and owner.consul.namespace) or "default",
        task_name=service.task_name or owner.task,
        address_mode=service.address_mode or "auto",
        on_update=service.on_update or "require_healthy",
    )
    restart = _merged(None, CheckRestart, given, "CheckRestart")
    checks = [_check(*pair, service, restart) for pair in _paired(service.checks, given.get("checks"))]
    return replace(service, checks=checks)


def _check(check: Check, given: Json, service: Service, restart: CheckRestart | None) -> Check:
    return replace(
        check,
        name=check.name or f'service: "{service.name}" check',
        task_name=check.task_name or service.task_name,
        on_update=check.on_update or service.on_update,
        check_restart=_merged(restart, CheckRestart, given, "CheckRestart"),
    )
