"""Finds the real cause among a failure's many reasons, and says it in one sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluster.spec.standing import counted
from scheduler.engine.fleet import Mask
from scheduler.explain.account import Account
from scheduler.explain.answers import Verdict
from scheduler.explain.checks.base import Requirement
from scheduler.explain.checks.distinct import Served
from scheduler.explain.fullness import Fault, no_room
from scheduler.explain.wording import jobs_listed, listed

_MOST_CLAUSES = 3
_MOST_GROUPS = 3
WAITING_FOR: dict[Verdict, str] = {
    "never": "a change to the job, or a different kind of node",
    "unavailable": "a matching node to take work again",
    "room": "room on a matching node",
    "fragmented": "enough room on one node",
    "quota": "room in its quota",
    "volume": "its volume",
}


class Diagnosis(NamedTuple):
    verdict: Verdict
    cause: str
    sentence: str


def diagnose(account: Account) -> Diagnosis:
    faults = _node_faults(account)[:_MOST_CLAUSES]
    faults += [
        Fault("quota", f"Quota {hit.quota}: {hit.dimension}", account.quota_short(hit)) for hit, _ in account.quota
    ]
    first, *others = (fault.clause if fault.clause.endswith("?") else f"{fault.clause}." for fault in faults)
    sentence = " Also, ".join([f"{_lead(account)}: {first}", *others])
    ties = (check.tie for check in account.checks if isinstance(check, Requirement) and faults[0].verdict != "volume")
    sentence += "".join(f" {tie}." for tie in ties if tie and tie not in sentence)
    if account.would_evict:
        victims = jobs_listed(account.would_evict)
        sentence += f" Preemption is off for this type of job; if on, it would evict {victims}."
    return Diagnosis(faults[0].verdict, faults[0].cause, sentence)


def summary_of(diagnoses: Sequence[Diagnosis]) -> str:
    more = len(diagnoses) - _MOST_GROUPS
    rest = [f"{counted(more, 'more group')} {'waits' if more == 1 else 'wait'} too."] if more > 0 else []
    return " ".join([*(diagnosis.sentence for diagnosis in diagnoses[:_MOST_GROUPS]), *rest])


def _lead(account: Account) -> str:
    verb = "would be" if account.unsubmitted else "is" if account.missing == 1 else "are"
    if not account.missing:
        return f"{account.title} matches no node, so it runs nowhere"
    if account.purpose == "canary":
        canaries = "A canary" if account.missing == 1 else f"{account.missing} canaries"
        return f"{canaries} of {account.title} {verb} waiting for room beside the old version, which stays"
    if account.purpose:
        return (
            f"{counted(account.missing, 'replacement')} for {account.title} {verb} waiting, and the old version stays"
        )
    if account.desired == 1:
        return f"{account.title} {verb} waiting"
    return f"{account.missing} of {account.desired} allocations of {account.title} {verb} waiting"


def _node_faults(account: Account) -> list[Fault]:
    """The kind of node, then its state, then its room. A fault is set aside once named, so those behind it show too."""
    if not account.nodes:
        return [Fault("never", "No nodes", "the cluster has no nodes")]
    wrong_kind, suited = _wrong_kind(account)
    if not suited.any():
        return wrong_kind or [Fault("room", "No node left", "every node has it already")]
    working = suited & account.passing(account.failed_states)
    if not working.any():
        return [*wrong_kind, _unavailable(account, suited), *_no_place(account, suited)]
    if wrong_kind or account.on_every_node:
        return [*wrong_kind, *_no_place(account, working)]
    return [_with_idle_nodes(account, fault, suited & ~working) for fault in _no_place(account, working)]


def _wrong_kind(account: Account) -> tuple[list[Fault], Mask]:
    """The requirements that would leave no node, and the nodes that meet the others."""
    faults, nodes = [], account.passing(check for check in account.failed if isinstance(check, Served))
    requirements = account.failed_requirements
    for number, check in enumerate(requirements):
        if (nodes & check.passed).any():
            nodes = nodes & check.passed
        elif nodes.any() and (clause := check.none_of(nodes)):
            faults.append(Fault(check.verdict, check.cause, clause))
        elif not check.passed.any():
            seen = [*check.seen_among(nodes), *check.seen_among(~nodes)]  # the values of nodes still in play first
            clause = check.nobody_passes(seen, account.nearest_first) + check.remarks
            faults.append(Fault(check.verdict, check.cause, clause))
        elif nodes.any():
            faults.append(_conflict(account, check, requirements[:number], nodes))
    return faults, nodes


def _conflict(account: Account, last: Requirement, earlier: list[Requirement], nodes: Mask) -> Fault:
    """Names as few of the earlier checks as still rule out every node that passes the last."""
    rivals = [check for check in earlier if check.passed[nodes].all()]
    for rival in list(rivals):
        others = [other for other in rivals if other is not rival]
        if others and not (account.passing(others) & last.passed).any():
            rivals = others
    checks = [*rivals, last]
    parts = [f"{check.asked} ({counted(int(check.passed.sum()), 'node')})" for check in checks]
    together = "both" if len(parts) == 2 else "them all"
    clause = f"it needs {listed(parts, 4)}, but no node has {together}{last.remarks}"
    if scopes := [check.scope for check in checks if check.scope]:
        return Fault("never", f"Matching nodes are in another {scopes[-1]}", clause)
    if all(check.need.constraint for check in checks):
        return Fault("never", "Constraints exclude each other", clause)
    return Fault("never", "No one node has all that it needs", clause)


def _unavailable(account: Account, nodes: Mask) -> Fault:
    state = _state_of(account, nodes)
    cause = f"Matching nodes are {state.partition(' ')[2]}"
    return Fault("unavailable", cause, f"{account.matching(nodes)} ({_names(account, nodes)}) {state}")


def _no_place(account: Account, nodes: Mask) -> list[Fault]:
    """Why none of these nodes can take one more, if so. Where the job crowds itself out, their room is no matter."""
    crowded_out = ""
    for check in account.failed_distinct:
        if not (nodes & check.passed).any():
            return [Fault("never", *check.crowded(nodes, account.matching(nodes)))]
        if more := int((nodes & ~check.passed).sum()):
            crowded_out += f"; {more} more would match, but for {check.need.check}"
        nodes = nodes & check.passed
    if (nodes & account.passing(account.exhausted)).any():
        return []
    fault = no_room(account, nodes)
    return [fault._replace(clause=fault.clause + crowded_out)]


def _with_idle_nodes(account: Account, fault: Fault, idle: Mask) -> Fault:
    """Adds those of the nodes that take no work which would otherwise do."""
    spare = idle & account.passing([*account.failed_distinct, *account.exhausted])
    if not spare.any():
        return fault
    clause = f"{fault.clause}; {_names(account, spare)} would fit it, but {_state_of(account, spare)}"
    return Fault("unavailable" if fault.verdict == "never" else fault.verdict, fault.cause, clause)


def _names(account: Account, nodes: Mask) -> str:
    positions = np.flatnonzero(nodes)
    names = [account.nodes[at].name for at in positions[:3].tolist()]
    return listed(names) if len(positions) <= 3 else f"{', '.join(names)} and {len(positions) - 3} more"


def _state_of(account: Account, nodes: Mask) -> str:
    words = [seen.value or "" for check in account.failed_states for seen in check.seen_among(nodes & ~check.passed)]
    return f"{'is' if nodes.sum() == 1 else 'are'} {listed(words, joiner='or')}"
