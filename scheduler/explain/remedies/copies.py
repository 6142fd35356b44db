"""New nodes on paper, made after an existing one."""

import uuid
from collections.abc import Collection, Iterator
from itertools import count

from msgspec.structs import replace

from cluster.spec.node import Node
from cluster.spec.node_rules import MAX_CORES, MAX_TEXT
from scheduler.engine.ask import Ask
from scheduler.explain.remedies.node_fixes import eligible
from scheduler.explain.wording import amount_of


def copies_of(
    model: Node, taken_names: Collection[str | None], taken_ids: Collection[str], index: int
) -> Iterator[Node]:
    """`index` is the cluster's, so that a later remedy makes other IDs."""
    fresh = replace(eligible(model), status="ready", last_drain=None, http_addr="", create_index=0, modify_index=0)
    for number in count(1):
        name = f"{model.name[: MAX_TEXT - 20]}-copy{number}"
        id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{model.id} {index} {number}"))
        if name not in taken_names and id not in taken_ids:
            attributes = (
                {**model.attributes, "unique.hostname": name}
                if "unique.hostname" in model.attributes
                else model.attributes
            )
            yield replace(fresh, id=id, name=name, attributes=attributes)


def enlarged(node: Node, ask: Ask) -> tuple[Node, list[str]]:
    """Just large enough for one allocation; and those sizes, in words."""
    has, sizes = node.node_resources, []
    if 0 < (lack := ask.cores - len(node.usable_cores)) < MAX_CORES // 2:
        first = max(has.cpu.reservable_cpu_cores, default=-1) + 1
        cores = (*has.cpu.reservable_cpu_cores, *range(first, first + lack))
        shares = has.cpu.cpu_shares + lack * node.core_mhz if has.cpu.reservable_cpu_cores else has.cpu.cpu_shares
        has = replace(
            has, cpu=replace(has.cpu, cpu_shares=shares, total_cpu_cores=len(cores), reservable_cpu_cores=cores)
        )
        node = replace(node, node_resources=has)
        sizes.append(f"{len(cores)} cores")
    if (cpu := ask.cpu(node.core_mhz)) > node.usable_cpu:
        has = replace(has, cpu=replace(has.cpu, cpu_shares=has.cpu.cpu_shares + cpu - node.usable_cpu))
        sizes.append(amount_of("cpu", has.cpu.cpu_shares))
    if ask.memory_mb > node.usable_memory_mb:
        has = replace(
            has, memory=replace(has.memory, memory_mb=has.memory.memory_mb + ask.memory_mb - node.usable_memory_mb)
        )
        sizes.append(amount_of("memory", has.memory.memory_mb))
    if ask.disk_mb > node.usable_disk_mb:
        has = replace(has, disk=replace(has.disk, disk_mb=has.disk.disk_mb + ask.disk_mb - node.usable_disk_mb))
        sizes.append(amount_of("disk", has.disk.disk_mb))
    return replace(node, node_resources=has), sizes
