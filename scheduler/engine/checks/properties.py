"""Whether a node has the attributes, drivers and host volumes that the job names."""

from collections.abc import Iterable, Iterator

from cluster.spec.job import Constraint
from cluster.spec.node import Node
from cluster.spec.operators import holds
from cluster.spec.targets import is_variable, resolver
from scheduler.engine.ask import DISTINCT, Ask
from scheduler.engine.findings import Finding, Need, Seen, judged
from scheduler.engine.fleet import Fleet
from scheduler.engine.snapshot import Snapshot

EQUALITIES = ("=", "==", "is")
TRUE = ("1", "t", "T", "true", "TRUE", "True")  # as Go reads a boolean


def job_constraints(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    return _constraints(snapshot.fleet, ask.job_constraints)


def group_constraints(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    return _constraints(snapshot.fleet, [*ask.group_constraints, *ask.task_constraints])


def _constraints(fleet: Fleet, constraints: Iterable[Constraint]) -> Iterator[Finding]:
    return (
        matching(fleet, constraint) for constraint in dict.fromkeys(constraints) if constraint.operand not in DISTINCT
    )


def matching(fleet: Fleet, constraint: Constraint) -> Finding:
    """What is seen is the left side's value and, as its detail, that of a right side which is a variable."""
    left, operand, right = constraint.l_target, constraint.operand, constraint.r_target

    def find() -> Finding:
        need = Need("constraint", "filtered", str(constraint), left, f"{operand} {right}".strip(), constraint)
        if not is_variable(right):
            return _against_literal(fleet, need, constraint)
        read_left, read_right = resolver(left), resolver(right)
        sides = fleet.column(("sides", left, right), lambda node: (read_left(node), read_right(node)))
        return judged(need, sides, lambda pair: (holds(operand, *pair), Seen(*pair)))

    return fleet.once(constraint, find)


def _against_literal(fleet: Fleet, need: Need, constraint: Constraint) -> Finding:
    column, operand, right = fleet.target(constraint.l_target), constraint.operand, constraint.r_target
    seen = fleet.once(("seen", constraint.l_target), lambda: [Seen(value, None) for value in column.values])
    if operand in EQUALITIES:  # jobs pinned to hosts bring many of these, on an attribute with a value for each node
        passed = column.codes == column.code_of.get(right, -1)
    else:
        passed = column.where(lambda value: holds(operand, value, right))
    return Finding(need, passed, column.codes, seen)


def right_side(need: Need, seen: Seen) -> str | None:
    """What a node's value was compared with."""
    literal = need.constraint and not is_variable(need.constraint.r_target)
    return need.constraint.r_target if need.constraint and literal else seen.detail


def drivers(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    return (_driver(snapshot.fleet, name) for name in ask.drivers)


def _driver(fleet: Fleet, name: str) -> Finding:
    def read(node: Node) -> Seen:
        driver = node.drivers.get(name)
        if driver is None:
            return Seen("healthy" if node.attributes.get(f"driver.{name}") in TRUE else "absent")
        if not driver.detected:
            return Seen("absent", driver.health_description)
        return Seen("healthy") if driver.healthy else Seen("unhealthy", driver.health_description)

    need = Need("driver", "filtered", "missing drivers", name, "healthy")
    return fleet.once(
        need, lambda: judged(need, fleet.column(need, read), lambda seen: (seen.value == "healthy", seen))
    )


def volumes(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    return (_volume(snapshot.fleet, mount.source, mount.read_only) for mount in ask.mounts if mount.type == "host")


def _volume(fleet: Fleet, source: str, read_only: bool) -> Finding:
    def read(node: Node) -> str:
        volume = node.host_volumes.get(source)
        return "absent" if volume is None else "read-only" if volume.read_only else "writable"

    need = Need(
        "volume", "filtered", "missing compatible host volumes", source, "read-only" if read_only else "writable"
    )
    column = fleet.column(("volume", source), read)
    return fleet.once(need, lambda: judged(need, column, lambda mode: (mode in ("writable", need.needed), Seen(mode))))
