"""Nodes on paper: copies of an existing one, and larger ones."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from cluster.spec.amounts import amount_of
from cluster.spec.job import Constraint
from cluster.spec.node import Node, NodeCpu, NodeDisk, NodeMemory
from cluster.spec.node_rules import MAX_CORES, MAX_TEXT
from cluster.spec.targets import is_variable
from scheduler.engine.ask import Ask
from scheduler.engine.checks.properties import EQUALITIES
from scheduler.engine.cores import cpu_on
from scheduler.engine.fleet import Row
from scheduler.engine.survey import Survey
from scheduler.explain.checks.availability import eligible

_NAME_TARGETS = ("${node.unique.name}", "${attr.unique.hostname}")


def absent_host(survey: Survey) -> Constraint | None:
    """A constraint that pins the job to a host which the cluster lacks. A new node may bear that name."""
    unmet = (finding.need.constraint for finding in survey.findings if not finding.passed.any())
    pins = (
        constraint
        for constraint in unmet
        if constraint and constraint.l_target in _NAME_TARGETS and constraint.operand in EQUALITIES
    )
    return next(
        (
            constraint
            for constraint in pins
            if 0 < len(constraint.r_target) <= MAX_TEXT and not is_variable(constraint.r_target)
        ),
        None,
    )


def copies_of(model: Node, survey: Survey) -> Iterator[Node]:
    """The same each time: IDs break ties between nodes, so a remedy that is sought again must get the same."""
    snapshot, pin = survey.snapshot, absent_host(survey)
    taken = snapshot.fleet.target("${node.unique.name}").code_of
    fresh = replace(eligible(model), status="ready", last_drain=None, http_addr="", create_index=0, modify_index=0)
    usable = snapshot.storage.host_volumes_for(survey.ask.namespace, model)
    static = {name: replace(volume, id="") for name, volume in usable.items()}
    fresh = replace(fresh, host_volumes=static, csi_controller_plugins={})
    for name in [pin.r_target] if pin else (f"{model.name[: MAX_TEXT - 20]}-copy{number}" for number in count(1)):
        ids = (str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {number}")) for number in count())
        if name not in taken:
            id = next(id for id in ids if id not in snapshot.fleet.position)  # an earlier copy may have been renamed
            yield replace(fresh, id=id, name=name, attributes={**model.attributes, "unique.hostname": name})


def enlarged(node: Node, ask: Ask, used: Sequence[int] = (0,) * len(Row)) -> tuple[Node, list[str]]:
    """Just large enough for one allocation beside what is `used`; and the sizes that changed, in words."""
    has, sizes = node.node_resources, []
    cpu, memory, disk = has.cpu, has.memory, has.disk
    if ask.cores and 0 < (lack := used[Row.CORES] + ask.cores - len(node.usable_cores)) < MAX_CORES // 2:
        first = max(cpu.reservable_cpu_cores, default=-1) + 1
        cores = (*cpu.reservable_cpu_cores, *range(first, first + lack))
        cpu = NodeCpu(cpu.cpu_shares + lack * node.core_mhz, len(cores), cores)
        node = replace(node, node_resources=replace(has, cpu=cpu))
        sizes.append(f"{len(cores)} cores")
    # Which cores are free is not known here, so where some are taken it reckons with the fastest.
    needed = ask.cpu(max(node.mhz_by_core.values(), default=0)) if used[Row.CORES] else cpu_on(node, (), ask)
    if (lack := used[Row.CPU] + needed - node.usable_cpu) > 0:
        cpu = replace(cpu, cpu_shares=cpu.cpu_shares + lack)
        sizes.append(amount_of("cpu", cpu.cpu_shares))
    if (lack := used[Row.MEMORY] + ask.memory_mb - node.usable_memory_mb) > 0:
        memory = NodeMemory(memory.memory_mb + lack)
        sizes.append(amount_of("memory", memory.memory_mb))
    if (lack := used[Row.DISK] + ask.disk_mb - node.usable_disk_mb) > 0:
        disk = NodeDisk(disk.disk_mb + lack)
        sizes.append(amount_of("disk", disk.disk_mb))
    return replace(node, node_resources=replace(has, cpu=cpu, memory=memory, disk=disk)), sizes
