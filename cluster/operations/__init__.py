"""Every write that can be asked for. Each is one transaction, or joins the write that is open."""

from cluster.operations.allocations import Report, report_allocations, stop_allocation
from cluster.operations.changes import apply_change
from cluster.operations.deployments import fail_deployment, pause_deployment, promote_deployment, set_health
from cluster.operations.jobs import (
    Receipt,
    evaluate_job,
    keep_file,
    register_job,
    revert_job,
    scale_job,
    set_stability,
    stop_job,
)
from cluster.operations.launches import dispatch_job, force_periodic
from cluster.operations.nodes import (
    evaluate_node,
    purge_node,
    set_drain,
    set_eligibility,
    set_node_status,
    upload_nodes,
    upsert_nodes,
)
from cluster.operations.scopes import (
    apply_namespace,
    apply_pool,
    apply_quota,
    configure_scheduler,
    delete_namespace,
    delete_pool,
    delete_quota,
    open_cluster,
)
from cluster.operations.volumes import deregister_volume, register_volumes
from cluster.operations.write import Write, actor, committed, writing

__all__ = [
    "Receipt",
    "Report",
    "Write",
    "actor",
    "apply_change",
    "apply_namespace",
    "apply_pool",
    "apply_quota",
    "committed",
    "configure_scheduler",
    "delete_namespace",
    "delete_pool",
    "delete_quota",
    "deregister_volume",
    "dispatch_job",
    "evaluate_job",
    "evaluate_node",
    "fail_deployment",
    "force_periodic",
    "keep_file",
    "open_cluster",
    "pause_deployment",
    "promote_deployment",
    "purge_node",
    "register_job",
    "register_volumes",
    "report_allocations",
    "revert_job",
    "scale_job",
    "set_drain",
    "set_eligibility",
    "set_health",
    "set_node_status",
    "set_stability",
    "stop_allocation",
    "stop_job",
    "upload_nodes",
    "upsert_nodes",
    "writing",
]
