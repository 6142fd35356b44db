"""Finds the real cause among a failure's many reasons, and says it in one sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluster.spec.standing import counted
from scheduler.engine.ask import DISTINCT
from scheduler.engine.fleet import Mask
from scheduler.explain import wording
from scheduler.explain.account import STATES, Account, Evidence
from scheduler.explain.answers import Verdict
from scheduler.explain.fullness import Fault, no_room
from scheduler.explain.wording import asked, listed, quoted

_MOST_CLAUSES = 3
_MOST_GROUPS = 3
WAITING_FOR: dict[Verdict, str] = {
    "never": "a change to the job, or a different kind of node",
    "unavailable": "a matching node to take work again",
    "room": "room on a matching node",
    "fragmented": "enough room on one node",
    "quota": "room in its quota",
}


class Diagnosis(NamedTuple):
    verdict: Verdict
    cause: str
    sentence: str


def diagnose(account: Account) -> Diagnosis:
    faults = _node_faults(account)[:_MOST_CLAUSES]
    faults += [
        Fault("quota", f"Quota {hit.quota}: {hit.dimension}", wording.quota_short(account, hit))
        for hit, _ in account.quota
    ]
    first, *others = (fault.clause if fault.clause.endswith("?") else f"{fault.clause}." for fault in faults)
    sentence = " Also, ".join([f"{_lead(account)}: {first}", *others])
    if account.would_evict:
        sentence += f" Preemption is off for this type of job; if on, it would evict {listed(account.would_evict)}."
    return Diagnosis(faults[0].verdict, faults[0].cause, sentence)


def summary_of(diagnoses: Sequence[Diagnosis]) -> str:
    more = len(diagnoses) - _MOST_GROUPS
    rest = [f"{counted(more, 'more group')} {'waits' if more == 1 else 'wait'} too."] if more > 0 else []
    return " ".join([*(one.sentence for one in diagnoses[:_MOST_GROUPS]), *rest])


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
    """Layer by layer. A fault is set aside once named, so that the ones behind it show too."""
    if not account.nodes:
        return [Fault("never", "No nodes", "the cluster has no nodes")]
    failing = [one for one in account.evidence if not one.passed.all()]
    states = [one for one in failing if one.need.check in STATES]
    own = [one for one in failing if one.need.check in DISTINCT]
    served = [one for one in failing if one.need.check == "served"]
    room = [one for one in failing if one.need.kind == "exhausted"]
    kinds = [one for one in failing if one not in (*states, *own, *served, *room)]

    faults, suited = _wrong_kind(account, kinds, account.passing(served))
    of_kind = bool(faults)
    spare = suited & account.passing([*own, *room]) & ~account.passing(states)
    nodes = suited & account.passing(states)
    if not nodes.any():
        if not suited.any():
            return faults or [Fault("room", "No node left", "every node has it already")]
        faults.append(_unavailable(account, states, suited))
        nodes, spare = suited, np.zeros_like(spare)
    for one in own:
        if not (nodes & one.passed).any():
            faults.append(_crowded(account, one, nodes))
            room = []  # what is used up there is the job's own doing
            break
        nodes = nodes & one.passed
    if not (nodes & account.passing(room)).any():
        faults.append(no_room(account, room, nodes))
    if spare.any() and faults and not of_kind and not account.on_every_node:
        idle = f"{_names(account, spare)} would fit it, but {_state_of(states, spare)}"
        verdict = "unavailable" if faults[0].verdict == "never" else faults[0].verdict
        faults[0] = Fault(verdict, faults[0].cause, f"{faults[0].clause}; {idle}")
    return faults


def _wrong_kind(account: Account, kinds: list[Evidence], nodes: Mask) -> tuple[list[Fault], Mask]:
    """The checks that no node of the right kind passes, and the nodes that pass the others."""
    faults = []
    for one in kinds:
        if (nodes & one.passed).any():
            nodes = nodes & one.passed
        elif not one.passed.any():
            faults.append(Fault("never", _label(one), _nobody_passes(account, one, nodes)))
        elif nodes.any():
            faults.append(_conflict(account, one, kinds[: kinds.index(one)], nodes))
    return faults, nodes


def _label(evidence: Evidence) -> str:
    link = {"constraint": "meets", "datacenter": "in", "pool": "in"}.get(evidence.need.check, "with")
    return f"No node {link} {asked(evidence)}"


def _nobody_passes(account: Account, evidence: Evidence, earlier: Mask) -> str:
    """The values of the nodes that passed the `earlier` checks are named first."""
    need, seen = evidence.need, [*evidence.seen_among(earlier), *evidence.seen_among(~earlier)]
    values = [one.value for one in seen if one.value is not None]
    if need.check in ("datacenter", "pool"):
        text = f"no node is in {asked(evidence)} (nodes are in {listed(values, 5)})"
    elif need.check != "constraint":
        text = _nobody_has(account, evidence)
    elif not values:
        text = f"no node has {need.subject}, which a constraint asks for"
    else:
        catch = next(filter(None, (wording.pitfall(need, one) for one in seen[:20])), "")
        text = f"no node meets {asked(evidence)} (nodes have {listed(map(quoted, values))}{catch and f'; {catch}'})"
    return text + _remarks(evidence)


def _nobody_has(account: Account, evidence: Evidence) -> str:
    """A node that has the thing, but not as needed, tells more than one that lacks it."""
    order, text = account.nearest_first, f"no node has {asked(evidence)}"
    if not len(near := order[~evidence.absent[order]]):
        return text
    at = int(near[0])
    state = " in working order" if evidence.seen_at(at).value == "unhealthy" else ""
    return f"{text}{state} (nearest is {account.nodes[at].name}: {wording.shortfall(account, evidence, at)})"


def _remarks(evidence: Evidence) -> str:
    implied = evidence.implied_by and f", which is implied by {evidence.implied_by}"
    return implied + (f"; {hint}" if (hint := wording.hint(evidence)) else "")


def _conflict(account: Account, evidence: Evidence, earlier: list[Evidence], nodes: Mask) -> Fault:
    """Names as few of the earlier checks as still rule out every node that passes this one."""
    rivals = [one for one in earlier if one.passed[nodes].all()]
    for one in list(rivals):
        others = [other for other in rivals if other is not one]
        if others and not (account.passing(others) & evidence.passed).any():
            rivals = others
    parts = [f"{asked(one)} ({counted(int(one.passed.sum()), 'node')})" for one in (*rivals, evidence)]
    together = "both" if len(parts) == 2 else "them all"
    clause = f"it needs {listed(parts, 4)}, but no node has {together}{_remarks(evidence)}"
    checks = {one.need.check for one in (*rivals, evidence)}
    if scope := next((one for one in ("pool", "datacenter") if one in checks), ""):
        return Fault("never", f"Matching nodes are in another {scope}", clause)
    return Fault(
        "never",
        "Constraints exclude each other" if checks == {"constraint"} else "No one node has all that it needs",
        clause,
    )


def _names(account: Account, nodes: Mask) -> str:
    positions = np.flatnonzero(nodes)
    names = [account.nodes[at].name for at in positions[:3].tolist()]
    return listed(names) if len(positions) <= 3 else f"{', '.join(names)} and {len(positions) - 3} more"


def _state_of(states: list[Evidence], nodes: Mask) -> str:
    words = [seen.value or "" for one in states for seen in one.seen_among(nodes & ~one.passed)]
    return f"{'is' if nodes.sum() == 1 else 'are'} {listed(words, joiner='or')}"


def _unavailable(account: Account, states: list[Evidence], nodes: Mask) -> Fault:
    state = _state_of(states, nodes)
    cause = f"Matching nodes are {state.partition(' ')[2]}"
    return Fault("unavailable", cause, f"{wording.matching(account, nodes)} ({_names(account, nodes)}) {state}")


def _crowded(account: Account, evidence: Evidence, nodes: Mask) -> Fault:
    need = evidence.need
    if need.check == "distinct_hosts":
        each = f"{wording.matching(account, nodes)} {'has' if nodes.sum() == 1 else 'each have'} one already"
        return Fault("never", "Too few nodes for distinct_hosts", f"distinct_hosts allows one to a node, and {each}")
    values = [one.value for one in evidence.seen_among(nodes) if one.value is not None]
    if values:
        taken = f"{listed(values)} {'has' if len(values) == 1 else 'each have'} that many already"
        clause = f"distinct_property allows {need.needed} for each {need.subject}, and {taken}"
        return Fault("never", f"Every {need.subject} is taken", clause)
    clause = f"distinct_property needs {need.subject}, which no matching node has{_remarks(evidence)}"
    return Fault("never", f"No node has {need.subject}", clause)
