"""Namespaces, node pools, quotas and the scheduler's configuration."""

from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from cluster import models
from cluster.models.ledger import new_epoch
from cluster.operations.history import keep_history
from cluster.operations.write import CONFIG_TABLE, Write, writing
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.quota import Quota
from cluster.spec.scope_rules import check_algorithm, check_named
from cluster.spec.scopes import ALL_POOLS, Namespace, NodePool, SchedulerConfig
from cluster.spec.writes.allocations import reported
from cluster.spec.writes.namespaces import check_rules
from cluster.spec.writes.scopes import configure, put_quota


def _apply(write: Write, model: Any, document: Namespace | NodePool) -> int:
    current = model.find(name=document.name)
    write.save(model, [replace(document, create_index=current.create_index if current else 0)])
    return write.index


def _delete(write: Write, model: Any, name: str) -> int:
    if not write.delete(model.objects.filter(name=name)):
        raise NotFound(f'{model._meta.verbose_name} not found: "{name}"')
    return write.index


def _refuse_if_used(what: str, jobs: QuerySet[models.Job]) -> None:
    if job := jobs.exclude(status="dead").first():
        raise Invalid(f'{what} has non-terminal jobs, such as "{job.job_id}"')


def apply_namespace(namespace: Namespace) -> int:
    check_named("namespace", namespace)
    check_rules(namespace)
    with writing() as write:
        if namespace.quota and not models.Quota.find(name=namespace.quota):
            raise Invalid(f'namespace "{namespace.name}" using non-existent Quota "{namespace.quota}"')
        return _apply(write, models.Namespace, namespace)


def delete_namespace(name: str) -> int:
    if name == "default":
        raise Invalid("can not delete default namespace")
    with writing() as write:
        _refuse_if_used(f'namespace "{name}"', models.Job.objects.filter(namespace=name))
        if volume := models.Volume.find(namespace=name):
            raise Invalid(f'namespace "{name}" has volumes, such as "{volume.source}"')
        return _delete(write, models.Namespace, name)


def apply_pool(pool: NodePool) -> int:
    check_named("node pool", pool)
    if pool.name in (ALL_POOLS, "default"):
        raise Invalid(f'modifying node pool "{pool.name}" is not allowed')
    if pool.scheduler_configuration:
        check_algorithm(pool.scheduler_configuration.scheduler_algorithm)
    with writing() as write:
        return _apply(write, models.NodePool, pool)


def delete_pool(name: str) -> int:
    if name in (ALL_POOLS, "default"):
        raise Invalid(f'deleting node pool "{name}" is not allowed')
    with writing() as write:
        if node := models.Node.objects.filter(node_pool=name).first():
            raise Invalid(f'node pool "{name}" has nodes, such as "{node.name}"')
        _refuse_if_used(f'node pool "{name}"', models.Job.objects.filter(node_pool=name))
        return _delete(write, models.NodePool, name)


def apply_quota(quota: Quota) -> int:
    """A limit lowered below use stops nothing: it only holds back new placements."""
    with writing() as write:
        write.store(put_quota(write, quota))
        return write.index


def delete_quota(name: str) -> int:
    with writing() as write:
        if users := [namespace.name for namespace in models.Namespace.where() if namespace.quota == name]:
            raise Invalid(f'quota "{name}" is used by namespace "{users[0]}"')
        return _delete(write, models.Quota, name)


def configure_scheduler(config: SchedulerConfig, *, check_index: int | None = None) -> bool:
    """False, and no change, where `check_index` is not the stored configuration's ModifyIndex."""
    with writing() as write:
        effects = configure(write, config)
        if check_index not in (None, write.ledger.config.modify_index):
            return False
        write.store(effects)
        return True


def open_cluster(*, wait_for_reports: bool = False, mirror_of: str = "") -> None:
    """What a server does as it starts. The data may have been restored meanwhile, so snapshots start anew."""
    with writing("scheduler") as write:
        _keep_role(write.ledger, mirror_of)
        write.ledger.epoch = new_epoch()
        if write.ledger.wait_for_reports and not wait_for_reports and not write.ledger.mirror_of:
            held = models.Allocation.specs(models.Allocation.objects.exclude(holding=""))
            write.store(reported(write, [(allocation, allocation.as_if_reported(write.now)) for allocation in held]))
        write.ledger.wait_for_reports = wait_for_reports
        write.changed(CONFIG_TABLE)
        keep_history(may_begin=not mirror_of)  # a mirror's begins once it is whole


def _keep_role(ledger: models.Ledger, mirror_of: str) -> None:
    """Once anything is stored, the data is a cluster of its own, or the mirror of one Nomad, for good."""
    if ledger.mirror_of and ledger.mirror_of != mirror_of and not is_empty():
        raise Invalid(f"it mirrors {ledger.mirror_of}. Pass --follow {ledger.mirror_of}, or use another --data-dir")
    if mirror_of and not ledger.mirror_of and not is_empty():
        raise Invalid("it holds a cluster of its own, and a mirror needs an empty one. Use another --data-dir")
    ledger.mirror_of = mirror_of


def is_empty() -> bool:
    """Whether nothing but the built-in namespace and pools was ever stored."""
    return not models.Ledger.read().tables.keys() - {CONFIG_TABLE}
