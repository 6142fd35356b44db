"""Adding, changing, draining and removing nodes."""

import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from django.db.models import Q
from msgspec.structs import replace

from cluster import models
from cluster.models.stored import batches, to_text
from cluster.operations.write import Write, writing
from cluster.spec.base import SECOND, JobKey
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.evaluation import evaluation_of
from cluster.spec.job import Job
from cluster.spec.node import DrainSpec, DrainStrategy, Node
from cluster.spec.node_rules import ELIGIBILITIES, admit_node
from cluster.spec.scopes import NodePool, in_datacenters, in_pool
from cluster.spec.times import rfc3339


@dataclass(frozen=True)
class NodeReceipt:
    index: int
    eval_ids: list[str]


def stored_node(id: str) -> Node:
    node = models.Node.find(uuid=id)
    if node is None:
        raise NotFound(f'node not found: "{id}"')
    return node


def upsert_nodes(nodes: Sequence[Node]) -> NodeReceipt:
    """Adds or replaces nodes, and creates the pools that they name."""
    admitted = {node.id: admit_node(node) for node in nodes}
    if len(admitted) < len(nodes):
        raise Invalid("two of the Nodes have the same ID")
    with writing() as write:
        known = {node.id: node for ids in batches(admitted) for node in models.Node.where(uuid__in=ids)}
        pools = {node.node_pool for node in admitted.values()}
        pools -= set(models.NodePool.objects.values_list("name", flat=True))
        write.save(models.NodePool, [NodePool(name) for name in sorted(pools)])
        return _apply(write, [(known.get(id), node) for id, node in admitted.items()])


def _apply(write: Write, changes: Sequence[tuple[Node | None, Node]]) -> NodeReceipt:
    changed, toggled = [], []
    for before, after in changes:
        same_status = before is not None and before.status == after.status
        after = replace(
            after,
            status_updated_at=before.status_updated_at if before and same_status else write.now // SECOND,
            create_index=before.create_index if before else 0,
            modify_index=before.modify_index if before else 0,
        )
        if after != before:
            changed.append(after)
            toggled += [after.id] if before and not same_status else []
    write.save(models.Node, changed)
    return NodeReceipt(write.index, _evaluate(write, toggled, [node for node in changed if node.state == "ready"]))


def _evaluate(write: Write, disturbed: Collection[str], ready: Sequence[Node]) -> list[str]:
    """One evaluation for each job on the `disturbed` nodes, and for each system job that a `ready` one may serve."""
    nodes: dict[JobKey, str] = {}
    for ids in batches(disturbed):
        there = models.Allocation.where(~Q(holding="") | Q(desired_status="run", superseded=False), node_id__in=ids)
        nodes |= {one.job_key: one.node_id for one in there if not one.ended or one.job_type == "service"}
    jobs = {job.key: job for job in models.Job.of_keys(nodes)}
    for job in models.Job.where(~Q(state="stopped"), type="system") if ready else []:
        if served := next((node for node in ready if _in_scope(job, node)), None):
            jobs[job.key] = job
            nodes.setdefault(job.key, served.id)
    made = (evaluation_of(job, "node-update", str(uuid.uuid4()), node_id=nodes[key]) for key, job in jobs.items())
    return [evaluation.id for evaluation in write.queue(made)]


def _in_scope(job: Job, node: Node) -> bool:
    return in_pool(job.node_pool, node.node_pool) and in_datacenters(job.datacenters, node.datacenter)


def _change(id: str, change: Callable[[Node, int], Node]) -> NodeReceipt:
    with writing() as write:
        node = stored_node(id)
        return _apply(write, [(node, change(node, write.now))])


def set_node_status(id: str, status: str) -> NodeReceipt:
    if status not in ("ready", "down"):
        raise Invalid('Status must be "ready" or "down"')
    return _change(id, lambda node, now: replace(node, status=status))


def set_eligibility(id: str, eligibility: str) -> NodeReceipt:
    if eligibility not in ELIGIBILITIES:
        raise Invalid('invalid scheduling eligibility: Eligibility must be "eligible" or "ineligible"')

    def change(node: Node, now: int) -> Node:
        if node.drain and eligibility == "eligible":
            raise Invalid("can not set node's scheduling eligibility to eligible while it is draining")
        return replace(node, scheduling_eligibility=eligibility)

    return _change(id, change)


def set_drain(
    id: str, drain: DrainSpec | None, *, mark_eligible: bool = False, meta: dict[str, str] | None = None
) -> NodeReceipt:
    """Starts, changes or, with no `drain`, cancels a drain. The pass moves the allocations."""

    def change(node: Node, now: int) -> Node:
        if drain is None:
            node = _drain_ended(node, "canceled", now) if node.drain else node
            return replace(node, scheduling_eligibility="eligible") if mark_eligible else node
        started = node.drain_strategy.started_at if node.drain_strategy else rfc3339(now)
        force_at = rfc3339(now + max(drain.deadline, 0) if drain.deadline else 0)
        return replace(
            node,
            drain=True,
            drain_strategy=DrainStrategy(drain.deadline, drain.ignore_system_jobs, force_at, started),
            scheduling_eligibility="ineligible",
            last_drain={"Status": "draining", "StartedAt": started, "UpdatedAt": rfc3339(now), "Meta": meta},
        )

    return _change(id, change)


def finish_drain(id: str) -> None:
    _change(id, lambda node, now: _drain_ended(node, "complete", now))


def _drain_ended(node: Node, status: str, now: int) -> Node:
    last = {**(node.last_drain or {}), "Status": status, "UpdatedAt": rfc3339(now)}
    return replace(node, drain=False, drain_strategy=None, last_drain=last)


def evaluate_node(id: str) -> NodeReceipt:
    with writing() as write:
        return NodeReceipt(write.index, _evaluate(write, [id], [stored_node(id)]))


def purge_node(id: str) -> NodeReceipt:
    """Its allocations are lost, as on a node that is down."""
    with writing() as write:
        remove_nodes(write, [stored_node(id)])
        return NodeReceipt(write.index, _evaluate(write, [id], []))


def remove_nodes(write: Write, nodes: Sequence[Node]) -> None:
    """Leaves of each row what old records need to name the node."""
    remains = {"removed": True, "draining": False, "stamp": write.index}
    models.Node.amend([{**remains, "document": to_text(Node(node.id, node.name)), "uuid": node.id} for node in nodes])
    if nodes:
        write.changed(models.Node.table, room=True)
