"""What a namespace lets its jobs use: task drivers, network modes and node pools.

As in Nomad, these rules judge a job that is submitted. One that is stored runs on, and can be scaled and stopped.
"""

from contextlib import suppress
from typing import TypeVar

from cluster.spec.base import Document, Json
from cluster.spec.errors import Invalid
from cluster.spec.job import Job
from cluster.spec.node_rules import NAME
from cluster.spec.reading import read
from cluster.spec.scopes import Namespace, matches_any

R = TypeVar("R", bound=Document)


class Capabilities(Document, frozen=True, omit_defaults=True):
    """An empty list of enabled ones enables all. Disabled outranks enabled."""

    enabled_task_drivers: list[str] = []
    disabled_task_drivers: list[str] = []
    enabled_network_modes: list[str] = []
    disabled_network_modes: list[str] = []


class PoolRules(Document, frozen=True, omit_defaults=True):
    default: str = ""  # for jobs that name none. It is always allowed
    allowed: list[str] | None = None  # None allows all, and an empty list none
    denied: list[str] = []

    @property
    def default_pool(self) -> str:
        return self.default or "default"

    def allows(self, pool: str) -> bool:
        if pool == self.default_pool:
            return True
        return (self.allowed is None or matches_any(self.allowed, pool)) and not matches_any(self.denied, pool)


def capabilities_of(namespace: Namespace) -> Capabilities:
    return rules_in(namespace.capabilities, Capabilities)


def pool_rules_of(namespace: Namespace | None) -> PoolRules:
    return rules_in(namespace.node_pool_configuration if namespace else None, PoolRules)


def rules_in(block: Json | None, kind: type[R]) -> R:
    """Earlier releases stored these blocks unread. One that makes no sense restricts nothing."""
    with suppress(Invalid):
        return read(block or {}, kind)
    return kind()


def check_rules(namespace: Namespace) -> None:
    """Of a namespace that is submitted."""
    read(namespace.capabilities or {}, Capabilities, path="Capabilities")
    pools = read(namespace.node_pool_configuration or {}, PoolRules, path="NodePoolConfiguration")
    if pools.default and not NAME.fullmatch(pools.default):
        raise Invalid(f"invalid node pool configuration: {pools.default!r:.140} is not a node pool's name")
    if pools.allowed is not None and pools.denied:
        raise Invalid("invalid node pool configuration: Allowed and Denied can't be used together")
    if pools.default_pool in pools.denied:
        raise Invalid(f'invalid node pool configuration: the default pool "{pools.default_pool}" can\'t be denied')


def refusal_of(namespace: Namespace | None, job: Job) -> str:
    """Why the namespace refuses this job, if it does. As in Nomad, only the first kind of fault is told."""
    if namespace is None or not (namespace.capabilities or namespace.node_pool_configuration):
        return ""
    can, groups = capabilities_of(namespace), job.task_groups
    drivers = [task.driver for group in groups for task in group.tasks]
    modes = [network.mode or "host" for group in groups for network in group.networks]
    for noun, barred in (
        ("task driver", _barred(drivers, can.enabled_task_drivers, can.disabled_task_drivers)),
        ("group network mode", _barred(modes, can.enabled_network_modes, can.disabled_network_modes)),
        ("node pool", [] if pool_rules_of(namespace).allows(job.node_pool) else [job.node_pool]),
    ):
        if barred:
            names = " ".join(f'"{name}"' for name in barred)
            used = f"{noun} {names} is" if len(barred) == 1 else f"{noun}s [{names}] are"
            return f'used {used} not allowed in namespace "{namespace.name}"'
    return ""


def _barred(used: list[str], enabled: list[str], disabled: list[str]) -> list[str]:
    return [name for name in used if name in disabled or (enabled and name not in enabled)]
