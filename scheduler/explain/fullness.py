"""Why nodes of the right kind have no room: they are too small, they are full, or their room is fragmented."""

from typing import NamedTuple

import numpy as np

from scheduler.engine.fleet import Mask
from scheduler.explain import wording
from scheduler.explain.account import Account, Evidence
from scheduler.explain.answers import Verdict
from scheduler.explain.wording import amount, amount_of, asked, listed

_NEAREST_ASKED = 20  # nodes whose holders are looked at


class Fault(NamedTuple):
    verdict: Verdict
    cause: str  # a few words, the same for all jobs that are stuck alike
    clause: str


def _lack_label(evidence: Evidence) -> str:
    need = evidence.need
    if need.check == "port":
        return f"Port {need.needed} is taken"
    return f"No free {need.subject}" if need.check == "free_devices" else f"Not enough {need.check.replace('_', ' ')}"


def no_room(account: Account, room: list[Evidence], nodes: Mask) -> Fault:
    lacking = [one for one in room if not one.passed[nodes].all()]
    everywhere = [one for one in lacking if not one.passed[nodes].any()]
    if_empty = np.logical_and.reduce([nodes, *(one.passed_if_empty for one in lacking)])
    if everywhere:
        amounts = [one for one in everywhere if one.need.check in wording.AMOUNTS and one.need.check != "allocations"]
        others = (_lack(account, one, nodes) for one in everywhere if one not in amounts)
        clause = "; ".join([*others, *([_shortages(account, amounts, nodes)] if amounts else [])])
    else:
        parts = (f"{int((nodes & ~one.passed).sum())} short of {asked(one)}" for one in lacking)
        clause = f"none of {wording.matching(account, nodes)} has all that it needs, with {listed(parts, 4)}"
    first = (everywhere or sorted(lacking, key=lambda one: one.passed[nodes].sum()))[0]
    if not if_empty.any():
        large = any(one.capacity is not None and not one.passed_if_empty[nodes].all() for one in lacking)
        label = "Larger than any node" if large else _lack_label(first)
        return Fault("never", label, clause + ("; no node could fit it even when empty" if large else ""))
    if not account.on_every_node and all(_scattered(account, one, nodes) for one in everywhere or lacking):
        totals = [amount(one.need.check, int(one.finding.have[nodes].clip(0).sum())) for one in everywhere]
        in_all = f", though {listed(totals)} in all" if totals else ""
        return Fault(
            "fragmented", f"Free {first.need.check} is fragmented", f"{clause}{in_all}: the room is fragmented"
        )
    return Fault("room", _lack_label(first), clause)


def _scattered(account: Account, evidence: Evidence, nodes: Mask) -> bool:
    """There is enough in all, and on one of the nearest nodes, those in the way are small enough to go elsewhere."""
    if evidence.need.check not in ("cpu", "memory", "disk", "cores"):
        return False
    free, order = evidence.finding.have.clip(0) * nodes, account.nearest_first

    def could_be_cleared(at: int) -> bool:
        elsewhere = np.delete(free, at).max(initial=0)
        movable = sum(one.amount for one in evidence.holders(at) if one.amount <= elsewhere)
        return bool(free[at] + movable >= evidence.needed_at(at))

    enough = free.sum() >= np.max(evidence.needs) * account.missing
    return bool(enough) and any(map(could_be_cleared, order[nodes[order]][:_NEAREST_ASKED].tolist()))


def _shortages(account: Account, lacking: list[Evidence], nodes: Mask) -> str:
    """For amounts that none of these nodes has."""
    positions, single = np.flatnonzero(nodes), nodes.sum() == 1
    best = [int(positions[one.finding.have[positions].argmax()]) for one in lacking]
    needs = listed(amount_of(one.need.check, one.needed_at(at)) for one, at in zip(lacking, best, strict=True))
    frees = [max(int(one.finding.have[at]), 0) for one, at in zip(lacking, best, strict=True)]
    free = " and ".join(amount(one.need.check, number) for one, number in zip(lacking, frees, strict=True))
    has = ("has " if single else "have at most " if any(frees) else "have ") + (free if any(frees) else "none")
    first, at = lacking[0], best[0]
    holders = (
        wording.held_by(account, first.holders(at), first.need.check) if single and first.passed_if_empty[at] else ""
    )
    rest = holders and f", {'the rest' if frees[0] else 'all of it'} held by {holders}"
    return f"it needs {needs}, and {wording.matching(account, nodes)} {has} free{rest}"


def _lack(account: Account, evidence: Evidence, nodes: Mask) -> str:
    """For a port, a device or a slot that none of these nodes has."""
    positions, matching = np.flatnonzero(nodes), wording.matching(account, nodes)
    sample = [holder for at in positions[:_NEAREST_ASKED].tolist() for holder in evidence.holders(at)]
    holders = wording.held_by(account, sample)
    if evidence.need.check == "port":
        reserved = ["reserved by the node"] if not evidence.passed_if_empty[nodes].all() else []
        fates = [*([f"held by {holders}"] if holders else []), *reserved]
        return f"{asked(evidence)} is {' or '.join(fates) or 'taken'} on {matching}"
    if evidence.need.check == "allocations":
        return f"{matching} {'is at its' if len(positions) == 1 else 'are at their'} limit of allocations"
    best = int(positions[evidence.finding.have[positions].argmax()])
    if not evidence.passed_if_empty[best]:
        return f"{account.nodes[best].name} {wording.shortfall(account, evidence, best)}"
    most = int(evidence.finding.have[best])
    has = f"has {most or 'none'}" if len(positions) == 1 else f"have at most {most}" if most else "have none"
    wanted = f"{evidence.need.needed} × device {evidence.need.subject}"
    return f"it needs {wanted}, and {matching} {has} free" + (holders and f" (in use by {holders})")
