"""Why nodes of the right kind have no room: they are too small, they are full, or their room is fragmented."""

from typing import NamedTuple

import numpy as np

from cluster.spec.amounts import amount
from scheduler.engine.fleet import Mask
from scheduler.explain.account import Account
from scheduler.explain.answers import Verdict
from scheduler.explain.checks.base import NEAREST_ASKED, Amount, Exhaustible
from scheduler.explain.checks.resources import Resource
from scheduler.explain.wording import listed


class Fault(NamedTuple):
    verdict: Verdict
    cause: str  # a few words, the same for all jobs that are stuck alike
    clause: str


def no_room(account: Account, nodes: Mask) -> Fault:
    """For nodes that each lack something."""
    lacking = [check for check in account.exhausted if not check.passed[nodes].all()]
    everywhere = [check for check in lacking if not check.passed[nodes].any()]
    if everywhere:
        clause = _nobody_has(account, everywhere, nodes)
    else:
        parts = (f"{int((nodes & ~check.passed).sum())} short of {check.asked}" for check in lacking)
        clause = f"none of {account.matching(nodes)} has all that it needs, with {listed(parts, 4)}"
    scarcest = min(lacking, key=lambda check: check.passed[nodes].sum())
    if not np.logical_and.reduce([nodes, *(check.passed_if_empty for check in lacking)]).any():
        if any(isinstance(check, Amount) and not check.passed_if_empty[nodes].all() for check in lacking):
            return _too_large(account, clause)
        return Fault("never", scarcest.cause, clause)
    if not account.on_every_node and all(_scattered(account, check, nodes) for check in everywhere or lacking):
        totals = [amount(check.need.check, int(check.have[nodes].clip(0).sum())) for check in everywhere]
        in_all = f", though {listed(totals)} in all" if totals else ""
        cause = f"Free {scarcest.need.check} is fragmented"
        return Fault("fragmented", cause, f"{clause}{in_all}: the room is fragmented")
    return Fault("room", scarcest.cause, clause)


def _too_large(account: Account, clause: str) -> Fault:
    """It speaks of all nodes only if that is true of all."""
    sizes = (check.passed_if_empty for check in account.exhausted if isinstance(check, Amount))
    large = np.logical_and.reduce(list(sizes))
    if not large.any():
        return Fault("never", "Larger than any node", f"{clause}; no node could fit it even when empty")
    idle = large & account.passing(account.failed_requirements) & ~account.passing(account.failed_states)
    which = "no matching node that takes work" if idle.any() else "no matching node"
    if (large & account.passing([*account.failed_requirements, *account.failed_states])).any():
        which = "no matching node that is left"  # the job itself is on those that could
    return Fault("never", "Larger than any matching node", f"{clause}; {which} could fit it even when empty")


def _scattered(account: Account, check: Exhaustible, nodes: Mask) -> bool:
    """There is enough in all, and on one of the nearest nodes, those in the way are small enough to go elsewhere."""
    if not isinstance(check, Resource):
        return False
    free, order = check.have.clip(0) * nodes, account.nearest_first

    def could_be_cleared(at: int) -> bool:
        elsewhere = np.delete(free, at).max(initial=0)
        movable = sum(holder.amount for holder in check.holders(at) if holder.amount <= elsewhere)
        return bool(free[at] + movable >= check.needed_at(at))

    enough = free.sum() >= np.max(check.needs) * account.missing
    return bool(enough) and any(map(could_be_cleared, order[nodes[order]][:NEAREST_ASKED].tolist()))


def _nobody_has(account: Account, lacking: list[Exhaustible], nodes: Mask) -> str:
    matching = account.matching(nodes)
    clauses = {check: check.nobody_has(nodes, matching) for check in lacking}
    amounts = [check for check in lacking if isinstance(check, Amount) and not clauses[check]]
    return "; ".join(filter(None, [*clauses.values(), _shortages(amounts, nodes, matching) if amounts else ""]))


def _shortages(lacking: list[Amount], nodes: Mask, matching: str) -> str:
    """One clause for all the amounts that none of these nodes has."""
    richest, single = [(check, check.richest(nodes)) for check in lacking], nodes.sum() == 1
    needs = listed(check.amount_of(check.needed_at(at)) for check, at in richest)
    if any(check.free_at(at) for check, at in richest):
        free = " and ".join(check.amount(check.free_at(at)) for check, at in richest)
        has = f"has {free}" if single else f"have at most {free}"
    else:
        has = "has none" if single else "have none"
    first, at = richest[0]
    holders = first.shares_at(at) if single and first.passed_if_empty[at] else ""
    rest = holders and f", {'the rest' if first.free_at(at) else 'all of it'} held by {holders}"
    old = next(filter(None, (check.counting_old(at) for check, at in richest)), "")
    return f"it needs {needs}, and {matching} {has} free{old}{rest}"
