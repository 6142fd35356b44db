"""Limits on how many of a job's own allocations share a node, or a value of some property."""

from collections.abc import Iterable, Iterator

import numpy as np

from cluster.spec.job import Constraint
from scheduler.engine.ask import Ask
from scheduler.engine.findings import Finding, Need, Seen, one_each
from scheduler.engine.fleet import Fleet, Numbers
from scheduler.engine.snapshot import Snapshot

_FALSE = ("0", "f", "F", "false", "FALSE", "False")


def own_counts(snapshot: Snapshot, ask: Ask, *, whole_job: bool = False, stopping_too: bool = False) -> Numbers:
    """How many allocations of the group, or of the whole job, each node has."""
    own = (holding for holding in snapshot.usage.of_job[ask.job_key] if whole_job or holding.group == ask.group)
    return _count(snapshot.fleet, (holding.node_id for holding in own if stopping_too or not holding.stopping))


def _count(fleet: Fleet, node_ids: Iterable[str]) -> Numbers:
    positions = np.array([fleet.position[id] for id in node_ids if id in fleet.position], dtype=np.intp)
    return np.bincount(positions, minlength=len(fleet))


def one_per_node(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    if ask.on_every_node:
        have = own_counts(snapshot, ask) + _count(snapshot.fleet, ask.passed_over)
        need = Need("served", "unavailable", "already placed", needed=0)
        yield Finding(need, have == 0, have, room=one_each, stays=True, means_done=True)


def hosts(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    def asked(constraints: list[Constraint]) -> Constraint | None:
        rules = (constraint for constraint in constraints if constraint.operand == "distinct_hosts")
        return next((rule for rule in rules if rule.r_target not in _FALSE), None)

    on_job = asked(ask.job_constraints)
    if not ask.on_every_node and (constraint := on_job or asked(ask.group_constraints)):
        have = own_counts(snapshot, ask, whole_job=on_job is not None, stopping_too=True)
        need = Need("distinct_hosts", "filtered", "distinct_hosts", needed=0, constraint=constraint)
        yield Finding(need, have == 0, have, room=one_each, stays=have <= 1)


def properties(snapshot: Snapshot, ask: Ask) -> Iterator[Finding]:
    for whole_job, constraints in ((True, ask.job_constraints), (False, ask.group_constraints)):
        if rules := [constraint for constraint in constraints if constraint.operand == "distinct_property"]:
            own = own_counts(snapshot, ask, whole_job=whole_job)
            yield from (_property(snapshot.fleet, rule, own) for rule in dict.fromkeys(rules))


def _property(fleet: Fleet, constraint: Constraint, own: Numbers) -> Finding:
    target, limit = constraint.l_target, min(int(constraint.r_target or 1), 2**40)
    column = fleet.target(target)
    used = np.bincount(column.codes, weights=own, minlength=len(column.values)).astype(np.int64)
    left = np.where(np.array([value is None for value in column.values], dtype=np.bool_), -1, limit - used)
    seen = [
        Seen(None, reason=f'missing property "{target}"')
        if value is None
        else Seen(value, str(count), f"distinct_property: {target}={value} used by {count} allocs")
        for value, count in zip(column.values, used.tolist(), strict=True)
    ]
    need = Need("distinct_property", "filtered", f"distinct_property: {target}", target, limit, constraint)
    return Finding(need, (left > 0)[column.codes], column.codes, seen, left=left, stays=(left >= 0)[column.codes])
