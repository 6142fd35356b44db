"""What has changed since some index or time."""

from cluster import models
from cluster.spec.allocation import ENDED
from cluster.spec.base import JobKey
from scheduler.core.world import World
from scheduler.explain.stalls.base import Elsewhere

_TABLES: dict[Elsewhere, tuple[str, ...]] = {
    "nodes": (models.Node.table,),
    "claims": (models.Volume.table, models.Allocation.table, models.Node.table),
}


def jobs_changed_since(world: World, index: int) -> set[JobKey]:
    """In any of their own rows, or in a node that they run on."""
    ledger, changed = models.Ledger.read(), set[JobKey]()
    for model in (models.Job, models.JobVersion, models.Deployment, models.Allocation):
        if ledger.index_of(model.table) > index:
            changed.update(model.objects.filter(stamp__gt=index).values_list("namespace", "job_id"))
    if ledger.index_of(models.Node.table) > index:
        nodes = world.nodes(list(models.Node.objects.filter(stamp__gt=index).values_list("uuid", flat=True)))
        changed.update(holding.job_key for holding in world.holdings_on(nodes.values()))
    return changed


def changed_elsewhere_since(index: int) -> set[Elsewhere]:
    ledger = models.Ledger.read()
    return {name for name, tables in _TABLES.items() if ledger.index_of(*tables) > index}


def ended_on(node_id: str, since: int) -> int:
    """How many of the node's allocations."""
    return models.Allocation.objects.filter(node_id=node_id, client_status__in=ENDED, modify_time__gte=since).count()
