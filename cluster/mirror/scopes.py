"""Copies the small tables, which no event announces: the scheduler's configuration, pools, namespaces and quotas."""

from typing import Any

from cluster import models
from cluster.mirror.allowed import allowed
from cluster.mirror.client import Client, Refused
from cluster.mirror.documents import read_each
from cluster.mirror.status import Gap
from cluster.operations import writing
from cluster.spec.quota import Quota
from cluster.spec.scopes import Namespace, NodePool, SchedulerConfig
from cluster.spec.writes.state import Effects

_NO_CONFIG = Gap('operator { policy = "read" }', "Nomad's defaults are assumed for preemption and for the algorithm.")
_NO_POOLS = Gap('node_pool "*" { policy = "read" }', "Node pools are missing, so a job in one can't be planned.")
_NO_QUOTAS = Gap('quota { policy = "read" }', "Quotas are missing, so a job that one holds back seems to fit.")


def copy_scopes(client: Client) -> list[Gap]:
    """Says what the token may not read."""
    gaps = []
    reply = _unless_denied(client, "operator/scheduler/configuration")
    if reply is None:
        gaps.append(_NO_CONFIG)
    elif not (configs := read_each([reply.get("SchedulerConfig")], SchedulerConfig)):
        gaps.append(Gap("", f"The scheduler configuration could not be read. {_NO_CONFIG.view}"))
    elif configs[0] != models.Ledger.read().config:
        with writing("mirror") as write:
            write.store(Effects(config=configs[0]))
    # Nomad leaves out of these two lists what the token may not see, and the built-in pools always exist.
    if pools := _unless_denied(client, "node/pools"):
        _replace_all(models.NodePool, read_each(pools, NodePool))
    else:
        gaps.append(_NO_POOLS)
    if namespaces := read_each(client.get("namespaces"), Namespace):
        _replace_all(models.Namespace, namespaces)
    quotas = _unless_denied(client, "quotas")
    if quotas is None:
        gaps.append(_NO_QUOTAS)
    else:
        _replace_all(models.Quota, read_each(quotas, Quota))
    return gaps


def _unless_denied(client: Client, path: str) -> Any:
    try:
        return client.get(path) or []
    except Refused as refusal:
        if refusal.status == 403:
            return None
        if refusal.status == 501:  # only Nomad Enterprise has it
            return []
        raise


def _replace_all(model: Any, documents: list[Any]) -> None:
    wanted = {scope.name: scope for scope in allowed(documents)}
    stored = {scope.name: scope for scope in model.where()}
    if wanted != stored:
        with writing("mirror") as write:
            write.copy(model, [scope for name, scope in wanted.items() if scope != stored.get(name)])
            write.delete(model.objects.filter(name__in=stored.keys() - wanted.keys()))
