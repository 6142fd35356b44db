"""Carrying out a remedy."""

from cluster.operations.allocations import stop_allocation
from cluster.operations.jobs import register_job
from cluster.operations.nodes import purge_node, upsert_nodes
from cluster.operations.scopes import apply_quota, configure_scheduler
from cluster.operations.write import writing
from cluster.spec.change import Change


def apply_change(change: Change) -> int:
    """All of it in one write, or none of it."""
    with writing() as write:
        for quota in change.quotas:
            apply_quota(quota)
        if change.scheduler_config:
            configure_scheduler(change.scheduler_config)
        upsert_nodes(change.nodes)
        for id in change.remove_nodes:
            purge_node(id)
        for id in change.stop_allocs:
            stop_allocation(id)
        if change.job:
            register_job(change.job)
        return write.index
