"""What must hold of any stored cluster, worked out from the rows and not with the engine."""

from collections import Counter

from cluster import models
from cluster.transactions import reading
from scheduler.engine.fleet import Row
from scheduler.store.snapshots import snapshot_at


def held():
    return [one for one in models.Allocation.where() if not one.ended]


def use_by_node(allocations):
    """Node ID -> cpu, memory and disk."""
    use = {}
    for one in allocations:
        has = one.allocated_resources.footprint
        cpu, memory, disk = use.get(one.node_id, (0, 0, 0))
        use[one.node_id] = cpu + has.cpu, memory + has.memory_mb, disk + has.disk_mb
    return use


@reading()
def check_invariants():
    allocations = held()
    live = [one for one in allocations if one.live]
    blocked = Counter(one.job_key for one in models.Evaluation.where(status="blocked"))
    assert max(blocked.values(), default=0) <= 1, "a job has several blocked evaluations"

    names = Counter(
        (one.namespace, one.name, one.job_version, one.node_id * one.job_type.startswith("sys"))
        for one in live
        if not one.replaced_while_unknown
    )
    assert max(names.values(), default=0) <= 1, f"placed twice: {names.most_common(1)}"

    footprints = [(one.node_id, one.allocated_resources.footprint) for one in live]
    exclusive = Counter((node, thing) for node, has in footprints for thing in (*has.cores, *has.ports, *has.devices))
    assert max(exclusive.values(), default=0) <= 1, f"given out twice: {exclusive.most_common(1)}"

    snapshot, use = snapshot_at(models.Ledger.read()), use_by_node(allocations)
    assert {node.id: node for node in snapshot.fleet.nodes} == {node.id: node for node in models.Node.where()}
    for at, node in enumerate(snapshot.fleet.nodes):
        assert tuple(snapshot.usage.used[: Row.DISK + 1, at]) == use.get(node.id, (0, 0, 0)), (
            f"the snapshot of {node.name}"
        )
