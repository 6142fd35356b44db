"""Namespaces divide jobs, node pools divide nodes, and the scheduler's configuration covers both."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import field

from cluster.spec.base import Document, Json

ALL_POOLS = "all"
ALGORITHMS = ("binpack", "spread")


def matches_any(patterns: Iterable[str], name: str) -> bool:
    """Only `*` is special in a pattern."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) for pattern in patterns)


def in_datacenters(patterns: Iterable[str], datacenter: str) -> bool:
    return matches_any(patterns, datacenter)


def in_pool(wanted: str, pool: str) -> bool:
    return wanted in (pool, ALL_POOLS)


class Namespace(Document, frozen=True):
    name: str = ""
    description: str = ""
    quota: str = ""
    meta: dict[str, str] | None = None
    capabilities: Json | None = None
    node_pool_configuration: Json | None = None
    create_index: int = 0
    modify_index: int = 0


class PoolConfig(Document, frozen=True):
    """What a pool sets otherwise than the cluster."""

    scheduler_algorithm: str = ""
    memory_oversubscription_enabled: bool | None = None


class NodePool(Document, frozen=True):
    name: str = ""
    description: str = ""
    meta: dict[str, str] | None = None
    scheduler_configuration: PoolConfig | None = None
    create_index: int = 0
    modify_index: int = 0


class PreemptionConfig(Document, frozen=True):
    system_scheduler_enabled: bool = False
    sys_batch_scheduler_enabled: bool = False
    batch_scheduler_enabled: bool = False
    service_scheduler_enabled: bool = False


PREEMPTION_FIELDS = {
    "system": "system_scheduler_enabled",
    "sysbatch": "sys_batch_scheduler_enabled",
    "batch": "batch_scheduler_enabled",
    "service": "service_scheduler_enabled",
}


class SchedulerConfig(Document, frozen=True):
    scheduler_algorithm: str = "binpack"
    preemption_config: PreemptionConfig = field(default_factory=lambda: PreemptionConfig(system_scheduler_enabled=True))
    memory_oversubscription_enabled: bool = False
    reject_job_registration: bool = False
    pause_eval_broker: bool = False
    create_index: int = 1
    modify_index: int = 1

    def preempts(self, job_type: str) -> bool:
        return bool(getattr(self.preemption_config, PREEMPTION_FIELDS[job_type]))

    def algorithm_in(self, pool: NodePool | None) -> str:
        own = pool and pool.scheduler_configuration and pool.scheduler_configuration.scheduler_algorithm
        return own or self.scheduler_algorithm

    def oversubscribes_in(self, pool: NodePool | None) -> bool:
        own = pool.scheduler_configuration if pool else None
        if own and own.memory_oversubscription_enabled is not None:
            return own.memory_oversubscription_enabled
        return self.memory_oversubscription_enabled
