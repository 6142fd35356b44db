"""What follows from adding, changing, draining and removing nodes."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from cluster.spec.base import SECOND, JobKey
from cluster.spec.errors import Invalid, NotFound
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.node import DrainSpec, DrainStrategy, Node
from cluster.spec.node_rules import admit_node
from cluster.spec.scopes import NodePool, in_datacenters, in_pool
from cluster.spec.times import rfc3339, unix_ns
from cluster.spec.writes.jobs import has_namespace
from cluster.spec.writes.state import Effects, State, evaluations

BeforeAndAfter = tuple[Node | None, Node]


def stored_node(state: State, id: str) -> Node:
    if node := state.nodes([id]).get(id):
        return node
    raise NotFound(f'node not found: "{id}"')


def put(state: State, nodes: Sequence[Node]) -> Effects:
    """Adds or replaces nodes, and creates the pools that they name."""
    admitted = {node.id: admit_node(node) for node in nodes}
    if len(admitted) < len(nodes):
        twice = Counter(node.id for node in nodes).most_common(1)[0][0]
        raise Invalid(f'two of the Nodes have the same ID: "{twice}"')
    known = state.nodes(admitted)
    effects = changed(state, [(known.get(id), _timed(node, known.get(id), state.now)) for id, node in admitted.items()])
    pools = sorted({node.node_pool for node in admitted.values()})
    effects.pools = [NodePool(name) for name in pools if not state.pool(name)]
    return effects


def still_held_back(node: Node, before: Node) -> Node:
    """As when a client registers again with Nomad, its drain goes on, and it stays ineligible."""
    if before.scheduling_eligibility == "eligible" or node.drain or node.drain_strategy:
        return node
    drain = {"drain": before.drain, "drain_strategy": before.drain_strategy, "last_drain": before.last_drain}
    return replace(node, scheduling_eligibility="ineligible", **drain)


def _timed(node: Node, before: Node | None, now: int) -> Node:
    """A drain that gives only the length of its deadline, or a new length, counts it from now."""
    drain, earlier = node.drain_strategy, before and before.drain_strategy
    if drain is None:
        return node
    if earlier and earlier.deadline != drain.deadline and earlier.force_deadline == drain.force_deadline:
        return draining(node, drain, now)
    return draining(node, drain, now) if not unix_ns(drain.force_deadline) and drain != earlier else node


def changed(state: State, changes: Iterable[BeforeAndAfter]) -> Effects:
    nodes, toggled = [], []
    for before, after in changes:
        same_status = before is not None and before.status == after.status
        after = replace(
            after,
            status_updated_at=before.status_updated_at if before and same_status else state.now // SECOND,
            create_index=before.create_index if before else 0,
            modify_index=before.modify_index if before else 0,
        )
        if after != before:
            nodes.append(after)
            toggled += [after.id] if before and not same_status else []
    ready = [node for node in nodes if node.state == "ready"]
    return Effects(nodes=nodes, evaluations=node_updates(state, toggled, ready))


def lose(state: State, ids: Collection[str]) -> Effects:
    """As when heartbeats stop: a node is disconnected if it runs something that has `lost_after`, and else down."""
    running = [alloc for alloc in state.allocations_on(ids) if alloc.live and alloc.client_status == "running"]
    tolerant = {
        (job.key, group.name)
        for job in state.jobs({allocation.job_key for allocation in running})
        for group in job.task_groups
        if group.disconnect and group.disconnect.lost_after
    }
    awaited = {allocation.node_id for allocation in running if (allocation.job_key, allocation.task_group) in tolerant}

    def lost(node: Node) -> Node:
        return replace(node, status="disconnected" if node.id in awaited and not node.silent else "down")

    return changed(state, [(node, lost(node)) for node in state.nodes(ids).values()])


def remove(state: State, nodes: Sequence[Node]) -> Effects:
    """Their allocations are lost, as on a node that is down."""
    return Effects(removed_nodes=list(nodes), evaluations=node_updates(state, [node.id for node in nodes], []))


def node_updates(state: State, disturbed: Collection[str], ready: Sequence[Node]) -> list[Evaluation]:
    """One evaluation for each job on the `disturbed` nodes, and for each system job that a `ready` one may serve."""
    node_of: dict[JobKey, str] = {}
    for allocation in state.allocations_on(disturbed):
        vacant = allocation.job_type == "service" and allocation.desired_status == "run" and not allocation.superseded
        if vacant or not allocation.ended:
            node_of[allocation.job_key] = allocation.node_id
    jobs = {job.key: job for job in state.jobs(node_of) if job.stop or has_namespace(state, job)}
    for job in state.system_jobs() if ready else []:
        if served := next((node for node in ready if _in_scope(job, node)), None):
            jobs[job.key] = job
            node_of.setdefault(job.key, served.id)
    made = evaluations(state, jobs.values(), "node-update")
    return [replace(evaluation, node_id=node_of[evaluation.job_key]) for evaluation in made]


def _in_scope(job: Job, node: Node) -> bool:
    return in_pool(job.node_pool, node.node_pool) and in_datacenters(job.datacenters, node.datacenter)


def draining(node: Node, drain: DrainSpec, now: int, meta: dict[str, str] | None = None) -> Node:
    """With its drain begun, or changed. The scheduler moves the allocations."""
    started = rfc3339((node.drain_strategy and unix_ns(node.drain_strategy.started_at)) or now)
    force_at = rfc3339(now + max(drain.deadline, 0) if drain.deadline else 0)
    return replace(
        node,
        drain=True,
        drain_strategy=DrainStrategy(drain.deadline, drain.ignore_system_jobs, force_at, started),
        scheduling_eligibility="ineligible",
        last_drain={"Status": "draining", "StartedAt": started, "UpdatedAt": rfc3339(now), "Meta": meta},
    )


def drain_ended(node: Node, status: str, now: int) -> Node:
    last = {**(node.last_drain or {}), "Status": status, "UpdatedAt": rfc3339(now)}
    return replace(node, drain=False, drain_strategy=None, last_drain=last)
