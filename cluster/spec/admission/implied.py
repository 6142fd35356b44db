"""Constraints that nobody wrote: Nomad adds them for the features that a job uses."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from cluster.spec.job import Constraint, Job, Service, Task, TaskGroup
from cluster.spec.reading import folded

_BRIDGE_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")


class Implication(NamedTuple):
    constraint: Constraint
    cause: str
    task: str | None = None  # the task that gets it, if not the group
    overridable: bool = False  # any constraint of the user's on the same attribute stands in for it


def with_implied_constraints(job: Job) -> Job:
    return replace(job, task_groups=[_constrained(group) for group in job.task_groups])


def implied_by(job: Job, group: TaskGroup) -> dict[Constraint, str]:
    """What implied each such constraint on a group or its tasks, in words: `the Consul service "web"`."""
    present = {*job.constraints, *group.constraints, *(each for task in group.tasks for each in task.constraints)}
    causes: dict[Constraint, str] = {}
    for implication in (*_implications(group), *_envoys(group)):
        if implication.constraint in present:
            causes.setdefault(implication.constraint, implication.cause)
    return causes


def envoy_constraints(service: Service) -> list[Constraint]:
    """What the task injected for a Connect service needs of its node."""
    consul = _of_cluster("consul", service.cluster)
    return [_at_least(f"{consul}.version", "1.8.0"), Constraint(f"${{attr.{consul}.grpc}}", "0", ">")]


def _constrained(group: TaskGroup) -> TaskGroup:
    by_task: dict[str | None, list[Implication]] = defaultdict(list)
    for implication in _implications(group):
        by_task[implication.task].append(implication)
    if not by_task:
        return group
    tasks = [replace(task, constraints=_extended(task.constraints, by_task[task.name])) for task in group.tasks]
    return replace(group, constraints=_extended(group.constraints, by_task[None]), tasks=tasks)


def _extended(written: list[Constraint], implications: list[Implication]) -> list[Constraint]:
    constraints, present = list(written), set(written)
    attributes = {constraint.l_target for constraint in written}
    for constraint, _, _, overridable in implications:
        if constraint not in present and not (overridable and constraint.l_target in attributes):
            constraints.append(constraint)
            present.add(constraint)
    return constraints


def _implications(group: TaskGroup) -> Iterator[Implication]:
    """In the order that Nomad adds them, which decides the one that it blames."""
    for rule in (
        _consul_partitions,
        _vault,
        _secrets,
        _numa,
        _signals,
        _nomad_services,
        _consul_services,
        _bridge,
        _transparent_proxy,
        _schedule,
        _identities,
    ):
        yield from rule(group)


def _at_least(attribute: str, version: str) -> Constraint:
    return Constraint(f"${{attr.{attribute}}}", f">= {version}", "semver")


def _of_cluster(product: str, cluster: str) -> str:
    return product if cluster in ("", "default") else f"{product}.{cluster}"


def _services(group: TaskGroup) -> Iterator[tuple[Service, str | None]]:
    yield from ((service, None) for service in group.services)
    yield from ((service, task.name) for task in group.tasks for service in task.services)


def _envoys(group: TaskGroup) -> Iterator[Implication]:
    for service in group.services:
        if service.connect and not service.connect.native:
            cause = f'the Connect {"gateway" if service.connect.gateway else "sidecar"} of the service "{service.name}"'
            yield from (Implication(constraint, cause) for constraint in envoy_constraints(service))


def _vault(group: TaskGroup) -> Iterator[Implication]:
    for task in group.tasks:
        if task.vault:
            constraint = _at_least(f"{_of_cluster('vault', task.vault.cluster)}.version", "0.6.1")
            yield Implication(constraint, f'the Vault block of the task "{task.name}"', overridable=True)


def uses_numa(task: Task) -> bool:
    return folded(task.resources.numa).get("affinity", "") not in ("", "none")


def _numa(group: TaskGroup) -> Iterator[Implication]:
    for task in filter(uses_numa, group.tasks):
        cause = f'the NUMA block of the task "{task.name}"'
        yield Implication(_at_least("nomad.version", "1.6.3-dev"), cause)
        yield Implication(Constraint("${attr.kernel.name}", "linux", "="), cause)


def _signals(group: TaskGroup) -> Iterator[Implication]:
    senders: dict[str, str] = {}
    for task in group.tasks:
        signals = [block.change_signal for block in task.templates if block.change_mode == "signal"]
        if task.vault and task.vault.change_mode == "signal":
            signals.append(task.vault.change_signal)
        for signal in filter(None, (task.kill_signal, *signals)):
            senders.setdefault(signal, task.name)
    if senders:
        cause = " and ".join(f'the signal {signal} of the task "{senders[signal]}"' for signal in sorted(senders))
        yield Implication(Constraint("${attr.os.signals}", ",".join(sorted(senders)), "set_contains"), cause)


def _nomad_services(group: TaskGroup) -> Iterator[Implication]:
    for service, _ in _services(group):
        if service.provider == "nomad":
            cause = f'the Nomad service "{service.name}"'
            yield Implication(Constraint("${attr.nomad.service_discovery}", "true", "="), cause)
            if service.checks:
                yield Implication(_at_least("nomad.version", "1.4.0"), f"a check on {cause}")


def _consul_services(group: TaskGroup) -> Iterator[Implication]:
    for service, task in _services(group):
        if service.provider == "consul":
            constraint = _at_least(f"{_of_cluster('consul', service.cluster)}.version", "1.8.0")
            yield Implication(constraint, f'the Consul service "{service.name}"', task, overridable=True)


def _secrets(group: TaskGroup) -> Iterator[Implication]:
    for secret in (secret for task in group.tasks for secret in task.secrets):
        constraint = Constraint(f"${{attr.plugins.secrets.{secret.provider}.version}}", "", "is_set")
        yield Implication(constraint, f'the secret "{secret.name}"', overridable=True)


def _bridge(group: TaskGroup) -> Iterator[Implication]:
    if any(network.mode == "bridge" for network in group.networks):
        for plugin in _BRIDGE_PLUGINS:
            constraint = _at_least(f"plugins.cni.version.{plugin}", "0.4.0")
            yield Implication(constraint, "the bridge network", overridable=True)


def _transparent_proxy(group: TaskGroup) -> Iterator[Implication]:
    for service in group.services:
        sidecar = service.connect and service.connect.sidecar_service
        if sidecar and "transparentproxy" in folded(sidecar.proxy):
            cause = f'the transparent proxy of the service "{service.name}"'
            yield Implication(_at_least("plugins.cni.version.consul-cni", "1.4.2"), cause, overridable=True)
            yield Implication(_at_least("nomad.version", "1.8.0-dev"), cause)


def _schedule(group: TaskGroup) -> Iterator[Implication]:
    for task in group.tasks:
        if task.schedule is not None:
            yield Implication(_at_least("nomad.version", "1.8.0-dev"), f'the schedule of the task "{task.name}"')


def _consul_partitions(group: TaskGroup) -> Iterator[Implication]:
    for consul, task in ((group.consul, None), *((task.consul, task.name) for task in group.tasks)):
        if consul and consul.partition:
            attribute = f"${{attr.{_of_cluster('consul', consul.cluster)}.partition}}"
            cause = f'the Consul partition "{consul.partition}"'
            yield Implication(Constraint(attribute, consul.partition, "="), cause, task)


def _identities(group: TaskGroup) -> Iterator[Implication]:
    causes = [f'the identity of the service "{service.name}"' for service, _ in _services(group) if service.identity]
    causes += [f'the identity "{identity.name}"' for task in group.tasks for identity in task.identities]
    if causes:
        yield Implication(_at_least("nomad.version", "1.7.0-a"), causes[0])
