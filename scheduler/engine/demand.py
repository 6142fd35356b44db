"""What a blocked evaluation waits for, and the quick test of whether it might now be met."""

import msgspec
import numpy as np
from msgspec.structs import replace

from scheduler.engine.ask import DISTINCT, Ask
from scheduler.engine.checks import OF_NODES_ALONE
from scheduler.engine.fleet import Positions, Row
from scheduler.engine.placer import quota_hits
from scheduler.engine.plan import Plan
from scheduler.engine.preempt import may_preempt
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey, findings_of

_FEW = 1000  # nodes


class Demand(msgspec.Struct, frozen=True, omit_defaults=True):
    """Jobs that ask the same have equal demands, and share one test."""

    ask: Ask
    frees: tuple[str, str] | None = None  # the node and ID of the allocation that it would replace


def demands_of(plan: Plan) -> list[Demand]:
    demands = []
    for failure in plan.failures.values():
        ask, slot = failure.survey.ask, failure.slot
        ask = replace(ask, count=0, affinities=[], spreads=[], passed_over=frozenset())
        constraints = (*ask.job_constraints, *ask.group_constraints)
        if not ask.on_every_node and not any(one.operand in DISTINCT for one in constraints):
            ask = replace(ask, job_id="", group="")
        old = slot.previous if slot.relation == "update" else None
        demands.append(Demand(ask, (old.node_id, old.id) if old else None))
    return demands


def shortlist(snapshot: Snapshot, demand: Demand) -> Positions | None:
    """The only nodes that could meet it, however allocations come and go; None if they are many."""
    suited = np.ones(len(snapshot.fleet), np.bool_)
    for check in OF_NODES_ALONE:
        for finding in check(snapshot, demand.ask):
            suited &= finding.passed
    return np.flatnonzero(suited) if np.count_nonzero(suited) <= _FEW else None


def might_be_met(snapshot: Snapshot, demand: Demand, among: Positions | None = None) -> bool:
    """It may say yes in vain, but never no where an evaluation would place something. A shortlist makes it quicker."""
    if among is not None and not len(among):
        return False
    if old := demand.frees and snapshot.usage.find(*demand.frees):
        snapshot = snapshot.with_holdings(removed=[old])
    ask, most = demand.ask, snapshot.most_free if among is None else snapshot.most_free_among(among)
    evicts = may_preempt(snapshot, ask)
    if not evicts and (ask.memory_mb > most[Row.MEMORY] or ask.cpu(0) > most[Row.CPU] or ask.disk_mb > most[Row.DISK]):
        return False
    findings, left = [], np.ones(len(snapshot.fleet), np.bool_)
    for finding in findings_of(snapshot, ask):
        findings.append(finding)
        if not (evicts and finding.need.kind == "exhausted"):
            left &= finding.passed
            if not left.any():
                return False
    return not quota_hits(Survey(snapshot, ask, findings))
