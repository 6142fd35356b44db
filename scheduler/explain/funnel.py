"""An account laid out in full: the funnel, each check on its own, and every reason of each node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cluster.spec.node import Node
from cluster.spec.sight import veiled
from scheduler.engine.fleet import Mask, Positions
from scheduler.explain import wording
from scheduler.explain.account import Account
from scheduler.explain.answers import CheckResult, FunnelStep, GroupExplanation, NodeReasons, QuotaShortfall, Reason
from scheduler.explain.checks.base import Check
from scheduler.explain.diagnosis import diagnose


@dataclass(frozen=True)
class NodeQuery:
    """Which rows of the node table to give."""

    node: str = ""  # a name, an ID or the start of an ID
    reason: str = ""  # one of the funnel's reasons, or a kind
    offset: int = 0
    limit: int = 100
    step: str = ""  # one of the funnel's reasons: only the nodes that the funnel counts under it
    search: str = ""  # a part of a name, in any case, or the start of an ID


def _removals(account: Account) -> Iterator[tuple[Check, str, Mask]]:
    """Each check's reasons, with the nodes for which that is the first."""
    left = np.ones(len(account.nodes), np.bool_)
    for check in account.checks:
        removed, left = left & ~check.passed, left & check.passed
        if not removed.any():
            continue
        if check.seen and check.seen[0].reason:
            for code in np.unique(check.have[removed]).tolist():
                yield check, check.seen[code].reason, removed & (check.have == code)
        else:
            yield check, check.need.reason, removed


def funnel(account: Account) -> tuple[list[FunnelStep], Positions]:
    """The steps, and for each node the number of the step that removes it: -1 if none does."""
    numbers: dict[tuple[str, str], int] = {}
    causes: list[list[Check]] = []
    step_of = np.full(len(account.nodes), -1, np.intp)
    for check, reason, removed in _removals(account):
        number = numbers.setdefault((check.kind, reason), len(numbers))
        causes += [[] for _ in range(len(numbers) - len(causes))]
        causes[number].append(check)
        step_of[removed] = number
    counts = np.bincount(step_of[step_of >= 0], minlength=len(numbers)).tolist()
    steps, left = list[FunnelStep](), len(account.nodes)
    for (_, reason), checks, count in zip(numbers, causes, counts, strict=True):
        left -= count
        text = wording.listed(check.asked for check in checks)
        if checks[0].step_per_value:
            text += f": {wording.quoted(checks[0].seen_at(int(np.argmax(step_of == len(steps)))).value)}"
        steps.append(FunnelStep(checks[0].kind, reason, count, left, text))
    return steps, step_of


def reasons_at(account: Account, at: int) -> list[Reason]:
    reasons = {}
    for check in account.checks:
        if check.passed[at]:
            continue
        need, seen = check.need, check.seen_at(at)
        reasons[need.check if check.per_task else need] = Reason(
            kind=check.kind,
            reason=need.reason_on(account.nodes[at].id, seen),
            needed=check.needed_at(at),
            have=check.had_at(at),
            text=check.shortfall(at),
            holders=veiled(check.holders(at)),
            capacity=check.capacity_at(at),
        )
    return list(reasons.values())


def is_found_by(node: Node, search: str) -> bool:
    words = search.strip().casefold()
    return words in node.name.casefold() or node.id.casefold().startswith(words)


def _selected(account: Account, query: NodeQuery) -> list[int]:
    order = account.nearest_first
    if query.reason:
        wanted = np.zeros(len(account.nodes), np.bool_)
        for check in account.checks:
            if query.reason in (check.need.reason, check.need.reason.strip(), check.kind):
                wanted |= ~check.passed
            elif check.seen and check.seen[0].reason:
                wanted |= ~check.passed & np.array([seen.reason == query.reason for seen in check.seen])[check.have]
        order = order[wanted[order]]
    if query.step:
        steps, step_of = funnel(account)
        numbers = [number for number, step in enumerate(steps) if step.reason.strip() == query.step.strip()]
        order = order[np.isin(step_of[order], numbers)]
    positions: list[int] = order.tolist()
    nodes = account.nodes
    if query.search:
        positions = [at for at in positions if is_found_by(nodes[at], query.search)]
    if not query.node:
        return positions
    exact = [at for at in positions if query.node in (nodes[at].name, nodes[at].id)]
    return exact or [at for at in positions if len(query.node) >= 4 and nodes[at].id.startswith(query.node)]


def explain_group(account: Account, query: NodeQuery) -> GroupExplanation:
    diagnosis, selected = diagnose(account), _selected(account, query)
    page = selected[query.offset : query.offset + query.limit]
    return GroupExplanation(
        missing=max(account.missing, 1),
        summary=diagnosis.sentence,
        verdict=diagnosis.verdict,
        cause=diagnosis.cause,
        funnel=funnel(account)[0],
        checks=[
            CheckResult(
                check.kind, check.need.reason, check.asked, int(check.passed.sum()), check.implied_by, check.hint
            )
            for check in account.checks
            if not check.implicit or check in account.failed
        ],
        quota=[
            QuotaShortfall(
                quota=hit.quota,
                dimension=hit.dimension,
                needed=hit.needed,
                limit=hit.limit,
                used=hit.used,
                short=hit.needed - max(hit.limit, 0),
                text=account.quota_short(hit, holders),
                holders=veiled(holders),
            )
            for hit, holders in account.quota
        ],
        nodes=[NodeReasons(account.nodes[at].id, account.nodes[at].name, reasons_at(account, at)) for at in page],
        node_count=len(account.nodes),
        nodes_matching=len(selected),
        matches_no_node=not account.missing,
    )
