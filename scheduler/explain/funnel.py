"""An account laid out in full: the funnel, each check on its own, and every reason of each node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scheduler.engine.fleet import Mask, Positions
from scheduler.explain import wording
from scheduler.explain.account import STATES, Account, Evidence
from scheduler.explain.answers import CheckResult, FunnelStep, GroupExplanation, NodeReasons, QuotaShortfall, Reason
from scheduler.explain.diagnosis import diagnose


@dataclass(frozen=True)
class NodeQuery:
    """Which rows of the node table to give."""

    node: str = ""  # a name, an ID or the start of an ID
    reason: str = ""  # one of the funnel's reasons, or a kind
    offset: int = 0
    limit: int = 100


def _removals(account: Account) -> Iterator[tuple[Evidence, str, Mask]]:
    """Each check's reasons, with the nodes for which that is the first."""
    left = np.ones(len(account.nodes), np.bool_)
    for one in account.evidence:
        removed, left = left & ~one.passed, left & one.passed
        if not removed.any():
            continue
        if one.finding.seen and one.finding.seen[0].reason:
            for code in np.unique(one.finding.have[removed]).tolist():
                yield one, one.finding.seen[code].reason, removed & (one.finding.have == code)
        else:
            yield one, one.need.reason, removed


def funnel(account: Account) -> tuple[list[FunnelStep], Positions]:
    """The steps, and for each node the number of the step that removes it: -1 if none does."""
    numbers: dict[tuple[str, str], int] = {}
    causes: list[list[Evidence]] = []
    step_of = np.full(len(account.nodes), -1, np.intp)
    for evidence, reason, removed in _removals(account):
        number = numbers.setdefault((evidence.need.kind, reason), len(numbers))
        causes += [[] for _ in range(len(numbers) - len(causes))]
        causes[number].append(evidence)
        step_of[removed] = number
    counts = np.bincount(step_of[step_of >= 0], minlength=len(numbers)).tolist()
    steps, left = list[FunnelStep](), len(account.nodes)
    for (_, reason), some, count in zip(numbers, causes, counts, strict=True):
        left -= count
        text = wording.listed(map(wording.asked, some))
        if some[0].need.check == "distinct_property":  # which has a step for each value
            text += f": {wording.quoted(some[0].seen_at(int(np.argmax(step_of == len(steps)))).value)}"
        steps.append(FunnelStep(some[0].need.kind, reason, count, left, text))
    return steps, step_of


def reasons_at(account: Account, at: int) -> list[Reason]:
    reasons = {}
    for one in account.evidence:
        if one.passed[at]:
            continue
        need, seen = one.need, one.seen_at(at)
        have = seen.value if one.finding.seen else max(int(one.finding.have[at]), 0)
        capacity = None if one.capacity is None else int(one.capacity[at])
        # Cores and devices are checked task by task; the last of those checks says it all.
        key = need.check if need.check in ("cores", "free_devices") else need
        text = wording.shortfall(account, one, at)
        reasons[key] = Reason(
            need.kind, seen.reason or need.reason, one.needed_at(at), have, text, one.holders(at), capacity
        )
    return list(reasons.values())


def _selected(account: Account, query: NodeQuery) -> list[int]:
    order = account.nearest_first
    if query.reason:
        wanted = np.zeros(len(account.nodes), np.bool_)
        for one in account.evidence:
            if query.reason in (one.need.reason, one.need.reason.strip(), one.need.kind):
                wanted |= ~one.passed
            elif one.finding.seen and one.finding.seen[0].reason:
                wanted |= (
                    ~one.passed & np.array([seen.reason == query.reason for seen in one.finding.seen])[one.finding.have]
                )
        order = order[wanted[order]]
    positions: list[int] = order.tolist()
    if not query.node:
        return positions
    nodes = account.nodes
    exact = [at for at in positions if query.node in (nodes[at].name, nodes[at].id)]
    return exact or [at for at in positions if len(query.node) >= 4 and nodes[at].id.startswith(query.node)]


def _worth_listing(evidence: Evidence) -> bool:
    """Checks that the job did not ask for are left out unless some node fails them."""
    return not evidence.passed.all() or evidence.need.check not in (*STATES, "allocations", "served", "host_network")


def explain_group(account: Account, query: NodeQuery) -> GroupExplanation:
    diagnosis, selected = diagnose(account), _selected(account, query)
    page = selected[query.offset : query.offset + query.limit]
    return GroupExplanation(
        missing=account.missing,
        summary=diagnosis.sentence,
        verdict=diagnosis.verdict,
        cause=diagnosis.cause,
        funnel=funnel(account)[0],
        checks=[
            CheckResult(
                one.need.kind,
                one.need.reason,
                wording.asked(one),
                int(one.passed.sum()),
                one.implied_by,
                wording.hint(one),
            )
            for one in filter(_worth_listing, account.evidence)
        ],
        quota=[
            QuotaShortfall(
                quota=hit.quota,
                dimension=hit.dimension,
                needed=hit.needed,
                limit=hit.limit,
                used=hit.used,
                short=hit.needed - max(hit.limit, 0),
                text=wording.quota_short(account, hit, holders),
                holders=holders,
            )
            for hit, holders in account.quota
        ],
        nodes=[NodeReasons(account.nodes[at].id, account.nodes[at].name, reasons_at(account, at)) for at in page],
        node_count=len(account.nodes),
        nodes_matching=len(selected),
    )
